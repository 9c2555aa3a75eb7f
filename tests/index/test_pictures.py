"""References that have no file of their own: those added from memory, and those of a shared index."""

import io
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image

from retrieval import Index, RetrievalError, export
from retrieval.index.manifest import read_manifest
from retrieval.outputs.pictures import reference_picture
from retrieval.photos.archives import PhotoReader
from tests.support import CALTHA, COLOURS, POA, VIOLA, add_photos, build, counts, geotag, patch_of, plot_image, save


def as_bytes(image):
    content = io.BytesIO()
    image.save(content, "JPEG")
    return content.getvalue()


def in_three_forms(make):
    return [make(0), as_bytes(make(1)), np.asarray(make(2))]


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """The system's temporary folder."""
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    return tmp_path / "scratch"


@pytest.fixture
def taught(index):
    assert index.add(in_three_forms(lambda seed: patch_of(CALTHA, seed)), species=CALTHA).added == 3
    return index


def shown_colour(match):
    with PhotoReader() as reader:
        picture = reference_picture(match, 32, reader)
    return picture and np.asarray(Image.open(io.BytesIO(picture))).mean(axis=(0, 1))


def assert_holds_the_pictures(index):
    assert index.verify() == []
    for match in index.search(patch_of(CALTHA), 3):
        assert match.species == CALTHA and Path(match.source).parent == index.path.resolve() / "pictures"
        assert shown_colour(match) == pytest.approx(COLOURS[CALTHA], abs=30)


@pytest.mark.parametrize("way", ["move", "compact", "merge", "reindex", "vectors"])
def test_pictures_stay_with_their_references(taught, tmp_path, way):
    new = tmp_path / "else" / "where"
    if way == "merge":
        Index.merge(taught.path, new)
    elif way == "reindex":
        assert taught.reindex(new, model="colours").report.skipped == []
    elif way == "vectors":
        taught.export_vectors("vectors.parquet")
        Index.build("vectors.parquet", new)
    else:
        shutil.copytree(taught.path, new)
    shutil.rmtree(taught.path)
    if way == "compact":
        Index.open(new).compact()
    assert_holds_the_pictures(Index.open(new))


def test_a_report_shows_them(taught, tmp_path):
    photo = save(plot_image(CALTHA), tmp_path / "plot.jpg")
    survey = Index.open(taught.path).query(photo, out="survey.json")
    with_pictures = export(survey, "a.html")[0].read_text().count("data:image/jpeg")
    shutil.rmtree(taught.path / "pictures")
    assert with_pictures - export(survey, "b.html")[0].read_text().count("data:image/jpeg") == 3


def test_verify_notices_a_lost_or_changed_picture(taught):
    lost, changed, _ = sorted((taught.path / "pictures").iterdir())
    content = lost.read_bytes()
    lost.unlink()
    changed.write_bytes(b"something else")
    assert [path.name in problem for path, problem in zip((lost, changed), taught.verify(), strict=True)] == [True] * 2
    taught.add(content, species=CALTHA)
    taught.remove(photos=changed)
    assert taught.verify() == [] and counts(taught)[CALTHA] == 2


def test_a_reference_whose_file_has_gone_gets_its_picture_from_memory(index, tmp_path):
    files = [save(patch_of(CALTHA, seed), tmp_path / "gone" / f"{seed}.png") for seed in range(3)]
    index.add(files, species=CALTHA)
    shutil.rmtree(tmp_path / "gone")
    assert index.add([patch_of(CALTHA, seed) for seed in range(3)], species=CALTHA).already_stored == 3
    assert_holds_the_pictures(index)


def test_a_removed_picture_can_be_added_again_until_compact(taught):
    folder = taught.path / "pictures"
    (folder / "notes.txt").write_text("not the index's")
    taught.remove(CALTHA)
    assert taught.add(folder, species=CALTHA).added == 3
    assert_holds_the_pictures(taught)
    taught.remove(CALTHA)
    taught.compact()
    assert [path.name for path in folder.iterdir()] == ["notes.txt"]


def test_an_index_among_the_photos_adds_none_to_them(index, references):
    index.share(references / "shared")
    add_photos(references / "pictures", VIOLA, 1)
    assert len(index.identify(references).results) == 10


def test_only_stored_images_are_kept(taught):
    report = taught.add([patch_of(CALTHA, 0), b"no photo", patch_of(VIOLA)], species=VIOLA)
    assert report.added == 1 and sorted(item.path for item in report.skipped) == ["image-000004", "image-000005"]
    assert len(list((taught.path / "pictures").iterdir())) == 4
    with pytest.raises(RetrievalError, match="species="):
        taught.add(patch_of(VIOLA, 1))


def test_images_in_memory_leave_no_file(scratch, taught):
    found = taught.identify([*in_three_forms(lambda seed: patch_of(POA, seed)), b""])
    assert [(result.photos, result.guesses[0].species) for result in found.results] == [
        ([f"image-00000{number}"], POA) for number in (4, 5, 6)
    ]
    assert [item.path for item in found.skipped] == ["image-000007"]
    assert taught.arrays(np.asarray(plot_image(POA))).photo.species == [POA]
    assert taught.export_tiles(as_bytes(plot_image(POA)), "tiles.h5") == []
    assert list(scratch.iterdir()) == []


