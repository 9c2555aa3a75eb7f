"""Every drawn point stays in its sample, and counts once."""

import shutil
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

from retrieval import Project
from retrieval.decisions.kinds import PointsDrawn
from retrieval.decisions.points import Draw, DrawnPoint
from retrieval.estimation.covers import Covers
from retrieval.estimation.reframing import reframing
from retrieval.estimation.summarising import summarise
from retrieval.sampling.point_maps import PointMaps
from tests.project import trial
from tests.project.trial import PHOTOS, SIDE, answer, fits, holds, name_at, row_of, table_of, true_cover
from tests.support import POA, POPPY

GRID = [(x, y) for y in range(3, SIDE, 8) for x in range(8, SIDE, 56)]


@pytest.fixture
def project(copy_of):
    copy_of(trial.scored_trial)
    return Project.open("survey.json", "A")


def summary_of(project, *by, **options):
    """With the maps as they are. Scoring them again would only take time."""
    reviews = project.files.reviews_now()
    return summarise(Covers([reviews[photo] for photo in project.files.survey.plots]), by, **options)


def grid(photos, name=name_at):
    return table_of((photo, x, y, name(photo, y)) for photo in photos for x, y in GRID)


def of_treatment(treatment):
    return [name for name in PHOTOS if PHOTOS[name][1] == treatment]


@pytest.mark.parametrize("blank", ["?", ""])
@pytest.mark.parametrize("where", ["at random", "on the grass"])
def test_points_with_no_answer_widen_their_own_groups_margin_and_move_no_other(project, blank, where):
    points, random = project.draw_points(300, seed=0), np.random.default_rng(0)

    def doubting(photo, y):
        is_hard = random.random() < 0.5 and (where == "at random" or name_at(photo, y) == POA)
        return blank if is_hard and photo in of_treatment("mown") else name_at(photo, y)

    answer(project, points[-1:])
    answer(project, points[:-1], doubting)
    gappy = summary_of(project, "treatment")
    answer(project, points)
    whole = summary_of(project, "treatment")
    grazed, mown = (row_of(gappy, treatment=name) for name in ("grazed", "mown"))
    assert grazed["cover"] == pytest.approx(row_of(whole, treatment="grazed")["cover"], abs=0.7)
    assert grazed["unanswered"] == 0 and grazed["margin"] < 1.3 * row_of(whole, treatment="grazed")["margin"]
    assert holds(mown, true_cover(of_treatment("mown"))) and mown["margin"] > mown["unanswered"] / 3 > 1
    assert mown["high"] >= min(mown["cover"] + mown["margin"], 100) - 0.002


@pytest.mark.parametrize("is_confirmed", [lambda y: y < 50, lambda y: y > 70], ids=["the first", "the last"])
def test_an_imports_unconfirmed_points_are_no_early_stop(project, is_confirmed):
    project.read_points(grid(PHOTOS, lambda photo, y: name_at(photo, y) * is_confirmed(y)), is_random=True)
    row = row_of(summary := summary_of(project))
    assert row["unanswered"] == pytest.approx(100 * np.mean([not is_confirmed(y) for _, y in GRID]), abs=0.1)
    assert holds(row, true_cover()) and holds(row_of(summary, POPPY), 12.5) and "unconfirmed" in summary.notes[0]


@pytest.mark.parametrize("when", ["before the round", "after it"])
def test_a_picture_that_is_there_twice_has_its_points_once(project, when):
    points = project.draw_points(200, seed=0) if when == "after it" else None
    for copy in ("copy-1", "copy-2"):
        shutil.copy("photos/A-2025.png", f"photos/{copy}.png")
    project.index().query("photos", plots="plots.csv", out="survey.json")
    points = points or project.draw_points(200, seed=0)
    assert len(points) == len(project.waiting_points()) == 200
    answer(project, points)
    row = row_of(summary := summary_of(project), "Soil")
    truth = 87.5 - true_cover([*PHOTOS, *["A-2025"] * 4])  # each copy is a plot, and the others have two photos
    assert row["points"] == 200 and fits(row, truth) and "same picture" in summary.notes[0]


@pytest.mark.parametrize("theirs", [list(PHOTOS), list(PHOTOS)[4:]], ids=["the same file", "a part of it"])
def test_points_that_two_people_read_count_once(project, theirs):
    Path("copy").mkdir()
    shutil.copy("survey.json", "copy")
    shutil.copytree("index", "copy/index")
    project.read_points(grid(PHOTOS), is_random=True)
    alone = row_of(summary_of(project))
    Project.open("copy/survey.json", "B").read_points(grid(theirs), is_random=True)
    project.combine("copy", heal=False)
    assert row_of(summary_of(project)) == alone and alone["points"] == len(PHOTOS) * len(GRID)


def test_a_plots_other_photos_and_their_copies_are_held_out_with_it(project):
    shutil.copy("photos/A-2024.png", "photos/copy.png")
    project.index().query("photos", plots="plots.csv", out="survey.json")
    with patch.object(PointMaps, "held_out", autospec=True, side_effect=PointMaps.held_out) as held_out:
        project.read_points(grid(["A-2025", "B-2024"]), is_random=True)
    folds = sorted(sorted(call.args[1]) for call in held_out.call_args_list)
    assert folds == [["A-2024", "A-2025", "copy"], ["B-2024", "B-2025"]]


