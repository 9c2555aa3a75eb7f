import inspect
import json
import re
from pathlib import Path

import numpy as np
import pytest

import retrieval
from retrieval import Index, RetrievalError, Survey, evaluate, export
from tests.support import CALTHA, GENTIAN, POA, POPPY, add_photos, make_references, patch_of, plot_image, save


def test_the_manuals_examples_run(tmp_path, capsys):
    make_references(tmp_path / "references", [POA, POPPY])
    add_photos(tmp_path / "new-photos", GENTIAN)
    save(plot_image(POA, GENTIAN), tmp_path / "plots" / "P01.jpg")
    save(plot_image(POA), tmp_path / "plots" / "P02.jpg")
    Path("truth.csv").write_text(f"plot,species\nP01,{POA}\nP01,{GENTIAN}\nP02,{POA}\n")
    blocks = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[1] / "docs" / "python.md").read_text(), re.S)
    exec("\n".join(blocks).replace("dinov2-small", "colours"), names := {})
    assert "8 0.4 1.0" in capsys.readouterr().out and set(names["survey"].plots[0].species) == {POA, GENTIAN}


def test_the_public_interface_has_docstrings():
    methods = [getattr(Index, name) for name in dir(Index) if not name.startswith("_")]
    public = [*methods, Survey.load, Survey.save, *(getattr(retrieval, name) for name in retrieval.__all__)]
    assert [one for one in public if not (one.__doc__ and inspect.getdoc(one))] == []


def test_arrays_are_what_the_query_reports(index, plot, monkeypatch):
    arrays = index.arrays(plot)
    assert arrays.vectors.shape == (len(arrays.boxes), 64) and arrays.scores.shape == (len(arrays.boxes), 3)
    for found in arrays.photo.findings:
        column = arrays.scores[:, arrays.species.index(found.name)]
        assert (column.max(), *arrays.boxes[column.argmax()]) == pytest.approx((found.score, *found.tiles[0].box), 1e-3)
    assert arrays.cover_map.shape == (320, 320)
    assert [arrays.cover_names[arrays.cover_map[80, x]] for x in (80, 240)] == [POA, POPPY]


def test_images_in_memory(index):
    index.add([patch_of(CALTHA, seed) for seed in range(3)], species=CALTHA)
    assert [photo.species for photo in index.query([plot_image(CALTHA), plot_image(POA)]).plots] == [[CALTHA], [POA]]
    assert index.identify(patch_of(POPPY, 9).convert("CMYK")).results[0].guesses[0].species == POPPY


class AlwaysFirst:
    def __call__(self, vectors):
        return np.tile([0.9, 0.5, 0.1], (len(vectors), 1))


def test_own_stages_run_and_no_file_can_name_code(index, plot):
    recipe = {"extends": "fast", "score": AlwaysFirst(), "genus": False, "select": [lambda pooled: pooled > 0.3]}
    survey = index.query(plot, recipe=recipe, grid=[2], out="survey.json")
    assert survey.plots[0].species == index.rescore(survey).plots[0].species == [GENTIAN, POPPY]
    assert json.loads(Path("survey.json").read_text())["recipe"]["score"] == {
        "method": "own",
        "function": "AlwaysFirst",
    }
    assert evaluate(export("survey.json", "long.csv")[0], {"one": [GENTIAN, POPPY]})["f1_by_plot"] == 1
    Path("mine.toml").write_text('extends = "fast"\npool = { method = "own", function = "os.system" }')
    for again in (lambda: index.rescore(Survey.load("survey.json")), lambda: index.query(plot, recipe="mine.toml")):
        with pytest.raises(RetrievalError, match="a file can't hold"):
            again()
    with pytest.raises(RetrievalError, match=r"shape \(3,\)"):
        index.query(plot, recipe={"extends": "fast", "pool": np.max})


@pytest.mark.parametrize(
    ("stage", "message"),
    [({"select": [np.argsort]}, "True or False"), ({"pool": lambda scores: -scores[0] - 1}, "0 or more")],
)
def test_a_stage_that_would_be_misread_is_refused(index, plot, stage, message):
    with pytest.raises(RetrievalError, match=message):
        index.query(plot, recipe={"extends": "fast", **stage}, grid=[2])


def test_the_threshold_and_the_checklist_report(index, plot, run):
    assert "nothing sure" in run("query", plot, "--threshold", "1.5").stdout
    Path("list.txt").write_text("Poa anua\n")
    run("query", plot, "--checklist", "list.txt", "--checklist-report", "match.csv", status=1)
    assert POA in Path("match.csv").read_text()
    assert run("recipes").stdout.splitlines()[1].startswith("default ")
