"""A photo's map: each name's probability at each place, given which names are present."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import Floats, Mask
from retrieval.base.logistic_regression import LogisticRegression
from retrieval.cover.naming import Classifier, Layer, PatchNamer, Present
from retrieval.cover.vegetation import colour_logits, plant_logits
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
        new_classifier: Callable[[], Classifier] | None = None,
    ) -> None:
        """`unlabelled` is a sample of the survey. `new_classifier` makes one that has not been fitted."""
        self._marks, self.settings = marks, settings
        new_classifier = new_classifier or (lambda: LogisticRegression(settings.name_penalty))
        is_plant = colour_logits(unlabelled.colours[:, 0], settings) > 0
        self._plants = PatchNamer(marks.take(marks.is_plant), unlabelled.patches[is_plant], new_classifier, settings)
        self._grounds = PatchNamer(marks.take(~marks.is_plant), unlabelled.patches[~is_plant], new_classifier, settings)

    def predict_proba(
        self, surface: Surface, species: Sequence[Present], backgrounds: Sequence[Present], spots: Sequence[MarkedSpot]
    ) -> CoverMap:
        """Any marked background may be present too. A mark wins on its own spot, and of two on one the later does."""
        lattice, logits = surface.lattice, plant_logits(surface, self._marks, self.settings)
        for spot in spots:
            if spot.box[:2] == spot.box[2:]:
                logits[lattice.part(spot.box)] = np.inf if spot.is_plant else -np.inf
        is_plant = logits > 0
        plant_shares = lattice.to_patches(is_plant & surface.is_inside)
        ground_shares = lattice.to_patches(~is_plant & surface.is_inside)

        found = {background.name for background in backgrounds}
        backgrounds = [*backgrounds, *(Present(name, ()) for name in self._grounds.marked_names if name not in found)]
        plants = self._plants.layers(surface, plant_shares, species[:_MOST_NAMES])
        grounds = self._grounds.layers(surface, ground_shares, backgrounds[:_MOST_NAMES])
        for spot in spots:
            is_under = lattice.under(spot.box) > 0.5
            for layer in plants if spot.is_plant else grounds:
                layer.probabilities[is_under] = layer.name == spot.name
        return CoverMap(surface, logits, is_plant, plant_shares, plants, grounds)
