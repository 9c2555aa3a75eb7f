import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from retrieval import Index, Project, RetrievalError, Survey
from retrieval.base.progress import listening
from retrieval.building import ingest
from retrieval.embedding.embedder import Embedder
from retrieval.index.manifest import LOOK, TEN_CROP
from retrieval.index.snapshot import Snapshot
from tests import support
from tests.support import CALTHA, GENTIAN, POA, POPPY, VIOLA, counts, geotag, plot_image, save
from tests.survey.exported import records
from tests.training.tiny import QUICK

OTHER = replace(support.MODEL, name="other", image_size=24)


@pytest.fixture(autouse=True)
def other_model(isolated, monkeypatch):
    named = Embedder.named
    monkeypatch.setattr(
        Embedder,
        "named",
        staticmethod(lambda name, *more: Embedder(OTHER, "cpu") if name == "other" else named(name, *more)),
    )


def rows_by_hash(path, view="centre"):
    segments = Snapshot.open(Path(path)).segments(view)
    return {row["hash"]: row for segment in segments for row in segment.catalogue().to_pylist()}


def vectors_by_hash(path):
    parts = [segment.rows() for segment in Snapshot.open(Path(path)).segments()]
    return {
        digest: vector
        for part in parts
        for digest, vector in zip(part.catalogue["hash"].to_pylist(), part.directions.tolist(), strict=True)
    }


def test_a_reviewed_project_keeps_every_mark_and_decision_with_the_trained_model(vit_index, plot, run, monkeypatch):
    save(plot_image(GENTIAN, VIOLA, seed=7), Path("plots/two.jpg"))
    survey = vit_index.query("plots", out="survey.json", grid=[2])
    project, two = Project.open("survey.json", "first"), survey.plots[1]
    marks = [
        vit_index.add_mark(two.path, (170, 10, 310, 150), VIOLA, author="first"),
        vit_index.add_mark(two.path, (80, 240, 80, 240), "soil", background=True),
    ]
    project.accept("one", POA)
    project.reject("one", POPPY)
    project.accept("two", CALTHA)
    vit_index.rename(POPPY, "Roemeria argemone")
    vit_index.remove(photos=f"references/photos/{POA} 0.jpg")
    decisions = survey.decisions.log.by_photo

    vit_index.train_backbone("triplet", "trained", **QUICK)
    monkeypatch.setattr("retrieval.embedding.embedder._has_openvino", lambda: True)
    arguments = ["--model", "trained", "--index", "index/trained", "--survey", "survey.json", "--precision", "fp32"]
    assert "49 references added" in run("reindex", vit_index.path, *arguments).stdout
    assert rows_by_hash("index/trained") == rows_by_hash(vit_index.path)
    assert {digest.hex() for digest in rows_by_hash("index/trained", LOOK)} == set(marks)
    shutil.rmtree(vit_index.path)

    index, survey = Index.open("index/trained", precision="fp32"), Survey.load("survey.json")
    assert (Path(survey.index), survey.model["dimensions"]) == (index.path.resolve(), 500)
    assert survey.decisions.log.by_photo == decisions
    by_people = {key for key, by in records(by="photo").items() if "person" in by}
    assert by_people == {("one", POA), ("two", CALTHA)}
    assert ("one", "Roemeria argemone") not in records(by="photo")
    assert index.query("plots", out="survey.json").plots[1].cover.basis[VIOLA] == "marks"
    index.withdraw_mark(marks[0])
    assert [mark.hash for mark in index.marks_on(two.path)] == marks[1:]
    assert index._embedder.runtime.name.startswith("OpenVINO")


def test_it_equals_a_fresh_build_and_removals_and_renames_hold(index, references, plot, tmp_path):
    support.build((), index.path, ten_crop=True)
    box = (10, 10, 150, 70)
    index.add_mark(plot, box, POA)
    fresh = support.build(references, "fresh", model="other")
    fresh.add_mark(plot, box, POA)
    for one in (index, fresh):
        one.remove(GENTIAN, photos=next((references / POA).iterdir()))
        one.rename(POPPY, "Roemeria argemone")
    for path in (plot, next((references / POPPY).iterdir())):
        geotag(path)
    new = index.reindex("new", model="other")
    assert not new.report.skipped and not new.verify()
    assert vectors_by_hash("new") == vectors_by_hash("fresh")
    assert rows_by_hash("new", TEN_CROP).keys() >= rows_by_hash(index.path, TEN_CROP).keys() != set()
    assert counts(support.build(references, "new", model="other")) == {POA: 3, "Roemeria argemone": 3}


