"""Every figure of docs/frames.md: frames drawn over pasture and meadow, the real quadrats, and the time for 600.

Settings were chosen with `--split tune`, which has other photos and lacks the last two kinds of bar.
The corners in quadrat_frames.csv are model-labelled, as shares of each photo's width and height.
"""

import csv
import json
import logging
import math
import shutil
import time
import zlib
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
from common import machine, parser, show
from framed_photos import BARS, draw

from retrieval import Index, Project
from retrieval.frames.suggesting import suggest_frames
from retrieval.querying.observing import Observer

GROUNDS = ("pasture", "meadow")
SPLITS = {"tune": (list(BARS)[:4], 8, 2), "test": (list(BARS), 12, 3)}  # the bars, and framed and unframed photos
PAIRS = 3  # of placed frames, tried in turn on each set
SLIP = 6  # pixels: the standard deviation by which a placed corner misses, along each axis
GOOD = 0.95
ARCHIVE, PAGE = 600, 12
# The seconds that are assumed for each action. A page's are for the key and for the next pictures to come.
SECONDS = {"look": 1.0, "page": 1.0, "decide": 1.35, "click": 1.2, "drag": 2.4, "key": 0.3}
BY_HAND = {"decide": 1, "key": 2, "drag": 4, "click": 1}  # K, the corners, Save, and the arrow to the next photo


class Outcome(NamedTuple):
    """Of one photo. The overlaps are None if it has no frame."""

    is_suggested: bool
    overlap: float | None
    copied_overlap: float | None
    wrong_corners: int
    place: float  # in the sheet, among the framed photos, from 0 to 1


def overlap(corners, truth):
    if corners is None:
        return 0.0
    found, true = shapely.Polygon(corners), shapely.Polygon(truth)
    return found.intersection(true).area / found.union(true).area


def wrong_corners(corners, truth):
    """How many a person has to drag: none of a good frame, and else those off by over a hundredth of a side."""
    if overlap(corners, truth) >= GOOD:
        return 0
    if corners is None:
        return 4
    distances = np.linalg.norm(np.array(truth)[:, None] - np.array(corners), axis=-1).min(axis=1)
    return int((distances > shapely.Polygon(truth).length / 400).sum())


class Benchmark:
    def __init__(self, options):
        self.data, self.work, self.split = options.data, options.work, options.split
        self.scratch = options.work / options.model / "project"
        # Frames need no references, but a survey needs an index.
        for species in sorted((self.data / "herbs" / "references").iterdir())[:2]:
            (folder := self.work / "references" / species.name).mkdir(parents=True, exist_ok=True)
            for photo in sorted(species.iterdir())[:2]:
                shutil.copy(photo, folder)
        self.index = Index.build(self.work / "references", self.work / options.model / "index", model=options.model)

    def drawn(self, ground, bar):
        """A folder of photos, which is drawn once, and their true corners."""
        folder = self.work / "drawn" / f"{self.split}-{ground}-{bar}"
        if not (truth_file := folder.with_suffix(".json")).exists():
            _, framed, unframed = SPLITS[self.split]
            random, truth = np.random.default_rng(zlib.crc32(folder.name.encode())), {}
            grounds = sorted((self.data / ground / "photos").glob("*.jpg"))[self.split == "test" :: 2]
            folder.mkdir(parents=True, exist_ok=True)
            for number, path in enumerate(random.permutation(grounds)[: framed + unframed]):
                image, corners = draw(path, bar if number < framed else None, random)
                image.save(folder / f"{number:02}.jpg", quality=88)
                truth[f"{number:02}"] = None if corners is None else corners.tolist()
            truth_file.write_text(json.dumps(truth))
        return folder, json.loads(truth_file.read_text())

    def project(self, photos):
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir()
        self.index.query(photos, out=self.scratch / "survey.json")
        return Project.open(self.scratch / "survey.json")

    def outcomes(self, ground, bar):
        folder, truth = self.drawn(ground, bar)
        project, random = self.project(folder), np.random.default_rng(0)
        for pair in range(PAIRS):
            photos = list(truth)[2 * pair : 2 * pair + 2]
            placed = {photo: (truth[photo] + random.normal(0, SLIP, (4, 2))).tolist() for photo in photos}
            suggestions = suggested_from(project, placed)
            framed = [photo for photo, _, _ in suggestions if truth[photo]]
            for photo, corners, _ in suggestions:
                if true := truth[photo]:
                    overlaps = overlap(corners, true), overlap(placed[photos[0]], true)
                    place = framed.index(photo) / len(framed)
                    yield Outcome(corners is not None, *overlaps, wrong_corners(corners, true), place)
                else:
                    yield Outcome(corners is not None, None, None, 0, 0)

    def real_quadrats(self):
        project = self.project(self.data / "quadrats")
        sizes = {photo.quadrat_id: (photo.width, photo.height) for photo in project.survey.plots}
        _, *lines = csv.reader(Path(__file__).with_name("quadrat_frames.csv").read_text().splitlines())
        bars = {photo: kind for photo, kind, *_ in lines}
        shares = {photo: np.array(numbers, float).reshape(4, 2) for photo, _, *numbers in lines}
        wooden, rows = [photo for photo in bars if bars[photo] == "wood"], []
        for placed in wooden:
            suggestions = suggested_from(project, {placed: (shares[placed] * sizes[placed]).tolist()})
            overlaps = {photo: overlap(corners, shares[photo] * sizes[photo]) for photo, corners, _ in suggestions}
            others = [photo for photo in wooden if photo != placed]
            found = [overlaps[photo] for photo in others]
            copied = [overlap(shares[placed], shares[photo]) for photo in others]
            sheet = ", ".join(f"{bars[photo]} {value:.2f}" for photo, value in overlaps.items())
            rows.append([placed, *(f"{min(values):.2f} to {max(values):.2f}" for values in (found, copied)), sheet])
        show(rows, ["Placed", "Other wooden frames", "Copied", "The sheet's order"])

    def time_archive(self, bar):
        """One set's photos are given again and again. Each is read from the cache and searched anew."""
        folder, truth = self.drawn(GROUNDS[0], bar)
        survey = self.project(folder).survey
        observer, tiles = Observer(self.index.ensemble().embedders, survey.plots), survey.checked_recipe().tiling
        placed = [(photo, truth[photo.quadrat_id]) for photo in survey.plots[:2]]
        photos = list(islice(cycle(survey.plots[2:]), ARCHIVE))
        start, cpu_start = time.perf_counter(), time.process_time()
        suggest_frames(placed, photos, lambda photo: observer.recall(photo).surface(tiles, 0, None))
        seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
        print(f"Suggesting {ARCHIVE} frames took {seconds:.0f} s, and {cpu_seconds:.0f} s of CPU time ({machine()}).")


