"""Surveys of any plot sheet, whose photos have exactly the cover that the sheet's column `poa` gives them."""

import csv
import io
from pathlib import Path

from retrieval import Project
from retrieval.plot_sheets.applying import apply_plot_sheets
from retrieval.results.cover import Region
from retrieval.results.photo import Photo
from retrieval.survey.survey import Survey
from tests import support
from tests.support import POA, POPPY


def scored_photo(folder):
    index = support.build(support.make_references(folder / "references"), folder / "index")
    support.save(support.plot_image(POA, POPPY, size=(128, 128)), folder / "photos" / "one.png")
    index.query(folder / "photos", out=folder / "scored.json")


def project_of(text):
    """After `scored_photo` has filled the working folder."""
    rows, survey = list(csv.DictReader(io.StringIO(text))), Survey.load("scored.json")
    covers, [scored] = [float(row.pop("poa")) for row in rows], survey.plots
    with Path("plots.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, ["file", *rows[0]])
        writer.writeheader()
        writer.writerows({"file": f"p{number}.png"} | row for number, row in enumerate(rows))
    photos = [Photo(quadrat_id=f"p{number}", path=str(Path(f"p{number}.png").resolve())) for number in range(len(rows))]
    apply_plot_sheets([Path("plots.csv")], photos)

    def with_cover(photo, percent):
        regions = [Region(names=[POA], is_plant=True, percent=percent), Region(is_plant=False, percent=100 - percent)]
        cover, key = scored.cover.model_copy(update={"regions": regions}), photo.quadrat_id.encode().hex()
        return photo.with_results_of(scored).model_copy(update={"cover": cover, "hash": key, "identity": key})

    survey.with_photos(map(with_cover, photos, covers)).save("survey.json", force=True)
    return Project.open("survey.json")


def table(heading, rows):
    return "\n".join([heading, *(",".join(map(str, row)) for row in rows)])


def of_poa(rows, *keys):
    """Each row's figures under these keys."""
    return [tuple(row[key] for key in keys) for row in rows if row["species"] == POA]
