"""PlantCLEF's measures, over plain sets and lists."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

_MOST_LISTED = 10


def f1(found: set[str], true: set[str]) -> float:
    """Finding nothing where there is nothing is right."""
    return 2 * len(found & true) / (len(found) + len(true)) if found or true else 1.0


def mean_of_means(values: Iterable[tuple[str, float]]) -> float:
    groups = defaultdict(list)
    for group, value in values:
        groups[group].append(value)
    return fmean(map(fmean, groups.values()))


def plot_metrics(
    found: Mapping[str, set[str]], truth: Mapping[str, set[str]], transects: Mapping[str, str]
) -> dict[str, Any]:
    """Over the plots of `truth`. One that `found` lacks counts as nothing found."""
    right: Counter[str] = Counter()
    wrong: Counter[str] = Counter()
    missed: Counter[str] = Counter()
    scores = {}
    for plot, true in truth.items():
        named = found.get(plot, set())
        scores[plot] = f1(named, true)
        right.update(named & true)
        wrong.update(named - true)
        missed.update(true - named)
    by_species = [2 * right[name] / (2 * right[name] + wrong[name] + missed[name]) for name in right + wrong + missed]
    hits, errors = right.total(), wrong.total() + missed.total()
    return {
        "plots": len(truth),
        "f1_by_plot": fmean(scores.values()),
        "f1_by_transect": mean_of_means((transects[plot], score) for plot, score in scores.items())
        if transects
        else None,
        "f1_by_species": fmean(by_species or [1.0]),
        "f1_micro": 2 * hits / (2 * hits + errors) if hits or errors else 1.0,
        "precision": hits / max(hits + wrong.total(), 1),
        "recall": hits / max(hits + missed.total(), 1),
        "most_missed": _most(missed),
        "most_wrong": _most(wrong),
    }


def ranking_metrics(rankings: Mapping[str, Sequence[str]], truth: Mapping[str, str]) -> dict[str, Any]:
    missed: Counter[str] = Counter()
    wrong: Counter[str] = Counter()
    reciprocals = {}
    for item, true in truth.items():
        ranking = rankings.get(item, ())
        reciprocals[item] = 1 / (ranking.index(true) + 1) if true in ranking else 0.0
        if reciprocals[item] < 1:
            missed[true] += 1
            wrong.update(ranking[:1])
    return {
        "photos": len(truth),
        "top1": fmean(value == 1 for value in reciprocals.values()),
        "top5": fmean(value >= 1 / 5 for value in reciprocals.values()),
        "ma_mrr": mean_of_means((truth[item], value) for item, value in reciprocals.items()),
        "most_missed": _most(missed),
        "most_wrong": _most(wrong),
    }


def _most(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:_MOST_LISTED])
