"""The third step: how much speaks for each species at each place of a photo."""

from dataclasses import dataclass, field, replace

import numpy as np

from retrieval.base.arrays import Floats, unit
from retrieval.querying.lessons import Lessons
from retrieval.querying.observing import Observation
from retrieval.querying.taught_map import OwnMark, TaughtMap
from retrieval.scoring.offsets import shifted
from retrieval.scoring.own_stages import StagePhoto, told
from retrieval.scoring.scorers import Combined, rough
from retrieval.survey.results import Photo
from retrieval.survey.review import Review
from retrieval.tiling.confirming import Confirmer, inside
from retrieval.tiling.frame import Corners
from retrieval.tiling.layouts import Square
from retrieval.tiling.patches import narrowed
from retrieval.tiling.sources import TileSource

USUAL_THRESHOLD = 0.5  # where the recipe has none
_FEWEST_TILES_FOR_COVER = 64  # a recipe that makes no pass needs one for cover, which would slow a lighter one too much


@dataclass(frozen=True)
class Evidence:
    """Species are the ensemble's columns."""

    boxes: list[Square]  # real tiles only: the grid, and then those that confirm
    vectors: Floats  # of the first model
    scores: Floats  # tiles by species
    pooled: Floats  # one score a species
    facts: StagePhoto  # for a program's own stages
    taught: TaughtMap | None = None  # of the first model
    # For the species whose score is the map's and not a tile's, its best places.
    stands: dict[int, list[tuple[Square, float]]] = field(default_factory=dict)


def weigh(observation: Observation, lessons: Lessons, review: Review) -> Evidence:
    """Of the review, only the frame and the marks count."""
    photo, ensemble, recipe = observation.photo, lessons.ensemble, lessons.recipe
    sources = observation.sources(recipe.tiling)
    facts = StagePhoto(photo.quadrat_id, photo.width, photo.height, ensemble.names)
    grid = told(recipe.boxes, facts)(photo.width, photo.height) if recipe.boxes else sources[0].boxes
    kept = inside(grid, review.frame)
    boxes = [grid[at] for at in kept]
    more = [box for box in _confirming(observation, sources, lessons, review.frame, facts) if box not in boxes]
    firsts = (source.vectors(boxes) if recipe.boxes else source.grid()[1][kept] for source in sources)
    vectors = [np.concatenate([first, source.vectors(more)]) for first, source in zip(firsts, sources, strict=True)]
    boxes += more
    facts = replace(facts, boxes=np.array(boxes), vectors=vectors[0])
    scores = ensemble.scores(told(recipe.score, facts), vectors, lessons.lookless)
    if isinstance(recipe.score, Combined):
        scores = recipe.score.lifted_where_split(scores, ensemble.genera)
    scores = _with_priors(photo, lessons, scores)
    maps = [
        taught_map(observation, lessons, member, review) if _has_map(observation, lessons, member) else None
        for member in range(len(sources))
    ]
    if maps[0] and lessons.learners[0] and scores.any():
        scores = scores * _left_by_marks(maps[0], boxes, vectors[0], lessons)
    pooled = told(recipe.pool, facts := replace(facts, scores=scores))(scores)
    if recipe.visits and (plot := lessons.plot_scores.get(photo.quadrat_id)):
        others = (own for id, own in plot.items() if id != photo.quadrat_id)
        pooled = told(recipe.visits, facts)(np.stack([pooled, *others]))
    evidence = Evidence(boxes, vectors[0], scores, pooled, facts, maps[0])
    for taught in filter(None, maps):
        evidence = _with_stands(evidence, taught, lessons)
    if lessons.offsets is None:
        return evidence
    offsets = lessons.offsets.of(lessons.visit_of.get(photo.quadrat_id, ""))
    return replace(evidence, scores=shifted(scores, offsets), pooled=shifted(evidence.pooled, offsets))


