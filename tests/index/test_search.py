"""Search and scorers against plain NumPy."""

import numpy as np
import pytest

from retrieval.base.arrays import unit, widened
from retrieval.index import reference_vectors, writer
from retrieval.scoring.left_out import impartial_references, left_out_similarities
from retrieval.scoring.scorers import Combined, Dictionary, Neighbours, Prototypes
from tests.support import clustered_vectors, index_of_vectors, write_vectors


@pytest.fixture(params=[0, 1, 2])
def case(request, tmp_path):
    """Built in two parts, so that species straddle segments."""
    vectors, labels, queries = clustered_vectors(request.param)
    index = index_of_vectors(tmp_path, vectors[::2], labels[::2])
    index.add(write_vectors(tmp_path / "more.parquet", vectors[1::2], [f"S{label:03}" for label in labels[1::2]]))
    return index, vectors, labels, queries


def by_species(values, labels, reduce):
    return np.stack([reduce(values[labels == label], axis=0) for label in np.unique(labels)])


def lifts(labels, typical):
    counts = np.maximum(np.bincount(labels), 3)
    reliability = np.sqrt(counts * typical / (1 + (counts - 1) * typical))
    return np.maximum(np.median(reliability) / reliability, 1)


def blended(vectors, labels, queries, lifts):
    means = by_species(vectors, labels, np.mean)
    best = by_species(vectors @ queries.T, labels, np.max).T
    cosines = queries @ unit(means).T
    length = np.sqrt(0.65**2 + 0.35**2 + 2 * 0.65 * 0.35 * np.linalg.norm(means, axis=1))
    return (0.65 * np.minimum(lifts * cosines, (1 + cosines) / 2) + 0.35 * best) / length


def refined(vectors, labels, queries, lifts):
    similarities = blended(vectors, labels, queries, lifts)
    for query, row in zip(queries, similarities, strict=True):
        for label in np.argsort(-row)[:3]:
            photos = vectors[labels == label]
            cosine = query @ unit(np.average(photos, axis=0, weights=np.exp(6 * photos @ query)))
            row[label] = min(lifts[label] * cosine, (1 + cosine) / 2)
    return similarities


def normalised(weights):
    return weights / weights.sum(axis=1, keepdims=True)


def test_every_finite_half_is_widened_exactly():
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    halves = halves[np.isfinite(halves)]
    assert widened(halves).tobytes() == halves.astype(np.float32).tobytes()


def test_prototypes(case):
    index, vectors, labels, queries = case
    expected = normalised((1 - unit(queries) @ unit(by_species(unit(vectors), labels, np.mean)).T) ** -5)
    assert Prototypes()(index.search_index, queries) == pytest.approx(expected, abs=2e-3)


def test_the_dictionary_averages_raw_vectors(case):
    index, vectors, labels, queries = case
    expected = normalised((1 - unit(queries) @ unit(by_species(vectors, labels, np.mean)).T) ** -5)
    assert Dictionary()(index.search_index, queries) == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("count", [3, 500])
def test_neighbours(case, exact, count):
    index, vectors, labels, queries = case
    cosines = unit(queries) @ unit(vectors).T
    weights = (1 - cosines) ** -5 * (cosines >= np.sort(cosines)[:, -count:][:, :1])
    expected = normalised(by_species(weights.T, labels, np.sum).T)
    assert Neighbours(count=count, exact=exact)(index.search_index, queries) == pytest.approx(expected, abs=3e-3)


@pytest.mark.parametrize("exact", [False, True])
def test_the_default_scorer(case, exact):
    index, vectors, labels, queries = case
    vectors = unit(vectors)
    within = np.cov((vectors - by_species(vectors, labels, np.mean)[labels]).T)
    whiten = np.linalg.cholesky(np.linalg.inv(within + np.trace(within) / 64 * np.eye(64)))
    groups = [vectors[labels == label] for label in np.unique(labels)]
    pairs = [(group @ group.T)[np.triu_indices(len(group), 1)].mean() for group in groups if len(group) > 1]
    typical = np.mean(pairs + [0.5] * 5)
    weights = (1 - refined(unit(vectors @ whiten), labels, unit(queries @ whiten), lifts(labels, typical))) ** -8
    others = (1 - 0.9 * typical) ** -8 + (20 - 12) * (1 - 0.97 * typical) ** -8
    expected = weights / (weights.sum(axis=1, keepdims=True) + others)
    assert Combined(exact=exact)(index.search_index, queries) == pytest.approx(expected, abs=3e-3)


@pytest.mark.parametrize(("finalists", "oracle"), [(3, refined), (0, blended)])
def test_left_out_equals_really_leaving_out(case, monkeypatch, finalists, oracle):
    monkeypatch.setattr(reference_vectors, "_CHUNK", 2)
    search_index = case[0].search_index
    rows = np.flatnonzero(np.bincount(search_index.row_columns)[search_index.row_columns] > 1)[::5]
    vectors, labels = unit(search_index.vectors(np.arange(search_index.rows))), search_index.row_columns
    own_lifts = lifts(labels, search_index.typical_cosine)
    found = left_out_similarities(Combined(finalists=finalists), search_index, search_index.plain, rows)
    for row, similarities, columns in zip(rows, *found, strict=True):
        expected = oracle(np.delete(vectors, row, 0), np.delete(labels, row), vectors[[row]], own_lifts)[0]
        assert similarities == pytest.approx(expected[columns], abs=2e-3)


