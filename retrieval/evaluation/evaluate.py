"""Scoring predictions against the truth."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from retrieval.errors import RetrievalError
from retrieval.evaluation.labels import Labels, Namer, read_predictions, read_transects, read_truth
from retrieval.evaluation.metrics import plot_metrics, ranking_metrics
from retrieval.querying.inputs import PhotoFinder
from retrieval.results import Identifications, Survey


def evaluate(
    predictions: str | os.PathLike[str] | Survey | Identifications,
    truth: str | os.PathLike[str],
    *,
    transects: str | os.PathLike[str] | None = None,
) -> dict[str, Any]:
    """F1 for the results of `query`, or top-1, top-5 and MA-MRR for those of `identify`."""
    found = read_predictions(predictions if isinstance(predictions, Survey | Identifications) else Path(predictions))
    true = read_truth(Path(truth), found)
    matches = match_items(found, true, Path(truth))
    left_out = {
        item for item, match in matches.items() if item in true.gave_references or match in found.gave_references
    }
    name = Namer(found, true)
    named = {item: [name(label) for label in found.items[match]] for item, match in matches.items()}
    known = {item: [name(label) for label in labels] for item, labels in true.items.items() if item not in left_out}
    if not known:
        raise RetrievalError("Every labelled plot gave references to the index, so none can test it.")
    if found.ranked:
        metrics = ranking_metrics(named, _single_species(known, Path(truth)))
    else:
        groups = read_transects(Path(transects)) if transects else true.transects
        if groups and (unplaced := [item for item in known if item not in groups]):
            raise RetrievalError(
                f"{transects or truth} gives no transect for {len(unplaced)} plots, such as {unplaced[0]}."
            )
        metrics = plot_metrics({k: set(v) for k, v in named.items()}, {k: set(v) for k, v in known.items()}, groups)
    return metrics | {
        "not_predicted": len(known.keys() - matches.keys()),
        "without_truth": len(found.items.keys() - set(matches.values())),
        "left_out": len(left_out),
    }


def match_items(found: Labels, true: Labels, path: Path) -> dict[str, str]:
    """The prediction for each item of the truth: by the photo's content, its id, or its file's name.

    Items of the truth that turn out to be one, such as `plot-1` and `Plot-1.jpg`, are joined.
    """
    by_hash = {digest: item for item, digest in found.hashes.items()}
    # One `identify` path has one true photo, but a true path may end like several, so it looks from that side.
    is_folder = path.is_dir()
    finder = PhotoFinder(true.items if is_folder else found.items)
    if is_folder:
        pairs = (
            (finder.find(str(Path(item).resolve()) if Path(item).exists() else item, str(path)), item)
            for item in found.items
        )
        matches = {photo: item for photo, item in pairs if photo}
    else:
        matches, first_named = {}, dict[str, str]()
        for item in list(true.items):
            same = (
                item
                if item in found.items and found.hashes.get(item) == true.hashes.get(item, found.hashes.get(item))
                else None
            )
            match = same or (
                by_hash.get(true.hashes[item]) if item in true.hashes and by_hash else finder.find(item, str(path))
            )
            if match and (first := first_named.setdefault(match, item)) != item:
                true.items[first] += true.items.pop(item)
            elif match:
                matches[item] = match
    if not matches:
        raise RetrievalError(
            f"No prediction matches a row of {path}: the predictions have {_example(found.items)}, "
            f"and the truth has {_example(true.items)}."
        )
    return matches


def _example(items: Iterable[str]) -> str:
    return next(map(repr, items), "no rows")


def _single_species(known: dict[str, list[str]], path: Path) -> dict[str, str]:
    for item, names in known.items():
        if len(set(names)) > 1:
            raise RetrievalError(f"{path} gives {item} several species, but `identify` names one.")
    if not any(known.values()):
        raise RetrievalError(f"{path} names no species.")
    return {item: names[0] for item, names in known.items() if names}
