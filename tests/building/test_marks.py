import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from retrieval import Index, RetrievalError
from retrieval.building import marks as building_marks
from retrieval.index.marks import stored_marks
from retrieval.index.snapshot import Snapshot
from retrieval.photos.identity import picture_identity
from retrieval.photos.turning import Upright
from retrieval.references.marks import mark_hash, region_of, squares_along
from tests.support import CALTHA, GENTIAN, POA, POPPY, add_photos, build, counts, patch_of, plot_image, save

THREE_EACH = {POA: 3, POPPY: 3, GENTIAN: 3}
IN_CALTHA, ALSO_IN_CALTHA = (10, 10, 90, 90), (60, 60, 140, 140)


@pytest.fixture
def meadow(tmp_path):
    """Caltha, poppy, Poa and soil, a quarter each."""
    return save(plot_image(CALTHA, POPPY, POA), tmp_path / "plots" / "meadow.jpg")


def table(folder, *lines):
    (folder / "marks.csv").write_text("\n".join(lines))
    return folder / "marks.csv"


def marks(index):
    snapshot = Snapshot.open(index.path)
    return sorted((snapshot.species[mark.species].name, mark.box) for mark in stored_marks(snapshot.segments()))


def vector_of(index, mark_hash):
    for segment in Snapshot.open(index.path).segments():
        rows = segment.rows()
        for digest, direction in zip(rows.catalogue["hash"].to_pylist(), rows.directions, strict=True):
            if digest.hex() == mark_hash:
                return direction.astype(np.float32)
    raise KeyError(mark_hash)


def contents(index):
    snapshot = Snapshot.open(index.path)
    hashes = sorted(digest for segment in snapshot.all_segments for digest in segment.hashes().tolist())
    return list(snapshot.species), hashes, len(snapshot.manifest.passed), snapshot.manifest.fit


def test_a_strip_of_soil_is_embedded_without_the_flower_beside_it(index, tmp_path):
    bare = patch_of("soil", 5, (600, 500))
    flowering = bare.copy()
    flowering.paste(patch_of(POPPY, 5, (150, 300)), (370, 100))
    strip = (300, 50, 360, 450)
    hashes = [
        index.add_mark(save(image, tmp_path / f"{name}.png"), strip, "Soil", background=True)
        for name, image in {"bare": bare, "flowering": flowering}.items()
    ]
    assert vector_of(index, hashes[1]) == pytest.approx(vector_of(index, hashes[0]), abs=1e-3)
    assert marks(index) == [("Soil", strip)] * 2


@given(st.integers(0, 50), st.integers(0, 50), st.integers(16, 900), st.integers(16, 900))
def test_a_boxs_squares_stay_inside_it_and_reach_both_ends(left, top, width, height):
    squares = np.array(squares_along((left, top, left + width, top + height)))
    assert (squares[:, 2:] - squares[:, :2] == min(width, height)).all()
    assert [*squares[:, :2].min(0), *squares[:, 2:].max(0)] == [left, top, left + width, top + height]


def test_a_point_is_a_mark(index, meadow):
    point = index.add_mark(meadow, (80, 80, 80, 80), CALTHA)
    square = index.add_mark(meadow, (60, 60, 100, 100), CALTHA)
    assert vector_of(index, point) == pytest.approx(vector_of(index, square), abs=1e-3)
    assert {mark.hash: mark.is_point for mark in index.marks_on(meadow)} == {point: True, square: False}
    assert region_of((0, 300, 0, 300), 800, 300) == (0, 200, 100, 300)


