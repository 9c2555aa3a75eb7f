"""A server on loopback that answers as GBIF's documentation says, with the placeholder model's coloured photos."""

import hashlib
import io
import json
import os
import re
import threading
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from unittest import mock
from urllib.parse import parse_qs, urlsplit

from retrieval.inputs.names import name_key
from tests.support import CALTHA, GENTIAN, POA, POPPY, VIOLA, patch_of

CATALOGUE = "7ddf754f-d193-4cc9-b351-99906754a03b"
CC_BY = "http://creativecommons.org/licenses/by/4.0/"
FAMILIES = {POA: "Poaceae", POPPY: "Papaveraceae", GENTIAN: "Gentianaceae", CALTHA: "Ranunculaceae", VIOLA: "Violaceae"}
MATCH, SEARCH, IMAGES = "/v2/species/match", "/v1/occurrence/search", "/v1/image/cache/"


class Request(NamedTuple):
    path: str
    query: dict
    headers: dict
    port: int  # the client's, which tells its connections apart


class Reply(NamedTuple):
    status: int  # 0 drops the connection
    body: bytes = b""
    headers: tuple = ()


class Gbif:
    """`taxon` and `record` fill it. `fail` spoils coming requests, and `requests` holds all that came."""

    def __init__(self):
        self.url = ""
        self.taxa, self.near_spellings, self.records, self.images = {}, {}, [], {}
        self.requests, self._faults = [], []
        self.on_request = lambda request: None

    def taxon(self, name, synonym_of=None, part_of=None, family="Poaceae", kingdom="Plantae"):
        usage = {"key": f"K{len(self.taxa)}", "name": name, "rank": "SUBSPECIES" if part_of else "SPECIES"}
        self.taxa[name_key(name)] = {
            "usage": usage,
            "accepted": self.taxa[name_key(synonym_of)]["usage"] if synonym_of else usage,
            "species": self.taxa[name_key(synonym_of or part_of)]["species"] if synonym_of or part_of else usage,
            "family": family,
            "kingdom": kingdom,
        }

    def record(self, name, observer=None, photos=1, licence=CC_BY, content=None, looks_like=POA, **fields):
        """A record of a known taxon. `content` replaces its photos' bytes, and b"" makes their links dead."""
        key, taxon = 5000 + len(self.records), self.taxa[name_key(name)]
        observer = f"Observer {key}" if observer is None else observer
        media = []
        for number in range(photos):
            link = f"{self.url}/publisher/{key}/{number}.jpg"
            media.append({"type": "StillImage", "identifier": link, "license": licence, "creator": observer})
            patch_of(looks_like, key * 10 + number).save(photo := io.BytesIO(), "JPEG")
            digest = hashlib.md5(link.encode()).hexdigest()
            self.images[f"{key}/media/{digest}"] = photo.getvalue() if content is None else content
        record = {
            "key": key,
            "basisOfRecord": "HUMAN_OBSERVATION",
            "occurrenceStatus": "PRESENT",
            "license": "CC_BY_4_0",
            "scientificName": taxon["usage"]["name"],
            "classifications": {CATALOGUE: {"usage": taxon["usage"], "acceptedUsage": taxon["accepted"]}},
            "year": 2025,
            "month": 6,
            "recordedBy": observer,
            "decimalLatitude": -33.5,
            "decimalLongitude": 18.25,
            "media": media,
        }
        self.records.append(({taxon[part]["key"] for part in ("usage", "accepted", "species")}, record | fields))
        return key

    def fail(self, path, *replies):
        """The next requests under `path` get these replies. None lets one through."""
        self._faults += [(path, reply) for reply in replies]

    def asked(self, path):
        return [request for request in self.requests if request.path.startswith(path)]

    def answer(self, request):
        self.requests.append(request)
        self.on_request(request)
        if fault := next((fault for fault in self._faults if request.path.startswith(fault[0])), None):
            self._faults.remove(fault)
            if fault[1]:
                return fault[1]
        if image := re.fullmatch(rf"{IMAGES}(\d+)x/occurrence/(.+)", request.path):
            content = self.images.get(image[2]) if int(image[1]) <= 1200 else None
            return Reply(200, content) if content else Reply(404)
        if request.path not in (MATCH, SEARCH) or request.query.get("checklistKey") != [CATALOGUE]:
            return Reply(404)
        found = self._match(request.query) if request.path == MATCH else self._search(request.query)
        return Reply(200, json.dumps(found).encode(), (("Set-Cookie", "visitor=1"),))

    def _match(self, query):
        [name] = query["scientificName"]
        taxon = self.taxa.get(name_key(self.near_spellings.get(name, name)))
        if not taxon or taxon["kingdom"] not in (*query["kingdom"], "Animalia"):
            genus = {"key": "G", "name": name.split()[0], "rank": "GENUS"}
            if any(known.split()[0] == genus["name"].lower() for known in self.taxa):
                return {"usage": genus, "classification": [genus], "diagnostics": {"matchType": "HIGHERRANK"}}
            return {"diagnostics": {"matchType": "NONE"}, "synonym": False}
        above = {"KINGDOM": taxon["kingdom"], "FAMILY": taxon["family"], "GENUS": taxon["species"]["name"].split()[0]}
        match = {
            "usage": taxon["usage"],
            "classification": [*({"key": n, "name": n, "rank": rank} for rank, n in above.items()), taxon["species"]],
            "diagnostics": {"matchType": "VARIANT" if name in self.near_spellings else "EXACT"},
            "synonym": taxon["accepted"] != taxon["usage"],
        }
        return match | ({"acceptedUsage": taxon["accepted"]} if match["synonym"] else {})

    def _search(self, query):
        offset, limit = int(query["offset"][0]), min(int(query["limit"][0]), 300)
        names = ("basisOfRecord", "occurrenceStatus", "license", "month")
        filters = {name: query[name] for name in names if name in query}
        found = [
            record
            for keys, record in self.records
            if keys & set(query["taxonKey"]) and all(str(record[name]) in wanted for name, wanted in filters.items())
        ]
        found.sort(key=partial(_shuffled, *query["shuffle"]) if "shuffle" in query else _newest_year_from_january)
        page = {"offset": offset, "limit": limit, "count": len(found), "endOfRecords": offset + limit >= len(found)}
        return page | {"results": found[offset : offset + limit]}


