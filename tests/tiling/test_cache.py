import os

import numpy as np
import pytest

from retrieval import RetrievalError
from retrieval.tiling.cache import DEFAULT_MEGABYTES, TileCache
from retrieval.tiling.patches import MOST_DIMENSIONS, USUAL_PATCHES

ENTRY = {"codes": np.zeros(240_000, np.int8)}  # four fit in a megabyte


@pytest.fixture(autouse=True)
def one_megabyte(isolated, monkeypatch):
    monkeypatch.setenv("RETRIEVAL_CACHE_MB", "1")


def query(*photos):
    """How many of the photos were found in the cache."""
    cache, found = TileCache(lambda: photos), 0
    for photo in photos:
        if cache.read(f"{photo}-model"):
            found += 1
        else:
            cache.write(f"{photo}-model", ENTRY)
    assert sum(path.stat().st_size for path in cache.folder.iterdir()) <= 10**6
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
    assert 600 * 2 * USUAL_PATCHES * MOST_DIMENSIONS < DEFAULT_MEGABYTES * 10**6
    monkeypatch.setenv("RETRIEVAL_CACHE_MB", "2 GB")
    with pytest.raises(RetrievalError, match="whole number"):
        TileCache()
