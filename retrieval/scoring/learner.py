"""The one learner of what people mark: logistic regressions on cached patches and colours. No network is trained.

One regression says plant or ground, for each pixel. Another says which plant, and a third which background, for each
patch. A regression always gives some answer, so a name also needs the place to be like that name's marks.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from retrieval.base.arrays import Floats, Ints, Mask, softmax, unit
from retrieval.base.stage import Stage
from retrieval.tiling.lattice import Lattice
from retrieval.tiling.surface import GAP, GREEN, Look, Surface

_BIAS_FEATURE = 1 / 3  # beside vectors of length 1; a freer bias follows the few marks and not the survey
_SUREST_COLOUR = 3  # in log-odds, which one mark on a green tarpaulin can outweigh
_SHARE_STEPS = 4  # further steps of the estimate let a common name swallow a rare one
Part = Annotated[float, Field(ge=0, lt=1)]


class Learning(Stage):
    green: float = GREEN  # with no marks, a pixel is plant from this greenness up,
    purple: float = -0.28  # and from this one down, where petals and red leaves lie
    softness: PositiveFloat = 0.1  # the greenness that multiplies those odds by e; marks can outweigh it
    colour_weight: NonNegativeFloat = 0.67  # beside a patch's vector, in telling plant from ground
    penalty: PositiveFloat = 0.25  # on the regressions' weights
    point_ease: NonNegativeFloat = 4  # how much less it is for random points, which show the survey as it is
    shift: Annotated[float, Field(ge=0, le=1)] = 0.5  # toward the names' shares of the survey, since marks are even
    trust: PositiveFloat = 11  # the number of marks at which they are half believed to show all there is
    style: Part = 0.25  # how much of its photo's mean is taken from each patch, for light and camera
    reach: PositiveFloat = 0.7  # of the smoothing, in patches
    bar: float = 0.29  # of likeness, from that within one photo (0) to that between two photos (1)
    likeness_weight: NonNegativeFloat = 2  # the log-odds that a name gains from its bar to a perfect match
    photos: PositiveInt = 50  # how many of a survey's photos give the scale, and how many lists teach

    def colour_odds(self, greenness: Floats) -> Floats:
        """The log-odds that a pixel is a living plant, before any mark."""
        beyond = np.maximum(greenness - self.green, self.purple - greenness)
        return np.minimum(beyond / self.softness, _SUREST_COLOUR)

    def trust_in(self, marks: int) -> float:
        return marks / (marks + self.trust)


class Examples(NamedTuple):
    looks: Look
    names: Sequence[str]  # empty for "another plant"
    is_plant: Mask
    photos: Ints  # equal for examples from one photo
    is_drawn: Mask  # a random point, and not a place that a person chose

    @property
    def drawn_share(self) -> float:
        return float(self.is_drawn.mean())

    def penalty(self, settings: Learning) -> float:
        return settings.penalty / (1 + settings.point_ease * self.drawn_share)

    def of(self, kept: Mask) -> "Examples":
        names = [name for name, is_kept in zip(self.names, kept.tolist(), strict=True) if is_kept]
        looks = Look(self.looks.vector[kept], self.looks.colour[kept])
        return Examples(looks, names, self.is_plant[kept], self.photos[kept], self.is_drawn[kept])


class Named(NamedTuple):
    """What the plants' names, or the backgrounds', make of a photo."""

    names: list[str]
    chances: Floats  # names by patches; what they leave of 1 is unnamed
    likeness: Floats  # the same, as cosines
    margins: Floats  # the same, where the name is the likeliest: 0 at its bar and 1 for a perfect match


@dataclass(frozen=True)
class Namer:
    names: list[str]
    directions: Floats  # of each name's logit, and then of each name's likeness
    biases: Floats
    bars: Floats
    room: float  # between the usual bar and a perfect match
    trust: float

    def read(self, values: Floats, shares: Floats, lattice: Lattice, settings: Learning) -> Named:
        """`values` are the patches along `directions`, and `shares` how much of each is of this kind."""
        logits, likeness = np.split(without_style(values, shares, lattice, settings), 2)
        if not self.names:
            return Named([], logits, likeness, likeness)
        chances = np.moveaxis(softmax(np.moveaxis(logits * (1 - settings.style), 0, -1) + self.biases), -1, 0)
        margins = (likeness - self.bars[:, None, None]) / self.room
        leading = np.where((chances >= chances.max(axis=0)) & (shares > GAP), margins, -1)
        # The bar gives way by degrees, so a name's area grows from nothing as its best place passes.
        give = np.sqrt(leading.max(axis=(1, 2), keepdims=True).clip(0, self.trust**2))
        return Named(self.names, chances * (margins + give > 0), likeness, leading)


@dataclass(frozen=True)
class Learner:
    plant_direction: Floats
    colour_weights: Floats
    plant_bias: float
    plants: Namer
    grounds: Namer

    def directions(self) -> Floats:
        return np.vstack([self.plant_direction, self.plants.directions, self.grounds.directions])

    def plant_odds(self, along: Floats, surface: Surface) -> Floats:
        """What the marks add to each pixel's log-odds. `along` is the patches along `plant_direction`."""
        odds = surface.lattice.to_pixels(along + self.plant_bias)
        for weight, band in zip(self.colour_weights.tolist(), surface.colours, strict=True):
            odds += weight * band
        return odds


