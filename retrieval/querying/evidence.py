"""The third step: how much speaks for each species at each place of a photo."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from retrieval.base.arrays import Floats
from retrieval.cover.sheet_model import SheetReading
from retrieval.querying.ensemble import Ensemble
from retrieval.querying.lessons import Lessons
from retrieval.querying.observing import Observation
from retrieval.recognition.offsets import shifted
from retrieval.recognition.recogniser import PlaceScores
from retrieval.results.photo import Photo
from retrieval.scoring.own_stages import StagePhoto, bind_context
from retrieval.scoring.recipe import Recipe
from retrieval.scoring.scorers import Combined, rough
from retrieval.tiling.confirming import Confirmer, inside
from retrieval.tiling.frame import Corners
from retrieval.tiling.layouts import Square
from retrieval.tiling.surface import Surface

_SHEET_REACH = 2  # in patches: a finding is shown where the species is thick, and not at one stray patch


@dataclass(frozen=True)
class Evidence:
    """Species are the ensemble's columns."""

    boxes: list[Square]  # real tiles only: the grid, and then those that confirm
    vectors: Floats  # of the first model
    scores: Floats  # tiles by species
    pooled: Floats  # one score a species
    context: StagePhoto  # for a program's own stages
    # For the species that score best at a window or a patch, and not at a tile.
    by_places: dict[int, PlaceScores] = field(default_factory=dict)
    offsets: Floats | None = None  # which `scores` and `pooled` include
    by_sheets: SheetReading | None = None

    def best_places(self, column: int) -> list[tuple[Square, float]]:
        """Of a species in `by_places`, with their scores."""
        boxes, scores = zip(*self.by_places[column].best_places(column), strict=True)
        offset = np.zeros(1) if self.offsets is None else self.offsets[[column]]
        return list(zip(boxes, shifted(np.array(scores), offset).tolist(), strict=True))


def weigh(observation: Observation, lessons: Lessons, frame: Corners | None) -> Evidence:
    """Score a photo's tiles by the reference photos, and let the labelled places join in."""
    photo, ensemble, recipe = observation.photo, lessons.ensemble, lessons.recipe
    sources = observation.sources(recipe.tiling)
    context = StagePhoto(photo.quadrat_id, photo.width, photo.height, ensemble.names)
    is_taught = any(lessons.recognisers)
    needs_windows = is_taught or (recipe.tiling.confirm and ensemble.is_plant.any())
    window_boxes, window_scores = (
        rough_scores(observation, ensemble, recipe, lessons.featureless) if needs_windows else ([], np.empty(0))
    )

    grid = bind_context(recipe.boxes, context)(photo.width, photo.height) if recipe.boxes else sources[0].boxes
    kept = inside(grid, frame)
    boxes = [grid[number] for number in kept]
    confirming = _confirming_tiles(observation, lessons, frame, window_boxes, window_scores)
    confirming = [box for box in confirming if box not in boxes]
    vectors = [
        np.concatenate([source.vectors(boxes) if recipe.boxes else source.grid()[1][kept], source.vectors(confirming)])
        for source in sources
    ]
    boxes += confirming
    context = replace(context, boxes=np.array(boxes), vectors=vectors[0])
    scores = ensemble.scores(bind_context(recipe.score, context), vectors, lessons.featureless)
    if isinstance(recipe.score, Combined):
        scores = recipe.score.lifted_where_split(scores, ensemble.genera, ensemble.is_plant)
    scores = _with_priors(photo, lessons, scores)

    visit, all_place_scores = lessons.visit_of.get(photo.quadrat_id, ""), []
    for member, recogniser in enumerate(lessons.recognisers):
        if recogniser:
            surface = observation.surface(recipe.tiling, member, frame)
            scores = recogniser.score_tiles(recogniser.directions(surface.windows.contexts(boxes)), visit, scores)
            all_place_scores.append(recogniser.score_places(surface, visit, window_scores.max(axis=1, initial=0)))

    reading = None
    if lessons.sheets:
        surface = observation.surface(recipe.tiling, 0, frame)
        reading = lessons.sheets.read(surface, visit)
        all_place_scores += [_by_sheets(surface, reading, lessons)] if reading else []

    context = replace(context, scores=scores)
    pooled, by_places = bind_context(recipe.pool, context)(scores).astype(float), {}
    for place_scores in all_place_scores:
        for column, score in zip(place_scores.species.tolist(), place_scores.best.tolist(), strict=True):
            if score > pooled[column]:
                pooled[column], by_places[column] = score, place_scores
    if recipe.visits and (plot := lessons.plot_scores.get(photo.quadrat_id)):
        others = (other for id, other in plot.items() if id != photo.quadrat_id)
        pooled = bind_context(recipe.visits, context)(np.stack([pooled, *others]))
    offsets = lessons.offsets.of(visit) if lessons.offsets else None
    if offsets is not None:
        scores, pooled = shifted(scores, offsets), shifted(pooled, offsets)
    return Evidence(boxes, vectors[0], scores, pooled, context, by_places, offsets, reading)


