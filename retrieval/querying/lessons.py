"""The second step: what the index and people's work have to teach, fitted once for all of a survey's photos."""

import zlib
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import Floats, Mask, one_blas_thread
from retrieval.base.errors import PhotoError
from retrieval.base.progress import log
from retrieval.cover.mapper import Mapper
from retrieval.cover.sheet_model import SheetModel
from retrieval.decisions.points import Point
from retrieval.decisions.review import Reviews
from retrieval.inputs.admission import Admission
from retrieval.querying.carried import ELSEWHERE, from_other_projects
from retrieval.querying.ensemble import Ensemble
from retrieval.querying.examples import Gatherer
from retrieval.querying.field_sheets import sheet_model
from retrieval.querying.observing import Observation, Observer
from retrieval.recognition.labelled import Marks, Verdicts
from retrieval.recognition.offsets import Offsets, Outcome
from retrieval.recognition.recogniser import Recogniser
from retrieval.results.photo import Photo
from retrieval.scoring.own_stages import StagePhoto, bind_context
from retrieval.scoring.priors import region_of
from retrieval.scoring.recipe import Recipe
from retrieval.scoring.scorers import nothing_weight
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
    in_range: Mask  # not ruled out by geography
    marks: Marks  # of the first index, as for the next
    verdicts: Verdicts
    recognisers: Sequence[Recogniser | None]  # for each index that has labelled places
    featureless: Sequence[Sequence[int]]  # for each index, the numbers of marks with no patches, which count as photos
    mapper: Mapper
    digest: int  # differs wherever the labelled places do
    visit_of: Mapping[str, str]
    clusters: Mapping[str, Cluster]
    sheets: SheetModel | None
    # The rest is learned from what the photos score under the lessons above.
    sheet_weights: Mapping[str, float]  # how far each species' cover follows the sheets; none is 0
    outcomes: Sequence[Outcome]
    plot_scores: Mapping[str, Mapping[str, Floats]] = field(default_factory=dict)  # of each photo of a photo's plot
    offsets: Offsets | None = None


def learn(
    ensemble: Ensemble,
    recipe: Recipe,
    survey: Survey,
    reviews: Reviews,
    observer: Observer,
    undecided: Mapping[str, Sequence[Point]] | None = None,
    held_out: Set[str] = frozenset(),
) -> Lessons:
    """`undecided` are further points, by photo. Marks and points don't teach on photos whose keys are `held_out`."""
    ensemble.check(recipe.score)
    visits, digest = survey.visits, 0
    carried = from_other_projects(ensemble.index, survey.picture_keys())
    models = [sheet_model(ensemble, recipe, visits, reviews, observer), *(other.sheets for other in reversed(carried))]
    sheets = next((model for model in models if model and model.is_useful), None)
    if sheets:
        ensemble = ensemble.with_species(sheets.names.tolist())
        sheets = replace(sheets, names=np.array(list(map(ensemble.map_name, sheets.names.tolist()))))
    gatherers = [Gatherer(ensemble, member, recipe.tiling, observer) for member in range(len(ensemble.indexes))]
    gathered = []
    for gatherer in gatherers:
        marks = gatherer.marks(survey.plots, reviews, undecided)
        marks = marks.take(~np.isin(marks.photos, list(held_out)))
        verdicts = gatherer.verdicts(visits, reviews)
        is_taught = len(marks) or len(verdicts)
        unlabelled = gatherer.unlabelled(survey.plots, reviews, recipe.learn) if is_taught else gatherer.no_sample
        gathered.append((marks, verdicts, unlabelled))
        for array in (marks.names, marks.features.colours, unlabelled.features.colours, *vars(verdicts).values()):
            digest = zlib.crc32(array.tobytes(), digest)
    marks, verdicts, unlabelled = gathered[0]
    sheet_names = sheets.names.tolist() if sheets else []
    digest = zlib.crc32(sheets.intercepts.tobytes(), digest) if sheets else digest
    # Until the sheets have been compared with the map, they map only the species that nothing else can.
    sheet_weights = {name: 1.0 for name in sheet_names if name not in marks.names and not ensemble.has_photos_of(name)}
    outcomes = [
        Outcome(ELSEWHERE, column, score, is_found, miss_rate)
        for other in carried
        for name, score, is_found, miss_rate in other.outcomes
        if (column := ensemble.column_of(name)) is not None
    ]
    with one_blas_thread():
        recognisers = [
            Recogniser(
                *examples, ensemble.column_of, ensemble.has_photos_of, nothing_weight(recipe.score), recipe.learn
            )
            if len(examples[2])
            else None
            for examples in gathered
        ]
        mapper = Mapper(marks, unlabelled.features, recipe.cover, recipe.classifier)
    return Lessons(
        ensemble,
        recipe,
        _listed(ensemble, survey, reviews, sheet_names),
        _in_range(ensemble, recipe),
        marks,
        verdicts,
        recognisers,
        [gatherer.featureless for gatherer in gatherers],
        mapper,
        digest,
        {photo.quadrat_id: visit.id for visit in visits for photo in visit.photos},
        _clusters(ensemble, recipe, survey.plots, observer),
        sheets,
        sheet_weights,
        outcomes,
    )


def _listed(ensemble: Ensemble, survey: Survey, reviews: Reviews, on_sheets: Sequence[str]) -> Mask:
    """What a person has marked or put on a field sheet grows here, whatever the checklist says."""
    if survey.checklist is None:
        return np.ones(len(ensemble.species), bool)
    # A listed name that had no references may have gained some since.
    later = Admission(survey.checklist.missing)
    listed = np.array([any(label in later for label in species.labels) for species in ensemble.species], bool)
    marked = {mark.name for photo in survey.plots for mark in reviews[photo].marks}
    marked |= {point.name for photo in survey.plots if not reviews[photo].sampled for point in reviews[photo].points}
    listed[ensemble.columns_of([*survey.checklist.species, *marked, *on_sheets])] = True
    return listed


def _in_range(ensemble: Ensemble, recipe: Recipe) -> Mask:
    if recipe.place is None:
        return np.ones(len(ensemble.species), bool)
    places = ensemble.index.places
    in_range = recipe.place(places, len(ensemble.species))
    unplaced = len(in_range) - len(np.unique(places.columns[~np.isnan(places.latitudes + places.longitudes)]))
    log.info("Place: %d species ruled out; %d kept for having no coordinates.", (~in_range).sum(), unplaced)
    return in_range


def _clusters(ensemble: Ensemble, recipe: Recipe, photos: Sequence[Photo], observer: Observer) -> dict[str, Cluster]:
    if recipe.cluster_prior is None:
        return {}
    whole, seen, vectors = Tiles(grids=["1"]), [], []
    for photo, found in observer.each(sorted(photos, key=lambda photo: photo.path), whole):
        if isinstance(found, Observation):
            with suppress(PhotoError):
                vectors.append([source.grid()[1] for source in found.sources(whole)])
                seen.append(photo)

    def mean_scores(by_model: list[Floats]) -> Floats:
        context = StagePhoto("", 0, 0, ensemble.names, vectors=by_model[0])
        return ensemble.scores(bind_context(recipe.score, context), by_model).mean(axis=0)

    clustering = recipe.cluster_prior(
        np.array([by_model[0].mean(axis=0) for by_model in vectors]),
        np.array(list(map(mean_scores, vectors))),
        [photo.region or region_of(photo.quadrat_id) for photo in seen],
    )
    return {
        photo.quadrat_id: Cluster(number, tuple(point), clustering.priors[number])
        for photo, point, number in zip(seen, clustering.points.tolist(), clustering.clusters.tolist(), strict=True)
    }
