"""`Index.embed`, `Index.search` and `retrieval search`."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from retrieval import Index, RetrievalError
from retrieval.base.arrays import unit
from retrieval.index import nearest
from tests.support import (
    CALTHA,
    GENTIAN,
    POA,
    POPPY,
    clustered_vectors,
    index_of_vectors,
    patch_of,
    plot_image,
    rows_of,
    save,
    write_vectors,
)


def in_two_segments(folder, vectors, labels):
    """Each reference's source is its row number."""
    numbers = np.arange(len(vectors)).astype(str)
    index = index_of_vectors(folder, vectors[::2], labels[::2], image_name=numbers[::2])
    names = [f"S{label:03}" for label in labels[1::2]]
    index.add(write_vectors(folder / "more.parquet", vectors[1::2], names, image_name=numbers[1::2]))
    return index


def found_rows(matches, queries):
    return np.array([int(match.source) for match in matches]).reshape(len(queries), -1)


@pytest.mark.parametrize("count", [1, 7, 1000])
def test_search_gives_what_an_exact_scan_gives(tmp_path, monkeypatch, count):
    monkeypatch.setattr(nearest, "_BLOCK_ROWS", 3)
    monkeypatch.setattr(nearest, "_QUERIES_AT_ONCE", 8)
    vectors, labels, queries = clustered_vectors(0)
    matches = in_two_segments(tmp_path, vectors, labels).search(queries, count)
    cosines, rows = unit(queries) @ unit(vectors).T, found_rows(matches, queries)
    best = -np.sort(-cosines, axis=1)[:, :count]
    assert np.take_along_axis(cosines, rows, 1) == pytest.approx(best, abs=5e-4)
    assert [match.likeness for match in matches] == pytest.approx(best.ravel(), abs=5e-4)
    assert [match.species for match in matches] == [f"S{label:03}" for label in labels[rows.ravel()]]
    assert [(match.query, match.rank - 1) for match in matches] == list(np.ndindex(best.shape))


def test_a_big_index_is_searched_in_part_unless_told_otherwise(tmp_path, monkeypatch):
    for name, value in {"EXACT_ROWS": 0, "PROBED_ROWS": 0, "PROBED_LISTS": 2}.items():
        monkeypatch.setattr(nearest, name, value)
    vectors, labels, queries = clustered_vectors(1, species=100, most=40, noise=1.2)
    index = in_two_segments(tmp_path, vectors, labels)
    truth = np.argsort(-unit(queries) @ unit(vectors).T, axis=1)[:, :10]

    def recall(**options):
        rows = found_rows(index.search(queries, 10, **options), queries)
        return np.mean([np.isin(best, found).mean() for best, found in zip(truth, rows, strict=True)])

    assert 0.8 <= recall() < recall(exact=True) == 1
    assert len({match.hash for match in index.search(queries[0], 1500)}) == 1500
    assert index.verify() == []


def test_every_form_of_an_image_gives_its_stored_vector(index, tmp_path):
    image = patch_of(CALTHA, size=(70, 50))
    path, pixels = save(image, tmp_path / "caltha.png"), np.asarray(image)
    index.add(path, species=CALTHA)
    index.export_vectors("vectors.parquet")
    [stored] = [row["embedding"] for row in pq.read_table("vectors.parquet").to_pylist() if row["species"] == CALTHA]
    forms = [path, str(path), path.read_bytes(), bytearray(path.read_bytes()), image, pixels, pixels / 255]
    vectors = index.embed(iter(forms))
    assert vectors.dtype == np.float32 and vectors == pytest.approx(np.tile(stored, (len(forms), 1)), abs=0.01)
    assert index.embed(np.stack([pixels, pixels])).shape == (2, 64) and index.embed([]).shape == (0, 64)
    for query in (*forms, vectors[0], vectors[:1], vectors[0].tolist(), vectors[0].astype(float) * 1e200):
        [match] = index.search(query, 1)
        assert (match.species, match.source, match.likeness) == (CALTHA, str(path), pytest.approx(1, abs=1e-3))
    assert [match.query for match in index.search([image, pixels[:, :, 0], path], 1)] == [0, 1, 2]


