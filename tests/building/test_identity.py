"""References outlive new metadata and moves, also those that format 1 stored."""

import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from retrieval import Index
from retrieval.building import identities
from retrieval.index.manifest import FORMAT
from retrieval.index.row_files import read_rows
from retrieval.index.snapshot import Snapshot
from retrieval.index.storage import parquet_bytes
from tests.support import CALTHA, GENTIAN, POA, POPPY, build, counts, make_references, patch_of, plot_image, save

RELEASED = Path(__file__).parents[1] / "fixtures" / "0.2"
RELEASED_COUNTS = {GENTIAN: 2, POPPY: 3, POA: 3, CALTHA: 1}


def geotag(*photos):
    """As an editor of metadata does it: the coded picture is not touched."""
    exif = Image.Exif()
    exif.get_ifd(0x8825).update({1: "N", 2: (45.0, 30.0, 0.0), 3: "E", 4: (6.0, 15.0, 0.0)})
    block = exif.tobytes()
    for photo in photos:
        content = photo.read_bytes()
        photo.write_bytes(content[:2] + b"\xff\xe1" + (len(block) + 2).to_bytes(2) + block + content[2:])


def sources(index, view="centre"):
    segments = Snapshot.open(index.path).segments(view)
    return sorted(Path(source) for segment in segments for source in segment.catalogue()["source"].to_pylist())


def outcome(report):
    return report.added, report.already_stored, report.duplicates, report.kept_out, report.skipped


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(RELEASED, tmp_path / "released")


@pytest.mark.parametrize("renamed", [False, True])
def test_geotagged_references_are_the_same_references(index, references, embedded, monkeypatch, renamed):
    index.remove(photos=references / POA / "1000-0.jpg")
    photos = sorted(references.glob("*/*.jpg"))
    geotag(*photos)
    if renamed:
        photos = [photo.rename(photo.with_stem(f"tagged {photo.stem}")) for photo in photos]
    embedded()
    assert (outcome(build(references, index.path).report), embedded()) == ((0, 8, 0, 1, []), 0)
    assert sources(index) == [photo for photo in photos if "1000-0" not in photo.name]
    assert build((), index.path, ten_crop=True).report.skipped == []


def test_remove_finds_a_geotagged_photo_under_another_name(index, references, tmp_path):
    copy = shutil.copy(references / POA / "1000-0.jpg", tmp_path / "copy.jpg")
    geotag(copy)
    assert index.remove(photos=copy) == 1


def test_marks_know_their_photo_after_it_was_geotagged_and_renamed(index, plot):
    (table := plot.with_name("marks.csv")).write_text(f"file,species,x,y\none,{POA},80,80\n")
    index.add(marks=table)
    geotag(plot)
    moved = Path(shutil.move(plot.parent, plot.parent.with_name("2025"))) / plot.name
    assert len(index.marks_on(moved)) == 1
    assert index.add(marks=moved.with_name("marks.csv")).already_stored == 1
    assert [mark.photo for mark in index.marks_on(moved)] == [moved]


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
@pytest.mark.parametrize("packed", [False, True])
def test_a_project_moves_as_one(tmp_path, monkeypatch, carry, packed):
    old, new = tmp_path / "old", tmp_path / "elsewhere" / "new"
    given = make_references(old / "refs")
    if packed:
        given = Path(shutil.make_archive(old / "refs", "tar", given))
    first = build(given, old / "index" / "default")
    first.add_mark(save(plot_image(CALTHA), old / "plots" / "a.jpg"), (10, 10, 90, 90), CALTHA)
    first.remove(photos=old / "refs" / POPPY / "1001-0.jpg")
    new.parent.mkdir()
    carry(old, new)
    index = Index.open(new / "index" / "default")
    assert all(source.is_relative_to(new) for source in sources(index))
    assert build((), index.path, ten_crop=True).report.skipped == []
    index.train("mlp", steps=1, composites=2)
    monkeypatch.delattr("retrieval.references.embed.picture_identity")  # so no photo can be read
    assert outcome(build(new / given.name, index.path).report) == (0, 8, 0, 1, [])
    if not packed:
        (deleted := new / "refs" / POA / "1000-0.jpg").unlink()
        assert index.remove(photos=deleted) == 1


