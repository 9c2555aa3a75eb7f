"""Weights by species that multiply every tile's scores."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from retrieval.base.arrays import Floats, Ints
from retrieval.base.errors import RetrievalError
from retrieval.base.stage import Stage
from retrieval.scoring.geography import distances_km, least_by_species
from retrieval.scoring.scorers import Share

if TYPE_CHECKING:
    from retrieval.index.search_index import Places

_FEWEST_PHOTOS_TO_CLUSTER = 20


class RangePrior(Stage):
    """Falls with the distance, and the difference in height, to a species' nearest reference."""

    distance_km: PositiveFloat = 100
    altitude_m: PositiveFloat = 400
    floor: Share = 0.1

    def __call__(
        self,
        places: "Places",
        width: int,
        latitude: float | None,
        longitude: float | None,
        altitude: float | None,
    ) -> Floats:
        exponent = np.zeros(width)
        if latitude is not None and longitude is not None:
            distances = distances_km(places.latitudes, places.longitudes, latitude, longitude)
            exponent += (least_by_species(distances, places.columns, width) / self.distance_km) ** 2
        if altitude is not None:
            exponent += (
                least_by_species(abs(places.altitudes - altitude), places.columns, width) / self.altitude_m
            ) ** 2
        return self.floor + (1 - self.floor) * np.exp(-exponent / 2)


class Clustering(NamedTuple):
    points: Floats  # each photo's place in two dimensions
    clusters: Ints  # each photo's cluster: the one that most of its region fell in
    priors: dict[int, Floats]


class ClusterPrior(Stage):
    """DS@GT 2025: the mean whole-photo scores of the survey's look-alike regions."""

    clusters: PositiveInt = 3
    seed: int = 0

    def __call__(self, vectors: Floats, scores: Floats, regions: Sequence[str]) -> Clustering:
        if len(vectors) < max(_FEWEST_PHOTOS_TO_CLUSTER, self.clusters):
            raise RetrievalError(
                f"The cluster prior needs at least {max(_FEWEST_PHOTOS_TO_CLUSTER, self.clusters)} photos."
            )
        try:
            from pacmap import PaCMAP
            from sklearn.cluster import KMeans
        except ImportError:
            raise RetrievalError(
                'The cluster prior needs an extra. In the checkout, run: pip install ".[clusters]"'
            ) from None
        points = PaCMAP(n_neighbors=min(10, len(vectors) // 5), random_state=self.seed).fit_transform(vectors.copy())
        clusters = by_region(KMeans(self.clusters, n_init=10, random_state=self.seed).fit_predict(points), regions)
        return Clustering(points, clusters, {int(c): scores[clusters == c].mean(axis=0) for c in set(clusters)})


def by_region(clusters: Ints, regions: Sequence[str]) -> Ints:
    """Each region's dominant cluster. A survey of one region keeps its photos' own clusters."""
    if len(set(regions)) == 1:
        return clusters
    dominant: dict[str, int] = {}
    for (region, cluster), _ in Counter(sorted(zip(regions, clusters.tolist(), strict=True))).most_common():
        dominant.setdefault(region, cluster)
    return np.array([dominant[region] for region in regions])


def region_of(quadrat_id: str) -> str:
    """PlantCLEF's naming: `CBN-PdlC-A1-20130807` is in `CBN-PdlC`, and `RNNB-8-8-20240118` in `RNNB`."""
    first, *rest = quadrat_id.split("-")
    return f"{first}-{rest[0]}" if rest and rest[0].isalpha() else re.sub(r"(?<=\D)[\d_]+$", "", first)


class Visits(Stage):
    """Blends a photo's pooled scores with its plot's other visits. It hides real change between them."""

    method: Literal["mean", "max"] = "mean"
    weight: Share = 0.5

    def __call__(self, visits: Floats) -> Floats:
        """`visits` are the plot's photos by species, this photo's first."""
        fused = visits.mean(axis=0) if self.method == "mean" else visits.max(axis=0)
        return (1 - self.weight) * visits[0] + self.weight * fused


def plot_of(quadrat_id: str) -> str:
    return re.sub(r"-(19|20)\d{6}$", "", quadrat_id)