def test_an_image_is_turned_by_its_tag_and_left_unchanged(index, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 3
    with Image.open(save(plot_image(POA), tmp_path / "turned.png", exif=exif)) as image:
        assert index.search(image, 1, box=(170, 170, 310, 310))[0].species == POA
        assert image.info["exif"] and image.getpixel((0, 0))[1] > 150


def test_a_box_finds_the_mark_that_was_drawn_there(index, plot, monkeypatch):
    for name in ("EXACT_ROWS", "PROBED_ROWS", "PROBED_LISTS"):
        monkeypatch.setattr(nearest, name, 0)
    mark = index.add_mark(plot, (10, 200, 300, 260), GENTIAN)  # on soil, far from the species' photos
    index.compact()
    [match] = index.search(plot, 1, box=(10, 200, 300, 260))
    assert (match.hash, match.kind, match.box) == (mark, "crop", (10, 200, 300, 260)) and match.likeness > 0.999


def test_search_sees_the_latest_commit(index, tmp_path):
    assert index.search(patch_of(POA), 1)[0].species == POA
    index.remove(POA)
    assert {match.species for match in index.search(patch_of(POA), 100)} == {POPPY, GENTIAN}
    empty = Index.create(tmp_path / "empty", model="colours").search(patch_of(POA))
    assert empty == [] and "likeness" in empty.to_arrow().column_names


@pytest.mark.parametrize(
    ("query", "options", "message"),
    [
        (np.ones(63), {}, "have 64 numbers"),
        (np.zeros(64), {}, "all zeros"),
        (np.full((2, 64), np.nan), {}, "NaN"),
        ([[1.0] * 64, [1.0]], {}, "one array of numbers"),
        (np.ones(64), {"count": 0}, "at least 1"),
        (np.ones(64), {"count": 2.5}, "whole number"),
        (np.ones((120_000, 64)), {}, "at most 1,000,000"),
        (np.ones(64), {"box": (0, 0, 20, 20)}, "with a vector"),
        (np.zeros((3, 48, 48), np.uint8), {}, "with RGB last"),
        (np.full((48, 48, 3), -1.5), {}, "not normalised"),
        (np.zeros((4, 4, 3), np.uint8), {}, "only 4 x 4"),
        ([patch_of(POA), b"no photo"], {}, "image-000002: not a photo"),
        ("missing.jpg", {}, "missing.jpg: No such file"),
        (None, {}, "not NoneType"),
        (patch_of(POA), {"box": (100, 100, 200, 200)}, "48 x 48"),
        (patch_of(POA), {"box": (1, 2)}, "four numbers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_queries_are_refused(index, query, options, message):
    with pytest.raises(RetrievalError, match=message):
        index.search(query, **options)


def test_the_command(index, plot, run, tmp_path):
    lines = run("search", plot, "--box", "170,10,310,150", "--count", 4, "--out", "m.csv").stdout.splitlines()
    assert len(lines) == 6 and POPPY in lines[2] and ".jpg" in lines[2] and POPPY not in lines[5]
    printed = json.loads(run("search", plot, "--box", "170,10,310,150", "--count", 4, "--format", "json").stdout)
    assert [row["hash"] for row in rows_of(tmp_path / "m.csv")] == [match["hash"] for match in printed["matches"]]
    assert "left, top, right and bottom" in run("search", plot, "--box", "1,2,3", status=2).stderr
    assert "not an ordinary file" in run("search", plot.parent, status=1).stderr


def test_identify_gives_the_nearest_references(index, references, run, monkeypatch):
    monkeypatch.setattr("retrieval.querying.identify._PLANTS_AT_ONCE", 2)
    found = index.identify(references, references=2)
    for number, result in enumerate(found.results):
        first, second = result.references
        assert (first.source, first.query, second.species) == (result.photos[0], number, result.guesses[0].species)
    assert len(found.references) == 18 and not index.identify(references, references=0).references
    assert "nearest references" in run("identify", references / POA).stdout


def test_results_are_tables_and_print_briefly(index, plot, references):
    survey = index.query([plot, plot_image()])
    rows = sorted(pa.table(survey).to_pylist(), key=lambda row: row["species"] or "")
    assert [(row["quadrat_id"], row["species"]) for row in rows] == [
        ("image-000001", None),
        ("one", POPPY),
        ("one", POA),
    ]
    assert rows[1]["cover"] == pytest.approx(25, abs=3) and rows[1]["box"][0] >= 150
    found, matches = index.identify(references, top=2), index.search(plot, 9)
    assert pa.table(found)["rank"].to_pylist() == [1, 2] * 9
    assert pa.table(matches)["likeness"].to_pylist() == [match.likeness for match in matches]
    assert repr(index) == f"<Index {index.path}: 3 species, 9 references, colours>"
    assert repr(survey) == "<Survey: 2 photos, 2 species>"
    for result in (survey, *survey.plots, found, matches, matches[0]):
        assert str(result) == repr(result) and len(repr(result)) < 120