def without_style(values: Floats, shares: Floats, lattice: Lattice, settings: Learning) -> Floats:
    """Smoothed within one kind of patch, and with part of the photo's mean taken off. A constant stays as it is."""
    weights = shares + np.float32(GAP)
    mean = (values * weights).sum(axis=(1, 2), keepdims=True) / weights.sum()
    return (lattice.smoothed(values, weights, settings.reach) - settings.style * mean) / (1 - settings.style)


def fit(examples: Examples, crowd: Sequence[Look], settings: Learning) -> Learner:
    """`crowd` holds a sample of places from each of some photos. It gives every scale, so any model will do."""
    vectors, colours = (np.concatenate(part) for part in zip(*crowd, strict=True))
    mean, usual_colour = vectors.mean(axis=0), colours.mean(axis=0)
    length = max(float(np.linalg.norm(vectors - mean, axis=1).mean()), 1e-3)
    scales = np.append(np.full(len(mean), 1 / length), settings.colour_weight / np.maximum(colours.std(axis=0), 0.01))
    centre, scales, is_plant = np.append(mean, usual_colour), scales.astype(np.float32), examples.is_plant
    places, marked = ((np.hstack(look) - centre) * scales for look in ((vectors, colours), examples.looks))
    np.nan_to_num(marked[:, -3:], copy=False)  # a colour that is not known counts as the usual one
    by_colour = settings.colour_odds(colours[:, 0])

    # Places that are like no mark hold to their colour, and the more so while one side lacks marks. Else marks of
    # plants alone would turn all to plant.
    anchors, sides = np.arange(0, len(places), len(crowd)), np.bincount(is_plant, minlength=2)
    unlike = 1 - (unit(places[anchors]) @ unit(marked).T).max(axis=1).clip(0, 1)
    holds = settings.trust * (sides.max() * np.exp(-2 * sides.min()) + unlike**2) * unlike / len(anchors)
    targets = np.append(is_plant, chance(by_colour[anchors]))
    counts = np.append(np.ones(len(marked)), holds)
    prior = np.append(settings.colour_odds(examples.looks.colour[:, 0]), by_colour[anchors])
    weights, biases = regression(
        np.vstack([marked, places[anchors]]),
        np.stack([1 - targets, targets], axis=1),
        examples.penalty(settings),
        np.stack([0 * prior, prior], axis=1),
        counts,
    )
    direction, bias = weights[1] - weights[0], float(biases[1] - biases[0])
    odds = places @ direction + bias + by_colour
    if fewest := int(min(is_plant.sum(), (~is_plant).sum())):
        shares = np.bincount(is_plant) / len(is_plant)
        ratios = share_ratios(np.stack([0 * odds, odds], axis=1), shares, np.ones_like(odds))
        shift = float(ratios[1] - ratios[0]) * settings.trust_in(fewest) * (1 - examples.drawn_share)
        bias, odds = bias + shift, odds + shift
    direction = (direction * scales).astype(np.float32)
    namers = (
        _namer(examples.of(is_plant == kind), vectors, len(crowd), chance(sign * odds), length, settings)
        for kind, sign in ((True, 1), (False, -1))
    )
    return Learner(direction[:-3], direction[-3:], bias - float(centre @ direction), *namers)