def suggested_from(project, placed):
    project.accept_frames(placed)
    suggestions = project.frame_suggestions()
    project.undo()
    return suggestions


def figures(outcomes):
    framed = [outcome for outcome in outcomes if outcome.overlap is not None]
    unframed = [outcome for outcome in outcomes if outcome.overlap is None]
    found, copied = np.array([(outcome.overlap, outcome.copied_overlap) for outcome in framed]).T
    return [
        *(
            text
            for values in (found, copied)
            for text in (f"{np.mean(values >= GOOD):.0%}", f"{np.median(values):.3f}")
        ),
        f"{sum(not outcome.is_suggested for outcome in framed)} of {len(framed)}",
        f"{sum(outcome.is_suggested for outcome in unframed)} of {len(unframed)}",
        f"{minutes(count_actions(outcomes)):.0f}",
    ]


def count_actions(outcomes):
    """For an archive of framed photos with the same rate of misses, of which two are placed by hand."""
    framed = [outcome for outcome in outcomes if outcome.overlap is not None]
    missed = [outcome for outcome in framed if outcome.overlap < GOOD]
    scale = (ARCHIVE - 2) / len(framed)
    counts = {
        "look": ARCHIVE - 2,
        "page": math.ceil((ARCHIVE - 2) / PAGE),
        "decide": scale * len(missed),
        "click": 1 + scale * sum(not outcome.is_suggested for outcome in missed),
        "drag": scale * sum(outcome.wrong_corners for outcome in missed),
        "key": 0,
    }
    return {action: round(count + 2 * BY_HAND.get(action, 0)) for action, count in counts.items()}


def minutes(counts):
    return sum(SECONDS[action] * count for action, count in counts.items()) / 60


def show_effort(outcomes):
    places = [outcome.place for outcome in outcomes if outcome.overlap is not None and outcome.overlap < GOOD]
    counts = count_actions(outcomes)
    print(f"{sum(place < 0.2 for place in places)} of {len(places)} misses are in the first fifth of their sheet.")
    print(
        f"{ARCHIVE} frames take {minutes(counts):.1f} minutes, and {ARCHIVE * minutes(BY_HAND):.0f} by hand: {counts}"
    )


def main():
    arguments = parser(__doc__, herbs=False)
    arguments.add_argument("data", type=Path, help="the folder that holds herbs, pasture, meadow and quadrats")
    arguments.add_argument("--model", default="dinov2-small")
    arguments.add_argument("--split", choices=SPLITS, default="test")
    arguments.add_argument("--bars", nargs="+", choices=BARS, help="only these kinds")
    options = arguments.parse_args()
    logging.basicConfig(level=logging.WARNING)
    benchmark, bars = Benchmark(options), options.bars or SPLITS[options.split][0]

    sets = {(bar, ground): list(benchmark.outcomes(ground, bar)) for bar in bars for ground in GROUNDS}
    everything = [outcome for outcomes in sets.values() for outcome in outcomes]
    rows = [[*names, *figures(outcomes)] for names, outcomes in {**sets, ("all", "both"): everything}.items()]
    headings = ["Bar", "Ground", "Good", "Median", "Copied: good", "Copied: median", "None found", "Found in unframed"]
    show(rows, [*headings, f"Minutes for {ARCHIVE}"])
    show_effort(everything)
    benchmark.real_quadrats()
    benchmark.time_archive(bars[0])


if __name__ == "__main__":
    main()
