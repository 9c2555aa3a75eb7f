"""A survey as the page is told of it. Nothing that the machine found in a hidden photo leaves through here."""

import zlib
from collections import Counter, defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from retrieval.inputs.names import genus_of
from retrieval.outputs import maps
from retrieval.survey.cover import BASIS_WORDS, SEEN_FROM_ABOVE
from retrieval.survey.cover_scale import TypedCover
from retrieval.survey.records import CoverFigure, photo_cover
from retrieval.survey.results import Photo, Reference, Tile
from retrieval.survey.review import Item, Review
from retrieval.survey.taxonomy import Taxon
from retrieval.web.marks import Marks
from retrieval.web.session import Session

Json = dict[str, Any]
UNKNOWN = "Unknown plants"  # the gallery of vegetation that resembles nothing in the index
_MOST_TILES = 8
_LEAST_DOUBT = 0.02  # a runner-up with less than this is only the best of the rest
# A gallery's drawers. A species is doubtful where it was only a weak candidate, or a runner-up to another.
_GROUPS = {"pending": "pending", "off-list": "pending", "added": "accepted", "unsure": "doubtful"}


@dataclass(frozen=True)
class _Digest:
    """What the lists need of a photo, kept until the photo or its review is replaced."""

    photo: Photo
    review: Review
    summary: Json
    sightings: dict[str, Json]  # by species


class Views:
    """Call these under the session's lock."""

    def __init__(self, session: Session, marks: Marks) -> None:
        self._session, self._marks = session, marks
        self._digests: dict[str, _Digest] = {}

    def overview(self) -> Json:
        visits = [
            {"id": visit.id, "date": visit.date, "photos": [self._digest(photo).summary for photo in visit.photos]}
            for visit in self._session.survey.visits
        ]
        return {"visits": visits}

    def names(self) -> list[Json]:
        """Every name that a person may mean."""
        session = self._session
        checklist, known = session.survey.checklist, session.library.species.present()
        with session.lock:
            typed = session.ledger.typed_names()
        names: dict[str, Json] = {name: {"source": "used"} for name in typed}
        if checklist:
            names |= {alias: {"source": "synonym", "means": name} for alias, name in checklist.aliases.items()}
            names |= {name: {"source": "checklist", "genus": genus_of(name)} for name in checklist.missing}
        listed = [*checklist.species, *checklist.missing] if checklist else [one.name for one in known]
        allowed = {one.code for one in map(session.library.species.find, listed) if one}
        allowed |= {mark.species for mark in session.library.marks.values()}
        for one in known:
            source = "background" if one.background else "index"
            names[one.name] = {"source": source, "genus": one.genus, "unlisted": one.code not in allowed}
        return [{"name": name, **names[name]} for name in sorted(names)]

    def photo(self, photo: Photo) -> Json:
        review = self._session.review(photo)
        view = {
            **self._digest(photo).summary,
            **photo.model_dump(include={"height", "date", "plot", "error"}),
            "frame": review.frame or photo.frame,
            "hasOwnFrame": review.frame is not None,
            "revision": self._session.revision,
            "blindList": review.blind_list,
            "items": [],
            "marks": [],
            "unknownTiles": [],
            "map": None,
        }
        return view if self._session.is_hidden(photo) else view | self._results(photo, review)

    def species(self) -> list[Json]:
        groups: dict[str, Counter[str]] = defaultdict(Counter)
        for photo in self._session.survey.plots:
            for name, sighting in self._digest(photo).sightings.items():
                groups[name].update([sighting["group"], *(["offList"] if sighting["state"] == "off-list" else [])])
        return [
            {"name": name, **counts} for name, counts in sorted(groups.items(), key=lambda item: item[0].casefold())
        ]

    def gallery(self, name: str) -> list[Json]:
        """One species' best tile in each photo, the surest first."""
        found = (self._digest(photo).sightings.get(name) for photo in self._session.survey.plots)
        return sorted(filter(None, found), key=lambda sighting: -(sighting["score"] or 0))

    def _digest(self, photo: Photo) -> _Digest:
        review, kept = self._session.review(photo), self._digests.get(photo.quadrat_id)
        if kept is None or kept.photo is not photo or kept.review is not review:
            is_shown = photo.is_scored and not self._session.is_hidden(photo)
            items, unknown = (review.items(photo), photo.unknown) if is_shown else ([], [])
            summary = _summary(photo, review, items) | {"unknown": len(unknown)}
            kept = _Digest(photo, review, summary, _sightings(photo, review, items, unknown))
            self._digests[photo.quadrat_id] = kept
        return kept

    def _results(self, photo: Photo, review: Review) -> Json:
        decided, covers = review.map_decisions(photo), photo_cover(photo, review)
        colours = maps.colours(photo.cover, decided[1]) if photo.cover else {}
        references, corrections = self._session.survey.references, review.corrections
        view: Json = {
            "items": [
                _item(item, covers.get(item.taxon.key), colours.get(item.name) or maps.colour_of(item.name))
                | {"correctedTo": corrections[item.taxon.key].name if item.taxon.key in corrections else ""}
                | {"typedScale": _scale_of(review.typed_cover.get(item.taxon.key))}
                for item in review.items(photo)
            ],
            "marks": [
                asdict(mark) | {"colour": colours.get(mark.name) or maps.colour_of(mark.name, mark.background)}
                for mark in self._marks.on(photo)
            ],
            "lastScale": _scale_of(self._session.ledger.last_typed_cover()),
            "unknownTiles": [tile.model_dump() for tile in photo.unknown[:_MOST_TILES]],
            "references": {key: reference_view(references[key]) for key in photo.reference_keys & references.keys()},
        }
        if cover := photo.cover:
            others = [share for share in cover.shares(*decided) if share.kind != "species"]
            view["map"] = {
                "version": zlib.crc32(repr((cover, decided)).encode()),
                "total": cover.total_cover,
                "others": [share._asdict() | {"colour": colours[share.name]} for share in others],
                "note": SEEN_FROM_ABOVE,
            }
        return view


