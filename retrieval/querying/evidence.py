"""The third step: how much speaks for each species at each place of a photo."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from retrieval.base.arrays import Floats, Ints
from retrieval.querying.lessons import Lessons
from retrieval.querying.observing import Observation
from retrieval.scoring.agreement import agreed
from retrieval.scoring.marks import with_best_windows_apart
from retrieval.scoring.scorers import Combined, rough
from retrieval.survey.results import Photo
from retrieval.tiling.confirming import Confirmer, inside
from retrieval.tiling.frame import Corners
from retrieval.tiling.layouts import Square
from retrieval.tiling.sources import TileSource

_DOUBTED_SHARE = 0.5  # of its score, that rejections have left a species


@dataclass(frozen=True)
class Evidence:
    """Species are the ensemble's columns."""

    boxes: list[Square]  # real tiles only: the grid, and then those that confirm
    vectors: Floats  # of the first model
    scores: Floats  # tiles by species
    pooled: Floats  # one score a species
    doubted: Ints  # the species that a reviewer rejected in tiles like these
    stands: dict[int, list[tuple[Square, float]]] = field(default_factory=dict)  # of those that only the map shows


def weigh(observation: Observation, lessons: Lessons, frame: Corners | None) -> Evidence:
    photo, ensemble, recipe = observation.photo, lessons.ensemble, lessons.recipe
    sources, confirm = observation.sources(recipe.tiling), recipe.tiling.confirm
    kept = inside(sources[0].boxes, frame)
    boxes = [sources[0].boxes[at] for at in kept]
    vectors = grid = [source.grid()[1][kept] for source in sources]
    windows = _window_vectors(sources) if confirm else []
    window_scores = ensemble.scores(rough(recipe.score), windows) if confirm else np.empty(0)

    def proposals(estimates: list[Floats]) -> Floats:
        """A background is never reported, so it needs no real tile."""
        own = (
            window_scores
            if np.array_equal(estimates[0], windows[0])
            else ensemble.scores(rough(recipe.score), estimates)
        )
        scores = _with_marks_and_priors(photo, lessons, own, estimates, grid) * ensemble.is_plant
        return with_best_windows_apart(scores, ensemble.marked_columns)

    if confirm and ensemble.is_plant.any():
        confirmer = Confirmer(confirm, photo.width, photo.height, frame, recipe.threshold)
        more = [box for box in _confirming(observation, sources, confirmer, proposals) if box not in boxes]
        boxes += more
        vectors = [np.concatenate([own, source.vectors(more)]) for own, source in zip(grid, sources, strict=True)]
    scores = ensemble.scores(recipe.score, vectors)
    if confirm and isinstance(recipe.score, Combined) and (focus := recipe.score.agreement):
        scores = agreed(scores, vectors[0], window_scores, windows[0], focus, ensemble.index.typical_cosine)
    scores = untaught = _with_marks_and_priors(photo, lessons, scores, vectors, grid)
    if rejections := lessons.rejections_for(photo):
        scores = rejections(untaught, vectors[0], grid[0])
    pooled = recipe.pool(scores)
    if recipe.visits and photo.quadrat_id in lessons.fused_visits:
        pooled = recipe.visits(pooled, lessons.fused_visits[photo.quadrat_id])
    doubted = np.flatnonzero(scores.max(axis=0) < _DOUBTED_SHARE * untaught.max(axis=0))
    return Evidence(boxes, vectors[0], scores, pooled, doubted)


def _with_marks_and_priors(
    photo: Photo, lessons: Lessons, scores: Floats, vectors: list[Floats], grid: list[Floats]
) -> Floats:
    ensemble, recipe = lessons.ensemble, lessons.recipe
    scores = ensemble.with_marks(recipe.score, scores, vectors, grid)
    if recipe.range_prior:
        place = (photo.latitude, photo.longitude, photo.altitude)
        scores = scores * recipe.range_prior(ensemble.index.places, len(ensemble.species), *place)
    return scores * cluster.prior if (cluster := lessons.clusters.get(photo.quadrat_id)) else scores


def _window_vectors(sources: list[TileSource]) -> list[Floats]:
    """Of the same boxes for every embedder, which are the grid's if any model is no ViT."""
    boxes, vectors = zip(*(source.windows() for source in sources), strict=True)
    return [source.grid()[1] for source in sources] if sources[0].boxes in boxes else list(vectors)


def _confirming(
    observation: Observation, sources: list[TileSource], confirmer: Confirmer, score: Callable[[list[Floats]], Floats]
) -> list[Square]:
    def within_reach(boxes: list[Square]) -> list[Square]:
        return [box for box in boxes if observation.is_in_reach or all(source.has(box) for source in sources)]

    grid = sources[0].boxes
    windows, estimates = zip(*(source.windows() for source in sources), strict=True)
    if grid not in windows:
        return within_reach(confirmer.tiles(windows[0], score(list(estimates))))
    # Some model is no ViT, so small real tiles take the windows' place, where the large ones call for them.
    if not (finer := within_reach(confirmer.finer_tiles(grid, score([source.grid()[1] for source in sources])))):
        return []
    centred = confirmer.tiles(finer, score([source.vectors(finer) for source in sources]))
    return list(dict.fromkeys([*finer, *within_reach(centred)]))