def test_photos_that_have_gone_are_listed_and_taken_in_when_they_return(index, references, plot, run, embedded):
    index.add_mark(plot, (10, 10, 150, 150), CALTHA)
    changed = next((references / POA).iterdir())
    original = changed.read_bytes()
    save(plot_image(VIOLA), changed)
    plot.rename("away.jpg")
    command = ["reindex", index.path, "--model", "other", "--index", "new"]
    said = run(*command, status=3).stderr
    assert f"the mark of {CALTHA} on {plot}" in said and f"{changed}: the file has changed" in said
    assert f"can't find them: {CALTHA}" in said
    changed.write_bytes(original)
    Path("away.jpg").rename(plot)
    assert "2 references added, 8 already stored" in run(*command).stdout
    assert counts(Index.open("new")) == counts(index)
    shutil.rmtree(references)
    plot.unlink()
    assert "None of the photos" in run(*command[:-1], "none", status=1).stderr
    assert not Path("none").exists()


def test_it_resumes_and_takes_in_what_was_added_meanwhile(tmp_path, plot, embedded, monkeypatch):
    index = support.build(support.make_references(tmp_path / "many", count=12), "old")
    monkeypatch.setattr(ingest, "COMMIT_SECONDS", 0)

    def stop(progress):
        if progress.done > 16:
            raise RuntimeError

    with listening(stop), pytest.raises(RuntimeError):
        index.reindex("new", model="other")
    index.add(support.add_photos(tmp_path / "more", CALTHA), species=CALTHA)
    embedded()
    assert counts(index.reindex("new", model="other")) == counts(index)
    assert embedded() == 36 + 3 - 16


@pytest.mark.parametrize("changed", ["old", "new"])
@pytest.mark.parametrize("change", ["species", "photo", "merge"])
def test_indexes_that_have_parted_are_not_mixed(index, references, change, changed):
    one = {"old": index, "new": index.reindex("new", model="other")}[changed]
    if change == "merge":
        one.rename(POA, POPPY, merge=True)
    else:
        one.remove(**({"species": POA} if change == "species" else {"photos": next((references / POA).iterdir())}))
    before = Index.open("new").info()
    with pytest.raises(RetrievalError, match="no unfinished copy"):
        index.reindex("new", model="other")
    assert Index.open("new").info() == before


def test_a_survey_by_the_old_head_gets_the_default_recipe(references, plot, run):
    index = support.build(references, "old", from_head=True)
    index.query(plot, out="survey.json")
    said = run("reindex", "old", "--model", "other", "--index", "new", "--survey", "survey.json").stderr
    assert "head fits only the old model" in said and "now has the default one" in said
    assert {finding.species for finding in Survey.load("survey.json").plots[0].findings} == {POA, POPPY}


def test_bad_requests_change_nothing(index, references, plot, tmp_path):
    support.build(references, "another").query(plot, out="survey.json")
    vectors = support.index_of_vectors(tmp_path / "vectors", *support.clustered_vectors(0)[:2])
    for old, path, surveys, cause in [
        (index, index.path, (), "never changed"),
        (index, "another", (), "can't be mixed"),
        (index, "new", "survey.json", "uses the index"),
        (support.build((), "head", from_head=True), "new", (), "no reference photos"),
        (vectors, "new", (), "None of the photos"),
    ]:
        with pytest.raises(RetrievalError, match=cause):
            old.reindex(path, model="other", surveys=surveys)
    assert not Path("new").exists()


def test_a_released_index_keeps_the_hashes_of_its_marks(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "0.2", "project")
    old = Index.open("project/index")
    decided = {key: by for key, by in records("project/survey.json").items() if "person" in by}
    new = old.reindex("project/new", model="other", surveys="project/survey.json")
    assert not new.report.skipped and counts(new) == counts(old)
    assert rows_by_hash(new.path).keys() == rows_by_hash(old.path).keys()
    assert any(row["parent"] for row in rows_by_hash(new.path).values())
    assert decided and decided.keys() <= records("project/survey.json").keys()
