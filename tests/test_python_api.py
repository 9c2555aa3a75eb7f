import inspect
import json
import re
from pathlib import Path

import h5py
import numpy as np
import pytest

import retrieval
from retrieval import Index, RetrievalError, Survey, evaluate, export
from retrieval.tiling.layouts import grid_boxes
from tests.support import CALTHA, GENTIAN, IDS, POA, POPPY, add_photos, build, patch_of, plot_image, save


def test_the_manuals_examples_run(tmp_path, capsys):
    for name in (POA, POPPY):
        add_photos(tmp_path / "references" / IDS[name], name)
    build("references", "index/meadow")
    for name in (POA, POPPY):
        Index.open("index/meadow").rename(IDS[name], name)
    add_photos(tmp_path / "new-photos", GENTIAN)
    save(plot_image(POA, GENTIAN), tmp_path / "plots" / "P01.jpg")
    save(plot_image(POA), tmp_path / "plots" / "P02.jpg")
    save(plot_image(GENTIAN), tmp_path / "plots" / "P03.jpg")
    Path("truth.csv").write_text(f"plot,species\nP01,{POA}\nP01,{GENTIAN}\nP02,{POA}\n")
    blocks = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[1] / "docs" / "python.md").read_text(), re.S)
    exec("\n".join(blocks).replace("dinov2-small", "colours"), names := {})
    printed = capsys.readouterr().out
    assert "8 0.4 1.0" in printed and "change in F1 0.0 [0.0, 0.0]" in printed
    assert set(names["survey"].plots[0].species) == {POA, GENTIAN}
    assert Path("submission.csv").read_text().splitlines()[2] == f'"P02","[{IDS[POA]}]"'


def test_the_public_interface_has_docstrings():
    methods = [getattr(Index, name) for name in dir(Index) if not name.startswith("_")]
    public = [*methods, Survey.load, Survey.save, *(getattr(retrieval, name) for name in retrieval.__all__)]
    assert [one for one in public if not (one.__doc__ and inspect.getdoc(one))] == []


def test_each_method_of_an_index_documents_its_parameters():
    undocumented = [
        (name, parameter)
        for name, method in inspect.getmembers(Index, inspect.isroutine)
        if not name.startswith("_")
        for parameter in inspect.signature(method).parameters
        if parameter != "self" and not re.search(rf"`{parameter}`|\b{parameter}[:,]", method.__doc__)
    ]
    assert undocumented == []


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


def test_an_own_stage_changes_that_stage_alone(index, plot):
    index.add_mark(save(plot_image(CALTHA, seed=3), Path("taught.png")), (20, 20, 140, 140), CALTHA)
    photos, told = [plot, save(plot_image(CALTHA, POA), Path("two.png"))], {}

    def maximum(scores, photo):
        told[photo.id] = photo
        return scores.max(axis=0)

    own = {"pool": maximum, "visits": lambda visits: visits[0], "tiles": lambda *size: grid_boxes(*size, 4)}
    usual = index.query(photos).plots
    assert index.query(photos, recipe={"extends": "default", "pool": maximum}).plots == usual
    assert told["two"].boxes.shape == (usual[1].tile_count, 4) and told["two"].species == [CALTHA, GENTIAN, POPPY, POA]
    for photo, before in zip(index.query(photos, recipe={"extends": "default", **own}).plots, usual, strict=True):
        assert (set(photo.species), photo.tile_count) == (set(before.species), before.tile_count)
        assert photo.cover.percentages() == pytest.approx(before.cover.percentages(), abs=0.5)
    with pytest.raises(RetrievalError, match="inside the photo's 320 x 320"):
        index.query(plot, recipe={"extends": "default", "tiles": lambda width, height: [(0, 0, 400, 400)]})


def test_a_submission_says_which_rows_are_empty_and_can_be_filled(tmp_path, caplog, run):
    for name in (POA, POPPY, GENTIAN):
        add_photos(tmp_path / "references" / IDS[name], name)
    index, bare = build("references", "index"), save(plot_image(), tmp_path / "bare.png")
    assert len(index.query(bare, at_least=2).plots[0].species) == 2
    assert not index.query(bare, recipe={"extends": "default", "at_least": 2}, at_least=0).plots[0].species
    export(index.query(bare, out="survey.json"), "empty.csv", format="plantclef-2024")
    assert Path("empty.csv").read_text().endswith("bare;[]\n") and "Rows with no species" in caplog.text
    index.query(bare, at_least=2, out="survey.json")
    run("export", "survey.json", "--format", "plantclef-2024", "--out", "two.csv")
    with pytest.raises(RetrievalError, match="only by id"):
        evaluate("two.csv", {"bare": [POA]})
    assert re.search(r"bare;\[\d+, \d+\]", Path("two.csv").read_text())


def test_all_photos_vectors_go_into_one_file(index, plot, run):
    plot.with_name("broken.jpg").write_text("no photo")
    run("export-tiles", plot.parent, "--out", "tiles.h5", status=3)
    with h5py.File("tiles.h5") as file:
        assert list(file) == ["one"] and file["one/vectors"][:] == pytest.approx(index.arrays(plot).vectors)
        assert (file["one/patches"].shape, file["one/x_edges"][-1]) == ((32, 32, 64), 320)
        assert len(file["one/window_boxes"]) == len(file["one/window_vectors"]) == 225


def test_two_runs_are_compared_pair_by_pair(run):
    """F1 differs by 1, 1/3, 0 and -1/3, whose paired t interval is 0.25 ± 0.906."""
    for name, rows in {"truth": "a,A b,A c,A d,A", "new": "a,A b,A c,A d,A d,B", "old": "a,B b,A b,B c,A d,A"}.items():
        Path(f"{name}.csv").write_text("\n".join(["quadrat_id,species", *(f"{row}bies alba" for row in rows.split())]))
    output = run("evaluate", "new.csv", "truth.csv", "--against", "old.csv").output
    assert "+0.250 (95% interval -0.656 to +1.156). Of 4 visits in both, 2 are better and 1 worse" in output


def test_runs_are_compared_only_on_the_photos_that_both_have(index, tmp_path):
    photos = [save(plot_image(POA, seed=number), tmp_path / f"{number}.png") for number in range(3)]
    truth = {photo.stem: [POA] for photo in photos}
    difference = evaluate(index.query(photos), truth, against=index.query(photos[:2]))["difference"]
    assert (difference["mean"], difference["pairs"]) == (0, 2)


def test_a_stage_with_the_wrong_parameters_is_named(index, plot):
    with pytest.raises(RetrievalError, match="`pool` stage, <lambda>, must take one array"):
        index.query(plot, recipe={"extends": "default", "pool": lambda photo, scores: scores})


def test_only_a_recipe_with_no_pass_has_no_maps_and_then_says_so(index, plot, run):
    assert index.query(plot, recipe={"extends": "default", "pool": {"method": "mean"}}).plots[0].cover
    assert "No photo has a cover map" in run("query", plot, "--grid", 2, "--maps", "maps", status=1).stderr
