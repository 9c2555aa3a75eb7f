"""The one way through a photo. `query`, `rescore`, `tune`, `arrays` and the redraw after a click all take it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from retrieval.base.arrays import Floats, one_blas_thread
from retrieval.base.errors import PhotoError
from retrieval.base.streams import cores, map_ahead
from retrieval.cover.blending import sheet_weight
from retrieval.decisions.review import Review, Reviews
from retrieval.querying.cover import cover_of
from retrieval.querying.ensemble import Ensemble
from retrieval.querying.evidence import Evidence, weigh
from retrieval.querying.explaining import Explainer, rounded
from retrieval.querying.findings import Findings, described, select, with_accepted
from retrieval.querying.lessons import Lessons, learn
from retrieval.querying.lists import answered_guesses, species_lists
from retrieval.querying.observing import Observation, Observer
from retrieval.recognition.offsets import Offsets, outcomes_of
from retrieval.results.photo import Photo, Reference, Tile
from retrieval.scoring.pooling import BayesianAverage
from retrieval.scoring.priors import plot_of
from retrieval.scoring.recipe import Recipe
from retrieval.survey.survey import Survey
from retrieval.tiling.frame import misses

_COMPARED_SHEETS = 30


@dataclass(frozen=True)
class Analysis:
    photo: Photo  # a new one, with its findings and cover
    references: dict[str, Reference]  # those that its findings point to
    evidence: Evidence  # in a union, of the last recipe
    observation: Observation


def analyse(observation: Observation, all_lessons: Sequence[Lessons], review: Review) -> Analysis:
    """It changes nothing that it is given. A union has lessons for each recipe, and the last of them maps the cover.

    This photo's verdicts change its cover and suggestions, and not its findings. Other visits' act through the lessons.
    """
    photo, last, explainer = observation.photo, all_lessons[-1], Explainer(all_lessons[0].ensemble)
    if review.frame and misses(review.frame, photo.width, photo.height):
        raise PhotoError(f"its frame lies outside the photo, which is {photo.width} x {photo.height} pixels")
    found, boxes, weights = Findings([], [], []), set(), list[Tile]()
    for lessons in all_lessons:
        evidence = weigh(observation, lessons, review.frame)
        found = found.joined(described(select(evidence, lessons), evidence, lessons, explainer))
        boxes |= set(evidence.boxes)
        weights = weights or _tile_weights(evidence, lessons.recipe)
    cluster = next(filter(None, (lessons.clusters.get(photo.quadrat_id) for lessons in all_lessons)), None)
    results = {
        **found._asdict(),
        "status": "ok" if found.findings else "empty",
        "error": "",
        "tile_count": len(boxes),
        "tile_weights": weights,
        "gave_references": last.ensemble.gave_marks(photo),
        "cluster": cluster and cluster.number,
        "cluster_point": cluster and cluster.point,
    }
    photo = photo.model_copy(update=results)
    review = review.of_results(photo)
    cover, unknown = cover_of(observation, last, evidence, found, review) or (None, [])
    suggestions = with_accepted(found, review, evidence, last.ensemble)
    photo = photo.model_copy(update={"cover": cover, "unknown": unknown, "unsure": suggestions})
    return Analysis(photo, explainer.references, evidence, observation)


class Analyst:
    """Learns once from a whole survey, and then analyses any of its photos."""

    def __init__(
        self,
        ensemble: Ensemble,
        survey: Survey,
        recipe: Recipe,
        reviews: Reviews,
        use_cache: bool = True,
        is_quick_look: bool = False,
    ) -> None:
        """A quick look embeds no new photo, and leaves the listed ones the scores from before the latest marks."""
        if is_quick_look:
            survey = survey.with_photos([photo for photo in survey.plots if photo.is_scored])
        self._reviews, self.observer = reviews, Observer(ensemble.embedders, survey.plots, use_cache)
        learned = (learn(ensemble, member, survey, reviews, self.observer) for member in recipe.union or [recipe])
        fused = (self._with_other_visits(lessons, survey.plots) for lessons in learned)
        weighted = (self._with_sheet_weights(lessons, survey, is_quick_look) for lessons in fused)
        self.lessons = [self._with_lists(lessons, survey, is_quick_look) for lessons in weighted]

    def each(self, photos: Sequence[Photo]) -> Iterator[tuple[Photo, Analysis | PhotoError, bool]]:
        """Each photo, what became of it, and whether it was within reach."""
        tiles = self.lessons[0].recipe.tiling
        # A program's own stages are called in order, and from its own thread.
        has_own = any(lessons.recipe.has_own_stage for lessons in self.lessons)

        def analysed(found: Observation) -> Analysis | PhotoError:
            try:
                return analyse(found, self.lessons, self._reviews[found.photo])
            except PhotoError as error:
                return error

        with one_blas_thread():
            for photo, found, early in self.observer.each_with(photos, tiles, None if has_own else analysed):
                if isinstance(found, PhotoError):
                    yield photo, found, False
                else:
                    yield photo, early or analysed(found), found.is_in_reach

    def _with_other_visits(self, lessons: Lessons, photos: Sequence[Photo]) -> Lessons:
        if lessons.recipe.visits is None:
            return lessons
        plots: dict[str, dict[str, Floats]] = defaultdict(dict)
        for photo, found in self.observer.each(photos, lessons.recipe.tiling):
            if isinstance(found, Observation):
                with suppress(PhotoError):
                    pooled = weigh(found, lessons, self._reviews[found.photo].frame).pooled
                    plots[photo.plot or plot_of(photo.quadrat_id)][photo.quadrat_id] = pooled
        return replace(lessons, plot_scores={id: plot for plot in plots.values() for id in plot})

    def _with_lists(self, lessons: Lessons, survey: Survey, is_quick_look: bool) -> Lessons:
        ensemble, recipe, visits = lessons.ensemble, lessons.recipe, survey.visits
        if not 0 < (threshold := recipe.threshold or 0) < 1 or not (self._reviews.log.by_photo or lessons.outcomes):
            return lessons
        columns = hash((recipe.model_dump_json(), *ensemble.names))
        commits = (index.snapshot.manifest.commit for index in ensemble.indexes)
        version = None if is_quick_look else hash((lessons.digest, *commits, *lessons.sheet_weights.values()))

        def scores(photo: Photo) -> Floats:
            def weighed() -> Floats:
                observation = self.observer.observe(photo)
                return weigh(observation, lessons, self._reviews[observation.photo].frame).pooled

            key = (photo.path, photo.hash, self._reviews[photo].frame, columns)
            # These stages may depend on more than the photo.
            is_fickle = recipe.visits or recipe.cluster_prior or recipe.has_own_stage
            return weighed() if is_fickle else ensemble.memory.get(key, weighed, version)

        lists = list(species_lists(visits, self._reviews, ensemble, recipe.learn.photos, scores))
        guesses = answered_guesses(visits, self._reviews, ensemble, ensemble.column_of)
        outcomes = [*lessons.outcomes, *outcomes_of(lists, threshold), *guesses]
        offsets = Offsets(outcomes, len(ensemble.species), threshold) if outcomes else None
        return replace(lessons, outcomes=outcomes, offsets=offsets)

    def _with_sheet_weights(self, lessons: Lessons, survey: Survey, is_quick_look: bool) -> Lessons:
        """A species that marks or photos can map too follows the sheets only as far as that matches them better."""
        sheets = lessons.sheets
        if sheets is None or not len(sheets.visits) or lessons.sheet_weights.keys() >= set(sheets.names.tolist()):
            return lessons
        visits = {visit.id: visit for visit in survey.visits}
        names, without_sheets = sheets.names.tolist(), replace(lessons, sheets=None)

        def shares(row: int) -> Floats | None:
            """Of the ground in that sheet's visit, by the map that it would have without the sheets."""
            with suppress(PhotoError, KeyError):
                observations = map(self.observer.recall, visits[sheets.visits[row]].photos)
                covers = [
                    analyse(seen, [without_sheets], self._reviews[seen.photo]).photo.cover for seen in observations
                ]
                percents = sum((Counter(cover.percentages()) for cover in covers if cover), Counter[str]())
                return np.array([percents[name] for name in names]) / (100 * len(covers))
            return None

        def weights() -> dict[str, float]:
            rows = range(0, len(sheets.visits), ceil(len(sheets.visits) / _COMPARED_SHEETS))
            with one_blas_thread():
                mapped = dict(
                    zip(rows, map_ahead(shares, rows, 1 if lessons.recipe.has_own_stage else cores()), strict=True)
                )
            if not (kept := {row: found for row, found in mapped.items() if found is not None}):
                return {}
            compared = np.array(list(kept.values())), sheets.held_out_shares[list(kept)], sheets.true_shares[list(kept)]
            return {name: sheet_weight(*(array[:, column] for array in compared)) for column, name in enumerate(names)}

        version = None if is_quick_look else (lessons.digest, lessons.ensemble.index.snapshot.manifest.commit)
        found = lessons.ensemble.memory.get(("sheet weights", lessons.recipe.model_dump_json()), weights, version)
        return replace(lessons, sheet_weights={**found, **lessons.sheet_weights})


def _tile_weights(evidence: Evidence, recipe: Recipe) -> list[Tile]:
    if not isinstance(recipe.pool, BayesianAverage):
        return []
    weights = zip(evidence.boxes, recipe.pool.tile_weights(evidence.scores), strict=True)
    return [Tile(box=box, score=rounded(weight)) for box, weight in weights]
