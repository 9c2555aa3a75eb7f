"""Top-1 on `heldout` before and after `train backbone`, with its default settings."""

import json
import resource
import shutil
import subprocess
import sys

import numpy as np
from common import Herbs, machine, parser, show, timed, vectors_and_names

from retrieval import Index
from retrieval.training.backbone.settings import OBJECTIVES


def right_answers(index, vectors, names):
    """Whether the default scorer puts each photo's own species first."""
    scores = index.ensemble().scores(index.recipe().score, [vectors])
    return np.array([one.name for one in index.search_index.species])[scores.argmax(axis=1)] == names


def row(label, index, vectors, names, added):
    right, is_added = right_answers(index, vectors, names), np.isin(names, added)
    parts = [right, right[~is_added], right[is_added]] if len(added) else [right]
    return [label, *(f"{part.mean():.3f}" for part in parts)]


def train(index, objective, out):
    """Seconds on the clock and of processor time, for the whole command."""
    command = [sys.executable, "-m", "retrieval", "train", "backbone", "--objective", objective]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds, _ = timed(lambda: subprocess.run([*command, "--out", out, "--index", index.path], check=True))
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--objective", choices=OBJECTIVES, action="append")
    arguments.add_argument("--leave-out", type=int, default=0, help="species to add only after training")
    options = arguments.parse_args()
    herbs = Herbs(options)
    _, reference_names = vectors_and_names(herbs.index)
    added = np.random.default_rng(0).choice(np.unique(reference_names), options.leave_out, replace=False)
    vectors, names = vectors_and_names(herbs.built("heldout"))
    rows = [row("untrained", herbs.index, vectors, names, added)]
    known = Index.open(shutil.copytree(herbs.index.path, herbs.fresh("known")))
    known.remove(added.tolist())
    for objective in options.objective or OBJECTIVES:
        folder = herbs.fresh(f"{objective}-without-{options.leave_out}")
        seconds, processor_seconds = train(known, objective, folder / "model")
        index = known.reindex(folder / "references", model=folder / "model")
        for name in added.tolist():
            index.add(herbs.data / "references" / name, species=name, restore=True)
        heldout = Index.build(herbs.data / "heldout", folder / "heldout", model=folder / "model")
        steps = json.loads((folder / "model" / "training.json").read_text())["settings"]["steps"]
        label = f"{objective}: {steps} steps, {seconds:.0f} s, {processor_seconds:.0f} s of processor time"
        rows.append(row(label, index, *vectors_and_names(heldout), added))
        print(rows[-1], file=sys.stderr)
    print(f"{options.model} on {machine()}. {np.isin(names, added).sum()} of {len(names)} photos are of added species.")
    show(rows, ["Model", "Top-1", "Species in training", "Species added"][: len(rows[0])])


if __name__ == "__main__":
    main()
