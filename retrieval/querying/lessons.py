"""The second step: what the index and people's work have to teach, fitted once for all of a survey's photos."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import Floats, Mask, one_blas_thread
from retrieval.base.errors import PhotoError
from retrieval.base.progress import log
from retrieval.inputs.admission import Admission
from retrieval.querying.ensemble import Ensemble
from retrieval.querying.examples import Gatherer
from retrieval.querying.observing import Observation, Observer
from retrieval.scoring.learner import Examples, Learner, fit
from retrieval.scoring.offsets import Offsets
from retrieval.scoring.own_stages import StagePhoto, told
from retrieval.scoring.priors import region_of
from retrieval.scoring.recipe import Recipe
from retrieval.survey.results import Photo
from retrieval.survey.review import Reviews
from retrieval.survey.survey import Survey
from retrieval.tiling.settings import Tiles


class Cluster(NamedTuple):
    number: int
    point: tuple[float, float]
    prior: Floats


@dataclass(frozen=True)
class Lessons:
    """For one recipe. Species are the ensemble's columns, and photos go by their ids."""

    ensemble: Ensemble
    recipe: Recipe
    listed: Mask  # these may be reported; the others still compete, so that a short checklist forces nothing
    in_place: Mask
    learners: Sequence[Learner | None]  # for each index that has marks
    lookless: Sequence[Sequence[int]]  # for each index, the places among its marks of those that no learner has
    examples: Examples | None  # that the first learner was fitted to
    clusters: Mapping[str, Cluster]
    # The rest is learned from what the photos score under the lessons above.
    plot_scores: Mapping[str, Mapping[str, Floats]] = field(default_factory=dict)  # of each photo of a photo's plot
    offsets: Offsets | None = None
    visit_of: Mapping[str, str] = field(default_factory=dict)


def learn(ensemble: Ensemble, recipe: Recipe, survey: Survey, reviews: Reviews, observer: Observer) -> Lessons:
    ensemble.check(recipe.score)
    gatherers = [Gatherer(ensemble, member, recipe.tiling, observer) for member in range(len(ensemble.indexes))]
    all_examples = [gatherer.examples(survey.plots, reviews) for gatherer in gatherers]
    learners = [fitted(*pair, survey.plots, recipe) for pair in zip(gatherers, all_examples, strict=True)]
    return Lessons(
        ensemble,
        recipe,
        _listed(ensemble, survey, reviews),
        _in_place(ensemble, recipe),
        learners,
        [gatherer.lookless for gatherer in gatherers],
        all_examples[0],
        _clusters(ensemble, recipe, survey.plots, observer),
    )


def fitted(gatherer: Gatherer, examples: Examples | None, photos: Sequence[Photo], recipe: Recipe) -> Learner | None:
    crowd = gatherer.crowd(photos, recipe.learn.photos) if examples else []
    with one_blas_thread():
        return fit(examples, crowd, recipe.learn) if examples and crowd else None


def _listed(ensemble: Ensemble, survey: Survey, reviews: Reviews) -> Mask:
    """What a person has seen and marked grows here, whatever the checklist says."""
    if survey.checklist is None:
        return np.ones(len(ensemble.species), bool)
    # A listed name that had no references may have gained some since.
    later = Admission(survey.checklist.missing)
    listed = np.array([any(label in later for label in one.labels) for one in ensemble.species], bool)
    marked = {mark.name for photo in survey.plots for mark in reviews[photo].marks}
    marked |= {one.name for photo in survey.plots if not reviews[photo].sampled for one in reviews[photo].points}
    listed[ensemble.columns_of([*survey.checklist.species, *marked])] = True
    return listed


def _in_place(ensemble: Ensemble, recipe: Recipe) -> Mask:
    if recipe.place is None:
        return np.ones(len(ensemble.species), bool)
    places = ensemble.index.places
    in_place = recipe.place(places, len(ensemble.species))
    unplaced = len(in_place) - len(np.unique(places.columns[~np.isnan(places.latitudes + places.longitudes)]))
    log.info("Place: %d species ruled out; %d kept for having no coordinates.", (~in_place).sum(), unplaced)
    return in_place


def _clusters(ensemble: Ensemble, recipe: Recipe, photos: Sequence[Photo], observer: Observer) -> dict[str, Cluster]:
    if recipe.cluster_prior is None:
        return {}
    whole, seen, vectors = Tiles(grids=["1"]), [], []
    for photo, found in observer.each(sorted(photos, key=lambda photo: photo.path), whole):
        if isinstance(found, Observation):
            with suppress(PhotoError):
                vectors.append([source.grid()[1] for source in found.sources(whole)])
                seen.append(photo)
    clustering = recipe.cluster_prior(
        np.array([own[0].mean(axis=0) for own in vectors]),
        np.array(
            [
                ensemble.scores(told(recipe.score, StagePhoto("", 0, 0, ensemble.names, vectors=own[0])), own).mean(
                    axis=0
                )
                for own in vectors
            ]
        ),
        [photo.region or region_of(photo.quadrat_id) for photo in seen],
    )
    return {
        photo.quadrat_id: Cluster(number, tuple(point), clustering.priors[number])
        for photo, point, number in zip(seen, clustering.points.tolist(), clustering.clusters.tolist(), strict=True)
    }
