"""Tile sources: vectors for boxes of one photo, on demand. What is cached changes the time, and never the result."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from retrieval.base.arrays import Floats, Pixels, join_norms, split_norms, widened
from retrieval.base.streams import batches, map_ahead
from retrieval.embedding.embedder import Embedder
from retrieval.embedding.windows import PassLayout
from retrieval.photos.decode import Picture
from retrieval.tiling.cache import Arrays, TileCache
from retrieval.tiling.layouts import Square, owned_parts, reencoded, ten_crop
from retrieval.tiling.patches import Patches, packed, unpacked
from retrieval.tiling.photo_file import PhotoFile
from retrieval.tiling.settings import ONE_PASS, Confirm, Tiles


class TileSource:
    """Every tile of the grids is embedded."""

    def __init__(self, embedder: Embedder, file: PhotoFile, tiles: Tiles, cache: TileCache | None) -> None:
        self.file, self.width, self.height = file, file.width, file.height
        self.boxes = tiles.boxes(file.width, file.height)
        self.embedded = 0  # tiles that were not in the cache
        self._embedder, self._tiles, self._cache = embedder, tiles, cache
        self._short_side = tiles.detail * embedder.model.image_size
        self._key = f"{file.hash}-{embedder.model.fingerprint}-{embedder.precision}-{self._short_side}-{tiles.cut}"

    def grid(self) -> tuple[list[Square], Floats]:
        """Real tiles that cover the photo, whatever the index holds."""
        return self.boxes, self.vectors(self.boxes)

    def windows(self) -> tuple[list[Square], Floats]:
        """As close a look at the whole photo as this source has, with vectors that may be estimates."""
        return self.grid()

    def patches(self) -> Patches:
        return open_source(self._embedder, self.file, ONE_PASS, self._cache).patches()

    def vectors(self, boxes: Sequence[Square]) -> Floats:
        """The model's own vectors for these tiles."""
        if missing := [box for box in dict.fromkeys(boxes) if not self.has(box)]:
            self._embed(missing)
        if not boxes:
            return np.empty((0, self._embedder.model.dimensions), np.float32)
        directions, norms = zip(*(self._known[box] for box in boxes), strict=True)
        return join_norms(np.stack(directions), np.array(norms, np.float32))

    def has(self, box: Square) -> bool:
        return box in self._known

    @property
    def is_cached(self) -> bool:
        """Whether `grid` and `windows` need neither the photo nor the model."""
        return all(map(self.has, self.boxes))

    def prepare(self) -> None:
        """Do what needs no model, so that a thread can do it ahead."""
        if not self.is_cached:
            self.picture()

    def picture(self) -> Picture:
        return self.file.picture(self._short_side)

    def kept(self, name: str, make: Callable[[], Arrays]) -> Arrays:
        """Arrays that depend only on the photo and `name`, made once and cached beside its tiles."""
        if not (arrays := self._read(f"-{name}")):
            self._write(f"-{name}", arrays := make())
        return arrays

    @cached_property
    def _known(self) -> dict[tuple[int, ...], tuple[Floats, float]]:
        if not (stored := self._read("")):
            return {}
        vectors = zip(stored["directions"], stored["norms"], strict=True)
        return dict(zip(map(tuple, stored["boxes"].tolist()), vectors, strict=True))

    def _embed(self, boxes: list[Square]) -> None:
        self.picture()
        size = max(1, self._embedder.batch_size // (10 if self._tiles.ten_crop else 1))
        cuts = map_ahead(self._cut, boxes, ahead=2 * size)
        vectors = np.concatenate([self._embedder.mean_of_views(batch) for batch in batches(cuts, size)])
        self._known.update(zip(boxes, zip(*split_norms(vectors), strict=True), strict=True))
        self.embedded += len(boxes)
        directions, norms = map(np.array, zip(*self._known.values(), strict=True))
        self._write("", {"boxes": np.array(list(self._known)), "directions": directions, "norms": norms})

    def _cut(self, box: Square) -> list[Pixels]:
        model = self._embedder.model
        if self._tiles.ten_crop:
            return ten_crop(self.picture(), box, model.image_size, model.resample)
        if self._tiles.jpeg_quality:
            return [reencoded(self.picture(), box, model.image_size, self._tiles.jpeg_quality)]
        return [self.picture().cut(box, model.image_size, model.resample)]

    def _read(self, ending: str) -> Arrays:
        return self._cache.read(self._key + ending) if self._cache else {}

    def _write(self, ending: str, arrays: Arrays) -> None:
        if self._cache:
            self._cache.write(self._key + ending, arrays)


class PassSource(TileSource):
    """One plain grid is embedded, and the same pass gives its patches and estimates the windows' vectors."""

    def __init__(
        self, embedder: Embedder, file: PhotoFile, tiles: Tiles, cache: TileCache | None, confirm: Confirm
    ) -> None:
        super().__init__(embedder, file, tiles, cache)
        self._windows = confirm.window_boxes(file.width, file.height)
        self._pass_ending = f"-pass{tiles.grids[0]}-{'-'.join(confirm.windows)}"
        self._patches_ending = f"-patches{tiles.grids[0]}"
        self._pixels: Pixels | None = None
        self._packed: Arrays = {}

    def grid(self) -> tuple[list[Square], Floats]:
        return self.boxes, self._passed()[: len(self.boxes)]

    def windows(self) -> tuple[list[Square], Floats]:
        return self._windows, self._passed()[len(self.boxes) :]

    def patches(self) -> Patches:
        if not (stored := self._packed or self._read(self._patches_ending)):
            self._run_pass()
        return unpacked(stored or self._packed)

    @property
    def is_cached(self) -> bool:
        return bool(self._pass)

    def prepare(self) -> None:
        if not self.is_cached:
            self._pixels = self._cut_grid()

    @cached_property
    def _pass(self) -> Arrays:
        # Apart from the other tiles, since the pass rounds a little differently.
        return self._read(self._pass_ending)

    def _passed(self) -> Floats:
        """The grid's vectors, and then the windows'."""
        if not self._pass:
            self._run_pass()
        return widened(self._pass["directions"]) * self._pass["norms"][:, None]

    def _cut_grid(self) -> Pixels:
        return np.stack([self._cut(box)[0] for box in self.boxes])

    def _run_pass(self) -> None:
        pixels, self._pixels = self._cut_grid() if self._pixels is None else self._pixels, None
        layout = PassLayout(np.array(self.boxes), owned_parts(self.boxes), np.array(self._windows))
        passed = self._embedder.pass_over(pixels, layout)
        vectors, self._packed = np.concatenate([passed.tiles, passed.windows]), packed(passed, layout)
        self._write(self._patches_ending, self._packed)
        self.embedded += len(self.boxes)
        directions, norms = split_norms(vectors)
        self._pass = {"directions": directions, "norms": norms}
        self._write(self._pass_ending, self._pass)


def open_source(
    embedder: Embedder, photo: bytes | PhotoFile, tiles: Tiles | None = None, cache: TileCache | None = None
) -> TileSource:
    """By default, with the default recipe's pass."""
    file, tiles = photo if isinstance(photo, PhotoFile) else PhotoFile.of(photo), tiles or ONE_PASS
    if tiles.confirm:
        return PassSource(embedder, file, tiles, cache, tiles.confirm)
    return TileSource(embedder, file, tiles, cache)
