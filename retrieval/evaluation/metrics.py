"""PlantCLEF's measures, over plain sets and lists."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import sqrt
from statistics import fmean
from typing import Any

_MOST_LISTED = 10
_Z = 1.96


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
    both = [(found.get(plot, set()), true) for plot, true in truth.items()]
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
        "precision_interval": _ratio_interval([(len(named & true), len(named)) for named, true in both]),
        "recall_interval": _ratio_interval([(len(named & true), len(true)) for named, true in both]),
        "by_species": {
            name: _species_row(right[name], wrong[name], missed[name]) for name in sorted(right + wrong + missed)
        },
        "most_missed": _most(missed),
        "most_wrong": _most(wrong),
    }


def _species_row(right: int, wrong: int, missed: int) -> dict[str, Any]:
    row: dict[str, Any] = {"right": right, "wrong": wrong, "missed": missed}
    for name, tries in (("precision", right + wrong), ("recall", right + missed)):
        row |= {name: right / tries if tries else None, f"{name}_interval": wilson(right, tries) if tries else None}
    return row


def wilson(hits: float, tries: float) -> list[float]:
    """Wilson's 95% interval for a proportion. It holds for few tries, and at 0 and 1."""
    middle, spread = hits + _Z**2 / 2, _Z * sqrt(hits * (tries - hits) / tries + _Z**2 / 4)
    return [round(max(0, middle - spread) / (tries + _Z**2), 4), round((middle + spread) / (tries + _Z**2), 4)]


def _ratio_interval(plots: Sequence[tuple[int, int]]) -> list[float] | None:
    """Errors on one plot go together, so its tries count for fewer, by Kish's design effect."""
    hits, tries = sum(hit for hit, _ in plots), sum(plot_tries for _, plot_tries in plots)
    if not tries:
        return None
    share, effect = hits / tries, 1.0
    if 0 < share < 1 and len(plots) > 1:
        spread = sum((hit - share * plot_tries) ** 2 for hit, plot_tries in plots) * len(plots) / (len(plots) - 1)
        effect = max(1, spread / (tries * share * (1 - share)))
    return wilson(hits / effect, tries / effect)


def paired_difference(differences: Sequence[tuple[str, float]]) -> dict[str, Any]:
    """The mean of these differences, with a 95% t interval. Those of one cluster, such as a transect, err together."""
    from scipy.special import stdtrit

    values, sums = [value for _, value in differences], defaultdict[str, float](float)
    mean = fmean(values)
    for cluster, value in differences:
        sums[cluster] += (value - mean) / len(values)
    half = (count := len(sums)) > 1 and float(stdtrit(count - 1, 0.975)) * sqrt(
        sum(cluster_sum**2 for cluster_sum in sums.values()) * count / (count - 1)
    )
    return {
        "mean": mean,
        "interval": [round(mean - half, 4), round(mean + half, 4)] if count > 1 else None,
        "pairs": len(values),
        "better": sum(value > 0 for value in values),
        "worse": sum(value < 0 for value in values),
    }


def cover_metrics(pairs: Sequence[tuple[str, float, float]]) -> dict[str, Any] | None:
    """In percentage points, from each species' estimated and true cover on each plot."""
    errors = defaultdict(list)
    for name, estimated, true in pairs:
        errors[name].append(estimated - true)

    def summary(differences: Sequence[float]) -> dict[str, Any]:
        return {"records": len(differences), "mean_error": fmean(map(abs, differences)), "bias": fmean(differences)}

    by_species = {name: summary(species_errors) for name, species_errors in sorted(errors.items())}
    return (
        summary([error for species_errors in errors.values() for error in species_errors]) | {"by_species": by_species}
        if pairs
        else None
    )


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
