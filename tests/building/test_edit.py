import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from retrieval import Index, RetrievalError
from tests.support import GENTIAN, MODEL, POA, POPPY, build, clustered_vectors, counts, write_vectors


def test_removals_and_renames_survive_a_rerun(index, references, plot, run):
    run("remove", "poa_annua")
    run("remove", "--photo", references / GENTIAN / "1002-0.jpg")
    run("rename", POPPY, "Papaver dubium")
    shutil.move(references, moved := references.with_name("moved"))
    for report in (build(moved, index.path).report, index.add(moved)):
        assert (report.added, report.kept_out) == (0, 4)
    assert counts(index) == {GENTIAN: 2, "Papaver dubium": 3}
    assert index.query(plot, recipe="fast").plots[0].species == ["Papaver dubium"]


def test_naming_what_was_removed_brings_it_back(index, references):
    photo = references / GENTIAN / "1002-0.jpg"
    assert index.remove([POA, POPPY], photos=photo) == 7
    assert index.add(references / GENTIAN).added == 0
    assert index.add([references / POA, photo]).added == 4
    assert index.add(references, restore=True).added == 3


def test_a_wrong_label_can_be_put_right(index, references):
    photo = shutil.move(references / POA / "1000-0.jpg", references / POPPY)
    assert "conflict" in index.add(references).skipped[0].reason
    index.remove(photos=photo)
    index.add(references)
    assert counts(index) == {POA: 2, POPPY: 4, GENTIAN: 3}


def test_a_slip_changes_nothing(index, run):
    assert f"Did you mean {POA}?" in run("remove", POPPY, "Poa anua", status=1).stderr
    assert "--merge" in run("rename", POPPY, POA, status=1).stderr
    assert counts(index) == {POA: 3, POPPY: 3, GENTIAN: 3}


def test_renaming_into_another_species_merges_them(tmp_path, references, plot):
    index = build(references, tmp_path / "index", from_head=True)
    index.rename(POPPY, POA, merge=True)
    assert counts(build(references, index.path, from_head=True)) == {POA: 6, GENTIAN: 3}
    assert len(index.query(plot, recipe="dsgt-2025").plots[0].findings[0].tiles) >= 8


def test_removing_everything_is_a_clear_state(index, plot, run):
    index.remove([POA, POPPY, GENTIAN])
    assert json.loads(run("info", "--json").stdout)["photos"] == 0
    assert "has no species" in run("identify", plot, status=1).stderr
    assert index.query(plot).plots[0].species == []


def test_merged_indexes_answer_as_one_built_whole(tmp_path, references, index, plot, run):
    build([references / POA, references / POPPY], tmp_path / "a")
    build([references / GENTIAN, references / POPPY], tmp_path / "b")
    run("merge", "a", "b", "--index", "both")
    assert Index.open("both").query(plot).plots == index.query(plot).plots


def test_vectors_go_out_and_come_back(index, plot, run, references, embedded):
    run("export-vectors", "v.parquet")
    embedded()
    run("build-index", "v.parquet", "--index", "copy")
    assert (Index.open("copy").add(references).already_stored, embedded()) == (9, 0)
    assert Index.open("copy").query(plot).plots == index.query(plot).plots


def test_a_researchers_own_vectors(tmp_path, run):
    vectors = clustered_vectors(0)[0][:4]
    vectors[3] = np.nan
    write_vectors(tmp_path / "v.parquet", vectors, [None] * 4, None, species_id=[7, 7, 8, 8], image_name=list("abcd"))
    (tmp_path / "names.txt").write_text(f'"species_id";"species"\n"7";"{POA}"\n')
    assert "Give --model" in run("build-index", "v.parquet", status=1).stderr
    assert "row 4" in run("build-index", "v.parquet", "--model", "colours", "--metadata", "names.txt", status=3).stderr
    assert counts(Index.open()) == {POA: 2, "8": 1}


def test_vectors_of_another_model_are_refused_naming_both(index, tmp_path):
    other = replace(MODEL, name="rival", weights_hash="ab" * 32)
    file = write_vectors(tmp_path / "v.parquet", np.ones((1, 64)), [POA], other)
    rival = Index.build(file, tmp_path / "rival")
    for mix in (lambda: index.add(file), lambda: Index.merge(rival.path, index.path), lambda: build(file, rival.path)):
        with pytest.raises(RetrievalError, match=r"rival.*colours|colours.*rival"):
            mix()
    with pytest.raises(RetrievalError, match=r"of 32 numbers.*have 64"):
        index.add(write_vectors(tmp_path / "w.parquet", np.ones((1, 32)), [POA], None))
