"""What the learner makes of one photo, before any species is reported."""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import Floats
from retrieval.photos.decode import Box
from retrieval.scoring.learner import Learner, Learning, Named
from retrieval.tiling.frame import Corners, ground_area
from retrieval.tiling.layouts import Square
from retrieval.tiling.surface import Surface

STAND_PATCHES = 8  # the side of a square that shows a place, which is that of a confirming tile
_MOST_STANDS = 3
_PALE = 4  # in steps from the ground's median to its upper quartile, which other petals don't move


class OwnMark(NamedTuple):
    """A mark on the photo that is being mapped."""

    name: str
    is_plant: bool
    box: Box


class TaughtMap:
    """With no learner, it has plant and ground by their colour, and no names."""

    def __init__(
        self,
        surface: Surface,
        learner: Learner | None,
        settings: Learning,
        own_marks: Sequence[OwnMark],
        frame: Corners | None,
    ) -> None:
        """A mark wins on its own spot, and of two on one spot the later does."""
        self.surface, self.settings, lattice = surface, settings, surface.lattice
        self.plant_odds = settings.colour_odds(surface.colours[0])
        if learner:
            along = surface.along(learner.directions())
            self.plant_odds += learner.plant_odds(along[0], surface)
        for mark in own_marks:
            if mark.box[:2] == mark.box[2:]:
                self.plant_odds[lattice.part(mark.box)] = np.inf if mark.is_plant else -np.inf
        self.is_plant = self.plant_odds > 0
        # The ground that each pixel shows, which is none outside the frame.
        self.area = np.broadcast_to(surface.is_shown, self.is_plant.shape)
        if frame:
            self.area = self.area * ground_area(frame, lattice.pixel_x, lattice.pixel_y[:, None])
        # These two go by whether a name is a plant's.
        self.shares = self._shares()
        nothing = np.empty((0, *self.shares[True].shape), np.float32)
        self.named = dict.fromkeys((True, False), Named([], nothing, nothing, nothing))
        if learner:
            values = np.split(along[1:], [len(learner.plants.directions)])
            for kind, namer, own in zip((True, False), (learner.plants, learner.grounds), values, strict=True):
                self.named[kind] = namer.read(own, self.shares[kind], lattice, settings)
        for mark in own_marks:
            self._keep_to(mark)

    def stands(self, number: int) -> list[tuple[Square, float]]:
        """Squares around a plant's best places, with their margins. Only the first may be below the bar."""
        lattice, margins, found = self.surface.lattice, self.named[True].margins[number], list[tuple[Square, float]]()
        while len(found) < _MOST_STANDS and (not found or margins.max() > 0):
            row, column = np.unravel_index(margins.argmax(), margins.shape)
            found.append((lattice.square_around(int(row), int(column), STAND_PATCHES), float(margins[row, column])))
            margins = np.where(lattice.under(found[-1][0]) > 0, -1, margins)
        return found

    def seeds(self, boxes: Sequence[Square], vectors: Floats, shares: Floats) -> Floats:
        """For each tile, weights that add up to 1 on those of its patches that are most like the tile as a whole.

        They are what was recognised in it. `vectors` are in the patches' space.
        """
        weights = np.stack([self.surface.lattice.under(box) for box in boxes]) * shares
        likeness = np.zeros_like(weights)
        for own, is_under, vector in zip(likeness, weights > 0, vectors, strict=True):
            own[is_under] = self.surface.vectors[is_under] @ vector
        usual = (likeness * weights).sum(axis=(1, 2), keepdims=True) / _totals(weights)
        weights *= (likeness - usual).clip(0) ** 2 + 1e-9
        return weights / _totals(weights)

    def with_pale_plants_at(self, patches: Floats) -> "TaughtMap":
        """Where `patches` are 1, what is far paler than the other ground is plant. Soil there stays soil."""
        changed, light, is_there = copy(self), self.surface.colours[2], self.surface.lattice.to_pixels(patches) > 0
        if len(ground := light[::3, ::3][(~(self.is_plant | is_there) & (self.area > 0))[::3, ::3]]):
            middle, upper = np.quantile(ground, (0.5, 0.75))
            is_there &= light > middle + _PALE * (upper - middle)
        changed.is_plant = self.is_plant | (is_there & (self.plant_odds > -np.inf))
        changed.shares = changed._shares()
        return changed

    def _shares(self) -> dict[bool, Floats]:
        is_inside = self.area > 0
        return {kind: self.surface.lattice.to_patches(is_inside & (self.is_plant == kind)) for kind in (True, False)}

    def _keep_to(self, mark: OwnMark) -> None:
        named = self.named[mark.is_plant]
        if mark.name in named.names:
            number = named.names.index(mark.name)
            here = (self.surface.lattice.under(mark.box) > 0.5) & (self.shares[mark.is_plant] > 0)
            named.chances[:, here], named.margins[:, here] = 0, -1
            named.chances[number, here], named.margins[number, here], named.likeness[number, here] = 1, 1, 2


def _totals(weights: Floats) -> Floats:
    return np.maximum(weights.sum(axis=(1, 2), keepdims=True), 1e-12)
