"""Joining what field sheets say of a photo's plants to what marks and reference photos say."""

from collections.abc import Mapping, Sequence

import numpy as np

from retrieval.base.arrays import Floats
from retrieval.cover.naming import Layer
from retrieval.cover.sheet_model import SheetReading
from retrieval.results.cover import Basis
from retrieval.tiling.surface import Surface

_WEIGHTS = np.linspace(0, 1, 5)
_SHARPNESS = 6  # a map gives each pixel one name, so areas are matched on probabilities that are nearly 0 or 1
_SCALING_STEPS = 20
_TRUST_IN_COLOUR = 0.25  # with this, colour stands wherever it finds four fifths of what the sheets suggest
_REACH = 0.7  # of the smoothing, in patches


def sheet_weight(by_marks: Floats, by_sheets: Floats, true: Floats) -> float:
    """How far one species' cover follows the sheets: the least weight within a standard error of the best.

    The arguments are its shares in some visits, by the map without the sheets, by the sheets' model without that
    visit, and by the visit's own sheet.
    """
    errors = abs(np.outer(1 - _WEIGHTS, by_marks) + np.outer(_WEIGHTS, by_sheets) - true)
    losses = errors - errors[errors.mean(axis=1).argmin()]
    is_as_good = losses.mean(axis=1) <= losses.std(axis=1) / np.sqrt(len(true))
    return float(_WEIGHTS[is_as_good.argmax()])


def blended(
    surface: Surface, layers: Sequence[Layer], plant_logits: Floats, reading: SheetReading, weights: Mapping[str, float]
) -> tuple[list[Layer], Floats]:
    """The layers and the pixels' logits of being a plant, with the names in `weights` moved that far toward the sheets.

    The sheets' model estimates a share by its mean probability, and not by its likeliest name. So each name is given
    the blend of two areas, and the probabilities are scaled until the map shows those.
    """
    by_name, lattice = {layer.name: layer for layer in layers}, surface.lattice
    names, nothing = list(dict.fromkeys([*by_name, *weights])), np.zeros_like(surface.inside_shares)
    rows = [reading.names.index(name) if name in weights else 0 for name in names]
    pulls = np.array([weights.get(name, 0) for name in names], np.float32)
    by_marks = np.stack([by_name[name].probabilities if name in by_name else nothing for name in names])
    by_sheets = reading.probabilities[rows] * (pulls > 0)[:, None, None]

    areas = (1 - pulls) * _mapped_areas(by_marks, _plant_area(surface, plant_logits)) + pulls * reading.shares[rows]
    least_plants = float(areas.sum())
    if reading.counts_hidden_leaves:
        # Such sheets overstate what shows, so they overrule the colour only where that has failed, as under lamps.
        least_plants -= _TRUST_IN_COLOUR * float(_plant_area(surface, plant_logits).sum())
    plant_logits = _widened(surface, plant_logits, by_sheets.sum(axis=0), least_plants)
    plant_area = _plant_area(surface, plant_logits)

    by_sheets = lattice.smoothed(by_sheets, np.ones_like(nothing), _REACH)
    mixed = (1 - pulls[:, None, None]) * by_marks + pulls[:, None, None] * by_sheets
    probabilities = _scaled_to(areas, np.vstack([mixed, 1 - mixed.sum(axis=0, keepdims=True)]), plant_area)
    bases: list[Basis] = ["sheets" if name in weights else by_name[name].basis for name in names]
    return list(map(Layer, names, bases, probabilities)), plant_logits


def _plant_area(surface: Surface, plant_logits: Floats) -> Floats:
    """For each patch, the share of the whole plot that its plants cover."""
    lattice = surface.lattice
    return lattice.to_patches(surface.area * (plant_logits > 0)) / lattice.to_patches(surface.area).sum()


def _mapped_areas(probabilities: Floats, plant_area: Floats) -> Floats:
    """Each layer's on a map that names each patch by its likeliest, or leaves it unnamed."""
    is_named = probabilities.sum(axis=0) > 0.5
    likeliest = probabilities.argmax(axis=0).ravel()
    return np.bincount(likeliest, (plant_area * is_named).ravel(), len(probabilities)).astype(float)


def _widened(surface: Surface, plant_logits: Floats, listed: Floats, share: float) -> Floats:
    """With at least this share of the plot as plant, since colour misses pale leaves.

    `listed` is each patch's probability of showing a species of the sheets.
    """
    lacking = share - _plant_area(surface, plant_logits).sum()
    is_open = surface.is_inside & (plant_logits <= 0) & np.isfinite(plant_logits)  # a click on ground is infinite
    if lacking <= 0 or not is_open.any():
        return plant_logits
    chances = surface.lattice.to_pixels(listed).clip(1e-3, 1 - 1e-3)
    joint = plant_logits + np.log(chances / (1 - chances))
    bar = np.quantile(joint[is_open], max(1 - lacking * surface.is_inside.sum() / is_open.sum(), 0))
    return np.where(is_open, joint - bar, plant_logits).astype(np.float32)


def _scaled_to(areas: Floats, probabilities: Floats, plant_area: Floats) -> Floats:
    """Iterative proportional fitting. The last of `probabilities` is the unnamed, which takes what `areas` leave."""
    total = max(float(plant_area.sum()), 1e-9)
    areas = areas / max(areas.sum() / total, 1)
    targets = np.append(areas, max(total - areas.sum(), 0))
    probabilities = probabilities.clip(1e-3).astype(float) ** _SHARPNESS
    for _ in range(_SCALING_STEPS):
        probabilities /= probabilities.sum(axis=0)
        probabilities *= ((targets + 1e-9) / (np.tensordot(probabilities, plant_area) + 1e-9))[:, None, None]
    return (probabilities / probabilities.sum(axis=0)).round(6).astype(np.float32)
