"""Changing an index. New files are written and synced first; replacing the manifest commits them."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import pairwise
from math import ceil
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import pyarrow as pa

from retrieval.base.errors import RetrievalError
from retrieval.base.files import PARTIAL
from retrieval.embedding.model import Model
from retrieval.index import pictures, storage
from retrieval.index.catalogue import PASSED
from retrieval.index.derived import remove_stale
from retrieval.index.manifest import CENTRE, FORMAT, MANIFEST, OWN_FILE, REFIT_ROWS, Manifest, read_manifest
from retrieval.index.row_files import read_rows, row_file_bytes
from retrieval.index.segments import MAX_ROWS, Rows, Segment, WrittenSegment, join_rows, write_segment
from retrieval.index.snapshot import Snapshot

LOCK = "writer.lock"
_SMALL_SEGMENT = 8192
_MOST_SMALL_FILES = 16
# Where two computers wrote at once, a sync tool keeps the other manifest under a longer name.
_CONFLICTED_MANIFESTS = "manifest?*.json"
_PARTIAL_ENDING = re.compile(rf"\.[0-9a-f]{{8}}{re.escape(PARTIAL)}$")


@contextmanager
def open_writer(root: Path, model: Model | None = None, wait: float = 0) -> Iterator["Writer"]:
    """Lock an index for writing. Given a model, create the index if there is none. `wait` is in seconds."""
    if model is None:
        read_manifest(root)
    new_folders = [folder for folder in (root, *root.parents) if not folder.exists()]
    root.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(root / LOCK)
    try:
        lock.acquire(timeout=wait)
    except filelock.Timeout:
        raise RetrievalError(f"Another process is writing to {root}. Run this again when it is done.") from None
    try:
        writer = Writer(root, _starting_manifest(root, model))
        try:
            yield writer
        finally:
            _remove_unlisted_files(root)
    finally:
        lock.release()
        if not (root / MANIFEST).exists():
            with suppress(OSError):
                (root / LOCK).unlink(missing_ok=True)
                for folder in [*filter(Path.exists, [root / "segments", root / "learned"]), *new_folders]:
                    folder.rmdir()


def _starting_manifest(root: Path, model: Model | None) -> Manifest:
    if model is None or (root / MANIFEST).exists():
        manifest = read_manifest(root)
        if model is None or model.fingerprint == manifest.model.fingerprint:
            return manifest
        if manifest.commit:
            raise RetrievalError(
                f"The index at {root} holds vectors of {manifest.model}, which can't be mixed with those of {model}.",
                terminal_advice="Use another --index.",
            )
    elif any(OWN_FILE.fullmatch(name) for name in _file_names(root)):
        raise RetrievalError(
            f"{root} holds an index's files but no {MANIFEST}. Restore it.", terminal_advice="Or use another --index."
        )
    # Written before any data, so that data with no manifest is never taken for litter.
    manifest = Manifest(model)
    manifest.write(root)
    return manifest


def _file_names(root: Path) -> list[str]:
    paths = [*root.iterdir(), *root.glob("segments/*"), *root.glob("learned/*")]
    return [path.relative_to(root).as_posix() for path in paths]


def _remove_unlisted_files(root: Path) -> None:
    """Delete what the manifest on disk does not name, and the manifest if nothing was ever committed."""
    manifest = read_manifest(root)
    conflicted = "".join(path.read_text("ascii", "replace") for path in root.glob(_CONFLICTED_MANIFESTS))
    for name in _file_names(root):
        whole_name = _PARTIAL_ENDING.sub("", name)
        is_named = name in (*manifest.files, MANIFEST) or name in conflicted
        if not is_named and (OWN_FILE.fullmatch(whole_name) or whole_name == MANIFEST):
            with suppress(OSError):  # Windows keeps a file that a reader has mapped
                (root / name).unlink()
    remove_stale(root, manifest)
    if not manifest.commit:
        (root / MANIFEST).unlink()


class Writer:
    """The next commit, as it is being put together. `open_writer` gives one."""

    def __init__(self, root: Path, manifest: Manifest) -> None:
        self.root, self.manifest = root, manifest
        before = Snapshot(root, manifest)
        before.check_sizes()
        self.species = before.species
        self.species.reserve(fields["code"] for change in manifest.changes for fields in change.species)
        self.segments = before.all_segments

    @property
    def centred(self) -> list[Segment]:
        """The segments of centre crops, which hold each reference once. Other views hold further vectors of some."""
        return [segment for segment in self.segments if segment.entry.view == CENTRE]

    def snapshot(self) -> Snapshot:
        """The last commit. It is for use while the lock is held."""
        return Snapshot(self.root, read_manifest(self.root))

    def adopt(self, written: WrittenSegment) -> None:
        """Include a segment that is already on disk, such as one that a Ray worker wrote."""
        self.manifest.files |= written.files
        self.segments.append(Segment(self.root, written.entry))

    def append(self, rows: Rows) -> None:
        if len(rows.norms):
            catalogue = pictures.copy_in(self.root, rows.catalogue)
            self.adopt(write_segment(self.root, rows._replace(catalogue=catalogue)))

    def replace(self, segment: Segment, rows: Rows) -> None:
        self.segments.remove(segment)
        self.append(rows)

    def passed(self) -> pa.Table:
        """The skip list: files that a rerun must not store, as they are copies of a reference or were removed."""
        tables = [PASSED.empty_table()]
        for name in self.manifest.passed:
            with storage.damage_reported(self.root, name):
                tables.append(read_rows(self.root, storage.map_file(self.root / name), PASSED))
        return pa.concat_tables(tables)

    def add_passed(self, inputs: pa.Table) -> None:
        if len(inputs):
            name = f"passed-{storage.new_id()}.parquet"
            self.manifest.files |= storage.store(self.root, name, row_file_bytes(self.root, inputs))
            self.manifest.passed.append(name)

    def set_passed(self, inputs: pa.Table) -> None:
        self.manifest.passed = []
        self.add_passed(inputs)

    def learn(self, kind: str, arrays: Mapping[str, Any]) -> None:
        """Store a classifier head or a trained projection."""
        name = self.manifest.learned[kind] = f"learned/{kind}-{storage.new_id()}.h5"
        self.manifest.files |= storage.store(self.root, name, storage.hdf5_bytes(arrays))

    def compact(self, below_rows: int | None = None) -> None:
        """Merge segments, or only the small ones, into full ones that each hold a range of species."""
        for view in sorted({segment.entry.view for segment in self.segments}):
            of_view = [segment for segment in self.segments if segment.entry.view == view]
            chosen = [segment for segment in of_view if below_rows is None or segment.entry.rows < below_rows]
            if _is_fragmented(chosen):
                self.segments = [segment for segment in self.segments if segment not in chosen]
                for rows in _in_species_order(chosen):
                    self.append(rows)

    def remove_unused_pictures(self) -> None:
        """Call it after a commit. Until then, a removed reference can be added again from its picture."""
        if not any(self.root.glob(_CONFLICTED_MANIFESTS)):
            segments = [*self.segments, *(Segment(self.root, entry) for entry in self.manifest.set_aside)]
            sources = (segment.catalogue(["source"])["source"] for segment in segments)
            pictures.remove_unused(self.root, pictures.held_pictures(self.root, sources))

    def commit(self, refit: bool = False) -> None:
        """Publish the changes. With `refit`, even a big index gets a new whitening."""
        if sum(segment.entry.rows < _SMALL_SEGMENT for segment in self.segments) > _MOST_SMALL_FILES:
            self.compact(below_rows=_SMALL_SEGMENT)
        if len(self.manifest.passed) > _MOST_SMALL_FILES:
            self.set_passed(self.passed())
        photos: Counter[int] = Counter()
        centred = self.centred
        for segment in centred:
            photos.update(dict(zip(segment.species.tolist(), segment.counts.tolist(), strict=True)))
        for species in self.species:
            species.photos = photos[species.code]
        plants = [species for species in self.species if species.present and not species.background]
        species_file = f"species-{storage.new_id()}.parquet"
        files = self.manifest.files | storage.store(
            self.root, species_file, storage.parquet_bytes(self.species.to_arrow())
        )
        manifest = replace(
            self.manifest,
            format=FORMAT,
            commit=self.manifest.commit + 1,
            species=len(plants),
            photos=sum(species.photos for species in plants),
            background_photos=sum(species.photos for species in self.species if species.background),
            species_file=species_file,
            segments=[segment.entry for segment in self.segments],
        )
        manifest.files = {name: files[name] for name in manifest.named_files()}
        if refit or photos.total() <= REFIT_ROWS or manifest.fit == "0":
            manifest.fit = _name_of_fit(centred)
        manifest.write(self.root)
        self.manifest = manifest
        for name in files.keys() - manifest.files.keys():
            with suppress(OSError):
                (self.root / name).unlink()


def _name_of_fit(segments: list[Segment]) -> str:
    """A digest of the photos and their species, in any order, that keys the whitening. Marks take no part."""
    total = np.zeros(2, np.uint64)
    for segment in segments:
        weights = 2 * segment.row_species().astype(np.uint64) + 1  # odd, so that no bit of a hash is lost
        total += (segment.hashes() * weights[:, None])[~segment.is_mark].sum(axis=0)
    return hashlib.sha256(total.tobytes()).hexdigest()[:16]


def _is_fragmented(segments: list[Segment]) -> bool:
    ranges = sorted((segment.species[0], segment.species[-1]) for segment in segments)
    interleaved = any(last > first for (_, last), (first, _) in pairwise(ranges))
    fewest_possible = ceil(sum(segment.entry.rows for segment in segments) / MAX_ROWS)
    return interleaved or len(segments) > fewest_possible


def _in_species_order(segments: list[Segment]) -> Iterator[Rows]:
    """Each segment is sorted, so its share of every merged segment is one run of rows."""
    species = np.concatenate([segment.row_species() for segment in segments])
    segment_of_row = np.repeat(np.arange(len(segments)), [segment.entry.rows for segment in segments])
    segment_of_row = segment_of_row[np.argsort(species, kind="stable")]
    starts = np.zeros(len(segments), int)
    for first in range(0, len(segment_of_row), MAX_ROWS):
        stops = starts + np.bincount(segment_of_row[first : first + MAX_ROWS], minlength=len(segments))
        runs = zip(segments, starts.tolist(), stops.tolist(), strict=True)
        yield join_rows([segment.rows(start, stop) for segment, start, stop in runs if stop > start])
        starts = stops
