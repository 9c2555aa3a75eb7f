"""From pooled scores to the species that are reported. Each step narrows a list, best first."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from retrieval.base.arrays import Floats, Ints, Mask
from retrieval.base.stage import Stage
from retrieval.scoring import geography
from retrieval.scoring.own_stages import OwnStep

if TYPE_CHECKING:
    from retrieval.index.search_index import Places


@dataclass(frozen=True)
class Scores:
    tiles: Floats  # tiles by species
    pooled: Floats
    genera: Ints  # a number for each species' genus, or -1
    of_unseen_genera: Mask | None = None  # by a genus head, where the index has one


def genus_sums(tiles: Floats, genera: Ints) -> Floats:
    """Tiles by genus numbers."""
    known = genera >= 0
    return np.stack([np.bincount(genera[known], tile[known], genera.max() + 1) for tile in tiles])


class Threshold(Stage):
    method: Literal["threshold"] = "threshold"
    at: NonNegativeFloat

    def __call__(self, chosen: Ints, scores: Scores) -> Ints:
        return chosen[scores.pooled[chosen] >= self.at]


class Top(Stage):
    method: Literal["top"] = "top"
    count: PositiveInt

    def __call__(self, chosen: Ints, scores: Scores) -> Ints:
        return chosen[: self.count]


class ZScore(Stage):
    """Outliers among the species that have a score at all."""

    method: Literal["z-score"] = "z-score"
    at: float = 2

    def __call__(self, chosen: Ints, scores: Scores) -> Ints:
        scored = scores.pooled[scores.pooled > 0]
        if len(scored) < 2 or not scored.std():
            return chosen[:0]
        return chosen[(scores.pooled[chosen] - scored.mean()) / scored.std() >= self.at]


class OnePerGenus(Stage):
    method: Literal["one-per-genus"] = "one-per-genus"

    def __call__(self, chosen: Ints, scores: Scores) -> Ints:
        keep = scores.genera[chosen] < 0
        keep[np.unique(scores.genera[chosen], return_index=True)[1]] = True
        return chosen[keep]


class GenusFilter(Stage):
    """Keeps species whose genus comes first in some tile, by a genus head or else as the sum of its species.

    A species with no genus stays.
    """

    method: Literal["genus-filter"] = "genus-filter"

    def __call__(self, chosen: Ints, scores: Scores) -> Ints:
        if scores.of_unseen_genera is not None:
            return chosen[~scores.of_unseen_genera[chosen]]
        sums = genus_sums(scores.tiles, scores.genera)
        leading = sums.argmax(axis=1)[sums.any(axis=1)] if sums.size else []
        return chosen[np.isin(scores.genera[chosen], [-1, *leading])]


Step = Annotated[Threshold | Top | ZScore | OnePerGenus | GenusFilter | OwnStep, Field(discriminator="method")]


class Place(Stage):
    """Drops, after selection, species whose references all lie elsewhere. Those with no position stay."""

    latitude: Annotated[float, Field(ge=-90, le=90)] | None = None
    longitude: Annotated[float, Field(ge=-180, le=180)] | None = None
    radius_km: PositiveFloat | None = None
    area: Path | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        given = [value is not None for value in (self.latitude, self.longitude, self.radius_km)]
        if any(given) if self.area else not all(given):
            raise ValueError("give either latitude, longitude and radius_km, or area")
        return self

    def __call__(self, places: "Places", width: int) -> Mask:
        if self.area:
            return geography.within_area(places, width, self.area)
        return geography.within_radius(places, width, self.latitude or 0, self.longitude or 0, self.radius_km or 0)


class GenusFind(NamedTuple):
    genus: int
    score: float
    tiles: Floats  # its species' summed score in each tile


class GenusFallback(Stage):
    """Names the genus where relatives together pass the threshold and none is clearly the one."""

    lead: NonNegativeFloat = 1.25  # how many times its best relative's score a species needs in some tile

    def __call__(
        self, chosen: Ints, scores: Scores, threshold: float, pool: Callable[[Floats], Floats]
    ) -> tuple[Ints, list[GenusFind]]:
        """The species that stay, and the genera to report in place of the rest."""
        genera = scores.genera
        stay = np.array([column for column in chosen if self._leads_its_relatives(column, scores, threshold)], int)
        tiles = genus_sums(scores.tiles, genera)
        # Fusing visits lowers a species' pooled score and not its tiles', hence the second bound.
        together = np.minimum(pool(tiles), genus_sums(scores.pooled[None], genera)[0])
        finds = []
        for genus in np.union1d(np.flatnonzero(together >= threshold), genera[chosen]).tolist():
            is_named = genus < 0 or genus in genera[stay]
            # A species that passes alone, and that a later step cut, must not return as its genus.
            was_cut = genus not in genera[chosen] and scores.pooled[genera == genus].max() >= threshold
            if not (is_named or was_cut):
                finds.append(GenusFind(genus, float(together[genus]), tiles[:, genus]))
        return stay, finds

    def _leads_its_relatives(self, column: int, scores: Scores, threshold: float) -> bool:
        """In some tile where it passes the threshold, or else in its best."""
        tile_scores, genera = scores.tiles[:, column], scores.genera
        is_relative = (genera == genera[column]) & (genera >= 0)
        is_relative[column] = False
        rival = scores.tiles[:, is_relative].max(axis=1, initial=0)
        return bool(((tile_scores >= min(threshold, tile_scores.max())) & (tile_scores >= self.lead * rival)).any())
