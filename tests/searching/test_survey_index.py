"""The index and the ranking, on made-up windows, against a scan in NumPy."""

import hashlib
from types import SimpleNamespace

import numpy as np
import pytest

from retrieval.base.arrays import unit
from retrieval.base.errors import PhotoError, RetrievalError
from retrieval.base.files import cache_folder
from retrieval.results.photo import Photo
from retrieval.scoring.learning import Learning
from retrieval.searching import survey_index
from retrieval.searching.boxes import fitted_into
from retrieval.searching.feedback import rocchio
from retrieval.searching.places import PhotoBox
from retrieval.searching.ranking import likest_places
from retrieval.searching.survey_index import SurveyIndex
from retrieval.tiling.layouts import grid_boxes
from retrieval.tiling.surface import Windows

BOXES = grid_boxes(400, 400, 4, overlap=True)
QUERIES = unit(np.random.default_rng(0).normal(size=(10, 32)))


class MadeUp:
    """Photos whose windows are random, and a note of which of them were read."""

    def __init__(self, count):
        hashes = [hashlib.md5(str(number).encode()).hexdigest() for number in range(count)]
        self.photos = [Photo(quadrat_id=str(number), path="", hash=hash) for number, hash in enumerate(hashes)]
        self.read, self.unreadable = set(), set()

    def windows(self, photo):
        if photo.quadrat_id in self.unreadable:
            raise PhotoError("not found")
        self.read.add(photo.quadrat_id)
        return Windows(BOXES, np.random.default_rng(int(photo.hash, 16)).normal(0.5, 1, (len(BOXES), 32)))

    def index(self, photos=None, source="model"):
        self.read.clear()
        return SurveyIndex(photos or self.photos, self.windows, source, Learning(photos=8))


@pytest.fixture
def survey(monkeypatch):
    monkeypatch.setattr(survey_index, "MEAN_SHARD_PHOTOS", 4)
    return MadeUp(40)


def places_of(index, query=QUERIES[0], count=20, sampled=(), found=(), refused=(), one_per_photo=False):
    def review_of(id):
        return SimpleNamespace(frame=None, sampled=id in sampled)

    return likest_places(index, query, count, review_of, found, refused, one_per_photo)


def scanned(vectors, query, count):
    """By photo and box, the cosines of the best windows that do not touch."""
    cosines, best = vectors @ query, {}
    for _ in range(count):
        photo, window = np.unravel_index(cosines.argmax(), cosines.shape)
        best[str(photo), BOXES[window]] = cosines[photo, window]
        cosines[photo, (abs(np.array(BOXES) - BOXES[window]) <= 100).all(axis=1)] = -np.inf
    return best


def test_it_finds_what_an_exact_scan_finds(survey):
    index, agreed = survey.index(), 0
    vectors = np.stack([index.transform(survey.windows(photo).contexts(BOXES)) for photo in survey.photos])
    for query in QUERIES:
        exact, places = scanned(vectors, query, 20), places_of(index, query)
        shared = [place for place in places if (place.photo, place.box) in exact]
        assert all(place.likeness == pytest.approx(exact[place.photo, place.box], abs=0.005) for place in shared)
        assert [place.likeness for place in places] == sorted((place.likeness for place in places), reverse=True)
        agreed += len(shared)
    assert agreed >= 0.95 * 20 * len(QUERIES)


def test_it_looks_further_until_it_has_enough(survey):
    index = survey.index()
    all_but_one = {photo.quadrat_id for photo in survey.photos} - {"7"}
    assert [place.photo for place in places_of(index, count=4, sampled=all_but_one)] == ["7"] * 4
    assert 4 <= len(places_of(index, count=99, sampled=all_but_one)) <= 9


def test_one_a_photo_closes_the_photos_of_right_places_but_not_of_wrong_ones(survey):
    ticks = {"found": [PhotoBox("1", BOXES[0])], "refused": [PhotoBox("2", BOXES[0])]}
    places = places_of(survey.index(), count=99, one_per_photo=True, **ticks)
    assert sorted(int(place.photo) for place in places) == [0, *range(2, 40)]


def test_only_the_shards_that_change_are_made_again(survey):
    survey.index(survey.photos[:37])
    survey.index(survey.photos[:37])
    assert not survey.read
    grown = survey.index()
    assert {"37", "38", "39"} <= survey.read and len(survey.read) < 12
    survey.index([photo for photo in survey.photos if photo.quadrat_id != "33"])
    assert len(survey.read) < 12

    for entry in cache_folder("search").iterdir():
        entry.unlink()
    assert places_of(survey.index()) == places_of(grown)
    survey.index(source="another model")
    assert len(survey.read) == 40


def test_damaged_entries_are_made_again(survey):
    before = places_of(survey.index())
    for number, entry in enumerate(sorted(cache_folder("search").iterdir())):
        content = entry.read_bytes()
        entry.write_bytes(content[:100] if number % 2 else content[:-50] + bytes(50))
    assert places_of(survey.index()) == before and len(survey.read) == 40


def test_the_cache_keeps_to_its_limit(survey, monkeypatch):
    monkeypatch.setenv("RETRIEVAL_CACHE_MB", "1")
    for source in "abcd":
        survey.index(source=source)
    assert 100_000 < sum(entry.stat().st_size for entry in cache_folder("search").iterdir()) <= 200_000
    survey.index(source="d")
    assert not survey.read


def test_unreadable_photos_are_left_out_and_tried_again(survey):
    survey.unreadable = {str(number) for number in range(40)}
    with pytest.raises(RetrievalError, match="out of reach"):
        survey.index()
    survey.unreadable -= {"3", "39"}
    places = places_of(survey.index())
    assert {place.photo for place in places} == {"3", "39"} and len(places.unread) == 38
    survey.unreadable.clear()
    assert survey.index().window_count == 40 * len(BOXES)


def test_a_window_on_the_frame_shrinks_to_fit():
    windows = np.array([(100, 100, 180, 180), (15, 100, 95, 180), (0, 100, 80, 180), (-20, 100, 60, 180)])
    boxes, fits = fitted_into(((20, 0), (300, 0), (300, 300), (20, 300)), windows)
    assert boxes[fits].tolist() == [[100, 100, 180, 180], [25, 110, 85, 170], [20, 120, 60, 160]]


def test_rocchio_by_hand():
    axes, nothing = np.eye(4), np.empty((0, 4))
    assert rocchio(axes[0], axes[1:3], axes[3:]) == pytest.approx([0.5, 0.5, 0.5, -0.5])
    assert rocchio(axes[0], nothing, nothing) == pytest.approx(axes[0])
