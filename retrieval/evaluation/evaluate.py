"""Scoring predictions against the truth."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence, Set
from pathlib import Path
from typing import Any, NamedTuple

from retrieval.base.errors import RetrievalError
from retrieval.base.progress import log
from retrieval.cover.sheet_model import FEWEST_SHEETS
from retrieval.decisions.kinds import ListedInField
from retrieval.evaluation.label_sources import Truth, read_blind_lists, read_predictions, read_truth, truth_name
from retrieval.evaluation.label_tables import read_transects
from retrieval.evaluation.labels import Label, Labels
from retrieval.evaluation.metrics import cover_metrics, f1, paired_difference, plot_metrics, ranking_metrics
from retrieval.evaluation.pairing import LabelComparison, Pair
from retrieval.inputs.labels import usual_meaning
from retrieval.inputs.names import is_another_plant, near_matches
from retrieval.results.matches import Identifications
from retrieval.results.visits import Grain
from retrieval.scoring.priors import plot_of
from retrieval.survey.survey import Survey

Predictions = str | os.PathLike[str] | Survey | Identifications
_EXAMPLES = 10  # that a notice names


class _Scored(NamedTuple):
    metrics: dict[str, Any]
    items: dict[tuple[str, ...], tuple[str, float]]  # by its rows of the truth, each one's cluster and score


def evaluate(
    predictions: Predictions,
    truth: Truth | None = None,
    *,
    transects: str | os.PathLike[str] | None = None,
    by: Grain = "visit",
    against: Predictions | None = None,
) -> dict[str, Any]:
    """F1 for the results of `query`, or top-1, top-5 and MA-MRR for those of `identify`.

    With no `truth`, a survey is scored against the lists that were made blind in review. With `against`, another
    run of the same photos, the result also holds the paired `difference` from that run.
    """
    metrics, item_scores = _scored(predictions, truth, transects, by)
    if against is None:
        return metrics
    if truth is None:
        raise RetrievalError("Give the truth that both runs are to be scored against.")
    other_metrics, others = _scored(against, truth, transects, by)
    if ("top1" in metrics) != ("top1" in other_metrics) or len(both := sorted(item_scores.keys() & others.keys())) < 2:
        raise RetrievalError("The two runs must be of one kind, and share at least two labelled photos or visits.")
    difference = paired_difference([(item_scores[item][0], item_scores[item][1] - others[item][1]) for item in both])
    return metrics | {"difference": {"of": "top1" if "top1" in metrics else "f1_by_plot", **difference}}


def _scored(
    predictions: Predictions, truth: Truth | None, transects: str | os.PathLike[str] | None, by: Grain
) -> _Scored:
    source = predictions if isinstance(predictions, Survey | Identifications) else Path(predictions)
    if truth is None:
        is_survey_file = isinstance(source, Path) and source.suffix.lower() == ".json"
        survey = Survey.load(str(source)) if is_survey_file else source
        if not isinstance(survey, Survey):
            raise RetrievalError("Give the truth too. Only a survey can bring its own, from lists made blind.")
        found, true, path = read_predictions(survey), read_blind_lists(survey), survey.saved_as
    else:
        found, path = read_predictions(source), truth_name(truth)
        true = read_truth(truth, found)
    comparison = LabelComparison(found, true, path, by)
    if not (pairs := [pair for pair in comparison.pairs if not pair.gave_references]):
        raise RetrievalError(
            "Every labelled plot gave references or points that taught the machine, so none can test it."
        )
    named = {pair.name: comparison.names(found, pair.predictions) for pair in pairs}
    known = {pair.name: comparison.names(true, pair.truths) for pair in pairs}
    kinds = [{name.isdecimal() for item_names in side.values() for name in item_names} for side in (named, known)]
    if sorted(map(tuple, kinds)) == [(False,), (True,)]:
        raise RetrievalError(
            "One side gives species only by id, and the other only by name. Give the truth both, or score a survey."
        )
    if found.ranked:
        metrics = ranking_metrics(named, single := _single_species(known, path))
        scores = {name: (name, float(named[name][:1] == [species])) for name, species in single.items()}
    else:
        groups = _transects(pairs, read_transects(Path(transects)) if transects else true.transects, transects or path)
        metrics = plot_metrics(_as_sets(named), _as_sets(known), groups)
        metrics["cover"] = cover_metrics(_cover_pairs(comparison, pairs, found, true))
        scores = {
            pair.name: (groups.get(pair.name) or _plot(pair, found), f1(set(named[pair.name]), set(known[pair.name])))
            for pair in pairs
        }
    metrics |= {
        "truth": true.source,
        "not_predicted": sum(not pair.predictions for pair in pairs),
        "without_truth": comparison.without_truth,
        "left_out": len(comparison.pairs) - len(pairs),
    }
    run = (pair for pair in pairs if pair.name in scores and pair.predictions)
    return _Scored(metrics, {tuple(sorted(pair.truths)): scores[pair.name] for pair in run})


def _plot(pair: Pair, found: Labels) -> str:
    place = found.places.get(next(iter(pair.predictions), ""))
    return f"{place.region} {place.plot}" if place and place.plot else plot_of(pair.name)


def lists_by_photo(survey: Survey, lists: Truth, on_sheets: Set[str] = frozenset()) -> dict[str, ListedInField]:
    """For each photo that has a list, all the species of its visit, under the names that the survey has for them.

    `on_sheets` are the names that have cover figures on its earlier sheets.
    """
    found = read_predictions(survey)
    found.taught |= on_sheets
    true = read_truth(lists, found)
    if true.source != "table":
        raise RetrievalError("Give a table of field lists. A survey's finished photos teach by themselves.")
    comparison = LabelComparison(found, true, truth_name(lists), also=Labels({"": list(map(Label, found.taught))}))
    spellings = {comparison.name(Label(name)): name for name in found.taught}
    names = {
        pair.name: {comparison.name(label) for item in pair.truths for label in true.items[item]}
        for pair in comparison.pairs
    }
    listed = set[str]().union(*names.values()) - comparison.no_species
    covers = {pair.name: _plant_covers(comparison, true, pair.truths) for pair in comparison.pairs}
    # Figures teach a species by themselves, and a bare name does not.
    with_figures = [cover for cover in covers.values() if cover is not None]
    is_enough = bool(on_sheets) or len(with_figures) >= FEWEST_SHEETS
    counts = Counter(name for cover in with_figures for name in cover)
    learnable = set(counts) if is_enough else set()
    if new := sorted(learnable - spellings.keys()):
        log.info("Species that only these sheets teach: %d, such as %s.", len(new), ", ".join(new[:_EXAMPLES]))
    for name in new:
        commoner = [other for other in (*spellings, *new) if other in spellings or counts[other] > counts[name]]
        if near := near_matches(name, commoner):
            log.warning("%s may be a slip for %s. If so, correct it and read the table again.", name, near[0])
    unknown = sorted(listed - spellings.keys() - learnable)
    if photoless := [pair.truths[0] for pair in comparison.pairs if not pair.predictions]:
        log.warning("Lists that have no photo: %d, such as %s.", len(photoless), ", ".join(photoless[:_EXAMPLES]))
    if unknown and len(unknown) == len(listed):
        raise RetrievalError(
            f"No name in {truth_name(lists)}, such as {', '.join(unknown[:_EXAMPLES])}, matches a species of the "
            "index, so the lists would only teach that every species is absent. Use the index's names, or give the "
            f"project the meanings of these codes. To teach new species, at least {FEWEST_SHEETS} visits need a cover "
            "figure for every plant."
        )
    if unknown:
        log.warning(
            "Listed names that match no species of the index: %d, such as %s. If the index has one under another "
            "name, the lists teach that it is absent: correct the name, and read them again.",
            len(unknown),
            ", ".join(unknown[:_EXAMPLES]),
        )
    decisions: dict[str, ListedInField] = {}
    for pair in comparison.pairs:
        cover = covers[pair.name]
        figures = None if cover is None else tuple(sorted((spellings.get(name, name), cover[name]) for name in cover))
        spelt = tuple(sorted(spellings.get(name, name) for name in names[pair.name]))
        decisions |= dict.fromkeys(pair.predictions, ListedInField(names=spelt, covers=figures))
    return decisions


def _plant_covers(comparison: LabelComparison, true: Labels, items: Sequence[str]) -> dict[str, float] | None:
    """The percent of each plant on a visit's sheet, groups such as grasses among them. None if one has no figure."""

    def is_plant(name: str) -> bool:
        return not (name in comparison.backgrounds or usual_meaning(name).is_ground or is_another_plant(name))

    cover = comparison.cover(true, items)
    listed = {comparison.name(label) for item in items for label in true.items[item]}
    if not true.cover or not set(filter(is_plant, listed)) <= cover.keys():
        return None
    return {name: percent for name, percent in cover.items() if percent and is_plant(name)}


