import json
import subprocess
import sys
from collections import Counter
from itertools import islice, product
from pathlib import Path

import numpy as np
import pytest

import retrieval
from retrieval import RetrievalError
from retrieval.base.progress import listening
from retrieval.references.fetching import connection, folder, service
from retrieval.references.fetching.licences import open_licence
from retrieval.references.fetching.months import parse_months
from tests.gbif_stand_in import CATALOGUE, CC_BY, FAMILIES, IMAGES, MATCH, SEARCH, Reply, Request, serving
from tests.support import GENTIAN, POA, POPPY, build, counts, rows_of

OUT = Path("fetched")
PLAIN_SEARCH = {"checklistKey": [CATALOGUE], "taxonKey": ["K0"], "offset": ["0"], "limit": ["30"]}
CC_BY_NC = "http://creativecommons.org/licenses/by-nc/4.0/"


@pytest.fixture(autouse=True)
def gbif(monkeypatch):
    """Every test here has one, so that no request can leave the machine."""
    monkeypatch.setattr(connection, "FIRST_WAIT", 0.001)
    with serving(photos=0) as server:
        yield server


def fetch(*lines, **options):
    Path("list.csv").write_text("\n".join(lines), "utf-8")
    return retrieval.fetch("list.csv", OUT, **options)


def stock(gbif, name, count, **options):
    return [gbif.record(name, **options) for _ in range(count)]


def credits():
    return rows_of(OUT / "credits.csv")


def records(name=POA):
    return sorted(int(row["obs_id"]) for row in credits() if row["species"] == name)


def photos_on_disk():
    return {path.relative_to(OUT).as_posix() for path in OUT.glob("[!.]*/*")}


def test_photos_land_in_species_folders_with_their_credits(gbif):
    stock(gbif, POA, 8)
    [key] = stock(gbif, POPPY, 1, observer="=Zoë Ng", looks_like=POPPY)
    report = fetch("Poa annua L.", POPPY, GENTIAN, per_species=6)
    assert [(one.name, one.photos) for one in report.names] == [("Poa annua L.", 6), (POPPY, 1), (GENTIAN, 0)]
    assert ([one.name for one in report.few], [one.name for one in report.none]) == ([POPPY], [GENTIAN])
    assert {row["file"] for row in credits()} == photos_on_disk()
    assert {file.split("/")[0] for file in photos_on_disk()} == {"Poa annua L", POPPY}
    poppy = credits()[-1]
    assert (OUT / poppy.pop("file")).read_bytes() == list(gbif.images.values())[-1]
    assert poppy == {
        "species": POPPY,
        "genus": "Papaver",
        "family": "Papaveraceae",
        "author": "'=Zoë Ng",
        "license": "CC BY 4.0",
        "url": f"https://www.gbif.org/occurrence/{key}",
        "obs_id": str(key),
        "latitude": "-33.5",
        "longitude": "18.25",
        "gbif_name": "Papaver rhoeas L.",
        "month": "6",
    }
    assert [row["photos"] for row in rows_of(OUT / "fetch-report.csv")] == ["6", "1", "0"]


def test_the_command_lists_what_fell_short(gbif, run):
    stock(gbif, POA, 2)
    Path("list.txt").write_text(f"{POA}\n{POPPY}\n")
    said = run("fetch", "list.txt", "--out", OUT, status=3).stdout
    assert "Poa annua: 2. No further openly" in said and "Papaver rhoeas: none." in said
    stock(gbif, POPPY, 2)
    assert (
        run("fetch", "list.txt", "--out", OUT, "--per-species", 2).stdout == "Photos in fetched: 4, for 2 of 2 names.\n"
    )
    assert "between 1 and" in run("fetch", "list.txt", "--out", OUT, "--per-species", 0, status=1).stderr
    assert "RETRIEVAL_GBIF_URL" in run("fetch", "--help").stdout


