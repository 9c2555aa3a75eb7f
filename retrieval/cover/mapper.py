"""A photo's map: each name's probability at each place, given which names are present."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import Floats, Mask
from retrieval.base.logistic_regression import LogisticRegression
from retrieval.cover.blending import blended
from retrieval.cover.exclusion import Exclusion
from retrieval.cover.naming import Layer, PatchClassifier, PatchNamer, Present
from retrieval.cover.sheet_model import SheetReading
from retrieval.cover.vegetation import colour_logits, plant_logits
from retrieval.inputs.names import NOT_THE_PLOT
from retrieval.recognition.labelled import Marks
from retrieval.scoring.learning import CoverSettings
from retrieval.tiling.layouts import Square
from retrieval.tiling.surface import Features, Surface

_MOST_NAMES = 120  # of species, and of backgrounds, so that a pixel of the stored map stays one byte


class MarkedSpot(NamedTuple):
    """A mark on the photo that is being mapped."""

    name: str
    is_plant: bool
    box: Square


@dataclass(frozen=True)
class CoverMap:
    surface: Surface
    area: Floats  # the ground that each pixel shows, which is none for what is not part of the plot
    plant_logits: Floats  # for each pixel
    is_plant: Mask
    plant_shares: Floats  # how much of each patch is plant inside the frame
    plants: list[Layer]
    grounds: list[Layer]


class Mapper:
    """Fitted once for all of a survey's photos."""

    def __init__(
        self,
        marks: Marks,
        unlabelled: Features,
        settings: CoverSettings,
        new_classifier: Callable[[], PatchClassifier] | None = None,
    ) -> None:
        """`unlabelled` is a sample of the survey. `new_classifier` makes one that has not been fitted."""
        is_excluded = marks.names == NOT_THE_PLOT
        self._exclusion = Exclusion(marks, unlabelled.patches) if is_excluded.any() else None
        marks = marks.take(~is_excluded)
        self._marks, self.settings = marks, settings
        new_classifier = new_classifier or (lambda: LogisticRegression(settings.name_penalty))
        is_plant = colour_logits(unlabelled.colours[:, 0], settings) > 0
        self._plants = PatchNamer(marks.take(marks.is_plant), unlabelled.patches[is_plant], new_classifier, settings)
        self._grounds = PatchNamer(marks.take(~marks.is_plant), unlabelled.patches[~is_plant], new_classifier, settings)

    def predict_proba(
        self,
        surface: Surface,
        species: Sequence[Present],
        backgrounds: Sequence[Present],
        spots: Sequence[MarkedSpot],
        by_sheets: tuple[SheetReading, Mapping[str, float]] | None = None,
    ) -> CoverMap:
        """Any marked background may be present too. A mark wins on its own spot, and of two on one the later does.

        `by_sheets` is what the field sheets' model reads in the photo, and how far each species is to follow it.
        """
        area = self._plot_area(surface, spots)
        spots = [spot for spot in spots if spot.name != NOT_THE_PLOT]
        backgrounds = [background for background in backgrounds if background.name != NOT_THE_PLOT]
        lattice, logits = surface.lattice, plant_logits(surface, self._marks, self.settings)
        for spot in spots:
            if spot.box[:2] == spot.box[2:]:
                logits[lattice.part(spot.box)] = np.inf if spot.is_plant else -np.inf
        plant_shares = lattice.to_patches((logits > 0) & (area > 0))
        plants = self._plants.layers(surface, plant_shares, species[:_MOST_NAMES])
        reading, all_weights = by_sheets or (None, {})
        weights = {name: all_weights[name] for name, _, _ in species[:_MOST_NAMES] if all_weights.get(name)}
        if reading and weights:
            plants, logits = blended(surface, plants, logits, reading, weights)
            plant_shares = lattice.to_patches((logits > 0) & (area > 0))
        is_plant = logits > 0

        found = {background.name for background in backgrounds}
        backgrounds = [*backgrounds, *(Present(name, ()) for name in self._grounds.marked_names if name not in found)]
        ground_shares = lattice.to_patches(~is_plant & (area > 0))
        grounds = self._grounds.layers(surface, ground_shares, backgrounds[:_MOST_NAMES])
        for spot in spots:
            is_under = lattice.under(spot.box) > 0.5
            for layer in plants if spot.is_plant else grounds:
                layer.probabilities[is_under] = layer.name == spot.name
        return CoverMap(surface, area, logits, is_plant, plant_shares, plants, grounds)

    def _plot_area(self, surface: Surface, spots: Sequence[MarkedSpot]) -> Floats:
        if self._exclusion is None:
            return surface.area
        is_excluded = surface.lattice.to_pixels(self._exclusion.margins(surface)) > 0
        for spot in spots:
            is_excluded[surface.lattice.part(spot.box)] = spot.name == NOT_THE_PLOT
        return surface.area if is_excluded[surface.is_inside].all() else surface.area * ~is_excluded
