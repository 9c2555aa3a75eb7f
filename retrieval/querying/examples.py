"""What the learner is fitted to: the looks of all marks and named points, and a sample of the photos themselves."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import Floats, unit
from retrieval.base.errors import PhotoError
from retrieval.index.marks import StoredMark
from retrieval.querying.ensemble import Ensemble
from retrieval.querying.observing import Observation, Observer
from retrieval.scoring.learner import Examples
from retrieval.survey.points import Point
from retrieval.survey.results import Photo
from retrieval.survey.review import Review, Reviews
from retrieval.tiling.layouts import Square
from retrieval.tiling.patches import narrowed
from retrieval.tiling.settings import ONE_PASS, Tiles
from retrieval.tiling.surface import GREEN, Look

_PLACES_A_PHOTO = 128


class _Example(NamedTuple):
    look: Look
    name: str
    is_plant: bool
    photo: str
    is_drawn: bool = False


class Gatherer:
    """For one index of an ensemble. The survey's own marks and points teach the first."""

    def __init__(self, ensemble: Ensemble, member: int, tiles: Tiles, observer: Observer) -> None:
        self._ensemble, self._member, self._observer = ensemble, member, observer
        self._index, self._tiles = ensemble.indexes[member], tiles if tiles.confirm else ONE_PASS
        self._is_plant = ensemble.is_plant_on_map
        self.lookless: list[int] = []  # the places among the index's marks of those that it found no look for

    def examples(
        self, photos: Sequence[Photo], reviews: Reviews, more: Mapping[str, Sequence[Point]] | None = None
    ) -> Examples | None:
        """The decisions count before the index has heard of them, so that a map can be redrawn at once.

        `more` are points that are yet to be decided, by photo.
        """
        own, more = [] if self._member else [reviews[photo] for photo in photos], more or {}
        found = {
            hash: one for review in own for hash, one in self._decided(review, more.get(review.latest.quadrat_id, ()))
        }
        history = {hash: said.decision for review in own for hash, said in review.mark_history.items()}
        # A decision of format 1 does not say where its mark is, and then the index does.
        decided = {hash for hash, decision in history.items() if hash in found or decision.kind != "reference"}
        found |= dict(self._stored(decided))
        settled = found.keys() | decided
        self.lookless = [at for at, mark in enumerate(self._index.marks) if mark.hash not in settled]
        if not found:
            return None
        looks, names, is_plant, keys, is_drawn = zip(*(found[hash] for hash in sorted(found)), strict=True)
        now = {name: self._ensemble.map_name(name) for name in set(names)}
        return Examples(
            Look(*(np.array(part, np.float32) for part in zip(*looks, strict=True))),
            [now[name] for name in names],
            np.array(is_plant),
            np.unique(keys, return_inverse=True)[1],
            np.array(is_drawn),
        )

    def _decided(self, review: Review, more: Sequence[Point]) -> Iterator[tuple[str, _Example]]:
        """A photo that measures the machine must not teach it."""
        marks = [Point(one.hash, one.box, one.name, one.background, is_drawn=False) for one in review.marks]
        marked = {one.box for one in marks}  # a new species' first point is a mark too
        points = marks + [
            one for one in (*review.points, *more) if one.name and one.box not in marked and not review.sampled
        ]
        places = {one.hash: (one.box, self._is_plant(one.name, one.background)) for one in points if one.box}
        unstored = [hash for hash in places if not self._has_look(hash)]
        looks = dict(zip(unstored, self._looks_on(review.latest, [places[hash] for hash in unstored]), strict=False))
        for one in points:
            if look := looks.get(one.hash) or self._stored_look(one.hash):
                yield one.hash, _Example(look, one.name, places[one.hash][1], review.latest.key, one.is_drawn)

    def _stored(self, decided: Set[str]) -> Iterator[tuple[str, _Example]]:
        """The marks that came from a table or from another survey."""
        marks, earlier = [mark for mark in self._index.marks if mark.hash not in decided], defaultdict(list)
        for mark in marks:
            if not self._has_look(mark.hash):
                earlier[mark.photo].append(mark)
        anew = {hash: look for own in earlier.values() for hash, look in self._looks_from_photo(own)}
        for mark in marks:
            if look := anew.get(mark.hash) or self._stored_look(mark.hash):
                species = self._index.snapshot.species[mark.species]
                is_plant = self._is_plant(species.name, species.background)
                yield mark.hash, _Example(look, species.name, is_plant, mark.identity or mark.photo_hash)

    def crowd(self, photos: Sequence[Photo], count: int) -> list[Look]:
        """A survey of few photos is made up with those that were marked, since it can't show what is usual."""
        own = sorted(photos, key=lambda photo: zlib.crc32(photo.quadrat_id.encode()))
        known = {key for photo in photos for key in (photo.path, photo.identity)}
        marked = {mark.photo for mark in self._index.marks if mark.identity not in known} if len(own) < count else ()
        others = (Photo(quadrat_id="", path=str(path)) for path in sorted(marked) if str(path) not in known)
        seen: dict[str, Look] = {}
        for photo in islice(chain(own, others), 2 * count):
            with suppress(PhotoError):
                observation = self._observer.recall_or_observe(photo)
                sample = self._ensemble.memory.get(self._key(observation, "sample"), partial(self._sample, observation))
                seen[observation.photo.key] = sample
            if len(seen) == count:
                break
        return list(seen.values())

    def _has_look(self, hash: str) -> bool:
        return hash in self._index.looks and self._index.looks[hash][1] is not None

    def _stored_look(self, hash: str) -> Look | None:
        if hash not in self._index.looks:
            return None
        vector, colour = self._index.looks[hash]
        return Look(narrowed(vector), colour) if colour is not None else _look_of_format_2(vector)

    def _looks_from_photo(self, marks: Sequence[StoredMark]) -> Iterator[tuple[str, Look]]:
        """For those that earlier releases stored."""
        with suppress(PhotoError):
            photo = self._observer.observe(Photo(quadrat_id="", path=str(marks[0].photo))).photo
            marks = [mark for mark in marks if mark.is_on(photo.identity, photo.hash, Path(photo.path))]
            species = (self._index.snapshot.species[mark.species] for mark in marks)
            places = [
                (photo.upright.box(mark.box, mark.turn), self._is_plant(one.name, one.background))
                for mark, one in zip(marks, species, strict=True)
            ]
            yield from zip((mark.hash for mark in marks), self._looks_on(photo, places), strict=False)

    def _looks_on(self, photo: Photo, places: Sequence[tuple[Square, bool]]) -> list[Look]:
        """None at all where the photo is out of reach and not cached."""
        with suppress(PhotoError):
            if places:
                observation = self._observer.recall_or_observe(photo)
                return [
                    self._ensemble.memory.get(self._key(observation, place), partial(self._look, observation, place))
                    for place in places
                ]
        return []

    def _key(self, observation: Observation, what: object) -> tuple[object, ...]:
        embedder = self._ensemble.embedders[self._member]
        return observation.photo.hash, embedder.model.fingerprint, self._tiles.grids[0], self._tiles.detail, what

    def _look(self, observation: Observation, place: tuple[Square, bool]) -> Look:
        return observation.surface(self._tiles, self._member).look(*place)

    def _sample(self, observation: Observation) -> Look:
        return observation.surface(self._tiles, self._member).sample(_PLACES_A_PHOTO)


def _look_of_format_2(stored: Floats) -> Look:
    """Its length was 1 and the share of it that was green. Its warmth and light were not kept."""
    return Look(unit(narrowed(stored)), np.array([2 * GREEN * (np.linalg.norm(stored) - 1), np.nan, np.nan]))
