"""Searching a survey: how often its places are right, and its speed, recall and memory with 6,000 photos.

The 6,000 photos are made up. Each has the cached windows of a composite plot, blended with another's and with noise,
and that plot's results. They need 2 GB in the work folder while this runs.
"""

import csv
import json
import multiprocessing
import os
import resource
import shutil
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
from common import Herbs, machine, parser, show

from retrieval import Project
from retrieval.base.arrays import one_blas_thread, split_norms, top_columns, unit
from retrieval.base.files import cache_folder
from retrieval.querying.observing import Observer
from retrieval.searching import cache
from retrieval.searching.boxes import crowding, fitted_into
from retrieval.searching.keeper import IndexKeeper
from retrieval.searching.survey_windows import SurveyWindows
from retrieval.tiling.cache import TileCache
from retrieval.tiling.surface import Windows
from retrieval.web.app import App
from retrieval.web.server import create_app

FIRST, BEST, QUERIES, NEW_PHOTOS = 5, 20, 30, 60
BLEND, NOISE = 0.25, 0.2  # the other plot's share, and the noise's length beside a unit vector


def rows_of(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def herb_queries(herbs):
    """A box on each pasted plant that another plot has too. A place is right if its middle is on that species."""
    plants, queries = defaultdict(list), []
    rows = rows_of(herbs.data / "test.csv")
    for row in rows:
        photo, species, side = row["quadrat_id"], row["species"], int(row["size"])
        middle = np.array([int(row["left"]), int(row["top"])]) + side / 2
        plants[photo, species].append((middle, 0.45 * side))
        if any(other["species"] == species and other["quadrat_id"] != photo for other in rows):
            queries.append((photo, (*(middle - 0.325 * side), *(middle + 0.325 * side)), species))

    def is_right(photo, box, species):
        middle = np.add(box[:2], box[2:]) / 2
        return any(np.hypot(*(middle - centre)) < radius for centre, radius in plants[photo, species])

    return queries, is_right


def pasture_queries(folder):
    """The lessons' boxes of clover and lucerne. Only whole quadrats have a truth, so a place goes by its quadrat."""
    plots = {row["quadrat_id"]: row for row in rows_of(folder / "plots.csv")}
    queries = {
        (Path(row["file"]).stem, tuple(int(row[edge]) for edge in ("left", "top", "right", "bottom")), row["species"])
        for row in rows_of(folder / "lessons.csv")
        if row["species"] in ("Clover", "Lucerne")
    }

    def is_right(photo, box, species):
        plot = plots[photo]
        return float(plot["clover_share"]) >= 0.1 if species == "Clover" else plot["sward"] == "Lucerne"

    return sorted(queries), is_right


def precisions(project, queries, is_right):
    """Of the first place, the first few, the next few, and the next few once the first are ticked. One a photo."""
    shares = []
    for photo, box, species in queries:
        places = project.similar(photo, box, 2 * FIRST, one_per_photo=True)
        hits = [is_right(place.photo, place.box, species) for place in places]
        right = [place for place, hit in zip(places[:FIRST], hits, strict=False) if hit]
        wrong = [place for place in places[:FIRST] if place not in right]
        again = project.similar(photo, box, FIRST, right=right, wrong=wrong, one_per_photo=True)
        later_hits = [is_right(place.photo, place.box, species) for place in again]
        shares.append([hits[0], np.mean(hits[:FIRST]), np.mean(hits[FIRST:]), np.mean(later_hits)])
    return [f"{share:.2f}" for share in np.mean(shares, axis=0)]


def chance(project, queries, is_right):
    windows, random, hits = windows_of(project), np.random.default_rng(0), []
    boxes = {photo.quadrat_id: windows.of(photo).boxes for photo in windows.photos}
    for photo, _, species in queries:
        for other in random.choice([id for id in boxes if id != photo], 200):
            hits.append(is_right(other, random.choice(boxes[other]), species))
    return f"{np.mean(hits):.3f}"


def windows_of(project):
    return SurveyWindows(project.survey, project.index().ensemble().embedders[0])


@contextmanager
def plain_windows():
    """The nearest window takes the place of a context."""

    def nearest(windows, boxes):
        middles = np.reshape(boxes, (-1, 2, 2)).mean(axis=1)
        return windows._vectors[windows._squared_distances(middles).argmin(axis=1)]

    with patch.object(Windows, "contexts", nearest), patch.object(cache, "_FORMAT", "plain"):
        yield


def precision_rows(name, path, queries, is_right):
    project = Project.open(path)
    rows = [["Contexts, whitened", *precisions(project, queries, is_right)]]
    with plain_windows():
        rows.append(["Plain windows, whitened", *precisions(Project.open(path), queries, is_right)])
    project.files.survey.recipe["learn"]["whitening"] = 0
    rows.append(["Contexts, only centred", *precisions(project, queries, is_right)])
    by_chance = chance(project, queries, is_right)
    return [[f"{name}, {len(queries)} queries", *row, by_chance] for row in rows]


def make_large_survey(original, folder, count):
    """Saves it, and one with a few more photos. Every other photo has a frame. From here on the cache is its own."""
    project, random = Project.open(original), np.random.default_rng(0)
    survey, embedders = project.survey, project.index().ensemble().embedders
    tiles, originals = survey.checked_recipe().tiling.with_pass, survey.plots
    observer = Observer(embedders, originals)
    passes = [unit(observer.recall(photo).sources(tiles)[0]._passed()) for photo in originals]
    (folder / "cache").mkdir(parents=True)
    (folder / "cache" / "models").symlink_to(cache_folder("models").resolve())  # or it would be compiled again
    os.environ.update(RETRIEVAL_CACHE=str(folder / "cache"), RETRIEVAL_CACHE_MB="5000")
    tile_cache, photos = TileCache(), []
    for number in range(count + NEW_PHOTOS):
        first, hash = number % len(originals), random.bytes(16).hex()
        corners = (np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * 0.9 + random.uniform(0, 0.1, (4, 2))).tolist()
        frame = tuple((x * originals[first].width, y * originals[first].height) for x, y in corners)
        changes = {"quadrat_id": f"{number:05}", "hash": hash, "identity": hash, "frame": frame if number % 2 else None}
        photos.append(originals[first].model_copy(update=changes))
        vectors = (1 - BLEND) * passes[first] + BLEND * passes[random.integers(len(passes))]
        vectors += NOISE * unit(random.standard_normal(vectors.shape, np.float32))
        directions, norms = split_norms(vectors)
        [source] = observer.recall(photos[-1]).sources(tiles)
        tile_cache.write(source._key + source._pass_ending, {"directions": directions, "norms": norms})
    for name, kept in (("survey.json", photos[:count]), ("grown.json", photos)):
        survey.plots = kept
        survey.save(folder / name)
    return photos[:count]


def peak_gigabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def search_in_app(path, searches, loads_model):
    """In a process of its own: each search's wall time, CPU time and places, and the peak memory at three stages."""
    app = App(path)
    client, outcomes = create_app(app, 5000).test_client(), []
    client.get("http://127.0.0.1:5000/api/overview")
    peaks = [peak_gigabytes()]
    for search in searches:
        wall, cpu = time.perf_counter(), time.process_time()
        sent = {"search": json.dumps({"count": BEST, **search})}
        places = client.get("http://127.0.0.1:5000/api/similar", query_string=sent).json["places"]
        found = [(place["photo"]["id"], tuple(place["box"])) for place in places]
        outcomes.append((time.perf_counter() - wall, time.process_time() - cpu, found))
    peaks.append(peak_gigabytes())
    if loads_model:
        app.open.project.similar_to_image(np.zeros((64, 64, 3), np.uint8))
    app.close()
    return outcomes, [*peaks, peak_gigabytes()]


def in_new_app(path, searches, loads_model=False):
    # A fork server is small, where a child of this process would start with its peak memory.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(search_in_app, path, searches, loads_model).result()


def exact_scan(path, queries):
    """For each query, the best places by float32 cosines to every window."""
    project = Project.open(path, heal=False)
    windows = windows_of(project)
    index = IndexKeeper().index_of(windows)  # for its whitening alone
    vectors = index.transform(np.stack([windows.context(project.files.photo(id), box) for id, box in queries]))
    every = map(windows.of, windows.photos)
    cosines = np.stack([vectors @ index.transform(each.contexts(each.boxes)).T for each in every], axis=1)
    for (id, box), scores in zip(queries, cosines, strict=True):
        taken = [(id, box)]
        for number, window in zip(*np.unravel_index(top_columns(scores.ravel(), 10_000), scores.shape), strict=True):
            photo = windows.photos[number]
            boxes, fits = fitted_into(photo.frame, windows.of(photo).boxes[[window]])
            if fits[0] and not any(id == photo.quadrat_id and crowding(boxes, box)[0] for id, box in taken):
                taken.append((photo.quadrat_id, tuple(boxes[0].tolist())))
            if len(taken) > BEST:
                break
        yield taken[1:]


def scale(original, folder, count):
    photos, random = make_large_survey(original, folder, count), np.random.default_rng(1)
    queries = []
    for number in random.choice(count, QUERIES):
        left, top = random.integers(100, photos[number].height - 300, 2).tolist()
        queries.append((photos[number].quadrat_id, (left, top, left + 200, top + 200)))
    searches = [{"query": query} for query in queries]
    made, peaks = in_new_app(folder / "survey.json", searches[:1] + searches, loads_model=True)
    ticks = [{"right": found[::2], "wrong": found[1::2]} for _, _, found in made[1:]]
    ticked = [search | ticks for search, ticks in zip(searches, ticks, strict=True)]
    loaded, _ = in_new_app(folder / "survey.json", searches[:1] + ticked)
    size = sum(path.stat().st_size for path in (folder / "cache" / "search").iterdir())
    grown, _ = in_new_app(folder / "grown.json", searches[:1])

    def row(name, outcomes):
        wall, cpu, _ = zip(*outcomes, strict=True)
        return name, f"{np.median(wall):.2f}", f"{max(wall):.2f}", f"{np.median(cpu):.2f}"

    rows = [row("A search", made[1:]), row(f"Ranking again, with {BEST} ticks", loaded[1:])]
    rows += [row("The first search of all", made[:1]), row("The first after a restart", loaded[:1])]
    rows += [row(f"The same, with {NEW_PHOTOS} new photos", grown)]
    show(rows, [f"{count:,} made-up photos", "Median wall s", "Slowest wall s", "Median CPU s"])
    exact = exact_scan(folder / "survey.json", queries)
    recalls = [len({*best} & {*found}) / BEST for best, (_, _, found) in zip(exact, made[1:], strict=True)]
    print(f"Found of an exact scan's best {BEST}: {np.mean(recalls):.3f}, and at worst {min(recalls):.2f}.")
    print("The app's peak memory in GB: {:.2f} open, {:.2f} after searches, {:.2f} with the model too.".format(*peaks))
    print(f"The search's cache: {size / 1e6:.0f} MB.")


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--pasture", type=Path, help="a folder with photos/, plots.csv and lessons.csv")
    arguments.add_argument("--photos", type=int, default=6000, help="the size of the made-up survey")
    arguments.add_argument("--only", choices=["precision", "scale"])
    options = arguments.parse_args()
    herbs = Herbs(options)
    print(machine())
    folder = herbs.fresh("survey-search")
    plots = folder / "herbs" / "survey.json"
    herbs.index.query(herbs.photos("test"), out=plots)
    if options.only != "scale":
        rows = precision_rows("Composite plots", plots, *herb_queries(herbs))
        if options.pasture:
            herbs.index.query(options.pasture / "photos", out=(pasture := folder / "pasture" / "survey.json"))
            rows += precision_rows("Pasture", pasture, *pasture_queries(options.pasture))
        show(rows, ["Survey", "Vectors", "First", f"First {FIRST}", f"Next {FIRST}", "Next, after ticks", "Chance"])
    if options.only != "precision":
        try:
            scale(plots, folder / "large", options.photos)
        finally:
            shutil.rmtree(folder / "large", ignore_errors=True)


if __name__ == "__main__":
    with one_blas_thread():
        main()
