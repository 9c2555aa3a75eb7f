"""How often margins and intervals hold, and how often a treatment that does nothing is significant, in whole studies.

It needs no data. `tests/estimation/studies.py` describes the studies. Each figure is the worst among the means, the
changes, the differences between treatments and those in changes, for each of four kinds of cover.
"""

import logging
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import parser, show

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests import support
from tests.estimation.studies import SCENARIOS, Studies, outcomes


def rates(found):
    return {kind: np.mean(values) for kind, values in found.items()}


if __name__ == "__main__":
    arguments = parser(__doc__, herbs=False)
    arguments.add_argument("--runs", type=int, default=500)
    arguments.add_argument("--first-seed", type=int, default=1000, help="the method was chosen on earlier ones")
    arguments.add_argument("--scenarios", nargs="+", type=int, default=range(len(SCENARIOS)), help="by their places")
    arguments.add_argument("--real", action="store_true", help="score each run's photos, and learn from its points")
    arguments.add_argument("--all", action="store_true", help="show each kind of figure too")
    options = arguments.parse_args()
    logging.basicConfig(level=logging.ERROR)
    support.use_colour_model()
    options.work.mkdir(parents=True, exist_ok=True)
    rows = []
    with TemporaryDirectory(dir=options.work) as name:
        os.environ["RETRIEVAL_CACHE"] = str((folder := Path(name)) / "cache")
        index = support.build(support.make_references(folder / "references"), folder / "index")
        for number in options.scenarios:
            title, scenario = list(SCENARIOS.items())[number]
            studies = Studies(index, folder / str(number), scenario, options.real)
            runs = [studies.run([number, options.first_seed + run]) for run in range(options.runs)]
            margins, intervals, significant = found = outcomes(runs)
            if options.all:
                print(title)
                details = [
                    [
                        *kind,
                        *(f"{np.mean(part[kind]):.3f} of {len(part[kind])}" if kind in part else "" for part in found),
                    ]
                    for kind in margins
                ]
                show(details, ["Figure", "Cover", "Margin held", "Interval held", "Significant"])
            worst = min(rates(margins).values()), min(rates(intervals).values()), max(rates(significant).values())
            rows.append([title, *(f"{100 * rate:.1f}" for rate in worst)])
    show(rows, ["Scenario", "Margin held, %", "Interval held, %", "Significant with no effect, %"])
