"""What the map says of a photo before its random points are named."""

from collections.abc import Mapping, Sequence, Set
from copy import copy

import numpy as np

from retrieval.base.arrays import Floats, expit
from retrieval.base.errors import PhotoError
from retrieval.cover.mapper import CoverMap
from retrieval.decisions.points import Point
from retrieval.decisions.review import Review, Reviews
from retrieval.querying.cover import map_photo, marked_spots, present_species
from retrieval.querying.ensemble import Ensemble
from retrieval.querying.evidence import weigh
from retrieval.querying.findings import described, select
from retrieval.querying.lessons import learn
from retrieval.querying.observing import Observer
from retrieval.results.cover import UNNAMED_GROUND, UNNAMED_PLANT
from retrieval.survey.survey import Survey

# These multiply the map's logits, which its penalties leave too modest. They add no bias to a mean.
_PLANT_SHARPNESS, _NAME_SHARPNESS = 2, 1.5
_TRUST_WITHOUT_MARKS = 0.8  # the most that is believed of a name that is on the map by reference photos or field sheets


class Chances:
    """The map's probability of each name at each pixel. They add up to 1."""

    def __init__(self, cover_map: CoverMap) -> None:
        self._lattice = cover_map.surface.lattice
        self.ground = (cover_map.area / cover_map.area.sum(dtype=float)).astype(np.float32)  # each pixel's share of it
        is_plant = expit(_PLANT_SHARPNESS * cover_map.plant_logits)
        # For plants and for ground: that kind's probability by pixel, its unnamed part's name, and its layers.
        self._kinds: list[tuple[Floats, str, dict[str, Floats]]] = []
        for kind, unnamed, layers in (
            (is_plant, UNNAMED_PLANT, cover_map.plants),
            (1 - is_plant, UNNAMED_GROUND, cover_map.grounds),
        ):
            nothing = np.zeros_like(cover_map.plant_shares)
            left = (1 - sum((layer.probabilities for layer in layers), nothing)).clip(0)
            sharpened = [layer.probabilities**_NAME_SHARPNESS for layer in layers]
            total = sum(sharpened, left**_NAME_SHARPNESS)
            named = {
                layer.name: values / total * (1 if layer.basis == "marks" else _TRUST_WITHOUT_MARKS)
                for layer, values in zip(layers, sharpened, strict=True)
            }
            self._kinds.append((kind, unnamed, named | {unnamed: (1 - sum(named.values(), nothing)).clip(0)}))

    def means(self) -> dict[str, float]:
        means: dict[str, float] = {}
        for kind, _, layers in self._kinds:
            patch_weights = self._lattice.spread(self.ground * kind)
            means |= {name: float((layer * patch_weights).sum()) for name, layer in layers.items()}
        return _rounded(means)

    def at(self, row: int, column: int) -> dict[str, float]:
        patch_weights = self._lattice.at(row, column)
        return _rounded(
            {
                name: float(kind[row, column] * (layer * patch_weights).sum())
                for kind, _, layers in self._kinds
                for name, layer in layers.items()
            }
        )

    def pixel_of(self, x: float, y: float) -> tuple[int, int]:
        (rows, columns), lattice = self.ground.shape, self._lattice
        return min(int(y * rows / lattice.height), rows - 1), min(int(x * columns / lattice.width), columns - 1)

    def place_in(self, row: int, column: int, random: np.random.Generator) -> tuple[int, int]:
        (rows, columns), lattice = self.ground.shape, self._lattice
        x = (column + random.random()) * lattice.width / columns
        y = (row + random.random()) * lattice.height / rows
        return int(x), int(y)

    def doubt(self, importance: Mapping[str, float]) -> Floats:
        """The error that the map expects of itself. Sampling in proportion to it gives the least variance."""
        variance = np.zeros_like(self.ground)
        for kind, unnamed, layers in self._kinds:
            first_moment = np.sum([importance[name] * layer for name, layer in layers.items()], axis=0)
            second_moment = np.sum([importance[name] * layer**2 for name, layer in layers.items()], axis=0)
            # However sure the map is that a place is unnamed, a person will give it a name.
            second_moment -= importance[unnamed] * layers[unnamed] ** 2
            variance += kind * (self._lattice.to_pixels(first_moment) - kind * self._lattice.to_pixels(second_moment))
        return np.sqrt(variance.clip(0))


def _rounded(chances: Mapping[str, float]) -> dict[str, float]:
    return {name: round(value, 6) for name, value in chances.items() if value >= 1e-6}


class PointMaps:
    """The maps of a survey's photos, as its marks and points teach them."""

    def __init__(self, ensemble: Ensemble, survey: Survey, reviews: Reviews) -> None:
        self.ensemble, self._survey, self._reviews = ensemble, survey, reviews
        recipe, self._observer = survey.checked_recipe(), Observer(ensemble.embedders, survey.plots)
        self._lessons = learn(ensemble, recipe.last_member, survey, reviews, self._observer)
        self._is_held_out = False

    def of(self, review: Review) -> Chances | None:
        """Of its findings and suggestions. None where the photo is out of reach, or its frame misses it."""
        lessons, observation = self._lessons, self._observer.recall(review.latest)
        try:
            evidence = weigh(observation, lessons, review.frame)
            found = described(select(evidence, lessons), evidence, lessons, None)
            likely = [*found.findings, *found.off_list]
            likely += [finding for finding in found.unsure if finding.name in lessons.marks.names]
            species = present_species(likely, None if self._is_held_out else review, lessons.ensemble)
            spots = [] if self._is_held_out else marked_spots(lessons, review)
            cover_map = map_photo(observation, lessons, evidence, species, review.frame, spots)
        except PhotoError:
            return None
        return Chances(cover_map) if cover_map else None

    def held_out(self, photo_ids: Set[str], undecided: Mapping[str, Sequence[Point]]) -> "PointMaps":
        """For these photos: fitted without their marks and points, and with the `undecided` points of the others."""
        survey, held_out = self._survey, copy(self)
        keys = {photo.key for photo in survey.plots if photo.quadrat_id in photo_ids}
        lessons = learn(self.ensemble, self._lessons.recipe, survey, self._reviews, self._observer, undecided, keys)
        held_out._lessons, held_out._is_held_out = lessons, True
        return held_out
