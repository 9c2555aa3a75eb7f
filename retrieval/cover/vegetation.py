"""Plant or ground, for each pixel."""

import numpy as np

from retrieval.base.arrays import Floats, expit
from retrieval.base.logistic_regression import LogisticRegression
from retrieval.recognition.labelled import Marks, first_of_each
from retrieval.scoring.learning import CoverSettings
from retrieval.tiling.surface import Surface

_SUREST_COLOUR = 3  # in log-odds, which marks can outweigh
_PIXEL_SAMPLE, _MOST_OF_A_KIND = 256, 400
_GREATEST_EXCESS = 5  # of marks that one kind counts for beyond the other's, since people mostly mark plants
_PRIOR_PER_MARK = 0.15  # or many marks, which lie well inside leaves, would widen every edge
_INTERCEPT_SHRINKAGE = 9  # a freer intercept follows the few marks, and not the photo


def colour_logits(greenness: Floats, settings: CoverSettings) -> Floats:
    """The log-odds that a pixel is a living plant, before any mark."""
    beyond = np.maximum(greenness - settings.green, settings.purple - greenness)
    return np.minimum(beyond / settings.softness, _SUREST_COLOUR)


def plant_logits(surface: Surface, marks: Marks, settings: CoverSettings) -> Floats:
    """The log-odds at each pixel: those of its colour, and a logistic regression of what the marks add to them.

    The photo's own pixels take part under their colours' labels, so that what is like no mark keeps to its colour.
    """
    logits = colour_logits(surface.colours[0], settings)
    if not len(marks):
        return logits
    marks = marks.take(first_of_each(marks.is_plant, _MOST_OF_A_KIND))
    rows, columns = surface.sample_pixels(_PIXEL_SAMPLE)
    own_patches, own_colours = surface.patches_at(rows, columns), surface.colours[:, rows, columns].T
    patch_scale = surface.patch_variance**-0.5

    counts = np.bincount(marks.is_plant, minlength=2)
    kind_weights = np.minimum(counts, counts[::-1] + _GREATEST_EXCESS)
    mark_weights = (kind_weights / counts.clip(1))[marks.is_plant.astype(int)]
    pixel_weight = (settings.colour_prior_weight + _PRIOR_PER_MARK * kind_weights.sum()) / _PIXEL_SAMPLE
    plant_chances = expit(logits[rows, columns])

    # A pixel's label is soft, so it comes once as plant and once as ground.
    patches = np.vstack([marks.features.patches, own_patches, own_patches])
    colours = np.vstack([marks.features.colours, own_colours, own_colours])
    labels = np.concatenate([marks.is_plant, np.repeat([True, False], _PIXEL_SAMPLE)])
    weights = np.concatenate([mark_weights, pixel_weight * plant_chances, pixel_weight * (1 - plant_chances)])
    colours = np.where(np.isnan(colours), own_colours.mean(axis=0), colours)  # earlier releases did not keep them all
    offsets = np.outer(colour_logits(colours[:, 0], settings), [0, 1])
    penalty = settings.vegetation_penalty
    regression = LogisticRegression(penalty, _INTERCEPT_SHRINKAGE * penalty).fit(
        np.hstack([patches * patch_scale, colours * settings.colour_scale]), labels, weights, offsets
    )

    coefficients = regression.coef_[1] - regression.coef_[0]
    intercept = regression.intercept_[1] - regression.intercept_[0]
    by_patch = surface.project(coefficients[None, :-3] * np.float32(patch_scale))[0] + intercept
    by_colour = np.tensordot(coefficients[-3:] * np.float32(settings.colour_scale), surface.colours, 1)
    return logits + surface.lattice.to_pixels(by_patch) + by_colour