def test_a_contact_is_sent_only_if_one_is_given(gbif, monkeypatch):
    def sent(name, **options):
        stock(gbif, name, 1)
        fetch(name, **options)
        return gbif.requests[-1].headers["User-Agent"].partition(" ")[2]

    monkeypatch.delenv("RETRIEVAL_CONTACT", raising=False)
    assert sent(POA) == ""
    monkeypatch.setenv("RETRIEVAL_CONTACT", "https://example.org/meadow")
    assert sent(POPPY) == "(https://example.org/meadow)"
    assert sent(GENTIAN, contact="you@example.org") == "(you@example.org)"
    with pytest.raises(RetrievalError, match="no email or web address"):
        fetch(POA, contact="you@example.org\r\nCookie: 1")


def test_only_names_are_sent_over_one_connection(gbif, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("default login someone password made-up")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    stock(gbif, POA, 3)
    fetch("species,site,common name", f"{POA},Orchid Hill,Granny's weed", "123456,Orchid Hill,")
    assert {request.query["scientificName"][0] for request in gbif.asked(MATCH)} == {POA}
    assert not any(word in str(gbif.requests) for word in ("Orchid", "Granny", "list.csv", "publisher"))
    headers = {name for request in gbif.requests for name in request.headers}
    assert headers == {"Host", "User-Agent", "Accept", "Accept-Encoding", "Connection"}
    assert gbif.requests[0].headers["User-Agent"].startswith("quadrat-retrieval/")
    assert len({request.port for request in gbif.requests}) == 1


def test_only_living_plants_under_an_open_licence_of_the_photos_own(gbif):
    good = [gbif.record(POA), gbif.record(POA, "", licence="https://creativecommons.org/publicdomain/zero/1.0/")]
    gbif.record(POA, basisOfRecord="PRESERVED_SPECIMEN")
    gbif.record(POA, occurrenceStatus="ABSENT")
    gbif.record(POA, "")
    gbif.record(POA, media=[{"type": "Sound", "identifier": "a.mp3", "license": CC_BY, "creator": "A"}])
    gbif.record(POA, key="../odd")
    for closed in ("© all rights reserved", None, "http://creativecommons.org/licenses/by-nd/4.0/"):
        gbif.record(POA, licence=closed)
    restricted = [gbif.record(POA, licence=CC_BY_NC), gbif.record(POA, licence=CC_BY_NC, license="CC_BY_NC_4_0")]
    fetch(POA)
    assert records() == good and len(gbif.asked(IMAGES)) == 2
    fetch(POA, non_commercial=True)
    assert records() == good + restricted


@pytest.mark.parametrize(
    ("text", "licence"),
    [
        ("https://creativecommons.org/licenses/by-sa/3.0/legalcode", "CC BY-SA 3.0"),
        ("A. Botanist (cc-by-sa)", "CC BY-SA"),
        ("CC_BY_4_0", "CC BY"),
        ("CC BY 4.0", "CC BY 4.0"),
        ("CC0_1_0", "CC0"),
        ("http://creativecommons.org/publicdomain/mark/1.0/", "public domain"),
        ("CC BY-NC-SA 4.0", None),
        ("CC BY NonCommercial", None),
        ("cc-by-nc-nd", None),
        ("Not in the public domain", None),
        ("Photo by Rebecc Byron", None),
        ("Text CC BY, image all rights reserved", None),
    ],
)
def test_licences(text, licence):
    assert open_licence(text, non_commercial=False) == licence


def test_photos_are_spread_over_observers_then_over_plants(gbif, monkeypatch):
    monkeypatch.setattr(service, "PAGE_SIZE", 4)
    stock(gbif, POA, 9, observer="Keen", photos=3)
    stock(gbif, POA, 3, observer="Casual")
    stock(gbif, POA, 1, observer="Once", photos=3)
    fetch(POA, per_species=7)
    assert Counter(row["author"] for row in credits()) == {"Keen": 3, "Casual": 3, "Once": 1}
    assert len(set(records())) == 7


def test_a_common_species_costs_one_page_and_an_endless_search_ends(gbif):
    stock(gbif, POA, 301)
    gbif.fail(SEARCH, None, *[Reply(200, b'{"results": [], "endOfRecords": false}')] * 100)
    fetch(POA, POPPY, per_species=3, non_commercial=True)
    assert [request.query["offset"][0] for request in gbif.asked(SEARCH)] == ["0", "0", "300", "600", "900", "1200"]


def months_of(name=POA):
    return Counter(int(row["month"] or 0) for row in credits() if row["species"] == name)


def stock_months(gbif, name, counts, **options):
    for month, count in counts.items():
        stock(gbif, name, count, month=month, **options)


def test_a_common_species_is_taken_from_all_over_the_year(gbif):
    stock_months(gbif, POA, dict.fromkeys(range(1, 13), 35))
    unshuffled = gbif.answer(Request(SEARCH, PLAIN_SEARCH, {}, 0))
    assert {record["month"] for record in json.loads(unshuffled.body)["results"]} == {1}
    fetch(POA)
    assert months_of().total() == 30 and len(months_of()) >= 9 and max(months_of().values()) <= 6


def test_most_photos_are_from_when_most_people_see_the_plant(gbif):
    stock_months(gbif, POA, {1: 20, 2: 15}, year=2026)
    stock_months(gbif, POA, {5: 60, 6: 90, 7: 70, 8: 45}, year=2025)
    fetch(POA)
    assert months_of()[1] + months_of()[2] <= 6 and {5, 6, 7, 8} <= months_of().keys()


@pytest.mark.parametrize(("season", "months"), [("May-Aug", {5, 6, 7, 8}), ("11-2", {11, 12, 1, 2})])
def test_photos_come_from_every_month_of_the_field_season_and_no_other(gbif, run, season, months):
    stock_months(gbif, POA, dict.fromkeys(range(1, 13), 20))
    Path("list.txt").write_text(POA)
    assert "season" not in run("fetch", "list.txt", "--out", OUT, "--months", season).stdout
    assert months_of().keys() == months and months_of().total() == 30 and len(gbif.asked(SEARCH)) == 1
    gbif.requests.clear()
    assert fetch(POA, months=months).photos == 30 and not gbif.requests


def test_other_months_only_make_up_a_shortfall_and_are_reported(gbif):
    gbif.taxon("Poa infirma")
    stock_months(gbif, POA, {1: 5, 6: 2, None: 1})
    stock(gbif, "Poa infirma", 1, month=7)
    report = fetch("species,synonyms", f"{POA},Poa infirma", months=range(6, 8), per_species=5)
    assert (months_of()[6], months_of()[7], months_of().total(), len(gbif.asked(MATCH))) == (2, 1, 5, 2)
    assert "field season: 2." in report.names[0].note and "field season: 2." in report.summary()


def test_a_folder_from_before_months_were_kept_gains_the_season_and_loses_nothing(gbif):
    stock(gbif, POA, 3, month=1)
    fetch(POA, per_species=3)
    lines = (OUT / "credits.csv").read_text().splitlines()
    (OUT / "credits.csv").write_text("\n".join(line.rpartition(",")[0] for line in lines))
    (OUT / credits()[0]["file"]).unlink()
    before, on_disk = credits(), photos_on_disk()
    assert "month" not in before[0] and fetch(POA, per_species=2).photos == 2
    stock(gbif, POA, 4, month=7)
    assert fetch(POA, per_species=3, months="July").out_of_season == 2
    assert credits()[:3] == [row | {"month": ""} for row in before] and months_of() == {0: 3, 7: 3}
    assert on_disk < photos_on_disk() and before[0]["file"] not in photos_on_disk()


@pytest.mark.parametrize(
    ("season", "months"),
    [
        ("5-8", {5, 6, 7, 8}),
        ("June to Sept.", {6, 7, 8, 9}),
        ("dec \u2013 FEB", {12, 1, 2}),
        ("04, 6;9-10", {4, 6, 9, 10}),
        (7, {7}),
        ("1-12", set()),
        (" ", set()),
    ],
)
def test_a_field_season_as_people_write_it(season, months):
    assert parse_months(season) == months


@pytest.mark.parametrize("season", ["summer", "0", "5-13", "5-", "5-6-7", "ju", "2025-06", [6.5]])
def test_an_unclear_season_is_refused_before_any_request(gbif, season):
    with pytest.raises(RetrievalError, match=r"season .* is not clear"):
        fetch(POA, months=season)
    assert not gbif.requests


@pytest.mark.parametrize("status", [403, 401])
def test_a_refusal_by_the_image_cache_ends_the_run_and_says_so(gbif, status):
    stock(gbif, POA, 4)
    stock(gbif, POPPY, 10)
    gbif.fail(IMAGES, None, None, *[Reply(status)] * 3)
    with pytest.raises(RetrievalError, match=rf"refuses our requests \(HTTP status {status}\)"):
        fetch(POA, POPPY)
    assert len(gbif.asked(IMAGES)) == 5 and len(photos_on_disk()) == len(credits()) == 2
    assert fetch(POA, POPPY).photos == 14


def test_one_barred_photo_is_reported_and_a_refused_search_is_not_repeated(gbif):
    stock(gbif, POA, 3)
    gbif.fail(IMAGES, Reply(403))
    assert "refused with HTTP status 403: 1" in fetch(POA).names[0].note and len(records()) == 2
    gbif.requests.clear()
    gbif.fail(SEARCH, Reply(403))
    with pytest.raises(RetrievalError, match="refuses"):
        fetch(POPPY, GENTIAN)
    assert len(gbif.asked(SEARCH)) == 1


@pytest.mark.parametrize(("status", "most_requests"), [(503, 24), (404, 153)])
def test_an_image_cache_that_gives_nothing_ends_the_run(gbif, status, most_requests):
    for name in FAMILIES:
        stock(gbif, name, 60)
    gbif.fail(IMAGES, *[Reply(status)] * 600)
    with pytest.raises(RetrievalError, match=rf"does not answer .*HTTP status {status}"):
        fetch(*FAMILIES, per_species=1)
    assert len(gbif.asked(IMAGES)) <= most_requests


@pytest.mark.parametrize(("names", "per_species", "advice"), [(7806, 30, 12), (101, 1000, 990)])
def test_a_run_too_large_for_the_image_cache_does_not_start(gbif, names, per_species, advice):
    listed = [f"Poa {''.join(letters)}ensis" for letters in islice(product("abdgilmnor", repeat=4), names)]
    with pytest.raises(RetrievalError, match=rf"{names * per_species:,} photos.*no more than {advice} photos"):
        fetch(*(f"{name} L." for name in listed), per_species=per_species)
    assert not gbif.requests and not OUT.exists()


@pytest.mark.parametrize(
    "lines",
    [
        ["species,author", f"{POA},L.", "Papaver strigosum,(Boenn.) Schur", f"{GENTIAN},auct."],
        [
            "SPECIES_NR;ABBREVIAT;AUTHOR;VALID_NR",
            f"1;{POA};L.;1",
            "2;Papaver strigosum;(Boenn.) Schur;1",
            f"3;{GENTIAN};auct. non L.;3",
        ],
    ],
)
def test_a_column_of_authors_is_sent_and_heeded(gbif, lines):
    stock(gbif, POA, 1)
    stock(gbif, GENTIAN, 1)
    report = fetch(*lines)
    sent = {(*one.query["scientificName"], *one.query["scientificNameAuthorship"]) for one in gbif.asked(MATCH)}
    assert sent == {(POA, "L."), ("Papaver strigosum", "(Boenn.) Schur")}
    assert (report.names[0].name, report.photos) == (POA, 1) and "not sent" in report.names[-1].note


@pytest.mark.parametrize("licence", ["CC_BY_NC_4_0", "UNSPECIFIED"])
def test_an_open_photo_is_taken_whatever_its_records_licence(gbif, licence):
    good = [gbif.record(POA), gbif.record(POA, license=licence)]
    gbif.record(POA, licence=CC_BY_NC, license=licence)
    fetch(POA)
    assert records() == good and len(gbif.asked(IMAGES)) == 2


def test_open_photos_are_found_among_more_closed_ones_than_are_read(gbif, monkeypatch):
    monkeypatch.setattr(service, "PAGE_SIZE", 2)
    stock(gbif, POA, 60, licence=CC_BY_NC, license="CC_BY_NC_4_0")
    good = stock(gbif, POA, 4)
    fetch(POA)
    assert records() == good


def test_synonyms_of_gbifs_and_of_the_lists(gbif):
    gbif.taxon("Ochlopoa annua (L.) H.Scholz", synonym_of=POA)
    gbif.taxon("Papaver strigosum Schur")
    gbif.taxon("Gentiana angulosa M.Bieb.", synonym_of=GENTIAN)
    poa = [gbif.record(POA), gbif.record("Ochlopoa annua")]
    poppy = [gbif.record(POPPY), gbif.record("Papaver strigosum")]
    gentian = [gbif.record(GENTIAN)]
    report = fetch(
        "species,accepted name",
        "Ochlopoa annua,",
        f"Papaver strigosum,{POPPY}",
        "Gentiana angulosa,Calathiana verna",
    )
    assert [records(one.name) for one in report.names] == [poa, poppy, gentian]
    assert [one.gbif_name for one in report.names] == ["Poa annua L.", "Papaver rhoeas L.", "Gentiana verna L."]
    assert credits()[0]["genus"] != "Poa"


@pytest.mark.parametrize("step", [1, -1])
def test_taxa_that_the_list_keeps_apart_get_their_own_photos(gbif, step):
    gbif.taxon("Poa infirma Kunth", synonym_of=POA)
    gbif.taxon("Poa annua subsp. exilis Murb.", part_of=POA)
    expected = {name: stock(gbif, name, 2) for name in [POA, "Poa infirma", "Poa annua subsp. exilis"][::step]}
    report = fetch(*expected)
    assert {name: records(name) for name in expected} == expected
    assert "GBIF counts this and Poa annua as one taxon" in report.names[1].note


def test_a_species_stands_in_for_its_only_listed_subspecies_and_for_an_aggregate(gbif):
    gbif.taxon("Poa annua subsp. annua", part_of=POA)
    species, subspecies = stock(gbif, POA, 2), stock(gbif, "Poa annua subsp. annua", 1)
    poppies = stock(gbif, POPPY, 1)
    stock(gbif, GENTIAN, 1)
    names = [
        "Poa annua subsp. annua",
        "Papaver rhoeas agg.*",
        "Gentiana verna subsp. verna",
        "Gentiana verna var. alba",
    ]
    report = fetch(*names, "Papaver rhoeas 'Shirley'", "Gentiana verna auct.", "Poa sp.", per_species=2)
    assert [records(one.name) for one in report.names] == [species[:1] + subspecies, poppies, [], [], [], [], []]
    assert all("not sent" in one.note for one in report.names[4:])


def test_the_folder_builds_an_index_that_keeps_the_credits_and_can_be_weeded(gbif, plot):
    for name in (POA, POPPY, GENTIAN):
        stock(gbif, name, 4, looks_like=name, observer=f"Friend of {name}")
    fetch("Poa annua L.", POPPY, GENTIAN)
    (OUT / credits()[0]["file"]).unlink()
    index = build(OUT, "index")
    assert counts(index) == {"Poa annua L.": 3, POPPY: 4, GENTIAN: 4} and not index.report.skipped
    stored = index.search_index.records(np.arange(11))
    assert {(row["author"], row["licence"]) for row in stored} == {
        (f"Friend of {name}", "CC BY 4.0") for name in (POA, POPPY, GENTIAN)
    }
    assert set(index.query(plot).plots[0].species) == {"Poa annua L.", POPPY}


def test_progress_is_reported_and_a_listener_can_stop_a_wait(gbif):
    stock(gbif, POA, 2)
    stock(gbif, POPPY, 2)
    gbif.fail(SEARCH, None, Reply(429, headers=(("Retry-After", "500"),)))
    events = []

    def stop_while_waiting(progress):
        events.append((progress.done, progress.total))
        if len(gbif.asked(SEARCH)) == 2:
            raise KeyboardInterrupt

    with listening(stop_while_waiting), pytest.raises(KeyboardInterrupt):
        fetch(POA, POPPY, per_species=2)
    assert (events[0], events[-1]) == ((0, 2), (1, 2)) and len(photos_on_disk()) == len(credits()) == 2


def test_a_near_spelling_a_genus_or_an_animal_is_not_taken_but_a_lichen_is(gbif):
    gbif.near_spellings["Poa anua"] = POA
    gbif.taxon("Morus bassanus", kingdom="Animalia")
    gbif.taxon("Cladonia rangiferina", kingdom="Fungi")
    for name in (POA, "Morus bassanus", "Cladonia rangiferina"):
        gbif.record(name)
    report = fetch("Poa anua", "Poa ignota", "Poa", "Morus bassanus", "Cladonia rangiferina")
    assert [one.photos for one in report.names] == [0, 0, 0, 0, 1]
    assert "The nearest is Poa annua L." in report.names[0].note


def test_dead_links_and_what_is_no_photo_are_replaced(gbif):
    stock(gbif, POA, 12)
    gbif.record(POPPY, looks_like=POPPY)
    whole = list(gbif.images.values())[-1]
    broken = [Reply(404), *(Reply(200, body) for body in (b"<html>Gone</html>", whole[: len(whole) * 3 // 4], whole))]
    elsewhere = Reply(302, headers=(("Location", f"{gbif.url}/elsewhere"),))
    gbif.fail(IMAGES, Reply(200, whole), *broken, elsewhere, Reply(502), Reply(502))
    assert fetch(POA, per_species=3).names[0].note == ""
    asked = [int(request.path.split("/")[-3]) for request in gbif.asked(IMAGES)]
    assert records() == sorted([asked[0], *asked[8:]]) and len(asked) == 10 and not gbif.asked("/elsewhere")


def test_busy_garbled_empty_and_dropped_replies_are_survived(gbif, monkeypatch):
    monkeypatch.setattr(service, "PAGE_SIZE", 2)
    keys = stock(gbif, POA, 5)
    empty_page = Reply(200, json.dumps({"results": [], "endOfRecords": False}).encode())
    gbif.fail(MATCH, *[Reply(429)] * 6, Reply(0), Reply(200, b""))
    gbif.fail(SEARCH, Reply(503), Reply(200, b"<html>"), empty_page, Reply(429))
    gbif.fail(IMAGES, Reply(429), Reply(429), Reply(429), Reply(0))
    fetch(POA)
    assert records() == keys


def test_retry_after_is_obeyed_and_the_pace_slows(gbif, monkeypatch):
    waits = []
    monkeypatch.setattr(connection.Connection, "_wait", lambda self, seconds: waits.append(seconds))
    stock(gbif, POA, 1)
    gbif.fail(SEARCH, Reply(429, headers=(("Retry-After", "90"),)))
    fetch(POA, per_species=1)
    assert waits[:3] == [0, 0, 90] and all(wait > 0 for wait in waits[3:]) and len(waits) == 5


def test_a_server_that_stays_busy_ends_the_run_and_the_rerun_goes_on(gbif):
    keys = stock(gbif, POA, 4)
    gbif.fail(IMAGES, None, None, Reply(429, headers=(("Retry-After", "7200"),)))
    with pytest.raises(RetrievalError, match="too busy"):
        fetch(POA, per_species=4)
    assert len(photos_on_disk()) == len(credits()) == 2
    fetch(POA, per_species=4)
    assert records() == keys and len(gbif.asked(IMAGES)) == 5
    gbif.requests.clear()
    assert fetch(POA, per_species=4).photos == 4 and not gbif.requests


def test_one_name_that_fails_does_not_stop_the_rest(gbif):
    stock(gbif, POA, 1)
    stock(gbif, POPPY, 1)
    gbif.fail(SEARCH, *[Reply(500)] * 4)
    failed, fetched = fetch(POA, POPPY).names
    assert (failed.photos, fetched.photos) == (0, 1) and "HTTP status 500" in failed.note


def test_no_server_or_no_photo_is_an_error_that_leaves_nothing(gbif, monkeypatch):
    with pytest.raises(RetrievalError, match=r"(?s)No name in list\.csv got a photo.*Poa annua: none"):
        fetch(POA)
    gbif.fail(MATCH, *[Reply(0)] * 4)
    with pytest.raises(RetrievalError, match=r"does not answer \(the connection failed\)"):
        fetch(POA, POPPY)
    monkeypatch.setenv("RETRIEVAL_GBIF_URL", gbif.url.removeprefix("http://"))
    with pytest.raises(RetrievalError, match="must start with http"):
        fetch(POA)
    assert not OUT.exists()


def test_an_oversized_reply_is_a_dead_link(gbif, monkeypatch):
    monkeypatch.setattr(connection, "MAX_REPLY_BYTES", 100_000)
    good = [gbif.record(POA)]
    gbif.record(POA, content=next(iter(gbif.images.values())) + bytes(200_000))
    fetch(POA)
    assert records() == good


def test_a_killed_fetch_leaves_no_photo_uncredited_and_downloads_none_twice(gbif):
    stock(gbif, POA, 3)
    stock(gbif, POPPY, 3)
    Path("list.csv").write_text(f"{POA}\n{POPPY}")
    script = "import retrieval; retrieval.fetch(sys.argv[1], sys.argv[2])"
    command = [sys.executable, "-c", f"import sys; {script}", Path("list.csv").absolute(), OUT.absolute()]

    def kill_at_the_last_photo(request):
        if len(gbif.asked(IMAGES)) == 6:
            process.kill()
            process.wait()

    gbif.on_request = kill_at_the_last_photo
    with subprocess.Popen(command, cwd=Path(__file__).parents[2]) as process:
        assert process.wait()
    assert {row["file"] for row in credits()} == photos_on_disk() and len(credits()) == 3
    assert fetch(POA, POPPY).photos == len(photos_on_disk()) == 6
    assert len(gbif.asked(IMAGES)) == 7


def test_a_crash_between_the_credits_and_the_photos_loses_none(gbif, monkeypatch):
    stock(gbif, POA, 2)
    with monkeypatch.context() as patch, pytest.raises(RetrievalError):
        patch.setattr(folder.Folder, "_deliver", lambda self, credits: None)
        fetch(POA)
    assert fetch(POA).photos == 2 and len(gbif.asked(IMAGES)) == 2


def test_a_deleted_photo_is_replaced_by_another(gbif):
    stock(gbif, POA, 4)
    fetch(POA, per_species=2)
    (OUT / (deleted := credits()[0]["file"])).unlink()
    fetch(POA, per_species=2)
    assert len(photos_on_disk()) == 2 and deleted not in photos_on_disk()


@pytest.mark.parametrize("name", ["credits.csv", "fetch-report.csv"])
def test_a_users_own_table_is_not_replaced(gbif, name):
    OUT.mkdir()
    (OUT / name).write_text("file,species,thanks to\n")
    with pytest.raises(RetrievalError, match="would be replaced"):
        fetch(POA)
    assert (OUT / name).read_text() == "file,species,thanks to\n" and not gbif.requests


def test_two_fetches_can_not_fill_one_folder():
    with folder.filling(OUT), pytest.raises(RetrievalError, match="Another fetch"):
        fetch(POA)


def test_a_name_can_not_lead_out_of_the_folder():
    assert folder.file_of('../Poa "annua": L.', "1.jpg") == "Poa annua L/1.jpg"
