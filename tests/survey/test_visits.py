import re
from pathlib import Path

import pytest
from python_calamine import CalamineWorkbook

from retrieval import RetrievalError, Survey, evaluate, export
from retrieval.results.photo import Photo
from retrieval.results.visits import visits_of
from tests.support import GENTIAN, POA, POPPY, SHEET, geotag, plot_image, rows_of, save
from tests.survey.exported import archive, ids


def test_a_visit_is_one_row_and_one_event(season):
    season()
    export("survey.json", "m.csv", format="vegan")
    assert [list(row.values()) for row in rows_of(Path("m.csv"))] == [["A", "1", "1", "1"], ["B", "0", "1", "0"]]
    table = rows_of(Path("m-plots.csv"))
    assert [(row["photos"], row["area"], row["treatment"], row["observer"]) for row in table] == [
        ("a1; a2", "1.0", "mown", "first; second"),
        ("b", "1.0", "grazed", "first"),
    ]
    assert [len(rows) for rows in archive()] == [2, 4]
    export("survey.json", "m.csv", format="vegan", by="photo")
    assert [row["quadrat_id"] for row in rows_of(Path("m.csv"))] == ["a1", "a2", "b"]


@pytest.mark.parametrize(
    ("places", "expected"),
    [
        ([("", "1", "2025"), ("", "1", "2025"), ("", "", "2025")], ["1", "2"]),
        ([("", "1", "2025"), ("", "1", "2026"), ("", "2", "2025")], ["1_2025", "1_2026", "2_2025"]),
        ([("north", "1", "2025"), ("south", "1", "2025")], ["north_1", "south_1"]),
        ([("", "1", ""), ("", "", "")], ["1", "1 (2)"]),
    ],
)
def test_visits_have_distinct_ids(places, expected):
    photos = [
        Photo(quadrat_id=str(number), path="", region=region or None, plot=plot or None, date=date or None)
        for number, (region, plot, date) in enumerate(places)
    ]
    assert [visit.id for visit in visits_of(photos)] == expected


@pytest.mark.parametrize(
    "truth",
    [
        f"plot,species\nA,{POA}\nA,{POPPY}\nA,{GENTIAN}\nb,{POPPY}\n",
        f"Plot;Date;Species\nA;30.6.2025;{POA}\nA;;{POPPY}\nA;;{GENTIAN}\nB;30.6.2025;{POPPY}\n",
        f"file,species\na1.jpg,{GENTIAN}\na2.jpg,{POA}\na2.jpg,{POPPY}\nb.jpg,{POPPY}\n",
    ],
)
def test_field_lists_are_scored_by_visit(season, truth):
    Path("truth.csv").write_text(truth)
    found = evaluate(season(), "truth.csv")
    assert (found["plots"], found["f1_by_plot"]) == (2, 1)


def test_a_revisited_plot_needs_dates_in_its_lists(season):
    Path("sheet.csv").write_text(SHEET.replace("B,2025", "A,2026"))
    survey = season()
    Path("truth.csv").write_text(f"plot,species\nA,{POPPY}\n")
    with pytest.raises(RetrievalError, match="Add a date"):
        evaluate(survey, "truth.csv")
    Path("truth.csv").write_text(f"plot,date,species\nA,2026-06-30,{POPPY}\nA,2025-06-30,{POA}\n")
    assert evaluate(survey, "truth.csv")["f1_by_plot"] == (1 + 0.5) / 2


@pytest.mark.parametrize("by", ["visit", "photo"])
def test_a_survey_agrees_with_its_own_export_through_synonyms(season, by):
    Path("list.csv").write_text(f"species,accepted name\n{POA},Ochlopoa annua\n{POPPY},\n{GENTIAN},\n")
    season(checklist="list.csv")
    export("survey.json", "long.csv", by=by)
    assert "Ochlopoa" in Path("long.csv").read_text()
    assert evaluate("survey.json", "long.csv")["f1_by_plot"] == evaluate("long.csv", "long.csv")["f1_by_plot"] == 1


