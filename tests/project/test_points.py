"""Points, from drawing them to the summary, and all that a person may do in between."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from retrieval import Index, Project, RetrievalError, evaluate, export
from retrieval.estimation.summary import FIGURES
from retrieval.estimation.wording import UNMEASURED
from retrieval.evaluation.methods import methods_paragraph
from tests.project import trial
from tests.project.trial import PHOTOS, SIDE, answer, fits, holds, name_all, name_at, row_of, true_cover
from tests.support import POA, POPPY, plot_image, rows_of, save

GRID = [(x, y) for x in range(8, SIDE, 28) for y in range(3, SIDE, 8)]


@pytest.fixture
def project(copy_of):
    copy_of(trial.scored_trial)
    return Project.open("survey.json", "A")


def mistake_poa_for_a_tarpaulin(project, across):
    for photo in ("A-2025", "B-2025", "C-2025"):
        for x in across:
            project.mark(photo, (x, 15, x, 15), "Tarpaulin", background=True)
        project.mark(photo, (60, 120, 60, 120), POPPY)


def test_the_first_round_starts_from_species_that_photos_alone_taught(project):
    project.draw_points(10, seed=0)
    assert project.review("A-2024").draws[0].means[POA] == pytest.approx(0.8 * 24 / SIDE, abs=0.03)


def test_with_no_points_the_figure_is_the_maps_and_says_so(project):
    row = row_of(summary := project.summary())
    assert row["cover"] == row["map_cover"] == pytest.approx(true_cover(), abs=1)
    assert (row["margin"], row["points"], row["plots"], summary.notes) == (None, 0, 6, [UNMEASURED])
    assert "error was not measured" in methods_paragraph(project.survey)


def test_points_correct_a_map_that_is_wrong_and_then_teach_it(project):
    mistake_poa_for_a_tarpaulin(project, [60])
    assert row_of(project.summary(), "All plants")["cover"] < true_cover() - 5  # less than Poa alone
    for seed, count in enumerate((30, 60, 60)):
        answer(project, project.draw_points(count, seed=seed))
    summary = project.summary()
    assert fits(row := row_of(summary), true_cover()) and row["margin"] < 10 and row["points"] == 150
    assert row_of(summary, "All plants")["map_cover"] == pytest.approx(true_cover() + 12.5, abs=2)
    assert sum(row["cover"] for row in summary.rows if row["species"] != "All plants") == pytest.approx(100, abs=3)
    methods = methods_paragraph(project.survey)
    assert "150 points, drawn at random in 3 rounds" in methods and f"Tarpaulin for {POA}" in methods


def test_the_table_goes_out_and_comes_back_with_columns_of_ones_own(project, run):
    run("points", "survey.json", "--draw", 40, "--out", "round.csv")
    rows = rows_of(Path("round.csv"))
    assert (list(rows[0]), len(rows), {row["species"] for row in rows}) == (["file", "x", "y", "species"], 40, {""})
    lines = [
        f"big;{row['file']};{row['x']};{row['y']};{name_at(row['file'][:-4], int(row['y'])).lower()}" for row in rows
    ]
    Path("round.csv").write_text("\n".join(["size;File;X;Y;Species", *lines[:30]]))
    assert "30 new answers" in run("points", "survey.json", "--named", "round.csv").output
    assert "0 new answers" in run("points", "survey.json", "--named", "round.csv").output
    run("points", "survey.json", "--out", "rest.csv")
    assert rows_of(Path("rest.csv")) == rows[30:]
    output = run("summary", "survey.json", "--by", "Treatment,year", "--out", "cover.csv", "--chart", "c.svg").output
    table = rows_of(Path("cover.csv"))
    assert list(table[0]) == ["treatment", "year", *FIGURES] and "Skipped" not in output
    assert sum(int(row["points"]) for row in table if row["species"] == "soil") == 30
    assert "grazed, 2025" in Path("c.svg").read_text()


def test_stopping_early_is_a_smaller_round_and_skipping_is_noticed(project):
    points = project.draw_points(60, seed=0)
    name_all(project, points[:20])
    stopped = row_of(summary := project.summary())
    assert (stopped["points"], summary.notes) == (20, [])
    name_all(project, [point for point in points[20:] if name_at(point.photo, point.y) != POA])
    summary = project.summary()
    assert holds(row_of(summary), true_cover()) and "skipped" in summary.notes[0]
    assert row_of(summary)["margin"] > row_of(summary)["unanswered"] / 2 > 1


def test_cant_tell_is_an_answer_and_is_reported(project):
    for point in project.draw_points(40, seed=0)[:10]:
        project.name_point(point.photo, point.id, "")
    name_all(project, project.waiting_points())
    summary = project.summary()
    assert row_of(summary)["points"] == 30 and row_of(summary)["unanswered"] > 5
    assert "can't tell\": 10." in summary.notes[0]


def test_an_answer_is_undone_and_a_round_is_not(project):
    first, second = project.draw_points(2, seed=0)
    name_all(project, [first])
    project.undo()
    assert project.waiting_points() == [first, second]
    with pytest.raises(RetrievalError, match="nothing to undo"):
        project.undo()


def test_renamed_and_merged_species_keep_their_points(project):
    for seed in (0, 1):
        answer(project, project.draw_points(40, seed=seed))
    before, index = project.summary(), Index.open("index")
    index.rename(POA, "Poa supina")
    index.rename(POPPY, "Poa supina", merge=True)
    merged = row_of(Project.open("survey.json").summary(), "Poa supina")
    assert merged["cover"] == pytest.approx(row_of(before)["cover"] + row_of(before, POPPY)["cover"], abs=0.01)


def test_a_new_frame_keeps_the_points_inside_it(project):
    points = project.draw_points(200, seed=0)
    answer(project, points[:150])
    project.set_frame("A-2024", ((0, 0), (SIDE, 0), (SIDE, 48), (0, 48)))
    outside = [point for point in points if point.photo == "A-2024" and point.y >= 48]
    assert project.waiting_points() == [point for point in points[150:] if point not in outside]
    lost = sum(point in outside for point in points[:150])
    row = row_of(summary := project.summary())
    assert row["points"] == 150 - lost and f"set later: {lost}." in summary.notes[0]
    assert fits(row, true_cover() + (50 - true_cover(["A-2024"])) / len(PHOTOS)) and row["margin"] < 8
    name_all(project, points := project.draw_points(30, seed=1))
    assert project.review("A-2024").draws[-1].weight > 2 * project.review("B-2024").draws[-1].weight
    assert all(point.y < 48 for point in points if point.photo == "A-2024")
    answer(project, project.draw_points(300, seed=2))
    assert fits(row_of(project.summary(["photo"]), photo="A-2024"), 50)


def test_next_years_photos_are_measured_like_last_years(index, tmp_path, monkeypatch):
    trial.lay_out(tmp_path, monkeypatch, years=[2024])
    name_all(project := trial.queried(index), project.draw_points(60, seed=0))
    trial.lay_out(tmp_path, monkeypatch)
    project = trial.queried(index)
    unmeasured = row_of(project.summary(change="year"))
    assert (unmeasured["margin"], unmeasured["cover"]) == (None, unmeasured["map_cover"])
    answer(project, project.draw_points(60, seed=1))
    weights = {name: project.review(name).draws[-1].weight for name in PHOTOS}
    assert all(weights[f"{plot}-2025"] > 1.5 * weights[f"{plot}-2024"] for plot in "ABCDEF")
    years = [[name for name in PHOTOS if name.endswith(year)] for year in ("2025", "2024")]
    assert fits(row := row_of(project.summary(change="year")), np.subtract(*map(true_cover, years)))
    assert row["cover"] > 3


def test_a_new_species_is_found_from_its_points(project):
    answer(project, project.draw_points(200, seed=0), lambda *place: name_at(*place).replace(POPPY, "Adonis annua"))
    assert row_of(project.summary(), "Adonis annua")["map_cover"] == pytest.approx(12.5, abs=5)


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
def test_r_agrees_on_the_paired_change_and_on_two_sets_of_plots(project, run):
    answer(project, project.draw_points(80, seed=0))
    run("summary", "survey.json", "--change", "year", "--out", "change.csv")
    run("summary", "survey.json", "--by", "treatment,plot", "--out", "plot.csv")
    script = f"""
        d <- subset(read.csv("change-plots.csv"), species == "{POA}")
        paired <- t.test(d$after, d$before, paired = TRUE)
        p <- subset(read.csv("plot.csv"), species == "{POA}")
        apart <- with(p, t.test(cover[treatment == "mown"], cover[treatment != "mown"]))
        cat(paired$estimate, paired$conf.int, apart$conf.int)
    """
    said = subprocess.run(["Rscript", "-e", script], capture_output=True, text=True, check=True).stdout
    paired, apart = (row_of(project.summary(change=column)) for column in ("year", "treatment"))
    ours = [paired["cover"], paired["low"], paired["high"], apart["low"], apart["high"]]
    assert ours == pytest.approx(list(map(float, said.split())), abs=0.01)
    assert (paired["year"], apart["treatment"]) == ("2024 to 2025", "grazed to mown")


def test_finished_figures_do_not_make_learning_look_like_change(project):
    for name in PHOTOS:
        if name.endswith("2024"):
            project.finish(name)
    mistake_poa_for_a_tarpaulin(project, [30, 60, 90])
    assert row_of(project.summary(change="year"), "Tarpaulin")["cover"] == pytest.approx(11.3, abs=2)


def test_groups_add_up_species_by_the_checklist(index, tmp_path, monkeypatch):
    trial.lay_out(tmp_path, monkeypatch)
    Path("list.csv").write_text(f"species,Form\n{POA} L.,herb\n{POPPY},Herb\n")
    project = trial.queried(index, checklist="list.csv")
    assert row_of(project.summary(groups="form"), "herb")["cover"] == pytest.approx(true_cover() + 12.5, abs=1.5)
    assert row_of(project.summary(groups="genus"), "Poa")["cover"] == row_of(project.summary())["cover"]
    with pytest.raises(RetrievalError, match="Form"):
        project.summary(groups="habit")
    with pytest.raises(RetrievalError, match="It has: treatment, year"):
        project.summary(["fence"])


def coralnet(photos):
    rows = (f"{photo}.png,{y},{x},{name_at(photo, y)},ann" for photo in photos for x, y in GRID)
    Path("annotations.csv").write_text("\n".join(["Name,Row,Column,Label code,Annotator", *rows]))
    return "annotations.csv"


def cpce(photos):
    Path("cpc").mkdir()
    for photo in photos:
        head = f'"C:\\codes.txt","D:\\Site\\{photo}.png",{15 * SIDE},{15 * SIDE},9000,9000'
        places = [f"{15 * x},{15 * y}" for x, y in GRID]
        codes = [f'"{at}","{name_at(photo, y)}","Notes",""' for at, (_, y) in enumerate(GRID, 1)]
        Path(f"cpc/{photo}.cpc").write_text("\r\n".join([head, *["0,0"] * 4, str(len(GRID)), *places, *codes, '" "']))
    return "cpc"


@pytest.mark.parametrize("written", [coralnet, cpce])
def test_other_programs_points_measure_and_are_cover_to_evaluate(project, written):
    file = written(PHOTOS)
    assert evaluate("survey.json", file)["cover"]["mean_error"] < 4
    project.read_points(file)
    row = row_of(project.summary())
    assert holds(row, true_cover()) and row["points"] == len(PHOTOS) * len(GRID)
    assert row["margin"] < 2
    assert not project.read_points(file).answers and row_of(project.summary()) == row


def test_a_plots_own_imported_points_never_teach_the_map_that_they_correct(project):
    Path(coralnet(PHOTOS)).write_text("\n".join(
        line.replace(POPPY, "Adonis annua") if line.startswith("A-") else line
        for line in Path("annotations.csv").read_text().splitlines()
    ))  # fmt: skip
    project.read_points("annotations.csv")
    said = {name: {key for point in project.review(name).draws[0].points for key in point.said} for name in PHOTOS}
    assert "Adonis annua" not in said["A-2024"] | said["A-2025"] and POA in said["A-2024"]


def test_chosen_places_and_a_machines_labels_do_not_measure(project):
    Path("mine.csv").write_text(f"file,x,y,species\nA-2024.png,5,5,{POA}\nA-2024.png,9,5,{POA}\n")
    assert "not measure" in project.read_points("mine.csv").summary()
    assert project.summary().notes == [UNMEASURED]
    with pytest.raises(RetrievalError, match="no full list"):
        evaluate("survey.json", "mine.csv")
    Path(coralnet(["B-2024"])).write_text(Path("annotations.csv").read_text().replace(",ann", ",robot", 7))
    project.read_points("annotations.csv")
    assert row_of(project.summary(["photo"]), photo="B-2024")["points"] == len(GRID) - 7


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,x,y,species\nA-2024.png,500,5,Poa", "don't fit it"),
        ("file,x,y,species\nZ.png,5,5,Poa", "No point is on a photo"),
        ("file,x,y,species\nA-2024.png,,5,Poa", "line 2"),
        ("file,species\nA-2024.png,Poa", "needs a header row"),
    ],
)
def test_a_bad_table_of_points_is_refused_whole(project, text, cause):
    Path("bad.csv").write_text(text)
    with pytest.raises(RetrievalError, match=cause):
        project.read_points("bad.csv")
    assert not project.files.reviews.log.by_photo


def test_points_stay_on_their_plants_when_a_photo_is_turned(index, tmp_path, monkeypatch):
    trial.lay_out(tmp_path, monkeypatch)
    path = tmp_path / "photos" / "A-2024.png"
    Image.open(path).save(path := path.rename(path.with_suffix(".jpg")), quality=95)
    Path("plots.csv").write_text(Path("plots.csv").read_text().replace("A-2024.png", "A-2024.jpg"))
    before = [one for one in trial.queried(index).draw_points(60, seed=0) if one.photo == "A-2024"]
    exif, content = Image.Exif(), path.read_bytes()
    exif[0x0112] = 3
    path.write_bytes(content[:2] + b"\xff\xe1" + (len(block := exif.tobytes()) + 2).to_bytes(2) + block + content[2:])
    after = [one for one in trial.queried(index).waiting_points() if one.photo == "A-2024"]
    assert before and [(SIDE - one.x, SIDE - one.y) for one in after] == [one[2:] for one in before]


def test_exports_hold_the_ground_and_the_plots_as_points(project):
    project.mark("A-2024", (60, 70, 60, 70), "Litter", background=True)
    project.rescore()
    export("survey.json", "m.csv", format="vegan")
    assert float(rows_of(Path("m-plots.csv"))[0]["cover of Litter"]) == pytest.approx(100 * 88 / SIDE, abs=2)
    export("survey.json", "plots.geojson", positions=0.1)
    first = json.loads(Path("plots.geojson").read_text())["features"][0]
    assert first["geometry"]["coordinates"] == [3.2, 43.6] and "43.56789" not in Path("plots.geojson").read_text()
    assert first["properties"][POA] == pytest.approx(true_cover(["A-2024"]), abs=1)
    export("survey.json", "report.html")
    assert all(words in Path("report.html").read_text() for words in ("Mean cover", "side by side", "unmeasured"))


def test_no_interval_is_narrower_than_its_margin_and_points_name_all_the_ground(project):
    name_all(project, project.draw_points(40, seed=0))
    rows = project.summary(change="year").rows
    assert all(row["high"] - row["cover"] >= row["margin"] - 0.002 for row in rows if row["high"] is not None)
    assert row_of(project.summary(change="year"))["high"] is not None
    assert row_of(project.summary(), "Soil")["map_cover"] == pytest.approx(87.5 - true_cover(), abs=6)


def test_points_that_taught_are_no_test(project):
    project.read_points(file := coralnet(["A-2024"]))
    with pytest.raises(RetrievalError, match="none can test it"):
        evaluate("survey.json", file)


def test_a_point_that_colleagues_named_differently_waits_again(project, tmp_path):
    first, second = project.draw_points(2, seed=0)
    Path("copy").mkdir()
    for name in ("survey.json", "review-decisions.sqlite"):
        shutil.copy(name, "copy")
    name_all(project, [first, second])
    name_all(theirs := Project.open("copy/survey.json", "B"), [second])
    theirs.name_point(first.photo, first.id, "Litter", background=True)
    assert "wait for a new answer: 1." in project.combine("copy").summary()
    assert project.waiting_points() == [first]
    name_all(project, [first])
    assert (project.waiting_points(), row_of(project.summary())["points"]) == ([], 2)


def test_points_find_photos_of_one_name_by_their_folders(index, tmp_path):
    for year, plant in (("2024", POA), ("2025", POPPY)):
        save(plot_image(*[plant] * 4), tmp_path / "photos" / year / "P1.jpg")
    Path("a.csv").write_text(
        f"Name,Row,Column,Label\nD:\\2024\\P1.jpg,5,5,{POA}\n2025/P1.jpg,5,5,{POPPY}\n2025/P1.jpg,9,9,-"
    )
    assert evaluate(index.query("photos"), "a.csv")["f1_by_plot"] == 1