def test_a_leaf_finds_a_species_whose_photos_are_mostly_flowers(tmp_path):
    leaf, flower, other = np.eye(3, 64)
    parts = [flower] * 32 + [leaf] * 8 + [0.8 * leaf + 0.6 * other] * 40
    vectors = np.array(parts) + np.random.default_rng(0).normal(0, 0.02, (80, 64))
    plain = index_of_vectors(tmp_path, vectors.astype(np.float32), [0] * 40 + [1] * 40).search_index.plain
    query, both = unit(leaf[None]), np.array([[0, 1]])
    assert plain.focused_cosines(query, both, 0) == pytest.approx(plain.prototype_cosines(query), abs=1e-3)
    assert plain.focused_cosines(query, both, 0)[0] == pytest.approx([8 / np.hypot(8, 32), 0.8], abs=0.02)
    assert plain.focused_cosines(query, both, 6)[0] == pytest.approx([1, 0.8], abs=0.02)


def test_routing_agrees_with_exact_search_among_many_species(tmp_path):
    vectors, labels, queries = clustered_vectors(3, species=300, noise=1.0)
    search_index = index_of_vectors(tmp_path, vectors, labels).search_index
    assert Combined()(search_index, queries) == pytest.approx(Combined(exact=True)(search_index, queries), abs=0.03)


@pytest.mark.parametrize("scorer", [Combined(), Prototypes(), Neighbours(), Dictionary()])
def test_one_photo_of_one_species_finds_itself(tmp_path, scorer):
    vectors = clustered_vectors(0)[0][:1]
    assert scorer(index_of_vectors(tmp_path, vectors, [0]).search_index, vectors) == pytest.approx(np.ones((1, 1)))


def test_a_tile_like_nothing_names_nothing(tmp_path):
    vectors, labels, _ = clustered_vectors(0, species=1)
    strangers = np.random.default_rng(9).normal(size=(50, 64)).astype(np.float32)
    assert Combined()(index_of_vectors(tmp_path, vectors, labels).search_index, strangers).max() < 0.05


def test_a_big_index_is_added_to_without_being_rewritten(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "REFIT_ROWS", 10)
    monkeypatch.setattr(writer, "MAX_ROWS", 25)
    vectors, labels, queries = clustered_vectors(0)
    index = index_of_vectors(tmp_path, vectors[::2], labels[::2])
    index.add(write_vectors(tmp_path / "more.parquet", vectors[1::2], [f"S{label:03}" for label in labels[1::2]]))
    before = {path: path.stat().st_mtime_ns for path in index.path.glob("*/*")}
    index.add(write_vectors(tmp_path / "new.parquet", queries[:2], ["A new one"] * 2))
    assert before.items() < {path: path.stat().st_mtime_ns for path in index.path.glob("*/*")}.items()
    assert Combined()(index.search_index, queries[:2])[:, 0].min() > 0.9
    scores = Prototypes()(index.search_index, queries)
    index.compact()
    assert [segment.entry.rows for segment in index.search_index.segments][:-1] == [25] * ((len(labels) + 1) // 25)
    assert Prototypes()(index.search_index, queries) == pytest.approx(scores, abs=1e-5)


def test_many_small_adds_leave_few_segments(tmp_path):
    vectors, labels, _ = clustered_vectors(0)
    index = index_of_vectors(tmp_path, vectors[:1], labels[:1])
    for row in range(1, 19):
        index.add(write_vectors(tmp_path / "one.parquet", vectors[[row]], [f"S{labels[row]:03}"]))
    assert (index.info()["photos"], index.info()["segments"]) == (19, 3)


def test_a_sampled_focus_reads_every_so_manyth_photo(tmp_path):
    vectors, _, queries = clustered_vectors(0)
    index = index_of_vectors(tmp_path, vectors[:20], [0] * 20).search_index
    photos, queries = unit(index.vectors(np.arange(0, 20, 4))), unit(queries)
    expected = (unit(np.exp(6 * queries @ photos.T) @ photos) * queries).sum(axis=1)
    found = index.plain.focused_cosines(queries, np.zeros((len(queries), 1), int), 6, sample=5)
    assert found[:, 0] == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(("species", "shared", "is_centred"), [(30, 4, True), (30, 0.5, False), (9, 4, False)])
def test_a_direction_that_many_species_share_is_taken_out(tmp_path, species, shared, is_centred):
    vectors, labels, queries = clustered_vectors(0, species=species)
    vectors, queries = vectors + np.float32(shared), queries + np.float32(shared)
    index = index_of_vectors(tmp_path, vectors, labels).search_index
    assert index.is_centred == is_centred and (index.typical_cosine < 0.8) == (is_centred or shared < 1)
    # A photo that has more of what all share, as a blurred one has, then keeps its scores.
    common = by_species(unit(vectors), labels, np.mean).mean(axis=0)
    usual, ordinary = (Combined()(index, queries + more * common) for more in (0, 30))
    assert np.allclose(usual, ordinary, atol=0.01) == is_centred
    found, columns = left_out_similarities(Combined(), index, impartial_references(index), np.arange(index.rows))
    assert (np.median(found[columns != index.row_columns[:, None]]) < 0.3) == (is_centred or shared < 1)