def test_a_frame_for_every_photo_keeps_most_points_and_the_margins(project):
    answer(project, points := project.draw_points(600, seed=0))
    first, *others = PHOTOS
    project.set_frame(first, ((4, 4), (124, 4), (124, 84), (4, 84)), also=others)
    row = row_of(summary := summary_of(project))
    assert row["points"] == sum(4 <= point.x < 124 and 4 <= point.y < 84 for point in points) > 240
    assert fits(row, 100 * (np.mean([photo[3] for photo in PHOTOS.values()]) - 4) / 80) and not fits(row, true_cover())
    assert fits(poppy := row_of(summary, POPPY), 0) and not fits(poppy, 12.5)
    assert f"named {row['points']} points" in summary.methods


def test_ground_that_a_wider_frame_adds_is_in_the_margin_until_points_fall_there(project):
    first, *others = PHOTOS
    project.set_frame(first, ((0, 0), (SIDE, 0), (SIDE, 96), (0, 96)), also=others)
    answer(project, project.draw_points(100, seed=0))
    project.set_frame(first, None, also=others)
    row = row_of(summary_of(project), POPPY)
    assert row["unanswered"] == pytest.approx(25, abs=0.3) and holds(row, 12.5)
    answer(project, project.draw_points(100, seed=1))
    row = row_of(summary_of(project), POPPY)
    assert row["unanswered"] < 1 and fits(row, 12.5) and row["margin"] < 8


def test_a_tilted_frame_weights_its_far_points_more(project):
    """Its diagonals cross at the quadrat's middle, so half of the ground lies above that line."""
    project.set_frame("A-2024", ((48, 8), (80, 8), (112, 104), (16, 104)))
    places = [(x, y) for x in range(SIDE) for y in range(SIDE)]
    points = [DrawnPoint(id="", place=place, order=0, density=1, said={}) for place in places]
    draw = Draw(round="", turn=None, frame=None, chance=1, weight=1, means={}, points=points)
    ratios = np.reshape(reframing(project.review("A-2024"), draw).ratios, (SIDE, SIDE)) / SIDE**2
    assert (ratios[:, :32].sum(), ratios[:, 32:].sum()) == pytest.approx((0.5, 0.5), abs=0.01)


def test_rows_add_up_and_stay_in_range_however_few_the_points(project):
    answer(project, project.draw_points(40, seed=0))
    for by in ((), ("photo",)):
        rows = summary_of(project, *by).rows
        for group in {tuple(row[name] for name in by) for row in rows}:
            covers = {row["species"]: row["cover"] for row in rows if tuple(row[name] for name in by) == group}
            all_plants = covers.pop("All plants")
            assert min(covers.values()) >= 0 and sum(covers.values()) == pytest.approx(100, abs=0.05)
            assert all_plants == pytest.approx(100 - covers["Soil"], abs=0.05)
    change = summary_of(project, change="year")
    assert all(row["cover"] == 0 for row in change.rows if row["species"].startswith("Unnamed"))
    assert all(0 <= row[end] <= 100 for row in change.changes for end in ("before", "after"))
    assert all(row["change"] == pytest.approx(row["after"] - row["before"], abs=0.002) for row in change.changes)
    unbiased = [row["unbiased_change"] for row in change.changes if row["species"] == POA]
    assert np.mean(unbiased) == pytest.approx(row_of(change)["cover"], abs=0.002)


@pytest.mark.parametrize("name", ["Unnamed plant", "Bellis perennis"])
def test_a_name_that_the_map_gave_only_at_a_point_is_no_error(project, name):
    point = DrawnPoint(id="1", place=(5, 5), order=0, density=1, said={POA: 0.999, name: 0.001})
    draw = Draw(round="1", turn=None, frame=None, chance=1, weight=1, means={POA: 1}, points=[point])
    project.decide("A-2024", lambda review: [PointsDrawn(draw=draw)])
    project.name_point("A-2024", "1", POA)
    assert row_of(summary_of(project, "photo"), photo="A-2024")["cover"] == 100


def test_a_figure_by_the_map_alone_claims_no_points(project):
    project.read_points(grid(["A-2024"]), is_random=True)
    row = row_of(summary := summary_of(project))
    assert (row["points"], row["margin"], row["cover"]) == (0, None, row["map_cover"]) and "map alone" in row["note"]
    assert "error was not measured" in summary.methods and "model-assisted" not in summary.methods


@pytest.mark.parametrize("photos", [["A-2024", "A-2025"], list(PHOTOS)], ids=["one plot", "all plots"])
def test_a_table_that_taught_before_it_measured_has_not_taught_its_own_map(project, photos):
    """Only one plot has this plant, so a map that knows it there has seen that plot's answers."""

    def name(photo, y):
        return name_at(photo, y).replace(POPPY, "Adonis annua" if photo.startswith("A-") else POPPY)

    project.read_points(table := grid(photos, name))
    project.rescore()
    project.read_points(table, is_random=True)
    [draw] = project.review("A-2024").draws
    assert len(draw.points) == len(GRID) and "Adonis annua" not in draw.means
