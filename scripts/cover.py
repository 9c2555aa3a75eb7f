"""Cover's accuracy and cost, through the product with its defaults. docs/cover.md explains each table."""

import csv
import logging
import os
import shutil
import time
from collections import defaultdict
from pathlib import Path
from unittest.mock import patch

import numpy as np
from common import machine, parser, show, timed
from PIL import Image
from retrieval.querying.cover_redraw import redraw

from retrieval import Index
from retrieval.outputs.map_files import write_maps
from retrieval.outputs.maps import overlay_png
from retrieval.querying.cover import CoverMapper
from retrieval.survey.review import Decision, Review

PARTS = ("crop-weed", "pasture", "herbs", "cost")
MASK_VALUES = {"Weed": 1, "Crop": 2}
PASTURE_PLANTS = ("Clover", "Grass", "Lucerne")
LOOK_ALIKES = ("Alfalfa", "Red Clover", "Crimson Clover")


def rows_of(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def lessons_of(folder):
    lessons = defaultdict(list)
    for row in rows_of(folder / "lessons.csv"):
        lessons[row["lesson"]].append(row | {"background": "yes" if row["species"] == "Soil" else ""})
    return lessons


class Benchmark:
    def __init__(self, options):
        self.data, self.model, self.work = options.data, options.model, options.work / options.model
        self.work.mkdir(parents=True, exist_ok=True)

    def fresh(self, name):
        shutil.rmtree(self.work / name, ignore_errors=True)
        return self.work / name

    def herb_index(self):
        return Index.build(self.data / "herbs/references", self.work / "references", model=self.model)

    def taught(self, photos, marks, with_herbs=False):
        with (table := self.work / "marks.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(marks[0]))
            writer.writeheader()
            writer.writerows(marks)
        path = self.fresh("taught")
        if with_herbs:
            index = Index.open(shutil.copytree(self.herb_index().path, path))
            for name in LOOK_ALIKES:
                index.remove(name)
        return Index.build(photos, path, model=self.model, marks=table)

    def maps(self, survey):
        """Each photo, its map as `--maps` writes it, and the legend."""
        paths = write_maps(survey, folder := self.fresh("maps"))
        legend = {row["species"]: int(row["value"]) for row in rows_of(folder / "legend.csv")}
        for photo, path in zip(survey.plots, paths, strict=True):
            yield photo, np.asarray(Image.open(path)), legend

    def crop_weed(self):
        folder, errors, overlaps = self.data / "crop-weed", defaultdict(list), defaultdict(list)
        for marks in lessons_of(folder).values():
            for photo, mapped, legend in self.maps(self.taught(folder / "teach", marks).query(folder / "test")):
                truth = np.asarray(Image.open(folder / "masks" / f"{photo.quadrat_id}.png"))
                red, green, blue = np.asarray(Image.open(photo.path), np.float32).transpose(2, 0, 1)
                is_green = 2 * green - red - blue > 0.08 * (red + green + blue)
                ground = [legend[share.name] for share in photo.cover.shares() if "ground" in share.kind]
                cases = {
                    name: (photo.cover.percentages().get(name, 0), mapped == legend.get(name, -1), truth == value)
                    for name, value in MASK_VALUES.items()
                }
                cases["All plants"] = photo.cover.total_cover, ~np.isin(mapped, ground), truth > 0
                cases["All plants, by excess green"] = 100 * is_green.mean(), is_green, truth > 0
                for name, (cover, said, true) in cases.items():
                    errors[name].append(abs(cover - 100 * true.mean()))
                    overlaps[name].append(((said & true).sum(), (said | true).sum()))
        rows = []
        for name, own in errors.items():
            both, either = np.transpose(overlaps[name])
            rows.append(
                [name, f"{np.mean(own):.2f}", f"{both.sum() / either.sum():.3f}", f"{(both / either).mean():.3f}"]
            )
        show(rows, ["crop-weed/test", "Mean error, points", "IoU of all pixels", "Mean IoU of a photo"])

    def pasture(self):
        folder, rows = self.data / "pasture", []
        plots = {row["quadrat_id"]: row for row in rows_of(folder / "plots.csv")}
        tuning = set(sorted({plot["visit"] for plot in plots.values()})[::2])
        lessons = [marks for name, marks in lessons_of(folder).items() if name.startswith("all")]
        for with_herbs in (False, True):
            results = []
            for marks in lessons:
                marked = {mark["visit"] for mark in marks}
                photos = [folder / "photos" / f"{id}.jpg" for id, plot in plots.items() if plot["visit"] not in marked]
                for photo in self.taught(folder / "photos", marks, with_herbs).query(photos).plots:
                    cover, plot = photo.cover.percentages(), plots[photo.quadrat_id]
                    share = cover.get("Clover", 0) / (sum(cover.get(name, 0) for name in PASTURE_PLANTS) or 1)
                    results.append((share, float(plot["clover_share"]), plot["visit"] in tuning))
            shares, weighed, is_tuning = np.transpose(results)
            for visits, chosen in (("all", is_tuning >= 0), ("tuning", is_tuning == 1), ("others", is_tuning == 0)):
                fit, error = (
                    np.corrcoef(shares[chosen], weighed[chosen])[0, 1] ** 2,
                    abs(shares - weighed)[chosen].mean(),
                )
                index = "marks and herbs" if with_herbs else "marks alone"
                rows.append([index, visits, str(chosen.sum()), f"{fit:.3f}", f"{error:.3f}"])
        show(rows, ["pasture", "Visits", "Cases", "r²", "Mean error"])

    def herbs(self):
        squares = {(row["quadrat_id"], row["species"]): row for row in rows_of(self.data / "herbs/test.csv")}
        results = []
        for photo, mapped, legend in self.maps(self.herb_index().query(self.data / "herbs/test")):
            for name in photo.species:
                if square := squares.get((photo.quadrat_id, name)):
                    left, top, size = (int(square[key]) for key in ("left", "top", "size"))
                    said = mapped == legend.get(name, -1)
                    results.append((said[top : top + size, left : left + size].sum(), said.sum(), size**2))
        inside, area, square_area = np.transpose(results)
        shares = inside / np.maximum(area, 1)
        figures = inside.sum() / area.sum(), shares.mean(), (shares >= 0.8).mean(), (inside / square_area).mean()
        show(
            [[str(len(results)), *(f"{figure:.3f}" for figure in figures)]],
            ["True finds", "Area in the square", "Mean of a find", "Finds with 80%", "Square filled"],
        )

    def cost(self):
        index, photos, rows = self.herb_index(), sorted((self.data / "quadrats").iterdir()), []
        index.query(photos[0], cache=False)  # loads the model
        for name, chosen in (("quadrats", photos), ("herbs/tune", sorted((self.data / "herbs/tune").iterdir())[:8])):
            seconds = defaultdict(list)
            for _ in range(3):
                seconds["with"].append(timed(lambda chosen=chosen: index.query(chosen, cache=False))[0])
                with patch.object(CoverMapper, "fill"):
                    seconds["without"].append(timed(lambda chosen=chosen: index.query(chosen, cache=False))[0])
            with_cover, without = (min(seconds[key]) / len(chosen) for key in ("with", "without"))
            with patch.dict(os.environ, RETRIEVAL_CACHE=str(cache := self.fresh("cache"))):
                survey = index.query(chosen)
                click = max(_click_seconds(index, survey, photo) for photo in survey.plots)
            files = [path for path in cache.rglob("*.npz") if "-patches" in path.name or "-colour-codes" in path.name]
            cached = sum(path.stat().st_size for path in files) / len(chosen)
            stored = np.mean([len(photo.cover.model_dump_json()) for photo in survey.plots])
            times = f"{without:.3f}", f"{with_cover:.3f}", f"{with_cover / without - 1:.0%}"
            rows.append([name, *times, f"{cached / 1e6:.2f}", f"{stored / 1e3:.0f}", f"{click:.2f}"])
        print(machine())
        show(rows, ["Photos", "Without cover, s", "With, s", "Added", "Cache, MB", "Survey, kB", "Slowest click, s"])


def _click_seconds(index, survey, photo):
    point = [photo.width // 2, photo.height // 2] * 2
    review = Review(marks=[Decision("reference", "Clicked plant", value={"box": point, "background": False})])
    start = time.perf_counter()
    overlay_png(redraw(index.ensemble(), survey, photo, review).cover)
    return time.perf_counter() - start


if __name__ == "__main__":
    arguments = parser(__doc__, herbs=False)
    arguments.add_argument("data", type=Path, help="the folder that holds crop-weed, pasture, herbs and quadrats")
    arguments.add_argument("--model", default="dinov2-small")
    arguments.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    options = arguments.parse_args()
    logging.basicConfig(level=logging.WARNING)
    for part in options.only:
        getattr(Benchmark(options), part.replace("-", "_"))()