def test_a_generator_may_close_each_image(index, references):
    def opened():
        for path in sorted((references / POA).iterdir()):
            with Image.open(path) as image:
                yield image

    assert [result.guesses[0].species for result in index.identify(opened()).results] == [POA] * 3


def test_a_query_takes_every_form(index):
    survey = index.query(in_three_forms(lambda seed: plot_image(POA, seed=seed, size=(128, 128))), grid=[2])
    assert [photo.species for photo in index.rescore(survey).plots] == [[POA]] * 3


@pytest.fixture
def private(tmp_path):
    """An index in which every path, name and position holds a telltale word or number."""
    folder = tmp_path / "secret-site"
    photos = [geotag(save(patch_of(POA, seed), folder / f"secret-{seed}.jpg", comment="secret")) for seed in range(3)]
    rows = [f"{photo.name},{POA},43.5,3.25,secret-bog,A. Author,cc-by,file:///secret" for photo in photos]
    (folder / "table.csv").write_text("\n".join(["file,species,latitude,longitude,obs_id,author,license,url", *rows]))
    index = build(folder / "table.csv", folder / "index", from_head=True)
    index.add(geotag(save(patch_of(CALTHA), folder / "in-memory.jpg")).read_bytes(), species=CALTHA)
    index.add(removed := add_photos(folder / "removed", VIOLA, 1), species=VIOLA)
    index.remove(photos=removed)
    index.add(patch_of("snow"), species="Orchis secreta")
    index.remove("Orchis secreta")
    index.add_mark(geotag(save(plot_image(VIOLA), folder / "secret-plot.jpg")), (20, 20, 140, 140), VIOLA)
    assert not np.isnan(index.search_index.places.latitudes).all()
    return index


@pytest.mark.parametrize("pictures", [True, False])
def test_a_shared_index_holds_no_path_or_position(private, tmp_path, pictures):
    manifest = read_manifest(private.path)
    checkpoint = str(tmp_path / "secret-models" / "mine.pth")
    replace(manifest, model=replace(manifest.model, name=checkpoint, source=checkpoint)).write(private.path)
    report = private.share(tmp_path / "secret-copy", pictures=pictures)
    assert (report.references, report.pictures, report.skipped) == (5, 5 * pictures, [])
    for path in filter(Path.is_file, (tmp_path / "secret-copy").rglob("*")):
        text = path.name + path.read_bytes().decode("latin-1")
        if path.suffix == ".parquet":
            rows = pq.read_table(path).to_pylist()
            text += repr(rows) + repr(pq.read_metadata(path).metadata)
            assert not any(row.get(name) for row in rows for name in ("latitude", "longitude", "altitude", "modified"))
        if path.suffix == ".jpg":
            with Image.open(path) as image:
                assert [marker for marker, _ in image.applist] == ["APP0"] and not image.getexif()
        assert "secret" not in text and tmp_path.name not in text


def test_a_shared_index_works_without_the_photos(private, tmp_path, run):
    photo = save(plot_image(POA, VIOLA, CALTHA, seed=5), tmp_path / "plot.jpg")
    before, species = private.identify(photo).to_arrow(), private.query(photo).plots[0].species
    contexts = private.search_index.contexts
    assert "5 references and 5 pictures" in run("share", "first", "--index", private.path).stdout
    shutil.rmtree(tmp_path / "secret-site")
    Index.open("first").share("second")
    Index.merge("second", "merged")
    shutil.rmtree("first")
    shared = Index.open(Path("second").rename("received"))
    assert shared.identify(photo).to_arrow() == before
    assert set(shared.query(photo).plots[0].species) == set(species) >= {POA, VIOLA, CALTHA}
    assert len(contexts) == 1 and shared.search_index.contexts.keys() == contexts.keys()
    for index in (shared, Index.open("merged")):
        assert index.verify() == []
        for name in (POA, CALTHA, VIOLA):
            [match] = index.search(patch_of(name), 1)
            assert shown_colour(match) == pytest.approx(COLOURS[name], abs=30)
    assert not any(mark.photo.exists() for mark in shared.search_index.marks)  # or a crop would pass for a quadrat
    assert shared.search(patch_of(POA), 1)[0].credit == "A. Author, cc-by"
    with pytest.raises(RetrievalError, match="only a small picture"):
        shared.reindex("other", model="colours")


def test_sharing_says_which_photos_are_gone_and_replaces_nothing(index, references, run):
    gone = next((references / POA).iterdir())
    gone.unlink()
    assert gone.name in run("share", "shared", status=3).stderr
    assert counts(Index.open("shared")) == counts(index)
    assert "already exists" in run("share", "shared", status=1).stderr


def test_the_full_photos_take_the_place_of_shared_pictures(index, references):
    index.share("shared")
    shared = Index.open("shared")
    assert shared.add(references).already_stored == 9
    assert counts(shared.reindex("other", model="colours")) == counts(index)
