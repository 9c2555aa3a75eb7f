"""A survey's windows as one searchable index, made from the tile cache and kept in shards."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np

from retrieval.base.arrays import Floats, Ints, one_blas_thread, unit
from retrieval.base.errors import PhotoError, RetrievalError
from retrieval.base.progress import log, progress_bar
from retrieval.base.words import counted
from retrieval.recognition.whitening import Whitening
from retrieval.results.photo import Photo
from retrieval.scoring.learning import Learning
from retrieval.searching.cache import SearchCache, cache_key
from retrieval.searching.shard import Shard
from retrieval.tiling.surface import Windows

MEAN_SHARD_PHOTOS = 128
_SAMPLE_STRIDE = 3  # windows overlap, so neighbours add little to a covariance


class SurveyIndex:
    """The contexts of all windows of some photos, whitened on those photos and of unit length.

    Frames and the blind sample play no part here, so neither makes an index stale.
    """

    def __init__(
        self,
        photos: Sequence[Photo],
        windows_of: Callable[[Photo], Windows],
        source: str,
        settings: Learning,
        earlier: "SurveyIndex | None" = None,
    ) -> None:
        """Read the shards that are cached, and make the others.

        Args:
            photos: Scored photos, at least one.
            windows_of: Gives a photo's windows, or raises `PhotoError`. Such a photo is left out, with a warning.
            source: Names the model and the tiling that `windows_of` uses.
            settings: The whitening's power, and the number of photos that it is fitted to.
            earlier: An index whose shards are taken over where they still fit.
        """
        # Oldest first, so that a new season leaves the whitening's sample and the earlier shards as they are.
        self.photos = sorted(photos, key=lambda photo: photo.date or "")
        self._windows_of, self._cache = windows_of, SearchCache()
        with one_blas_thread():
            sample, sample_key = self._whitening_sample(source, settings.photos)
            self._whitening = Whitening(sample, settings.whitening)
            runs = list(_runs(self.photos))
            keys = [cache_key([sample_key, str(settings.whitening), *(photo.hash for photo in run)]) for run in runs]
            self._cache.keys_in_use.update(keys)
            in_memory = earlier._by_key if earlier else {}
            self._by_key: dict[str, Shard] = self._load_shards(dict(zip(keys, runs, strict=True)), in_memory)
        self._shards = [self._by_key[key] for key in keys]
        self._first_photos = np.cumsum([0, *map(len, runs)])
        self.window_count = sum(len(shard.boxes) for shard in self._shards)
        self.unread = self._unread_photos()

    def transform(self, contexts: Floats) -> Floats:
        """Contexts of shape (n, dimensions), as the index holds them."""
        return unit(self._whitening.transform(contexts))

    def boxes_of(self, photo: int) -> Ints:
        """The windows of `photos[photo]`, with shape (windows, 4)."""
        shard = int(np.searchsorted(self._first_photos, photo, side="right")) - 1
        return self._shards[shard].boxes_of(photo - self._first_photos[shard])

    def search(self, query: Floats, count: int) -> tuple[Floats, Ints, Ints]:
        """The `count` windows nearest to a unit vector in the space of `transform`, nearest first.

        Returns:
            Their cosines, their photos' numbers in `photos`, and their numbers among `boxes_of` those photos.
        """
        found = []
        for shard, first_photo in zip(self._shards, self._first_photos, strict=False):
            cosines, photos, windows = shard.search(query, count)
            found.append((cosines, photos + first_photo, windows))
        cosines, photos, windows = (np.concatenate(column) for column in zip(*found, strict=True))
        # Ties go by position, so that a longer list starts with the shorter one.
        best = np.lexsort((windows, photos, -cosines))[:count]
        return cosines[best], photos[best], windows[best]

    def _whitening_sample(self, source: str, photo_count: int) -> tuple[Floats, str]:
        """Contexts of some photos, and a key that changes whenever they do."""
        candidates = _sample_order(self.photos, photo_count)
        key = cache_key([source, *(photo.hash for photo in candidates[:photo_count])])
        self._cache.keys_in_use.add(key)
        if stored := self._cache.read(key):
            return stored["contexts"].astype(np.float32), key
        readable = list(islice(self._readable(candidates), photo_count))
        if not readable:
            raise RetrievalError(
                "The survey's photos are out of reach, and their tiles are not cached. Find the photos again first."
            )
        parts = [windows.contexts(windows.boxes[::_SAMPLE_STRIDE]) for _, windows in readable]
        contexts = np.concatenate(parts).astype(np.float16)
        key_of_readable = cache_key([source, *(photo.hash for photo, _ in readable)])
        if key_of_readable == key:
            self._cache.write(key, {"contexts": contexts})
        return contexts.astype(np.float32), key_of_readable

    def _readable(self, photos: Sequence[Photo]) -> Iterator[tuple[Photo, Windows]]:
        for photo in photos:
            with suppress(PhotoError):
                yield photo, self._windows_of(photo)

    def _load_shards(self, runs: dict[str, list[Photo]], in_memory: dict[str, Shard]) -> dict[str, Shard]:
        shards = {}
        for key in runs:
            if key in in_memory and in_memory[key].is_complete:
                shards[key] = in_memory[key]
            elif stored := self._cache.read(key):
                shards[key] = Shard.from_arrays(stored)
        if missing := {key: run for key, run in runs.items() if key not in shards}:
            with progress_bar(sum(map(len, missing.values())), "Preparing the search") as bar:
                for key, run in missing.items():
                    shards[key] = self._make_shard(run, bar.update)
                    if shards[key].is_complete:  # or else the next program tries those photos again
                        self._cache.write(key, shards[key].to_arrays())
        return shards

    def _make_shard(self, photos: Sequence[Photo], advance: Callable[[int], None]) -> Shard:
        boxes, vectors = [], []
        for photo in photos:
            try:
                windows = self._windows_of(photo)
            except PhotoError:
                boxes.append(np.empty((0, 4), np.int32))
                vectors.append(self.transform(np.empty((0, len(self._whitening.mean)), np.float32)))
            else:
                boxes.append(windows.boxes)
                vectors.append(self.transform(windows.contexts(windows.boxes)))
            advance(1)
        return Shard.of(boxes, vectors)

    def _unread_photos(self) -> list[Photo]:
        window_counts = np.concatenate([np.diff(shard.starts) for shard in self._shards])
        unread = [self.photos[number] for number in np.flatnonzero(window_counts == 0)]
        if unread:
            log.warning(
                "The search leaves out %s whose file is out of reach and whose tiles are not cached, such as %s.",
                counted(len(unread), "photo"),
                unread[0].quadrat_id,
            )
        return unread


def _runs(photos: Sequence[Photo]) -> Iterator[list[Photo]]:
    """Content-defined chunking: a photo's hash says whether a shard ends with it.

    So a photo that is added or taken out changes only its own shard, where fixed lengths would shift all later ones.
    """
    run = []
    for photo in photos:
        run.append(photo)
        if int(photo.hash, 16) % MEAN_SHARD_PHOTOS == 0:
            yield run
            run = []
    if run:
        yield run


def _sample_order(photos: Sequence[Photo], wanted: int) -> list[Photo]:
    """All photos, of which the first `wanted` are a random sample of the survey's older half or more.

    Another whitening means making every shard again, so the pool that is drawn from grows only as the survey doubles.
    """
    pool_size = max(wanted, 2 ** (len(photos).bit_length() - 1))
    return [*sorted(photos[:pool_size], key=lambda photo: photo.hash), *photos[pool_size:]]
