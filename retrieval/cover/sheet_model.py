"""What the cover figures of field sheets teach: each patch's species, and how far that can be trusted."""

import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import Floats, Ints, Mask, expit, softmax
from retrieval.base.logistic_regression import LogisticRegression
from retrieval.base.streams import cores, map_ahead
from retrieval.cover.proportions import Bags, LinearModel
from retrieval.recognition.labelled import Texts
from retrieval.tiling.cache import Arrays
from retrieval.tiling.surface import Surface

FEWEST_SHEETS = 6
_FOLDS, _FEWEST_GROUPS = 5, 4
_PENALTIES = (0.3, 0.03, 0.003, 0.0003)  # strongest first, since each fit starts from the last
_ENOUGH_HELD_OUT = 60  # sheets, on which to choose the penalty
_LEAST_SHARE = 1e-3
_REACH = 2  # in the greatest distance between a held-out visit and its likest that taught
_TEXTS = ("names", "visits", "held_out_by")


class Sheet(NamedTuple):
    """One visit's figures, and a sample of its photos."""

    visit: str
    plot: str
    date: str
    covers: Mapping[str, float]  # in percent; they count hidden leaves, and so may add up to more than 100
    patches: Floats  # drawn evenly from inside its frames
    plant_cover: float  # in percent, as seen from above and told by colour

    def shares(self, names: Sequence[str], counts_hidden_leaves: bool) -> Floats:
        """Of the ground as seen from above: each name's, and last that of all else.

        Where leaves hide each other, the plants show at least as much as if they overlapped by chance (Fischer, 2015),
        and at most their sum. Between the two, their colour decides.
        """
        covers = np.array([self.covers.get(name, 0) for name in names]).clip(max=100) / 100
        visible = min(covers.sum(), 1)
        if counts_hidden_leaves:
            visible = np.clip(self.plant_cover / 100, min(1 - np.prod(1 - covers), visible), visible)
        return np.append(covers * visible / max(covers.sum(), 1e-9), 1 - visible)


class SheetReading(NamedTuple):
    """What the model makes of one photo. Arrays are by `names`."""

    names: list[str]
    probabilities: Floats  # names by rows by columns
    shares: Floats  # of the ground inside the frame
    presence: Floats  # the probability that a sheet would list it
    field_estimates: Floats  # the percent that a sheet would give it
    counts_hidden_leaves: bool  # if the sheets do, they say little of how much ground shows


