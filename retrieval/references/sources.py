"""Listing the reference photos in folders and archives, each with the label that its folders give."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from retrieval.base.errors import Skipped
from retrieval.base.files import cache_folder, replacing
from retrieval.base.progress import progress_bar
from retrieval.base.streams import batches
from retrieval.inputs.names import is_written_as_scientific
from retrieval.photos.archives import is_archive, list_members
from retrieval.photos.find import is_litter, walk_photos

_PLACE = [("member", pa.string()), ("offset", pa.int64()), ("size", pa.int64()), ("modified", pa.int64())]
# `root` is the source as it was given: a folder, an archive, or the photo itself.
LISTING = pa.schema([("root", pa.string()), ("source", pa.string()), *_PLACE])
_MEMBERS = pa.schema(_PLACE)
UNCLEAR_FOLDER = "its folders don't make its species clear; move it into a folder that is named for its species."
_BATCH = 50_000
_WORTH_CACHING = 1000
_PARTS_OF_A_SPECIES = {"bark", "branch", "flower", "flowers", "fruit", "fruits", "habit", "images", "leaf"}
_PARTS_OF_A_SPECIES |= {"leaves", "photos", "scan", "seedling", "seeds", "stem", "test", "train", "val"}
_DATE_OR_DEFAULT_NAME = re.compile(r"20\d\d([-_.]\d\d){1,2}|dcim|\d{3}[a-z_]\w{4}|(new|untitled) folder.*")


def list_sources(sources: Sequence[Path], skipped: list[Skipped]) -> Iterator[pa.RecordBatch]:
    for source in dict.fromkeys(map(_absolute, sources)):
        if source.is_file() and is_archive(source):
            for members in _archive_listing(source, skipped):
                paths = pa.repeat(str(source), len(members))
                yield pa.record_batch([paths, paths, *members.columns], schema=LISTING)
        else:
            for rows in batches(_files(source, skipped), _BATCH):
                yield pa.record_batch(list(zip(*rows, strict=True)), schema=LISTING)


def _absolute(source: Path) -> Path:
    # The last part is not resolved: a link's own name may be the species.
    source = Path(os.path.abspath(source))  # noqa: PTH100
    return source.parent.resolve() / source.name


def _files(source: Path, skipped: list[Skipped]) -> Iterator[tuple[object, ...]]:
    root = str(source)
    for entry in walk_photos(source, skipped) if source.is_dir() else [] if is_litter(source.name) else [source]:
        try:
            status = entry.stat()
        except OSError as error:
            skipped.append(Skipped(os.fspath(entry), error.strerror or str(error)))
        else:
            yield root, os.fspath(entry), "", None, status.st_size, status.st_mtime_ns


def _archive_listing(archive: Path, skipped: list[Skipped]) -> list[pa.RecordBatch]:
    """Cached, as listing a big tar takes minutes and a resumed build needs it again."""
    status = archive.stat()
    key = hashlib.sha256(f"{archive}\0{status.st_size}\0{status.st_mtime_ns}".encode()).hexdigest()[:32]
    cached = cache_folder("archives") / f"{key}.parquet"
    with suppress(OSError, pa.ArrowException), cached.open("rb") as file:
        return pq.ParquetFile(file).read().cast(_MEMBERS).to_batches()
    faults: list[Skipped] = []
    listing = []
    with progress_bar(None, f"Listing {archive.name}") as bar:
        for members in batches(list_members(archive, faults), _BATCH):
            listing.append(pa.record_batch(list(zip(*members, strict=True)), schema=_MEMBERS))
            bar.update(len(members))
    skipped += faults
    if not faults and sum(map(len, listing)) >= _WORTH_CACHING:
        with suppress(OSError), replacing(cached) as partial, partial.open("wb") as file:
            pq.write_table(pa.Table.from_batches(listing), file, compression="zstd")
    return listing


class FolderLabel(NamedTuple):
    name: str
    is_root: bool  # whether the source itself gives the name
    is_unclear: bool  # it then counts only if the name is known to be a species'


def label_folders(places: Sequence[tuple[str, str]]) -> list[FolderLabel]:
    """The species that each folder's photos would get. A place is a source, and a folder of photos in it."""
    labels = [species_folder(root, folder) for root, folder in places]
    deeper = Counter(root for (root, _), (_, is_root) in zip(places, labels, strict=True) if not is_root)
    inner = {folder: name for (_, folder), (name, is_root) in zip(places, labels, strict=True) if not is_root}
    found = []
    for (root, folder), (name, is_root) in zip(places, labels, strict=True):
        # A loose photo does not make a species of `Downloads`, or of the folder that holds the species.
        is_loose = is_root and (deeper[root] > 0 or len(folder) < len(root))
        # Nor does `Site A` inside a species' folder. Whether it is a species or a part of one is unclear.
        is_nested = inner.get(folder.rpartition("/")[0], name) != name and not name.isdigit()
        found.append(FolderLabel(name, is_root, (is_loose or is_nested) and not is_written_as_scientific(name)))
    return found


def species_folder(root: str, folder: str) -> tuple[str, bool]:
    """The folder name that is the species of photos in `folder`, and whether it is the source itself.

    It is the photo's own folder, unless that is one like `leaves` or `2024` inside a species' folder.
    """
    top = root.replace(os.sep, "/").rstrip("/")
    if len(folder) < len(top):  # the source is a single photo
        return folder.rpartition("/")[2], True
    names = [
        top.rpartition("/")[2],
        *(name for name in folder[len(top) :].split("/") if name not in ("", ".")),
    ]
    depths = range(len(names) - 1, -1, -1)
    scientific = next((depth for depth in depths if is_written_as_scientific(names[depth])), None)
    species_depth = next((depth for depth in depths if not _is_part(names, depth)), depths[0])
    if scientific is not None and (
        scientific > 0 or species_depth == 0 or re.fullmatch(r"20\d\d", names[species_depth])
    ):
        species_depth = scientific
    return names[species_depth], species_depth == 0


def _is_part(names: list[str], depth: int) -> bool:
    name = names[depth].lower()
    # Under the source itself or a split, a year is more likely a species' id.
    is_year = re.fullmatch(r"20[0-3]\d", name) and depth > 1 and names[depth - 1].lower() not in _PARTS_OF_A_SPECIES
    return bool(is_year or _DATE_OR_DEFAULT_NAME.fullmatch(name)) or name in _PARTS_OF_A_SPECIES