def _as_sets(names: Mapping[str, list[str]]) -> dict[str, set[str]]:
    return {item: set(item_names) for item, item_names in names.items()}


def _transects(pairs: Sequence[Pair], transects: Mapping[str, str], source: object) -> dict[str, str]:
    groups = {
        pair.name: transects[item]
        for pair in pairs
        for item in (pair.name, *pair.predictions, *pair.truths)
        if item in transects
    }
    if transects and (unplaced := [pair.name for pair in pairs if pair.name not in groups]):
        raise RetrievalError(f"{source} gives no transect for {len(unplaced)} plots, such as {unplaced[0]}.")
    return groups


def _cover_pairs(
    comparison: LabelComparison, pairs: Sequence[Pair], found: Labels, true: Labels
) -> list[tuple[str, float, float]]:
    """Each species with its estimated and its true cover. One that either side lacks has 0 there."""
    compared = []
    for pair in pairs:
        if found.cover.keys() & pair.predictions and true.cover.keys() & pair.truths:
            estimated, measured = comparison.cover(found, pair.predictions), comparison.cover(true, pair.truths)
            unmeasured = {*comparison.names(true, pair.truths), *comparison.backgrounds} - measured.keys()
            names = sorted((estimated.keys() | measured.keys()) - unmeasured - comparison.no_species)
            compared += [(name, estimated.get(name, 0), measured.get(name, 0)) for name in names]
    # Rightly finding nothing is no record, or a list with its zeros written out would score better.
    return [record for record in compared if any(record[1:])]


def _single_species(known: dict[str, list[str]], path: str) -> dict[str, str]:
    for item, names in known.items():
        if len(set(names)) > 1:
            raise RetrievalError(f"{path} gives {item} several species, but `identify` names one.")
    if not any(known.values()):
        raise RetrievalError(f"{path} names no species.")
    return {item: names[0] for item, names in known.items() if names}
