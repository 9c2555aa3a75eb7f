"""Gathering what is learned from: marks and named points, verdicts, and an unlabelled sample of the survey."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain, islice
from typing import NamedTuple, TypeVar

import numpy as np

from retrieval.base.arrays import Floats, unit
from retrieval.base.errors import PhotoError
from retrieval.decisions.kinds import Marked
from retrieval.decisions.points import Point
from retrieval.decisions.review import Review, Reviews
from retrieval.index.marks import StoredMark
from retrieval.querying.carried import Carried, from_other_projects
from retrieval.querying.ensemble import Ensemble
from retrieval.querying.observing import Observation, Observer
from retrieval.querying.upgrading import earlier_features
from retrieval.recognition.labelled import Marks, Verdicts
from retrieval.recognition.survey_sample import SurveySample
from retrieval.results.photo import Photo
from retrieval.results.visits import Visit
from retrieval.scoring.learning import Learning
from retrieval.tiling.frame import Corners
from retrieval.tiling.layouts import Square
from retrieval.tiling.patches import narrowed
from retrieval.tiling.settings import Tiles
from retrieval.tiling.surface import Features

_PLACES_A_PHOTO = 128
_CROP_SHARE = 0.25
Value = TypeVar("Value")
Labelled = TypeVar("Labelled", Marks, Verdicts)


class _Mark(NamedTuple):
    features: Features
    name: str
    is_plant: bool
    photo: str


class Gatherer:
    """For one index of an ensemble. The survey's own decisions teach the first."""

    def __init__(self, ensemble: Ensemble, member: int, tiles: Tiles, observer: Observer) -> None:
        self._ensemble, self._member, self._observer = ensemble, member, observer
        self._index, self._tiles = ensemble.indexes[member], tiles.with_pass
        no_vectors = narrowed(np.empty((0, self._index.model.dimensions), np.float32))
        self._nothing = Features(no_vectors, no_vectors, np.empty((0, 3), np.float32))
        self._carried: list[Carried] | None = None
        self.no_sample = SurveySample(self._nothing, Learning())
        self.featureless: list[int] = []  # the numbers of the index's marks that `marks` had to leave out

    def marks(
        self, photos: Sequence[Photo], reviews: Reviews, undecided: Mapping[str, Sequence[Point]] | None = None
    ) -> Marks:
        """The decisions count before the index has heard of them, so that a map can be redrawn at once.

        `undecided` are further points, by photo.
        """
        found: dict[str, _Mark] = {}
        decided = set()
        for review in [] if self._member else [reviews[photo] for photo in photos]:
            found |= dict(self._decided(review, (undecided or {}).get(review.latest.quadrat_id, ())))
            # Where a decision does not say where its mark is, the index does.
            history = review.mark_history.items()
            decided |= {hash for hash, said in history if hash in found or not isinstance(said.decision, Marked)}
        found |= dict(self._stored(decided))
        settled = found.keys() | decided
        self.featureless = [number for number, mark in enumerate(self._index.marks) if mark.hash not in settled]
        # A point's hash says when it was drawn, and this order does not.
        hashes = sorted(found, key=lambda hash: zlib.crc32(hash.encode()))
        marks = [self._with_crop(hash, found[hash]) for hash in hashes]
        marked = Marks(
            Features.joined([self._nothing, *(mark.features for mark in marks)]),
            np.array([self._ensemble.map_name(mark.name) for mark in marks], str),
            np.array([mark.is_plant for mark in marks], bool),
            np.array([mark.photo for mark in marks], str),
            np.array([hash in self._index.crops for hash in hashes], bool),
        )
        return Marks.joined([marked, *(self._renamed(carried.points) for carried in self.carried(photos))])

    def carried(self, photos: Iterable[Photo]) -> list[Carried]:
        """What other projects have kept in the index."""
        if self._carried is None:
            self._carried = from_other_projects(self._index, {photo.key for photo in photos})
        return self._carried

    def _renamed(self, labelled: Labelled) -> Labelled:
        return replace(labelled, names=np.array(list(map(self._ensemble.map_name, labelled.names.tolist())), str))

    def verdicts(self, visits: Sequence[Visit], reviews: Reviews) -> Verdicts:
        """The latest come first. A photo that is out of reach and not cached gives none."""
        rows = []
        for visit in [] if self._member else visits:
            for photo in visit.photos:
                if tiles := reviews[photo].judged_tiles:
                    with suppress(PhotoError):
                        observation = self._observer.recall_or_observe(photo)
                        for tile in tiles:
                            context = self._kept(observation, tile.box, partial(self._context, observation, tile.box))
                            rows.append((tile, context, visit.id))
        rows.sort(key=lambda row: -row[0].clock)
        judged = Verdicts(
            np.vstack([self._nothing.contexts, *(context for _, context, _ in rows)]),
            np.array([self._ensemble.map_name(tile.name) for tile, _, _ in rows], str),
            np.array([tile.is_rejected for tile, _, _ in rows], bool),
            np.array([visit for _, _, visit in rows], str),
        )
        photos = (photo for visit in visits for photo in visit.photos)
        return Verdicts.joined([judged, *(self._renamed(carried.verdicts) for carried in self.carried(photos))])

    def unlabelled(self, photos: Sequence[Photo], reviews: Reviews, settings: Learning) -> SurveySample:
        """Places from some of the photos. A small survey is made up with marked photos, to show what is usual."""
        count = settings.photos
        shuffled = sorted(photos, key=lambda photo: zlib.crc32(photo.quadrat_id.encode()))
        known = {key for photo in photos for key in (photo.path, photo.identity)}
        marked = {str(mark.photo) for mark in self._index.marks if mark.identity not in known} - known
        others = (Photo(quadrat_id="", path=path) for path in sorted(marked))
        samples: dict[str, Features] = {}
        sources = []
        for photo in islice(chain(shuffled, others), 2 * count):
            if len(samples) == count:
                break
            with suppress(PhotoError):
                observation = self._observer.recall_or_observe(photo)
                frame = reviews[observation.photo].frame if photo.quadrat_id else None
                sample = self._kept(observation, ("sample", frame), partial(self._sample, observation, frame))
                samples[observation.photo.key] = sample
                sources.append((observation.photo.hash, frame))

        def joined() -> SurveySample:
            return SurveySample(Features.joined([self._nothing, *samples.values()]), settings)

        version = (self._index.model.fingerprint, self._tiles_key, settings, sources)
        return self._ensemble.memory.get(("survey sample", self._member), joined, version)

    def _decided(self, review: Review, undecided: Sequence[Point]) -> Iterator[tuple[str, _Mark]]:
        """Marks always teach. Points do not on a photo of the blind sample, which measures the machine."""
        points = [
            Point(mark.hash, mark.box, mark.name, mark.background, is_random=False)
            for mark in review.marks
            if not self._index.snapshot.is_shelved(mark.hash, mark.name)
        ]
        marked = {mark.box for mark in review.marks}  # a new species' first point is a mark too
        if not review.sampled:
            points += [point for point in (*review.points, *undecided) if point.name and point.box not in marked]
        places = {
            point.hash: (point.box, self._ensemble.is_plant_on_map(point.name, point.background))
            for point in points
            if point.box
        }
        # The index took its features with no frame, so what lies outside that has tinted them.
        unstored = {hash: place for hash, place in places.items() if review.frame or not self._is_current(hash)}
        observed = self._observed(review.latest, review.frame, unstored)
        for point in points:
            if features := observed.get(point.hash) or self._stored_features(point.hash):
                yield point.hash, _Mark(features, point.name, places[point.hash][1], review.latest.key)

    def _stored(self, decided: Set[str]) -> Iterator[tuple[str, _Mark]]:
        """The marks that came from a table or from another survey."""
        marks = [mark for mark in self._index.marks if mark.hash not in decided]
        outdated = defaultdict(list)
        for mark in marks:
            if not self._is_current(mark.hash):
                outdated[mark.photo].append(mark)
        observed: dict[str, Features] = {}
        for path, on_photo in outdated.items():
            with suppress(PhotoError):
                photo = self._observer.observe(Photo(quadrat_id="", path=str(path))).photo
                places = {
                    mark.hash: (photo.upright.box(mark.box, mark.turn), self._is_plant(mark))
                    for mark in on_photo
                    if mark.is_on(photo.identity, photo.hash, path)
                }
                observed |= self._observed(photo, None, places)
        for mark in marks:
            if features := observed.get(mark.hash) or self._stored_features(mark.hash):
                name = self._index.snapshot.species[mark.species].name
                yield mark.hash, _Mark(features, name, self._is_plant(mark), mark.identity or mark.photo_hash)

    def _with_crop(self, hash: str, mark: _Mark) -> _Mark:
        """The index also holds the model's own vector of a mark's square, whose errors differ from the windows'."""
        if (crop := self._index.crops.get(hash)) is None:
            return mark
        contexts = unit((1 - _CROP_SHARE) * mark.features.contexts + _CROP_SHARE * unit(narrowed(crop)))
        return mark._replace(features=mark.features._replace(contexts=contexts))

    def _is_plant(self, mark: StoredMark) -> bool:
        species = self._index.snapshot.species[mark.species]
        return self._ensemble.is_plant_on_map(species.name, species.background)

    def _is_current(self, hash: str) -> bool:
        """Whether the index holds all of the mark's features."""
        return hash in self._index.contexts

    def _stored_features(self, hash: str) -> Features | None:
        index = self._index
        stored = (index.contexts[hash], *index.looks[hash]) if self._is_current(hash) else earlier_features(index, hash)
        if stored is None:
            return None
        context, patch, colour = stored
        return Features(unit(narrowed(context))[None], narrowed(patch)[None], np.array([colour]))

    def _observed(
        self, photo: Photo, frame: Corners | None, places: Mapping[str, tuple[Square, bool]]
    ) -> dict[str, Features]:
        """None at all where the photo is out of reach and not cached."""
        with suppress(PhotoError):
            if places:
                observation = self._observer.recall_or_observe(photo)
                return {
                    hash: self._kept(observation, (place, frame), partial(self._features, observation, frame, *place))
                    for hash, place in places.items()
                }
        return {}

    def _kept(self, observation: Observation, what: object, make: Callable[[], Value]) -> Value:
        return self._ensemble.memory.get(
            (observation.photo.hash, self._index.model.fingerprint, self._tiles_key, what), make
        )

    @cached_property
    def _tiles_key(self) -> tuple[object, ...]:
        return self._tiles.grids[0], self._tiles.detail, *(self._tiles.confirm.windows if self._tiles.confirm else ())

    def _features(self, observation: Observation, frame: Corners | None, box: Square, is_plant: bool) -> Features:
        return observation.surface(self._tiles, self._member, frame).features(box, is_plant)

    def _context(self, observation: Observation, box: Square) -> Floats:
        return observation.windows(self._tiles, self._member).contexts([box])

    def _sample(self, observation: Observation, frame: Corners | None) -> Features:
        return observation.surface(self._tiles, self._member, frame).sample(_PLACES_A_PHOTO)
