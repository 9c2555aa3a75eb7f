"""What a name can look like on a cover map, learned from marks or from the tiles in which it was found."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import Floats, unit
from retrieval.photos.decode import Box
from retrieval.survey.cover import Basis
from retrieval.tiling.patches import narrowed
from retrieval.tiling.surface import Look, Surface

NAMING_BAR = 0.55  # a patch whose cosine to every pattern is below this is unnamed
_ONE_MARK_HANDICAP = 0.1  # one mark carries its photo's light and soil, which the mean of several sheds
_OWN_MARK_BONUS = 0.1
_USUAL_MARK, _MOST_SINGLE_MARKS = 0.7, 12
_SEED_SHARE = 0.25


class OwnMark(NamedTuple):
    """A mark on the photo that is being mapped."""

    name: str
    is_plant: bool
    box: Box

    @property
    def is_point(self) -> bool:
        return self.box[:2] == self.box[2:]


class FoundTiles(NamedTuple):
    name: str
    is_plant: bool
    boxes: Sequence[Box]
    vectors: Floats

    def seeds(self, surface: Surface, allowed: Floats) -> Floats:
        """The patches of each tile that are most like the tile's own vector, since that is what was recognised."""
        seeds = np.zeros_like(allowed)
        for box, vector in zip(self.boxes, self.vectors, strict=True):
            if (held := surface.lattice.under(box) * allowed > 0.25).any():
                likeness = surface.vectors[held] @ narrowed(vector)
                seeds[held] += likeness >= np.quantile(likeness, 1 - _SEED_SHARE)
        return seeds


class Pattern(NamedTuple):
    name: str
    is_plant: bool
    basis: Basis
    direction: Floats
    against_colour: bool = False  # marked as plant though it is not green, or as background though it is
    handicap: float = 0.0
    bonus: float = 0.0  # outbids other names, but reaches no further into the unnamed


def marked_patterns(name: str, is_plant: bool, looks: Sequence[Look]) -> list[Pattern]:
    """The mean of the marks, and any unusual one by itself: a flower is nothing like the mean of five leaves."""
    directions, living = zip(*looks, strict=True)
    mean = _from_look(name, is_plant, Look(unit(np.mean(directions, axis=0)), float(np.mean(living))))
    singles = [_from_look(name, is_plant, look)._replace(handicap=_ONE_MARK_HANDICAP) for look in looks]
    singles.sort(key=lambda single: float(single.direction @ mean.direction))
    unusual = [
        single
        for single in singles
        if single.direction @ mean.direction < _USUAL_MARK or single.against_colour != mean.against_colour
    ]
    return [mean, *unusual[:_MOST_SINGLE_MARKS]]


def own_pattern(surface: Surface, mark: OwnMark) -> Pattern:
    look = surface.look(mark.box, not mark.is_plant)
    return _from_look(mark.name, mark.is_plant, look)._replace(bonus=_OWN_MARK_BONUS)


def likeness(surface: Surface, patterns: Sequence[Pattern]) -> Floats:
    """For each pattern, each patch's cosine, less any handicap and plus any bonus."""
    directions = np.array([one.direction for one in patterns], np.float32).reshape(-1, surface.vectors.shape[2])
    cosines = surface.cosines(directions)
    for own, pattern in zip(cosines, patterns, strict=True):
        own += (own - NAMING_BAR).clip(0, pattern.bonus) - pattern.handicap
    return cosines


def _from_look(name: str, is_plant: bool, look: Look) -> Pattern:
    return Pattern(name, is_plant, "marks", look.direction, look.living < 0.25 if is_plant else look.living > 0.5)
