"""One photo's cover map: first which pixels are plant, and then which name each takes."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import Floats
from retrieval.querying.cover_patterns import NAMING_BAR, FoundTiles, OwnMark, Pattern, likeness, own_pattern
from retrieval.querying.cover_plants import plant_pixels, resemblance_odds, with_marks
from retrieval.querying.cover_regions import Naming, regions_of
from retrieval.survey.cover import Basis, Cover, encoded_map
from retrieval.tiling.frame import Point, ground_area
from retrieval.tiling.layouts import Square
from retrieval.tiling.surface import Surface

# A marked species is found, with no tile's word for it, where this many of its patches average this cosine.
_SIGHTING_PATCHES, SIGHTING_BAR = 8, 0.68
_MOST_STANDS, _STAND_PATCHES = 3, 8
_PLANT_REACH, _GROUND_REACH = 1.0, 1.5  # in patches, of the smoothing
_SOFTNESS = 0.03  # a difference in cosine that makes one name about three times as likely as another
_RARITY_FLOOR = 0.1
_SWARD_SHARE = 0.3
_MOST_NAMES = 120  # of species, and of backgrounds, so that a pixel of the map stays one byte


class Sighting(NamedTuple):
    name: str
    stands: list[tuple[Square, float]]  # squares around its best patches, with their cosines, best first


class CoverMap:
    def __init__(
        self,
        surface: Surface,
        marked: Sequence[Pattern],
        own_marks: Sequence[OwnMark],
        found: Sequence[FoundTiles],
        examples: Floats,
        frame: Sequence[Point] | None,
    ) -> None:
        """`examples` are vectors of photos of any plants. Of two `own_marks` on one spot, the later wins."""
        self._lattice = lattice = surface.lattice
        self._own_marks, self._found = own_marks, found
        self._area = np.ones(surface.codes.shape, np.float32)
        if frame:
            self._area = ground_area(frame, lattice.pixel_x, lattice.pixel_y[:, None])
        self._area = self._area * surface.is_shown
        inside = lattice.to_patches(self._area > 0)

        patterns = [*marked, *(own_pattern(surface, mark) for mark in own_marks)]
        likenesses = likeness(surface, patterns)
        odds = resemblance_odds(surface, examples, [one for one in found if one.is_plant])
        self._is_plant = plant_pixels(surface, with_marks(odds, patterns, likenesses))
        for mark in own_marks:
            if mark.is_point:
                self._is_plant[lattice.around(*mark.box[:2])] = mark.is_plant
        plant_share = lattice.to_patches(self._is_plant)
        self._shares = {True: plant_share * inside, False: (1 - plant_share) * inside}  # by `is_plant`

        from_tiles = [
            Pattern(one.name, one.is_plant, "tiles", surface.mean(one.seeds(surface, self._shares[one.is_plant])))
            for one in found
        ]
        self._kinds = {pattern.name: pattern.is_plant for pattern in (*patterns, *from_tiles)}
        self._by_basis: dict[str, dict[Basis, Floats]] = defaultdict(dict)
        for pattern, own in zip([*patterns, *from_tiles], [*likenesses, *likeness(surface, from_tiles)], strict=True):
            scores = self._by_basis[pattern.name]
            scores[pattern.basis] = np.maximum(scores.get(pattern.basis, own), own)
        for name, scores in self._by_basis.items():
            for basis, own in scores.items():
                scores[basis] = self._smoothed(own, self._kinds[name])

    def sightings(self) -> list[Sighting]:
        """The species with marks that hold patches very like them, and those that were marked on this photo."""
        names = [name for name, is_plant in self._kinds.items() if is_plant]
        winners = np.where(self._shares[True] > 0.25, self._contest(names, True).argmax(axis=0), 0)
        # What a real tile has put down to one species is no evidence for another.
        unexplained = np.all([self._lattice.under(one.boxes[0]) == 0 for one in self._found if one.is_plant], axis=0)
        sightings = []
        for number, name in enumerate(names, 1):
            if "marks" in self._by_basis[name]:
                cosines = self._by_basis[name]["marks"].clip(max=1) * (winners == number)
                is_marked = cosines.any() and any(mark.name == name for mark in self._own_marks)
                best = np.sort(cosines * unexplained, axis=None)[-_SIGHTING_PATCHES:]
                if is_marked or best.mean() >= SIGHTING_BAR:
                    sightings.append(Sighting(name, self._stands(cosines)))
        return sightings

    def cover(self, species: Collection[str], off_list: Collection[str] = ()) -> Cover | None:
        """With these species, those marked on this photo and every background. None if the frame misses the photo."""
        if not self._area.any():
            return None
        wanted = dict.fromkeys([*(mark.name for mark in self._own_marks), *species])
        plants = self._naming([name for name in wanted if self._kinds.get(name)], True)
        grounds = self._naming([name for name, is_plant in self._kinds.items() if not is_plant], False)
        regions, pixels = regions_of(self._is_plant, plants, grounds, self._area)
        shown = dict.fromkeys(name for region in regions for name in region.names)
        return Cover(
            regions=regions,
            basis={name: self._basis(name) for name in shown},
            off_list=[name for name in shown if name in off_list],
            map=encoded_map(pixels),
        )

    def _smoothed(self, scores: Floats, is_plant: bool) -> Floats:
        """A patch that is all plant speaks for itself. One that is part ground follows the leaves around it."""
        share = self._shares[is_plant]
        if not is_plant:
            return self._lattice.smoothed(scores, share**4 + 1e-3, _GROUND_REACH)
        nearby = self._lattice.smoothed(scores, share + 0.05, _PLANT_REACH)
        return nearby + share**4 * (scores - nearby)

    def _contest(self, names: Sequence[str], is_plant: bool) -> Floats:
        """Each patch's score for the unnamed, and then for each name."""
        weights = self._shares[is_plant] / max(self._shares[is_plant].sum(), 1e-6)
        named = (np.max(list(self._by_basis[name].values()), axis=0) for name in names)
        scores = np.stack([np.full_like(weights, NAMING_BAR), *named])
        if not names:
            return scores
        bar, own = scores[0], scores[1:]
        # The bar gives a little where a name fills the photo, and rises a little where the unnamed does.
        shares = np.bincount(scores.argmax(axis=0).ravel(), weights.ravel(), len(scores)) + _RARITY_FLOOR
        bar += _SOFTNESS * np.log(shares[0] / shares[1:][own.argmax(axis=0)])
        # Every patch takes on something of the sward around it, which would hide clover among grass. So the best
        # score says whether a patch is named, and each name's lead over its own mean in this photo says how.
        standing = own - _SWARD_SHARE * (own * weights).sum(axis=(1, 2), keepdims=True)
        scores[1:] = own.max(axis=0) + standing - standing.max(axis=0)
        for mark in self._own_marks:
            if mark.is_point and mark.name in names:
                here = self._lattice.under(mark.box) > 0.5
                scores[names.index(mark.name) + 1, here] = scores[:, here].max(axis=0) + _SOFTNESS
        return scores

    def _naming(self, names: Sequence[str], is_plant: bool) -> Naming:
        scores = self._contest(names, is_plant)
        margins = scores[1:] - scores[0]
        present = np.flatnonzero(margins.max(axis=(1, 2)) > 0)[:_MOST_NAMES]
        names = [names[number] for number in present]
        lead, second_lead = (np.zeros(self._area.shape, np.float32) for _ in range(2))
        best, runner_up = (np.zeros(self._area.shape, np.int16) for _ in range(2))
        for number, by_patch in enumerate(margins[present], 1):
            part, margin = self._lattice.positive_part(by_patch)
            wins = margin > lead[part]
            np.copyto(runner_up[part], number, where=margin > second_lead[part])
            np.copyto(runner_up[part], best[part], where=wins)
            np.copyto(best[part], number, where=wins)
            np.maximum(second_lead[part], np.minimum(margin, lead[part]), out=second_lead[part])
            np.maximum(lead[part], margin, out=lead[part])
        for mark in self._own_marks:
            if mark.is_point and mark.name in names:
                here = self._lattice.around(*mark.box[:2])
                best[here], runner_up[here] = names.index(mark.name) + 1, 0
        return Naming(names, best, runner_up)

    def _stands(self, cosines: Floats) -> list[tuple[Square, float]]:
        stands: list[tuple[Square, float]] = []
        while len(stands) < _MOST_STANDS and (not stands or cosines.max() >= SIGHTING_BAR):
            row, column = np.unravel_index(cosines.argmax(), cosines.shape)
            square = self._lattice.square_around(int(row), int(column), _STAND_PATCHES)
            stands.append((square, float(cosines[row, column])))
            cosines = cosines * (self._lattice.under(square) == 0)
        return stands

    def _basis(self, name: str) -> Basis:
        """Where a name has both, the one that gives the higher score in more of its patches."""
        scores = self._by_basis[name]
        best = np.max([np.full_like(self._shares[True], NAMING_BAR), *scores.values()], axis=0)
        return max(scores, key=lambda basis: (scores[basis] >= best).sum())