def _namer(examples: Examples, crowd: Floats, photos: int, shares: Floats, length: float, settings: Learning) -> Namer:
    names, labels = np.unique(np.array(examples.names, object), return_inverse=True)
    if not len(names):
        return Namer([], crowd[:0], np.empty(0), np.empty(0), 1, 0)
    shares, vectors = shares.astype(np.float32), examples.looks.vector
    by_photo = ((shares > 0.5) + np.float32(GAP)).reshape(photos, 1, -1)
    means = (by_photo @ crowd.reshape(photos, -1, crowd.shape[1]) / by_photo.sum(axis=2, keepdims=True))[:, 0]
    cosines, mean = means @ unit(means).T, means.mean(axis=0)
    within = float(np.diag(cosines).mean())
    usual_bar = within - settings.bar * (within - float(cosines.mean()))

    targets = np.eye(len(names), dtype=np.float32)[labels]
    weights, biases = regression((vectors - mean) / length, targets, examples.penalty(settings))
    weights /= length
    looks, bars = [], []
    for own in targets.T.astype(bool):
        look = unit(vectors[own]).mean(axis=0)
        # At full length the mean of many marks is like too much, and at its own length like too little.
        stretch = max(float(np.linalg.norm(look)), 1e-6) ** -0.5
        looks.append(look * stretch)
        # The bar comes down to what the marks show only where other names contend for a place. Random points would
        # have met any other name, so they bring it down further.
        held_out = _held_out_likeness(vectors[own], examples.photos[own]) * stretch
        spreads = (len(names) > 1) + 3 * settings.trust_in(int(examples.is_drawn[own].sum()))
        least = held_out.mean() - spreads * held_out.std() if len(held_out) and spreads else np.inf
        bars.append(min(usual_bar, (least - settings.style * mean @ looks[-1]) / (1 - settings.style)))
    # With few marks the regression alone is too unsure to tell many names apart.
    pull = settings.likeness_weight * np.array(looks) / (room := max(1 - usual_bar, 1e-3))
    weights, biases = weights + pull, biases + pull @ mean
    ratios = share_ratios((crowd - mean) @ weights.T + biases, targets.mean(axis=0), shares)
    biases += ratios * settings.shift * (1 - examples.drawn_share) - (1 - settings.style) * weights @ mean

    # One mark of each name says nothing of how much a plant varies.
    directions, trust = np.vstack([weights, *looks]), settings.trust_in(len(labels) - len(names))
    return Namer(names.tolist(), directions, biases, np.array(bars, np.float32), room, trust)


def _held_out_likeness(vectors: Floats, photos: Ints) -> Floats:
    """Of each mark to those on other photos. It tells how unlike its marks a plant may be."""
    _, numbers, counts = np.unique(photos, return_inverse=True, return_counts=True)
    if len(counts) < 2:
        return np.empty(0)
    sums = np.eye(len(counts), dtype=np.float32)[numbers].T @ unit(vectors)
    return np.einsum("nd,nd->n", vectors, (sums.sum(axis=0) - sums)[numbers]) / (len(vectors) - counts[numbers])


def regression(
    features: Floats, targets: Floats, penalty: float, offsets: Floats | float = 0, counts: Floats | None = None
) -> tuple[Floats, Floats]:
    """Multinomial and penalised, the biases too. Returns a row of weights and a bias for each column of `targets`."""
    from scipy.optimize import minimize

    features = np.hstack([features, np.full((len(features), 1), _BIAS_FEATURE)], dtype=np.float32)
    counts = np.ones(len(features), np.float32) if counts is None else counts.astype(np.float32)
    # Classes by examples, along which sums run far faster.
    wanted, offsets = (targets.T * counts).astype(np.float32), np.transpose(offsets).astype(np.float32)

    def loss(flat: Floats) -> tuple[float, Floats]:
        logits = flat.reshape(len(wanted), -1).astype(np.float32) @ features.T + offsets
        logits -= logits.max(axis=0)
        totals = (odds := np.exp(logits)).sum(axis=0)
        errors = (counts * np.log(totals)).sum(dtype=float) - (wanted * logits).sum(dtype=float)
        return errors + penalty / 2 * flat @ flat, (
            (odds * (counts / totals) - wanted) @ features
        ).ravel() + penalty * flat

    start = np.zeros(len(wanted) * features.shape[1])
    found = minimize(loss, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-4}).x.reshape(len(wanted), -1)
    return found[:, :-1].astype(np.float32), (_BIAS_FEATURE * found[:, -1]).astype(np.float32)


def share_ratios(logits: Floats, taught: Floats, counts: Floats) -> Floats:
    """The log of each class's share of these places over its `taught` share, by expectation and maximisation."""
    ratios = np.zeros(len(taught), np.float32)
    for _ in range(_SHARE_STEPS):
        shares = counts @ softmax(logits + ratios) + 1e-3
        ratios = np.log(shares / shares.sum() / taught).astype(np.float32)
    return ratios


def chance(odds: Floats) -> Floats:
    """From log-odds."""
    return (1 + np.tanh(odds / 2)) / 2