@dataclass(frozen=True)
class SheetModel:
    """There is a model for each fold, and last one of all sheets. A visit is read by the model that never saw it."""

    names: Texts
    coefficients: (
        Floats  # models by classes by dimensions; the last class is the ground, and plants that no sheet lists
    )
    intercepts: Floats
    visits: Texts
    folds: Ints  # of those visits
    held_out_shares: Floats  # visits by names, as predicted without their folds
    true_shares: Floats
    presence_weights: Floats  # an intercept for each name, and then one slope on the log of the share
    calibration: Floats  # names by the three terms of `_terms`
    errors: Floats  # by name: the mean error of held-out field estimates, in points
    constant_errors: Floats  # the same for the median of the other folds' sheets
    mean_patches: Floats  # of each sheet's photos
    reach: Floats  # one value: a photo farther than this from all of those is of something else
    held_out_by: Texts  # one word: "plots", "dates" or "visits"
    counts_hidden_leaves: Mask  # one value

    @property
    def is_useful(self) -> bool:
        return bool(self.errors.mean() < self.constant_errors.mean())

    def as_arrays(self) -> Arrays:
        """Texts are bytes of JSON, since files of arrays hold only numbers."""
        return {
            name: np.frombuffer(json.dumps(array.tolist()).encode(), np.uint8) if name in _TEXTS else array
            for name, array in vars(self).items()
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "SheetModel":
        texts = {name: np.array(json.loads(arrays[name].tobytes()), str) for name in _TEXTS}
        return cls(**{**arrays, **texts})

    def for_other_surveys(self) -> "SheetModel":
        """With nothing of this survey's visits."""
        of_visits = {name: getattr(self, name)[:0] for name in ("visits", "folds", "held_out_shares", "true_shares")}
        return replace(self, coefficients=self.coefficients[-1:], intercepts=self.intercepts[-1:], **of_visits)

    def read(self, surface: Surface, visit: str) -> SheetReading | None:
        """None for a photo that is unlike all that taught, since a regression would name it all the same."""
        if np.linalg.norm(self.mean_patches - surface.mean_patch(surface.inside_shares), axis=1).min() > self.reach[0]:
            return None
        [rows] = np.nonzero(self.visits == visit)
        model = self.folds[rows[0]] if len(rows) else -1
        logits = surface.project(self.coefficients[model]) + self.intercepts[model][:, None, None]
        probabilities = softmax(logits, axis=0)[:-1]
        area = surface.lattice.to_patches(surface.area)
        shares = (probabilities * area).sum(axis=(1, 2)) / max(area.sum(), 1e-12)
        presence = expit(self.presence_weights[:-1] + self.presence_weights[-1] * np.log(shares + _LEAST_SHARE))
        estimates = (_terms(shares) * self.calibration).sum(axis=-1).clip(0, 100)
        return SheetReading(
            self.names.tolist(), probabilities, shares, presence, estimates, bool(self.counts_hidden_leaves[0])
        )


def fit_sheets(sheets: Sequence[Sheet]) -> SheetModel:
    """The penalty is chosen, and the error measured, by cross-validation over plots."""
    names = sorted({name for sheet in sheets for name in sheet.covers})
    counts_hidden_leaves = any(sum(sheet.covers.values()) > 100 for sheet in sheets)
    true_shares = np.array([sheet.shares(names, counts_hidden_leaves) for sheet in sheets])
    bags = Bags([sheet.patches for sheet in sheets], true_shares)
    folds, held_out_by = _folds_of(sheets)
    penalty, start = _best_penalty(bags, folds)

    def fitted_without(fold: int) -> Floats:
        return bags.fit(np.flatnonzero(folds != fold), penalty, start.get(fold))

    weights = list(map_ahead(fitted_without, range(folds.max() + 1), cores()))
    shares = np.empty(bags.shares.shape)
    for fold, fold_weights in enumerate(weights):
        shares[folds == fold] = bags.predict(np.flatnonzero(folds == fold), fold_weights)
    weights.append(bags.fit(np.arange(len(sheets)), penalty, np.mean(weights, axis=0)))
    models = LinearModel(*map(np.array, zip(*map(bags.model, weights), strict=True)))

    covers = np.array([[sheet.covers.get(name, 0) for name in names] for sheet in sheets])
    terms = _terms(shares[:, :-1])
    estimates, constants = np.empty(covers.shape), np.empty(covers.shape)
    for fold in range(folds.max() + 1):
        is_held_out = folds == fold
        fitted = _calibrate(terms[~is_held_out], covers[~is_held_out])
        estimates[is_held_out] = (terms[is_held_out] * fitted).sum(axis=-1).clip(0, 100)
        constants[is_held_out] = np.median(covers[~is_held_out], axis=0)
    calibration = _calibrate(terms, covers)
    mean_patches = np.array([sheet.patches.mean(axis=0) for sheet in sheets])
    if abs(100 * shares[:, :-1] - covers).mean() <= abs(estimates - covers).mean():  # the sheets are as from above
        estimates, calibration = 100 * shares[:, :-1], np.tile([0.0, 1.0, 0.0], (len(names), 1))
    return SheetModel(
        names=np.array(names),
        coefficients=models.coefficients,
        intercepts=models.intercepts,
        visits=np.array([sheet.visit for sheet in sheets]),
        folds=folds,
        held_out_shares=shares[:, :-1],
        true_shares=bags.shares[:, :-1],
        presence_weights=_fit_presence(np.log(shares[:, :-1] + _LEAST_SHARE), covers > 0),
        calibration=calibration,
        errors=abs(estimates - covers).mean(axis=0),
        constant_errors=abs(constants - covers).mean(axis=0),
        mean_patches=mean_patches,
        reach=np.array([_REACH * _farthest_neighbour(mean_patches, folds)]),
        held_out_by=np.array([held_out_by]),
        counts_hidden_leaves=np.array([counts_hidden_leaves]),
    )


def _folds_of(sheets: Sequence[Sheet]) -> tuple[Ints, str]:
    """Each sheet's fold. With too few plots to hold some out, whole dates are."""
    groupings = {
        "plots": [sheet.plot for sheet in sheets],
        "dates": [sheet.date for sheet in sheets],
        "visits": [sheet.visit for sheet in sheets],
    }
    word = next((word for word, groups in groupings.items() if len(set(groups)) >= _FEWEST_GROUPS), "visits")
    shuffled = sorted(set(groupings[word]), key=lambda group: zlib.crc32(group.encode()))
    numbers = {group: number % _FOLDS for number, group in enumerate(shuffled)}
    return np.array([numbers[group] for group in groupings[word]]), word


def _best_penalty(bags: Bags, folds: Ints) -> tuple[float, dict[int, Floats]]:
    """That with the least held-out error, and the weights that it gave the folds which were tried."""
    tried = range(min(np.searchsorted(np.bincount(folds).cumsum(), _ENOUGH_HELD_OUT), folds.max()) + 1)
    trials, weights = [], dict[int, Floats]()
    for penalty in _PENALTIES:
        weights = {fold: bags.fit(np.flatnonzero(folds != fold), penalty, weights.get(fold)) for fold in tried}
        rows = {fold: np.flatnonzero(folds == fold) for fold in tried}
        error = sum(abs(bags.predict(rows[fold], weights[fold]) - bags.shares[rows[fold]]).sum() for fold in tried)
        trials.append((error, penalty, weights))
    return min(trials, key=lambda trial: trial[0])[1:]


def _farthest_neighbour(means: Floats, folds: Ints) -> float:
    """The greatest distance from a visit to its nearest in another fold."""
    from scipy.spatial.distance import cdist

    return float(np.where(folds[:, None] == folds, np.inf, cdist(means, means)).min(axis=1).max())


def _terms(shares: Floats) -> Floats:
    """A constant, a species' cover from above, and that times the sward's density, which is what hides leaves."""
    return 100 * np.stack([np.ones_like(shares), shares, shares * shares.sum(axis=-1, keepdims=True)], axis=-1)


def _calibrate(terms: Floats, covers: Floats) -> Floats:
    """For each name, the non-negative weights of its terms, by least squares."""
    from scipy.optimize import nnls

    return np.array([nnls(terms[:, column], covers[:, column])[0] for column in range(covers.shape[1])])


def _fit_presence(log_covers: Floats, is_listed: Mask) -> Floats:
    """A logistic regression of being listed, on the name and on the log of its held-out cover."""
    visit_count, name_count = is_listed.shape
    if is_listed.all():
        return np.append(np.full(name_count, np.log(visit_count + 1)), 0)
    features = np.column_stack([np.tile(np.eye(name_count, dtype=np.float32), (visit_count, 1)), log_covers.ravel()])
    regression = LogisticRegression(penalty=1).fit(features, is_listed.ravel())
    weights = regression.coef_[1] - regression.coef_[0]
    weights[:-1] += regression.intercept_[1] - regression.intercept_[0]
    return weights