def test_ids_outlast_a_namesake_a_rename_a_geotag_and_a_further_photo(season, index):
    season()
    before = ids()
    save(plot_image(POPPY, seed=50, size=(128, 128)), Path("photos/2026/b.jpg"))
    save(plot_image(POA, seed=51, size=(128, 128)), Path("photos/a0.jpg"))
    Path("sheet.csv").write_text(SHEET.replace("b.jpg", "photos/b.jpg") + "a0.jpg,A,2025-06-30,1,,\n")
    index.rename(POPPY, "Roemeria argemone")
    geotag(Path("photos/a1.jpg"))
    season()
    after = ids()
    assert before < after and len(after) == len({occurrence for _, occurrence in after}) == len(before) + 1


def test_ids_of_two_years_and_of_two_copies_differ(index):
    for year in ("2025", "2026"):
        save(plot_image(POA, seed=int(year)), Path(year, "P01.jpg"))
        save(plot_image(POA, seed=int(year)), Path(year, "copy.jpg"))
        index.query(year, grid=[4], out=f"{year}/survey.json")
    found = [*ids("2025/survey.json"), *ids("2026/survey.json")]
    assert len({part for pair in found for part in pair}) == 8


def positions(**options):
    return [(row["decimalLatitude"], row["decimalLongitude"]) for row in archive(**options)[0]]


def test_a_position_left_blank_in_the_sheet_stays_blank(season):
    for photo in Path("photos").iterdir():
        geotag(photo)
    Path("sheet.csv").write_text("file,plot,lat,lon\na1.jpg,A,45.678,-6.123\nb.jpg,B,,\n")
    season()
    assert positions(positions="exif") == [("45.678", "-6.123"), ("", ""), ("", "")]
    assert "43.5," not in Path("survey.json").read_text().replace('"score":43.5', "")
    assert positions(positions=0.1)[0] == ("45.7", "-6.1")
    assert archive(positions="0.1")[0][0]["coordinateUncertaintyInMeters"] == "7899"
    assert positions(positions="none")[0] == ("", "")


def test_the_cameras_position_enters_an_archive_only_when_asked_for(season):
    geotag(Path("photos/b.jpg"))
    season()
    assert Survey.load("survey.json").plots[2].latitude == 43.5
    assert [positions(positions=which)[1] for which in (None, "1", "exif", "exif,1")] == [
        ("", ""),
        ("", ""),
        ("43.5", "3.25"),
        ("44.0", "3.0"),
    ]
    with pytest.raises(RetrievalError, match="not clear"):
        positions(positions="roughly")


@pytest.mark.parametrize(
    ("format", "out"), [("long", "t.csv"), ("vegan", "t.csv"), ("turboveg", "t.csv"), (None, "t.xlsx")]
)
def test_the_cameras_position_enters_a_table_only_when_asked_for(season, caplog, format, out):
    def cells(**options):
        paths = export("survey.json", out, format=format, **options)
        if format:
            return {cell for path in paths for cell in re.split("[,\n]", path.read_text("utf-8-sig"))}
        book = CalamineWorkbook.from_path(out)
        return {
            str(cell) for name in book.sheet_names for row in book.get_sheet_by_name(name).to_python() for cell in row
        }

    geotag(Path("photos/b.jpg"))
    season()
    assert "43.5" in cells(positions="exif") and "43.5" not in cells(positions="sheet")
    assert "--positions" not in caplog.text
    assert "43.5" not in cells() | cells(positions=0.5) and "--positions exif" in caplog.text


def test_a_forgotten_plot_sheet_loses_nothing_and_exposes_nothing(season):
    Path("sheet.csv").write_text("file,plot,lat,lon\na1.jpg,A,45.5,6.5\na2.jpg,A,45.5,6.5\nb.jpg,B,,\n")
    season()
    geotag(Path("photos/b.jpg"))
    assert [visit.id for visit in season(plots=None).visits] == ["A", "B"]
    assert positions(positions="exif") == [("45.5", "6.5"), ("", "")]
    assert [visit.id for visit in season(plots=None, force=True).visits] == ["A", "B"]


def test_a_lists_subspecies_is_the_machines_species(season):
    assert evaluate(season(), {"B": [f"{POPPY} L. ssp. rhoeas"]})["f1_by_plot"] == 1
