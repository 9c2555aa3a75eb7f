"""The time and memory of a summary of a large made-up survey, with points that another program placed.

It needs no data. The survey has two treatments in two years, and each photo shows a third of the species.
"""

import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from retrieval import Project
from retrieval.decisions.kinds import PointNamed, PointsDrawn
from retrieval.decisions.points import Draw, DrawnPoint
from retrieval.results.cover import Region
from retrieval.results.photo import Finding

SUMMARIES = {
    "All photos": {},
    "By treatment, change by year": {"by": ["treatment"], "change": "year"},
    "By plot": {"by": ["plot"]},
    "By plot, change by year": {"by": ["plot"], "change": "year"},
}


def make_survey(folder, photo_count, point_count, species_count):
    sys.path.insert(0, str(Path(__file__).parents[1]))
    from tests import support

    support.use_colour_model()
    os.environ["RETRIEVAL_CACHE"] = str(folder / "cache")
    index = support.build(support.make_references(folder / "references"), folder / "index")
    survey = index.query(support.save(support.plot_image(support.POA), folder / "one.jpg"))
    [scored], random, photos, decided = survey.plots, np.random.default_rng(0), [], []
    species = [f"Planta {first}{second}ensis" for first in "abcdefghij" for second in "abcdefghij"][:species_count]
    for number, points in enumerate(np.array_split(np.arange(point_count), photo_count)):
        names = random.choice(species, species_count // 3, replace=False).tolist()
        shares = dict(zip(names, random.dirichlet(np.ones(len(names))).round(6).tolist(), strict=True))
        regions = [Region(names=[name], is_plant=True, percent=100 * share) for name, share in shares.items()]
        plot, year = divmod(number, 2)
        facts = {
            **dict.fromkeys(("quadrat_id", "hash", "identity"), f"{number:032x}"),
            "plot": f"P{plot}",
            "date": f"{2024 + year}-06-15",
            "sheet_columns": {"treatment": ("control", "grazed")[plot % 2]},
            "findings": [Finding(species=name, score=1) for name in names],
            "cover": scored.cover.model_copy(update={"regions": regions, "basis": dict.fromkeys(names, "marks")}),
        }
        photos.append(photo := scored.model_copy(update=facts))
        drawn = [
            DrawnPoint(id=str(id), place=(at, at), order=at, density=1, said=shares) for at, id in enumerate(points)
        ]
        draw = Draw(
            round=str(number), turn=1, frame=None, chance=1, weight=1, means=shares, points=drawn, is_imported=True
        )
        decided.append((photo, PointsDrawn(draw=draw)))
        for point in drawn:
            value = {"box": point.place * 2, "turn": 1, "background": False}
            decided.append((photo, PointNamed(name=str(random.choice(names)), reference=point.id, **value)))
    survey.with_photos(photos).save(folder / "survey.json", force=True)
    files = Project.open(folder / "survey.json").files
    files.decisions.add(decided, "", files.contents.species)
    files.catch_up()
    files.survey.scored_with, files.survey.reviewed = files.stamps(), True  # as if scored since
    files.survey.save_again()


def measure(path, options):
    """In a process of its own, so that the memory is this summary's."""
    times = [(time.perf_counter(), time.process_time())]
    project = Project.open(path)
    times.append((time.perf_counter(), time.process_time()))
    rows = len(project.summary(**options).rows)
    times.append((time.perf_counter(), time.process_time()))
    opening, summary = (f"{wall:.1f} ({processor:.1f})" for wall, processor in np.diff(times, axis=0))
    print(
        json.dumps([f"{rows:,}", opening, summary, f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024:,}"])
    )


if __name__ == "__main__":
    from common import machine, parser, show

    arguments = parser(__doc__, herbs=False)
    arguments.add_argument("--photos", type=int, default=6000)
    arguments.add_argument("--points", type=int, default=40_000)
    arguments.add_argument("--species", type=int, default=30)
    arguments.add_argument("--only", choices=SUMMARIES, help="measure this one, in this process")
    options = arguments.parse_args()
    path = options.work / f"{options.photos}-{options.points}-{options.species}" / "survey.json"
    if options.only:
        measure(path, SUMMARIES[options.only])
    else:
        if not path.exists():
            make_survey(path.parent, options.photos, options.points, options.species)
        rows = [
            [name, *json.loads(subprocess.check_output([sys.executable, *sys.argv, "--only", name]))]
            for name in SUMMARIES
        ]
        print(machine())
        show(rows, ["Summary", "Rows", "Opening, s (processor)", "Summary, s (processor)", "Memory, MB"])