def _by_sheets(surface: Surface, reading: SheetReading, lessons: Lessons) -> PlaceScores:
    """A species' score is the probability that a sheet would list it, and lies where it is likeliest."""
    ensemble, inside = lessons.ensemble, surface.inside_shares
    followed = [(row, name) for row, name in enumerate(reading.names) if lessons.sheet_weights.get(name)]
    known = [(row, column) for row, name in followed if (column := ensemble.column_of(name)) is not None]
    rows, columns = np.array(known, int).reshape(-1, 2).T
    places = surface.lattice.smoothed(reading.probabilities[rows], np.ones_like(inside), _SHEET_REACH)
    places = (places * inside).reshape(len(rows), inside.size).T
    patch_scores = places / places.max(axis=0, initial=0).clip(1e-20) * reading.presence[rows]
    return PlaceScores(surface, columns, np.zeros((len(surface.windows.boxes), len(rows)), np.float32), patch_scores)


def rough_scores(
    observation: Observation, ensemble: Ensemble, recipe: Recipe, featureless: Sequence[Sequence[int]] = ()
) -> tuple[list[Square], Floats]:
    """The windows, and their rough scores by the reference photos, as windows by species."""
    photo, sources = observation.photo, observation.sources(recipe.tiling.with_pass)
    boxes, estimates = zip(*(source.windows() for source in sources), strict=True)
    context = StagePhoto(photo.quadrat_id, photo.width, photo.height, ensemble.names)
    context = replace(context, boxes=np.array(boxes[0]), vectors=estimates[0])
    scorer = bind_context(rough(recipe.score), context)
    return boxes[0], ensemble.scores(scorer, estimates, featureless)


def _confirming_tiles(
    observation: Observation, lessons: Lessons, frame: Corners | None, windows: list[Square], scores: Floats
) -> list[Square]:
    photo, tiles, is_plant = observation.photo, lessons.recipe.tiling, lessons.ensemble.is_plant
    if not (tiles.confirm and is_plant.any()):
        return []
    # A background is never reported, so it needs no real tile.
    candidates = _with_priors(photo, lessons, scores) * is_plant
    boxes = Confirmer(tiles.confirm, photo.width, photo.height, frame).tiles(windows, candidates)
    sources = observation.sources(tiles)
    return [box for box in boxes if observation.is_in_reach or all(source.has(box) for source in sources)]


def _with_priors(photo: Photo, lessons: Lessons, scores: Floats) -> Floats:
    ensemble, recipe = lessons.ensemble, lessons.recipe
    if recipe.range_prior:
        place = (photo.latitude, photo.longitude, photo.altitude)
        scores = scores * recipe.range_prior(ensemble.index.places, len(ensemble.species), *place)
    return scores * cluster.prior if (cluster := lessons.clusters.get(photo.quadrat_id)) else scores
