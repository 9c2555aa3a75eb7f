"""The second step: what the index and people's work have to teach, fitted once for all of a survey's photos."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import Floats, Mask
from retrieval.base.errors import PhotoError
from retrieval.base.progress import log
from retrieval.inputs.admission import Admission
from retrieval.querying.cover_lessons import CoverLessons
from retrieval.querying.ensemble import Ensemble
from retrieval.querying.observing import Observation, Observer
from retrieval.scoring.priors import region_of
from retrieval.scoring.recipe import Recipe
from retrieval.scoring.rejections import Rejections, Verdict
from retrieval.survey.results import Photo
from retrieval.survey.review import Reviews
from retrieval.survey.survey import Survey
from retrieval.tiling.settings import Tiles

_LATEST_VERDICTS = 20  # of each kind on each species, so that the wait after a mark does not grow with the review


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
    looks: CoverLessons
    verdicts: Mapping[str, Sequence[Verdict]] = field(default_factory=dict)
    rejections: Rejections | None = None
    clusters: Mapping[str, Cluster] = field(default_factory=dict)
    fused_visits: Mapping[str, Floats] = field(default_factory=dict)

    def rejections_for(self, photo: Photo) -> Rejections | None:
        """A photo's own verdicts never change its findings, which they may be compared with."""
        if photo.quadrat_id not in self.verdicts:
            return self.rejections
        others = [one for id, own in self.verdicts.items() if id != photo.quadrat_id for one in own]
        return Rejections(others, self.ensemble.index.typical_cosine)


def learn(ensemble: Ensemble, recipe: Recipe, survey: Survey, reviews: Reviews, observer: Observer) -> Lessons:
    ensemble.check(recipe.score)
    verdicts = dict(_verdicts(ensemble, recipe, survey.plots, reviews, observer))
    return Lessons(
        ensemble,
        recipe,
        _listed(ensemble, survey, reviews),
        _in_place(ensemble, recipe),
        CoverLessons(ensemble.index),
        verdicts,
        Rejections([one for own in verdicts.values() for one in own], ensemble.index.typical_cosine)
        if verdicts
        else None,
        _clusters(ensemble, recipe, survey.plots, observer),
    )


def _listed(ensemble: Ensemble, survey: Survey, reviews: Reviews) -> Mask:
    """What a person has seen and marked grows here, whatever the checklist says."""
    if survey.checklist is None:
        return np.ones(len(ensemble.species), bool)
    # A listed name that had no references may have gained some since.
    later = Admission(survey.checklist.missing)
    listed = np.array([any(label in later for label in one.labels) for one in ensemble.species], bool)
    marked = {mark.name for photo in survey.plots for mark in reviews[photo].marks}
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


def _verdicts(
    ensemble: Ensemble, recipe: Recipe, photos: Sequence[Photo], reviews: Reviews, observer: Observer
) -> Iterator[tuple[str, list[Verdict]]]:
    """Of the finished photos, the latest on each species that one of them rejected."""
    given: dict[tuple[str, bool], list[tuple[str, int]]] = defaultdict(list)
    for number, photo in enumerate(photos):
        if (review := reviews[photo]).finished and not review.sampled:
            for key, verdict in review.verdicts.items():
                given[key, verdict.kind == "rejected"].append((verdict.time, number))
    keys: dict[int, set[str]] = defaultdict(set)
    for (key, _), times in given.items():
        for _time, number in sorted(times)[-_LATEST_VERDICTS:] if (key, True) in given else ():
            keys[number].add(key)
    for number, own_keys in sorted(keys.items()):
        with suppress(PhotoError):  # out of reach, and not in the cache
            observation = observer.observe(photos[number])
            source, verdicts = observation.sources(recipe.tiling)[0], []
            of_grid = dict(zip(*source.grid(), strict=True))
            for item in reviews[observation.photo.model_copy(update={"status": "ok"})].items:
                column = ensemble.column_of(item.name) if item.taxon.key in own_keys else None
                if column is not None and item.finding and item.state != "unsure" and (best := item.finding.tiles[:3]):
                    vectors = [of_grid[at.box] if at.box in of_grid else source.vectors([at.box])[0] for at in best]
                    verdicts.append(Verdict(column, item.is_present, best[0].score, np.stack(vectors)))
            yield photos[number].quadrat_id, verdicts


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
        np.array([ensemble.scores(recipe.score, own).mean(axis=0) for own in vectors]),
        [photo.region or region_of(photo.quadrat_id) for photo in seen],
    )
    return {
        photo.quadrat_id: Cluster(number, tuple(point), clustering.priors[number])
        for photo, point, number in zip(seen, clustering.points.tolist(), clustering.clusters.tolist(), strict=True)
    }