def test_an_index_that_moves_alone_keeps_its_photos(references, tmp_path):
    before = sources(build(references, tmp_path / "index" / "default"))
    (tmp_path / "a" / "b" / "references" / POA).mkdir(parents=True)
    assert sources(Index.open(shutil.move(tmp_path / "index", tmp_path / "a" / "b") + "/default")) == before


def test_photos_that_moved_apart_are_found_by_building_again(index, references, tmp_path):
    build((), index.path, ten_crop=True)
    moved = references.rename(tmp_path / "pictures")
    assert outcome(build(moved, index.path).report) == (0, 9, 0, 0, [])
    assert sources(index) == sources(index, "ten-crop") == sorted(moved.glob("*/*.jpg"))


def test_reading_a_released_index_changes_nothing_and_finds_its_photos(released):
    def stored_files():
        paths = (released / "index").rglob("*.*")
        return {path: path.read_bytes() for path in paths if path.parent.name != "derived"}

    before, index = stored_files(), Index.open(released / "index")
    assert POPPY in index.query(save(plot_image(POPPY), released / "new.jpg")).plots[0].species
    assert (counts(index), index.verify(), index.info()["format"]) == (RELEASED_COUNTS, [], 1)
    assert all(source.is_relative_to(released) and source.exists() for source in sources(index))
    assert [mark.box for mark in index.marks_on(released / "photos" / "a.jpg")] == [(70, 70, 122, 122)]
    assert stored_files() == before


def test_a_rerun_teaches_a_released_index_its_identities(released, embedded):
    index = build(released / "references", released / "index")
    assert (outcome(index.report), embedded(), index.info()["format"]) == ((0, 8, 0, 1, []), 0, FORMAT)
    for photo in [*released.glob("references/*/*.jpg"), released / "photos" / "a.jpg"]:
        geotag(photo)
        photo.rename(photo.with_stem(f"tagged {photo.stem}"))
    assert outcome(build(released / "references", index.path).report) == (0, 8, 0, 1, [])
    assert len(index.marks_on(released / "photos" / "tagged a.jpg")) == 1
    assert (counts(index), index.verify()) == (RELEASED_COUNTS, [])


@pytest.mark.parametrize("is_big", [False, True])
def test_released_references_that_were_geotagged_first(released, monkeypatch, is_big):
    if is_big:
        monkeypatch.setattr(identities, "MOST_READ_UNASKED", 2)
    geotag(*released.glob("references/*/*.jpg"), released / "photos" / "a.jpg")
    save(patch_of(POA, 77), released / "references" / POA / "1000-1.jpg")  # another photo under an old name
    index = build(released / "references", released / "index")
    assert outcome(index.report) == (1, 7, 0, 1, [])
    assert len(index.marks_on(released / "photos" / "a.jpg")) == 1
    assert index.remove(photos=released / "references" / POPPY / "1001-0.jpg") == 1


def test_vectors_exported_by_format_1_keep_their_catalogue(index, references, tmp_path):
    index.export_vectors(file := tmp_path / "v.parquet")
    pq.write_table(pq.read_table(file).drop_columns(["identity", "label"]), file)
    assert outcome(Index.build(file, tmp_path / "copy").add(references)) == (0, 9, 0, 0, [])


def test_an_archive_beside_a_moved_index_of_format_1_is_found(tmp_path):
    (tmp_path / "refs.tar").touch()
    rows = pa.table({"source": ["/srv/meadow/refs.tar", r"C:\meadow\refs.tar", "/srv/meadow/gone.tar", "row 1"]})
    found = read_rows(tmp_path / "index", pa.py_buffer(parquet_bytes(rows)), rows.schema)["source"].to_pylist()
    assert found == [str(tmp_path / "refs.tar")] * 2 + ["/srv/meadow/gone.tar", "row 1"]