def reference_view(reference: Reference) -> Json:
    return {
        "hash": reference.hash,
        "species": reference.species,
        "name": Path(reference.name).name,
        "credit": reference.credit,
        "isMark": reference.box is not None,
    }


def _summary(photo: Photo, review: Review, items: list[Item]) -> Json:
    if not photo.is_scored:
        state: str = photo.status
    elif review.is_hidden:
        state = "blind"
    else:
        state = "done" if review.is_complete(photo) else "again" if review.finished else "open"
    return {
        "id": photo.quadrat_id,
        "key": photo.key,
        "width": photo.width if photo.is_scored else 0,
        "hasCover": photo.cover is not None,
        "state": state,
        "sampled": review.sampled,
        "pending": sum(item.state == "pending" for item in items),
        "offList": sum(item.state == "off-list" for item in items),
        "species": [item.name for item in items if item.is_present or item.state == "off-list"],
    }


def _scale_of(typed: TypedCover | None) -> str | None:
    return None if typed is None else "braun-blanquet" if typed.cover_class else "percent"


def _item(item: Item, cover: CoverFigure | None, colour: str) -> Json:
    found = item.finding
    view: Json = {
        "name": item.name,
        "key": item.taxon.key,
        "state": item.state,
        "colour": colour,
        "score": found.score if found and item.state != "added" else None,
        "reviewer": item.decision.reviewer if item.decision else "",
        "tiles": [tile.model_dump() for tile in found.tiles[:_MOST_TILES]] if found else [],
        "cover": None,
    }
    if cover and item.is_present:
        basis = BASIS_WORDS.get(cover.source.rpartition(" ")[2], "typed by a person")
        view["cover"] = asdict(cover) | {"basis": basis}
    return view


def _sightings(photo: Photo, review: Review, items: list[Item], unknown: list[Tile]) -> dict[str, Json]:
    def sighting(state: str, score: float | None, tile: Tile | None, rival: str = "") -> Json:
        place = {"id": photo.quadrat_id, "key": photo.key, "box": tile.box if tile else None}
        return place | {"state": state, "group": _GROUPS.get(state, state), "score": score, "rival": rival}

    found: dict[str, Json] = {}
    tiles = [(item, tile) for item in items if item.finding for tile in item.finding.tiles]
    guesses = [(guess, item, tile) for item, tile in tiles for guess in tile.runners_up if guess.score >= _LEAST_DOUBT]
    for guess, item, tile in sorted(guesses, key=lambda entry: entry[0].score):
        taxon = review.taxonomy.current(Taxon(guess.species)) if review.taxonomy else Taxon(guess.species)
        state = "rejected" if taxon.name in review.rejected else "unsure"
        found[taxon.name] = sighting(state, guess.score, tile, item.name)
    for item in items:
        if item.finding:
            found[item.name] = sighting(item.state, item.finding.score, next(iter(item.finding.tiles), None))
        else:
            near = found.get(item.name) or sighting(item.state, None, None)
            found[item.name] = near | {"state": item.state, "group": _GROUPS.get(item.state, item.state)}
    if unknown:
        found[UNKNOWN] = sighting("unknown", unknown[0].score, unknown[0])
    return found
