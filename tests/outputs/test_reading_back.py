from pathlib import Path

import pytest

from retrieval import evaluate, export
from retrieval.plot_sheets.applying import apply_plot_sheets
from retrieval.results.photo import Photo
from tests.support import GENTIAN, POA, POPPY, build, make_references, plot_image, save

SHEET = """file,site,transect,quadrat,date,lat,lon,area
a,Fen,T1,1,2024-06-10,45.5,6.5,1
b,Fen,T1,1,2025-06-10,45.5,6.5,1
c,Fen,T1,1,2025-06-10,45.5,6.5,1
d,Fen,T2,1,2025-06-10,,,1
e,Bog,T1,1,2025-06-10,46.5,7.5,1
"""


@pytest.fixture
def survey(monkeypatch):
    """With a revisit, a visit of two photos, a bare plot, a photo of no plot, and a common name."""
    index = build(make_references(Path("references")), Path("index"))
    index.rename(GENTIAN, "Blue flower")
    plants = {"a": [POA, POPPY], "b": [POA], "c": [GENTIAN], "d": [], "e": [POPPY, GENTIAN], "f": [POA]}
    for seed, (name, own) in enumerate(plants.items()):
        save(plot_image(*own, seed=seed, size=(128, 128)), Path("photos", f"{name}.jpg"))
    Path("sheet.csv").write_text(SHEET)
    return index.query("photos", plots="sheet.csv", out="survey.json")


@pytest.mark.parametrize("by", ["visit", "photo"])
def test_every_export_reads_back_as_a_field_list(survey, by):
    endings = {"long": "csv", "vegan": "csv", "turboveg": "csv", "xlsx": "xlsx", "dwca": "zip"}
    for format, ending in endings.items():
        for values in ("presence", "cover", "braun-blanquet"):
            out = f"{format}-{values}.{ending}"
            export(survey, out, format=format, values=values, by=by, date="2025")
            found = evaluate(survey, out, by=by)
            scored = found["plots"], found["f1_by_plot"], found["without_truth"]
            assert scored == (5 if by == "visit" else 6, 1, 0), out
            if values == "cover":
                assert found["cover"]["mean_error"] < 0.1, out
            elif found["cover"]:
                assert found["cover"]["mean_error"] < 12.5, out
            assert evaluate(out, out)["f1_by_plot"] == 1, out


def test_the_plot_table_reads_back_as_a_plot_sheet(survey):
    export(survey, "m.csv", format="vegan")
    photos = [Photo(quadrat_id=photo.quadrat_id, path=photo.path) for photo in survey.plots]
    assert apply_plot_sheets([Path("m-plots.csv")], photos) == []
    fields = {"plot", "region", "date", "latitude", "longitude", "area"}
    assert [one.model_dump(include=fields) for one in photos] == [
        one.model_dump(include=fields) for one in survey.plots
    ]
