"""The figures of docs/field-sheets.md: what cover figures teach the map, on plots that did not teach."""

import logging
from collections import defaultdict
from pathlib import Path

import numpy as np
from benchmark import MODELS, Benchmark, figures_of, lessons_of, rows_of
from common import parser, show

from retrieval import Index, Project

PARTS = ("potato", "meadow", "clover", "with_marks")
CLOVER_FOLDS = 5


def rounded(percent):
    """As a botanist would: a trace, whole percents up to ten, and then steps of five."""
    if percent < 1:
        return 0.5 if percent else 0
    return round(percent) if percent < 10 else 5 * round(percent / 5)


def covers_of(folder, left_out=()):
    covers = defaultdict(dict)
    for row in rows_of(folder / "cover.csv"):
        if row["species"] not in left_out:
            covers[row["quadrat_id"]][row["species"]] = float(row["cover"])
    return covers


class FieldSheets(Benchmark):
    def taught_by(self, sheets, photos, plots=None, index=None):
        """Each photo's cover, once the rounded `sheets` have taught."""
        (folder := self.fresh("sheets")).mkdir()
        index = index or Index.create(folder / "index", model=self.model)
        index.query(photos, plots=plots, out=folder / "survey.json")
        project = Project.open(folder / "survey.json")
        if sheets:
            project.teach_lists({id: {name: rounded(cover[name]) for name in cover} for id, cover in sheets.items()})
            project.rescore()
        return {photo.quadrat_id: photo.cover for photo in project.survey.plots}

    def errors(self, covers, sheets, truth):
        """Of the map, of the field estimates, and of the sheets' mean, on the other photos."""
        names, ids = sorted(set().union(*truth.values())), [id for id in truth if id not in sheets]
        constant = {name: np.mean([sheet.get(name, 0) for sheet in sheets.values()] or [0]) for name in names}
        ways = (lambda id: covers[id].percentages(), lambda id: covers[id].field_estimates, lambda id: constant)
        return [
            np.mean([abs(way(id).get(name, 0) - truth[id].get(name, 0)) for id in ids for name in names])
            for way in ways
        ]

    def potato_sheets(self):
        truth = covers_of(self.data / "potato", ("Soil", "Other"))
        sheets = {path.stem: truth[path.stem] for path in sorted((self.data / "potato/teach").iterdir())}
        return truth, sheets, [self.data / "potato/teach", self.data / "potato/test"]

    def potato(self):
        truth, sheets, photos = self.potato_sheets()
        errors = self.errors(self.taught_by(sheets, photos), sheets, truth)
        yield "potato: error of the map, of field estimates, of a constant guess", figures_of(errors, 2)

    def meadow(self):
        truth = covers_of(self.data / "meadow")
        for chamber in "12":
            sheets = {id: cover for id, cover in truth.items() if id.startswith(chamber)}
            covers = self.taught_by(sheets, self.data / "meadow/photos", self.data / "meadow/plots.csv")
            errors = figures_of(self.errors(covers, sheets, truth), 2)
            yield f"meadow, from chamber {chamber}: error of the map, of field estimates, of a constant guess", errors

    def clover(self):
        """A sheet is a quadrat's weights, as shares of all that was cut."""
        visits, cases = sorted({row["visit"] for row in self.quadrats.values()}), []
        for fold in range(CLOVER_FOLDS):
            sheets = {}
            for id, row in self.quadrats.items():
                if row["visit"] not in visits[fold::CLOVER_FOLDS]:
                    green, dead, share = (float(row[column]) for column in ("green_g", "dead_g", "clover_share"))
                    other = "Lucerne" if row["sward"] == "Lucerne" else "Grass"
                    clover, rest = green * share, green * (1 - share)
                    sheets[id] = {"Clover": 100 * clover / (green + dead), other: 100 * rest / (green + dead)}
            for id, cover in self.taught_by(sheets, self.data / "pasture/photos").items():
                if id not in sheets:
                    percents = cover.percentages()
                    share = percents.get("Clover", 0) / (sum(percents.values()) or 1)
                    cases.append((share, float(self.quadrats[id]["clover_share"])))
        yield "pasture: r² of clover's share, on visits left out", f"{np.corrcoef(np.transpose(cases))[0, 1] ** 2:.2f}"

    def with_marks(self):
        truth, sheets, photos = self.potato_sheets()
        for clicks in (5, 20, 100):
            lesson, marks = next(iter(lessons_of(self.data / "potato", [f"clicks-{clicks}"]).items()))
            index = self.taught(f"potato-{lesson}", self.data / "potato/teach", marks)
            errors = [
                self.errors(self.taught_by(given, photos, index=index), sheets, truth)[0] for given in ({}, sheets)
            ]
            yield f"potato, {clicks} clicks: error of the map without and with the sheets", figures_of(errors, 2)


def main():
    arguments = parser(__doc__, herbs=False)
    arguments.add_argument("data", type=Path, help="the folder that holds potato, meadow and pasture")
    arguments.add_argument("--models", nargs="+", default=MODELS[:1])
    arguments.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    options = arguments.parse_args()
    logging.basicConfig(level=logging.WARNING)
    for model in options.models:
        benchmark = FieldSheets(options.data, options.work, model)
        for part in options.parts:
            show(getattr(benchmark, part)(), ["", model])


if __name__ == "__main__":
    main()