def _with_priors(photo: Photo, lessons: Lessons, scores: Floats) -> Floats:
    ensemble, recipe = lessons.ensemble, lessons.recipe
    if recipe.range_prior:
        place = (photo.latitude, photo.longitude, photo.altitude)
        scores = scores * recipe.range_prior(ensemble.index.places, len(ensemble.species), *place)
    return scores * cluster.prior if (cluster := lessons.clusters.get(photo.quadrat_id)) else scores


def _confirming(
    observation: Observation, sources: list[TileSource], lessons: Lessons, frame: Corners | None, facts: StagePhoto
) -> list[Square]:
    photo, ensemble, recipe = observation.photo, lessons.ensemble, lessons.recipe
    if not (recipe.tiling.confirm and ensemble.is_plant.any()):
        return []
    windows, estimates = zip(*(source.windows() for source in sources), strict=True)
    scorer = told(rough(recipe.score), replace(facts, boxes=np.array(windows[0]), vectors=estimates[0]))
    scores = ensemble.scores(scorer, estimates, lessons.lookless)
    confirmer = Confirmer(recipe.tiling.confirm, photo.width, photo.height, frame)
    # A background is never reported, so it needs no real tile.
    boxes = confirmer.tiles(windows[0], _with_priors(photo, lessons, scores) * ensemble.is_plant)
    return [box for box in boxes if observation.is_in_reach or all(source.has(box) for source in sources)]


def _has_map(observation: Observation, lessons: Lessons, member: int) -> bool:
    """In an ensemble, cover is the first index's work. The others' marks still find species."""
    recipe, tiles = lessons.recipe, len(observation.sources(lessons.recipe.tiling)[0].boxes)
    is_wanted = recipe.tiles.confirm or recipe.boxes or tiles >= _FEWEST_TILES_FOR_COVER
    return bool(lessons.learners[member] or (is_wanted and not member))


def taught_map(observation: Observation, lessons: Lessons, member: int, review: Review) -> TaughtMap:
    tiles, learner, ensemble = lessons.recipe.tiling, lessons.learners[member], lessons.ensemble
    marks = [
        OwnMark(ensemble.map_name(one.name), ensemble.is_plant_on_map(one.name, one.background), one.box)
        for one in review.marks_with(ensemble.marks_on(observation.photo, member))
    ]
    return TaughtMap(observation.surface(tiles, member), learner, lessons.recipe.learn, marks, review.frame)


def _left_by_marks(taught: TaughtMap, boxes: list[Square], vectors: Floats, lessons: Lessons) -> Floats:
    """Tiles by species: the share of what each tile shows that is not surely something else that was marked."""
    seeds = taught.seeds(boxes, unit(narrowed(vectors)), taught.shares[True] + taught.shares[False])
    left = np.ones((len(boxes), len(lessons.ensemble.species)), np.float32)
    for is_plant, named in taught.named.items():
        sure = named.chances * named.margins.clip(0, 1) * taught.shares[is_plant]
        taken = seeds.reshape(len(boxes), -1) @ sure.reshape(len(sure), seeds[0].size).T
        left -= taken.sum(axis=1, keepdims=True)
        for name, own in zip(named.names, taken.T, strict=True):
            if (column := lessons.ensemble.column_of(name)) is not None:
                left[:, column] += own
    return left.clip(0, 1)


def _with_stands(evidence: Evidence, taught: TaughtMap, lessons: Lessons) -> Evidence:
    """A place at its species' bar scores the threshold, so a species is reported wherever the map shows it."""
    threshold = USUAL_THRESHOLD if lessons.recipe.threshold is None else lessons.recipe.threshold
    scale = (-1, 0, 1), (0, threshold, 1 if threshold < 1 else 2 * threshold)
    pooled, stands = evidence.pooled.astype(float), dict(evidence.stands)
    bests = np.interp(taught.named[True].margins.max(axis=(1, 2)), *scale)
    for number, (name, best) in enumerate(zip(taught.named[True].names, bests, strict=True)):
        if (column := lessons.ensemble.column_of(name)) is not None and best > pooled[column]:
            pooled[column] = best
            stands[column] = [(box, float(np.interp(margin, *scale))) for box, margin in taught.stands(number)]
    return replace(evidence, pooled=pooled, stands=stands)
