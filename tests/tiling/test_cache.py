import os
import shutil
import time
from types import SimpleNamespace

import numpy as np
import pytest

from retrieval import RetrievalError
from retrieval.base.files import cache_folder
from retrieval.tiling import cache as cache_module
from retrieval.tiling.cache import STALE_DAYS, USUAL_MEGABYTES, TileCache
from retrieval.tiling.patches import MOST_DIMENSIONS, USUAL_PATCHES

ENTRY = {"codes": np.zeros(240_000, np.int8)}  # four fit in a megabyte


@pytest.fixture(autouse=True)
def one_megabyte(isolated, monkeypatch):
    monkeypatch.setenv("RETRIEVAL_CACHE_MB", "1")


@pytest.fixture
def disk(one_megabyte, monkeypatch):
    """No limit is set, the usual size is a megabyte, and the cache is alone on a disk of `disk.size` bytes."""
    disk = SimpleNamespace(size=10**7)
    monkeypatch.delenv("RETRIEVAL_CACHE_MB")
    monkeypatch.setattr(cache_module, "USUAL_MEGABYTES", 1)
    monkeypatch.setattr(cache_module, "_MOST_UNMEASURED_BYTES", 0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=disk.size - taken()))
    return disk


def taken():
    return sum(path.stat().st_size for path in cache_folder("tiles").iterdir())


def cached():
    return "".join(sorted(path.name[0] for path in cache_folder("tiles").iterdir()))


def query(*photos):
    """How many of the photos were found in the cache."""
    cache, found = TileCache(lambda: photos), 0
    for photo in photos:
        if cache.read(f"{photo}-model"):
            found += 1
        else:
            cache.write(f"{photo}-model", ENTRY)
    assert "RETRIEVAL_CACHE_MB" not in os.environ or taken() <= 10**6
    return found


def test_a_survey_larger_than_the_cache_resumes_what_fits(caplog):
    assert query(*"bcdefghi") == 0
    assert caplog.text.count("RETRIEVAL_CACHE_MB") == 1
    assert [query(*"bcdefghi"), query(*"abcdefghi"), query(*"ihgfedcb")] == [4, 4, 4]


def test_other_surveys_give_way_the_longest_unused_first():
    query(*"abcd")
    for age, photo in enumerate("cbad"):
        os.utime(TileCache().folder / f"{photo}-model.arrays", (1000 + age, 1000 + age))
    query("e")
    assert [photo for photo in "abcde" if TileCache().read(f"{photo}-model")] == ["a", "d", "e"]


def test_with_no_limit_an_archive_outgrows_the_usual_size_and_outlasts_a_small_survey(disk, caplog):
    assert [query(*"abcdefgh"), query(*"xy"), query(*"abcdefgh"), query(*"xy")] == [0, 0, 8, 2]
    assert not caplog.text


def test_with_no_limit_as_much_of_the_disk_stays_free_as_is_taken(disk, caplog):
    disk.size = 3 * 10**6
    assert [query(*"abcdefgh"), query(*"abcdefgh")] == [0, 6]
    assert "RETRIEVAL_CACHE_MB" in caplog.text
    disk.size = 2 * 10**6
    assert [query(*"xy"), query(*"xy")] == [0, 2] and taken() <= 10**6


def test_with_no_limit_what_has_long_been_unused_goes_down_to_the_usual_size(disk):
    query(*"abcdefgh")
    for number, photo in enumerate("abcdefg"):
        os.utime(TileCache().folder / f"{photo}-model.arrays", (time.time() - (STALE_DAYS + 9 - number) * 86400,) * 2)
    TileCache(lambda: "a").write("x-model", ENTRY)
    assert cached() == "afghx"


def test_a_program_lists_the_folder_once_while_there_is_room(monkeypatch):
    query("a")
    monkeypatch.setattr(TileCache, "_entries", None)
    query("b")
    shutil.rmtree(TileCache().folder)
    query("c")
    assert cached() == "c"


def test_what_a_killed_query_left_is_swept_away():
    (folder := TileCache().folder).mkdir(parents=True)
    (folder / "a-model.arrays.1234abcd.partial").write_bytes(b"half")
    query("a")
    assert [path.name for path in folder.iterdir()] == ["a-model.arrays"]


@pytest.mark.parametrize("damage", [lambda b: b[:900], lambda b: b"", lambda b: b[:5000] + b"\1" + b[5001:]])
def test_a_damaged_entry_is_made_again(damage):
    query("a")
    [entry] = TileCache().folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [query("a"), query("a")] == [0, 1]


def test_the_limit(monkeypatch):
    assert 600 * 2 * USUAL_PATCHES * MOST_DIMENSIONS < USUAL_MEGABYTES * 10**6
    monkeypatch.setenv("RETRIEVAL_CACHE_MB", "2 GB")
    with pytest.raises(RetrievalError, match="whole number"):
        TileCache()
