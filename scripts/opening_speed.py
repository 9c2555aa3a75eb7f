"""The time and memory that it takes to open and save a large made-up project.

It needs no data. A photo has as many findings, tiles and regions as a rich real quadrat, and as large a map.
"""

import json
import multiprocessing
import os
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from retrieval import Project
from retrieval.decisions.kinds import Accepted, Rejected
from retrieval.results.cover import Cover, Region, encoded_map
from retrieval.results.photo import Finding, Guess, Neighbour, Reference, Tile
from retrieval.web.app import App
from retrieval.web.server import create_app

SPECIES = [f"Planta {first}{second}ensis" for first in "abcdefghij" for second in "abcdefghij"]
FINDINGS, TILES, UNSURE, REGIONS, REFERENCES = 8, 3, 5, 36, 10_000


def made_up_results(random, keys):
    def tile():
        left, top = random.integers(0, 300, 2).tolist()
        return Tile(
            box=(left, top, left + 100, top + 100),
            score=round(random.random(), 4),
            neighbours=[Neighbour(keys[at], round(random.random(), 3)) for at in random.integers(len(keys), size=3)],
            runners_up=[Guess(SPECIES[at], round(random.random() / 20, 5)) for at in random.integers(100, size=3)],
        )

    names = random.choice(SPECIES, FINDINGS + UNSURE, replace=False).tolist()
    findings = [Finding(species=name, score=0.9, tiles=[tile() for _ in range(TILES)]) for name in names[:FINDINGS]]
    unsure = [Finding(species=name, score=0.1, tiles=[tile()]) for name in names[FINDINGS:]]
    regions = [
        Region(names=[names[at % FINDINGS], names[at // FINDINGS]], is_plant=True, percent=round(100 * share, 2))
        for at, share in enumerate(random.dirichlet(np.ones(REGIONS)))
    ]
    pixels = random.integers(1, REGIONS + 1, (200, 200), np.uint8)
    cover = Cover(regions=regions, basis=dict.fromkeys(names[:FINDINGS], "marks"), map=encoded_map(pixels))
    return {"findings": findings, "unsure": unsure, "cover": cover}


def make_project(folder, photo_count, finished_count):
    sys.path.insert(0, str(Path(__file__).parents[1]))
    from tests import support

    support.use_colour_model()
    os.environ["RETRIEVAL_CACHE"] = str(folder / "cache")
    index = support.build(support.make_references(folder / "references"), folder / "index")
    survey = index.query(support.save(support.plot_image(support.POA), folder / "one.jpg"))
    [scored], random, photos = survey.plots, np.random.default_rng(0), []
    keys = [random.bytes(16).hex() for _ in range(REFERENCES)]
    survey.references = {
        key: Reference(species=SPECIES[0], source=f"{folder}/{key}.jpg", hash=key, file_hash=key, identity=key)
        for key in keys
    }
    results = [made_up_results(random, keys) for _ in range(200)]
    for number in range(photo_count):
        plot, year = divmod(number, 10)
        names = dict.fromkeys(("quadrat_id", "hash", "identity"), f"{number:032x}")
        visit = {"plot": f"P{plot}", "date": f"{2015 + year}-06-15"}
        photos.append(scored.model_copy(update=results[number % len(results)] | names | visit))
    survey.with_photos(photos).save(folder / "survey.json", force=True)
    project = Project.open(folder / "survey.json")
    files = project.files
    verdicts = [
        (photo, kind(name=finding.name))
        for photo in photos[: photo_count // 6]
        for kind, finding in zip((Accepted, Rejected), photo.findings, strict=False)
    ]
    files.decisions.add(verdicts, "", files.contents.species)
    for photo in photos[:finished_count]:
        project.finish(photo.quadrat_id, seen=project.review(photo.quadrat_id))
    files.survey.scored_with, files.survey.reviewed = files.stamps(), True  # as if scored since
    files.survey.save_again()


def in_python(path):
    project = Project.open(path, heal=False)
    yield "`Project.open`"
    project.files.survey.reviewed = False  # so that there is something to save
    project.files.save()
    yield "Saving it"


def in_app(path):
    app = App(path)
    client = create_app(app, 5000).test_client()

    def get(route):
        return json.loads(client.get(f"http://127.0.0.1:5000/api/{route}").text)

    app.status("")
    visits = get("overview")["visits"]
    yield "The app, up to its list of photos"
    for visit, words in zip(visits, ("Then its first photo", "Then its second photo"), strict=False):
        assert get(f"photo?id={visit['photos'][0]['id']}")["items"]
        yield words
    assert get("species")
    yield "Then its galleries"
    app.close()


def measure(steps, path):
    rows, start = [], (time.perf_counter(), time.process_time())
    for name in steps(path):
        now = time.perf_counter(), time.process_time()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        rows.append([name, f"{now[1] - start[1]:.2f}", f"{now[0] - start[0]:.2f}", f"{peak:,}"])
        start = now
    return rows


def in_new_process(function, *arguments):
    # A fork server is small, where a child of this process would start with its peak memory.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(function, *arguments).result()


if __name__ == "__main__":
    from common import machine, parser, show

    arguments = parser(__doc__, herbs=False)
    arguments.add_argument("--photos", type=int, default=6000, help="a sixth of them have two verdicts each")
    arguments.add_argument("--finished", type=int, default=200, help="how many of them are finished")
    options = arguments.parse_args()
    path = options.work.resolve() / f"opening-{options.photos}-{options.finished}" / "survey.json"
    if not path.exists():
        in_new_process(make_project, path.parent, options.photos, options.finished)
    rows = [row for steps in (in_python, in_app) for row in in_new_process(measure, steps, path)]
    print(f"{machine()}, with a survey of {path.stat().st_size // 10**6:,} MB")
    show(rows, ["Step", "Processor, s", "Clock, s", "Peak memory, MB"])
