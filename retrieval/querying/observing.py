"""The first step: a photo as the model sees it. Only what is not cached is embedded."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from retrieval.base.errors import Advised, PhotoError
from retrieval.base.progress import duration, log, progress_bar
from retrieval.base.streams import cores, map_ahead
from retrieval.embedding.embedder import Embedder
from retrieval.index.inverted_lists import search_on_this_thread_alone
from retrieval.photos.decode import content_hash, read_file
from retrieval.results.photo import Photo, PhotoFacts
from retrieval.tiling.cache import Arrays, TileCache
from retrieval.tiling.frame import Corners
from retrieval.tiling.photo_file import PhotoFile
from retrieval.tiling.settings import Tiles
from retrieval.tiling.sources import TileSource, open_source
from retrieval.tiling.surface import Surface, Windows

_LONG_RUN_SECONDS = 120
_MOST_AHEAD = 8
_FAST_GRID_TILES = 9
Result = TypeVar("Result")


class Observation:
    """A photo's tiles, windows and patches, each worked out when it is first asked for."""

    def __init__(
        self, photo: Photo, file: PhotoFile, embedders: Sequence[Embedder], cache: TileCache | None, is_in_reach: bool
    ) -> None:
        self.photo = photo  # with what its file says now
        self.is_in_reach = is_in_reach  # or else only the cache is left of it
        self._file, self._embedders, self._cache = file, embedders, cache
        self._sources: list[tuple[Tiles, list[TileSource]]] = []
        self._windows: dict[TileSource, Windows] = {}
        self._surfaces: dict[tuple[TileSource, Corners | None], Surface] = {}

    def sources(self, tiles: Tiles) -> list[TileSource]:
        """One for each embedder."""
        if not (found := next((sources for opened_tiles, sources in self._sources if opened_tiles == tiles), None)):
            found = [open_source(embedder, self._file, tiles, self._cache) for embedder in self._embedders]
            self._sources.append((tiles, found))
        return found

    def windows(self, tiles: Tiles, member: int) -> Windows:
        source = self.sources(tiles.with_pass)[member]
        if source not in self._windows:
            self._windows[source] = Windows(*source.windows())
        return self._windows[source]

    def surface(self, tiles: Tiles, member: int, frame: Corners | None) -> Surface:
        source = self.sources(tiles.with_pass)[member]
        if (source, frame) not in self._surfaces:
            self._surfaces[source, frame] = Surface.of(source, frame)
        return self._surfaces[source, frame]


class Observer:
    def __init__(self, embedders: Sequence[Embedder], survey: Sequence[Photo], use_cache: bool = True) -> None:
        self._embedders, self._survey = embedders, survey
        self._cache = TileCache(self._survey_hashes) if use_cache else None

    def observe(self, photo: Photo) -> Observation:
        try:
            content = read_file(Path(photo.path))
        except PhotoError:
            if photo.is_scored:
                return self.recall(photo)
            raise
        facts, now = PhotoFacts.of(content, photo), photo.model_copy()
        # Its decisions are about the picture that was there. Only a new query may put another in its place.
        if photo.is_scored and facts.hash != photo.hash and facts.identity != photo.identity:
            raise PhotoError("it has changed since the query")
        now.read_from(facts)
        file = PhotoFile(now.hash, now.width, now.height, lambda: content)
        return Observation(now, file, self._embedders, self._cache, is_in_reach=True)

    def recall(self, photo: Photo) -> Observation:
        """Of a photo that was read before. Its file is touched only for what is not cached."""
        file = PhotoFile.known(Path(photo.path), photo.hash, photo.width, photo.height)
        return Observation(photo, file, self._embedders, self._cache, is_in_reach=False)

    def recall_or_observe(self, photo: Photo) -> Observation:
        return self.recall(photo) if photo.hash and photo.width else self.observe(photo)

    def kept(self, key: str, make: Callable[[], Arrays]) -> Arrays:
        """Arrays that were worked out from several photos, cached beside their tiles."""
        if not (arrays := self._cache.read(key) if self._cache else {}):
            arrays = make()
            if self._cache and arrays:
                self._cache.write(key, arrays)
        return arrays

    def each(self, photos: Sequence[Photo], tiles: Tiles) -> Iterator[tuple[Photo, Observation | PhotoError]]:
        return ((photo, found) for photo, found, _ in self.each_with(photos, tiles, None))

    def each_with(
        self, photos: Sequence[Photo], tiles: Tiles, work: Callable[[Observation], Result] | None
    ) -> Iterator[tuple[Photo, Observation | PhotoError, Result | None]]:
        """Threads read the next photos and keep the model busy while the caller works on one.

        A photo that is cached leaves them idle, so they do the caller's `work` on it too.
        """

        def read(photo: Photo) -> tuple[Observation | PhotoError, Result | None]:
            try:
                observation = self.observe(photo)
            except PhotoError as error:
                return error, None
            with suppress(PhotoError):  # whoever uses it meets the same error
                if work and all(source.is_cached for source in observation.sources(tiles)):
                    search_on_this_thread_alone()
                    return observation, work(observation)
                for source in observation.sources(tiles):
                    source.prepare()
            return observation, None

        def passed_over(
            seen: tuple[Observation | PhotoError, Result | None],
        ) -> tuple[Observation | PhotoError, Result | None]:
            found = seen[0]
            # Long work, such as compiling the model, stays where Ctrl-C can stop it.
            if (
                isinstance(found, Observation)
                and tiles.confirm
                and all(embedder.runtime for embedder in self._embedders)
            ):
                with suppress(PhotoError):
                    for source in found.sources(tiles):
                        source.grid()
            return seen

        forecast, ahead = _Forecast(), map_ahead(passed_over, map_ahead(read, photos, min(cores(), _MOST_AHEAD)), 1)
        with progress_bar(len(photos), "Querying", "photos") as bar:
            for done, (photo, (found, result)) in enumerate(zip(photos, ahead, strict=True), 1):
                yield photo, found, result
                if isinstance(found, Observation):
                    with suppress(PhotoError):
                        forecast.note(found.sources(tiles)[0], len(photos) - done)
                bar.update(1)

    def _survey_hashes(self) -> set[str]:
        """Asked for only when the cache is full."""
        hashes = set()
        for photo in self._survey:
            with suppress(PhotoError):
                hashes.add(photo.hash or content_hash(read_file(Path(photo.path))).hex())
        return hashes


class _Forecast:
    """Says once, early, how long a long run will take."""

    def __init__(self) -> None:
        self._times: list[float] = []  # at which photos that were not cached were done

    def note(self, source: TileSource, photos_left: int) -> None:
        if source.embedded < len(source.boxes):
            return
        self._times.append(time.monotonic())
        # The first photos also load the model.
        if len(self._times) == 3 and (left := (self._times[2] - self._times[1]) * photos_left) > _LONG_RUN_SECONDS:
            forecast = (
                f"This will take about {duration(left)}, less any photos already cached. It can be stopped and resumed."
            )
            is_slow = len(source.boxes) > _FAST_GRID_TILES
            log.info("%s", Advised(forecast, terminal_advice="--recipe fast is quicker." if is_slow else ""))
