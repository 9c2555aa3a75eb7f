"""Fitting a recipe's threshold to a user's own labelled plots."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from retrieval.base.arrays import Floats
from retrieval.base.errors import PhotoError, RetrievalError, Skipped
from retrieval.base.overwriting import Output
from retrieval.evaluation.label_sources import Truth, read_predictions, read_truth, truth_name
from retrieval.evaluation.labels import Label, Labels
from retrieval.evaluation.metrics import f1
from retrieval.evaluation.pairing import LabelComparison
from retrieval.querying.analysis import Analyst
from retrieval.querying.ensemble import Ensemble
from retrieval.querying.findings import select
from retrieval.scoring.priors import plot_of
from retrieval.scoring.recipe import Recipe
from retrieval.survey.survey import Survey

FOLDS = 5
TUNED_RECIPE = "tuned recipe"
_SHARES = np.concatenate([np.geomspace(0.001, 0.1, 30, endpoint=False), np.arange(0.1, 1, 0.02)])
_COUNTS = np.geomspace(0.25, 100, 60)  # for poolings that count tiles


@dataclass(frozen=True)
class Tuning:
    recipe: Recipe
    plots: int
    left_out: int  # plots that gave references
    f1_before: float
    f1_cross_validated: float
    skipped: list[Skipped]
    is_agreement: bool  # with a review that started from the machine's list, which makes the figures too high

    def save(self, path: str | Path, *, force: bool = False) -> None:
        if self.recipe.has_own_stage:
            raise RetrievalError(f"A file can't hold your own stage. Query with threshold={self.recipe.threshold}.")
        Output(Path(path), TUNED_RECIPE, force).write(self.recipe.toml().encode())


def best_column(scores: Floats) -> int:
    """Of plots by thresholds. The curve is smoothed, and a plateau gives its middle: neither end is safe."""
    curve = np.convolve(np.pad(scores.mean(axis=0), 2, "edge"), [1, 2, 3, 2, 1], "valid")
    best = np.flatnonzero(curve >= curve.max() - 1e-9)
    return int(best[len(best) // 2])


def tune(ensemble: Ensemble, survey: Survey, recipe: Recipe, given: Truth) -> Tuning:
    if recipe.union:
        raise RetrievalError("A union has no threshold of its own. Tune each of its recipes.")
    found = read_predictions(survey)
    truth = read_truth(given, found)
    labels = [Label(species.name, species.id) for species in ensemble.species]
    comparison = LabelComparison(
        found, truth, truth_name(given), also=Labels({"index": labels}, synonyms=ensemble.synonyms)
    )
    thresholds = _COUNTS if recipe.pool.method in ("votes", "composite") else _SHARES
    recipes = [recipe, *(recipe.adjusted(threshold=float(f"{at:.3g}")) for at in thresholds)]
    labelled = {id for pair in comparison.pairs for id in pair.predictions}
    reviews, chosen, photos, skipped = survey.reviews(), {}, {}, []
    analyst = Analyst(ensemble, survey, recipe, reviews)
    wanted = [photo for photo in survey.plots if photo.quadrat_id in labelled and not reviews[photo].is_hidden]
    for photo, analysis, _ in analyst.each(wanted):
        if isinstance(analysis, PhotoError):
            skipped.append(Skipped(photo.path, str(analysis)))
            continue
        columns = (select(analysis.evidence, analyst.lessons[0], variant).species for variant in recipes)
        chosen[photo.quadrat_id] = [{comparison.name(labels[column]) for column in selected} for selected in columns]
        photos[photo.quadrat_id] = analysis.photo

    rows, places, left_out = [], [], 0
    for pair in comparison.pairs:
        pair_photos = [photos[id] for id in pair.predictions if id in chosen]
        if pair.gave_references or any(map(ensemble.gave_marks, pair_photos)):
            left_out += 1
        elif pair_photos:
            true = set(comparison.names(truth, pair.truths))
            by_recipe = zip(*(chosen[photo.quadrat_id] for photo in pair_photos), strict=True)
            rows.append([f1(set().union(*names), true) for names in by_recipe])
            places.append(pair_photos[0].plot or plot_of(pair_photos[0].quadrat_id))
    if len(set(places)) < FOLDS:
        raise RetrievalError(
            f"Tuning needs at least {FOLDS} labelled plots that gave no references, and there are {len(set(places))}. "
            "Photos of one plot count once."
        )
    before, table = np.array(rows)[:, 0], np.array(rows)[:, 1:]
    if not table[:, 0].any():
        raise RetrievalError(
            f"No species of {truth_name(given)} is found at any threshold. Does the index use the same names?"
        )
    # Visits to one plot share a fold, or each would vouch for the other.
    folds = np.unique(places, return_inverse=True)[1] % FOLDS
    held_out = np.concatenate([table[folds == fold, best_column(table[folds != fold])] for fold in range(FOLDS)])
    tuned = recipes[1 + best_column(table)].model_copy(update={"description": f"Tuned on {len(rows)} plots"})
    return Tuning(
        tuned, len(rows), left_out, float(before.mean()), float(held_out.mean()), skipped, truth.source == "review"
    )