def test_an_index_of_nothing_but_marks(tmp_path, meadow, plot, run, embedded, monkeypatch):
    given = table(
        tmp_path,
        "lesson;File;Species;left;top;right;bottom;x;y;background",
        f"a;MEADOW.JPG;{CALTHA};10;10;90,4;90;;;",
        f"a;one;{POA};;;;;80;80;no",
        "a;meadow.jpg;Soil;;;;;240;240;",
        "b;meadow.jpg;Soil;;;;;250;250;TRUE",
        "c;meadow.jpg;Soil;;;;;250;250;",
    )
    decode, decoded = building_marks.decode, []
    monkeypatch.setattr(building_marks, "decode", lambda *arguments: decoded.append(1) or decode(*arguments))
    assert "4 marks added, 1 stored once" in run("build-index", "plots", "--marks", given, "--model", "colours").stdout
    index = Index.open()
    assert marks(index) == [(CALTHA, IN_CALTHA), (POA, (80,) * 4), ("Soil", (240,) * 4), ("Soil", (250,) * 4)]
    assert (index.info()["species"], index.info()["background_photos"], len(decoded)) == (2, 2, 2)
    embedded()
    assert "0 marks added, 5 already stored" in run("add", "plots", "--marks", given).stdout
    assert (embedded(), len(decoded)) == (0, 2)
    assert CALTHA in index.query(meadow).plots[0].species


def test_a_table_alone_finds_its_photos_and_lists_what_it_can_not_use(index, meadow, run):
    meadow.with_name("broken.jpg").write_bytes(meadow.read_bytes()[:900])
    rows = [f"meadow,{CALTHA},80,80", "gone,A b,1,1", "meadow,C d,321,5", "meadow,,5,5", "broken,E f,5,5"]
    given = table(meadow.parent, "file,species,x,y", *rows, f"meadow,{POA},80,80")
    said = run("add", "--marks", given, status=3).stderr
    assert all(text in said for text in ("line 3: no photo", "line 4: the point", "line 5: a mark", "damaged"))
    assert f"same mark is stored as {CALTHA}" in said
    assert {species.name for species in Snapshot.open(index.path).species} == {*THREE_EACH, CALTHA}


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["file,species,x", "meadow,A b,1"], "needs a header row"),
        (["file,species,x,y"], "has no marks"),
        (["file,species,x,y", "meadow,A b,5,"], "line 2: a mark needs"),
        (["file,species,x,y", "meadow,A b,5,five"], "not a number"),
        (["file,species,x,y", "meadow,A b,50.5,25"], "percent or pixels"),
        (["file,species,x,y", "meadow,A b,10,10", "meadow,A b,600,10", "meadow,A b,10,600"], "another size"),
        (["file,species,x,y,background", "meadow,Soil,5,5,perhaps"], "yes or no"),
        (["file,species,x,y,background", "meadow,Soil,5,5,yes", "meadow,soil,9,9,no"], "both as a background"),
        (["file,species,x,y", "elsewhere,A b,5,5"], "no photo 'elsewhere'"),
    ],
)
def test_a_bad_table_names_its_cause_and_leaves_no_index(tmp_path, meadow, run, lines, cause):
    given = table(tmp_path, *lines)
    assert cause in run("build-index", "plots", "--marks", given, "--model", "colours", status=1).stderr
    assert not (tmp_path / "index").exists()


def test_a_marked_photo_can_still_become_a_reference(index, meadow):
    index.add(marks=table(meadow.parent, "file,species,x,y", f"meadow,{CALTHA},80,80"))
    assert index.add(meadow, species=CALTHA).added == 1
    assert index.remove(photos=meadow) == 1
    assert marks(index) == [(CALTHA, (80,) * 4)]


def test_a_removed_mark_stays_out_when_its_table_is_added_again(index, meadow):
    given = table(meadow.parent, "file,species,x,y", f"meadow,{CALTHA},80,80")
    index.add(marks=given)
    index.remove(photos=index.marks_on(meadow)[0].hash)
    assert (index.add(marks=given).kept_out, marks(index)) == (1, [])
    assert index.add(marks=given, restore=True).added == 1


def withdraw(index, mark):
    index.withdraw_mark(mark)


def remove_by_hash(index, mark):
    index.remove(photos=mark)


@pytest.mark.parametrize("take_back", [withdraw, remove_by_hash])
@pytest.mark.parametrize("name", ["Caltha Palustris L.", f"{POA} L.", POPPY])
def test_a_withdrawn_mark_leaves_no_trace(index, meadow, name, take_back):
    index.remove(POPPY)
    before = contents(index)
    for _ in range(2):
        mark = index.add_mark(meadow, IN_CALTHA, name)
        assert sum(counts(index).values()) == 7
        take_back(index, mark)
        assert contents(index) == before