def _newest_year_from_january(record):
    """GBIF's order unless it is asked to shuffle. Records with no date come last."""
    return -(record["year"] or 0), record["month"] or 13, str(record["key"])


def _shuffled(seed, record):
    """GBIF sorts by Java's signed 32-bit hash of the record's id followed by the seed."""
    code = 0
    for letter in f"{record['key']}{seed}":
        code = (31 * code + ord(letter)) % 2**32
    return code ^ 2**31


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        parts = urlsplit(self.path)
        request = Request(parts.path, parse_qs(parts.query), dict(self.headers), self.client_address[1])
        reply = self.server.gbif.answer(request)
        if not reply.status:
            self.close_connection = True
            return
        self.send_response(reply.status)
        for header in (*reply.headers, ("Content-Length", str(len(reply.body)))):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(reply.body)

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(photos=6):
    """Points RETRIEVAL_GBIF_URL at a stand-in that has this many photos of each of the five coloured plants."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.gbif = gbif = Gbif()
        server.handle_error = lambda *arguments: None  # a client that is killed resets its connection
        gbif.url = f"http://127.0.0.1:{server.server_port}"
        for name, family in FAMILIES.items():
            gbif.taxon(f"{name} L.", family=family)
            for _ in range(photos):
                gbif.record(name, looks_like=name)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            with mock.patch.dict(os.environ, RETRIEVAL_GBIF_URL=gbif.url, no_proxy="127.0.0.1"):
                yield gbif
        finally:
            server.shutdown()