def test_a_mark_does_not_bring_back_a_removed_species_photos(index, references, meadow):
    index.remove(POPPY)
    index.add_mark(meadow, (170, 10, 250, 90), POPPY)
    assert build(references, index.path).report.kept_out == 3
    assert counts(index)[POPPY] == 1


def test_a_marks_spelling_lasts_only_until_there_is_a_better_source(index, meadow, tmp_path):
    index.add_mark(meadow, ALSO_IN_CALTHA, CALTHA)
    index.withdraw_mark(index.add_mark(meadow, IN_CALTHA, f"{CALTHA} Mill."))
    assert CALTHA in counts(index)
    index.add_mark(meadow, IN_CALTHA, f"{CALTHA} Mill.")
    add_photos(tmp_path / CALTHA, CALTHA)
    index.add(tmp_path / CALTHA)
    assert counts(index)[CALTHA] == 5


def test_removing_a_plot_does_not_silently_remove_its_marks(index, meadow, run):
    hashes = [index.add_mark(meadow, box, CALTHA) for box in (IN_CALTHA, ALSO_IN_CALTHA, (20, 20, 50, 50))]
    said = run("remove", "--photo", meadow, status=1).stderr
    assert all(text in said for text in (*hashes, f"{CALTHA} at {IN_CALTHA}", "--with-marks"))
    run("remove", "--photo", hashes[0])
    assert counts(index)[CALTHA] == 2
    run("remove", "--photo", meadow, "--with-marks")
    assert counts(index) == THREE_EACH


def test_a_refused_mark_changes_nothing(index, meadow):
    index.add_mark(meadow, IN_CALTHA, CALTHA)
    before = contents(index)
    copy = shutil.copy(meadow, meadow.with_name("copy.jpg"))
    refusals = {
        "already a reference": (copy, IN_CALTHA, CALTHA),
        "conflict": (meadow, IN_CALTHA, "Viola odorata"),
        "with a point": (meadow, (0, 0, 3, 3), CALTHA),
        "needs a species": (meadow, ALSO_IN_CALTHA, " "),
    }
    for cause, mark in refusals.items():
        with pytest.raises(RetrievalError, match=cause):
            index.add_mark(*mark)
    assert contents(index) == before


@pytest.mark.parametrize("order", [1, -1])
def test_a_merge_does_not_bring_back_a_withdrawn_mark(index, meadow, tmp_path, order):
    gone, kept = (index.add_mark(meadow, box, CALTHA) for box in (IN_CALTHA, ALSO_IN_CALTHA))
    older = shutil.copytree(index.path, tmp_path / "older")
    index.withdraw_mark(gone)
    for merged in (Index.merge([older, index.path][::order], tmp_path / "new"), Index.merge(older, index.path)):
        assert [mark.hash for mark in merged.marks_on(meadow)] == [kept]


def test_marks_travel_through_merge_export_and_training(index, meadow, tmp_path, monkeypatch):
    index.add_mark(meadow, (80, 80, 80, 80), CALTHA)
    index.add_mark(meadow, (10, 10, 40, 150), CALTHA)
    index.export_vectors(tmp_path / "v.parquet")
    for other in (Index.merge(index.path, tmp_path / "merged"), Index.build("v.parquet", tmp_path / "imported")):
        assert set(other.marks_on(meadow)) and marks(other) == marks(index)
        assert other.query(meadow).plots[0].cover == index.query(meadow).plots[0].cover
    assert build((), index.path, ten_crop=True).report.skipped == []
    assert sum(segment.entry.rows for segment in Snapshot.open(index.path).segments("ten-crop")) == 11


def test_an_empty_index_is_taught_by_marks(tmp_path, meadow):
    index = Index.create(tmp_path / "empty", model="colours")
    empty = contents(index)
    mark = index.add_mark(meadow, IN_CALTHA, CALTHA)
    assert mark == mark_hash(picture_identity(meadow.read_bytes()), IN_CALTHA, Upright(320, 320, 1)).hex()
    assert counts(Index.create(index.path)) == {CALTHA: 1}
    index.withdraw_mark(mark)
    assert (contents(index), index.verify()) == (empty, [])
