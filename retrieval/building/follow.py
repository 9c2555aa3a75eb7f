"""Keeping references pointed at their photos, after those were moved or their metadata changed."""

from collections.abc import Callable
from functools import cache
from os.path import exists

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrieval.base.arrays import Ints
from retrieval.building.update import IndexUpdate
from retrieval.index.catalogue import FILE_FIELDS
from retrieval.index.manifest import CENTRE
from retrieval.index.pictures import is_thumbnail
from retrieval.index.segments import Segment


def follow_files(update: IndexUpdate) -> int:
    """Point references at the copies that have taken their files' places. Returns how many there were."""
    update.settle()
    writer = update.writer
    passed = writer.passed()
    # Format 1 recorded too little about its copies. The latest_copy come first, as `index_in` finds the first.
    usable = np.flatnonzero(passed["identity"].is_valid().to_numpy() & ~passed["removed"].to_numpy())[::-1]
    if not len(usable):
        return 0
    copies, is_there = passed.take(usable), cache(exists)
    is_used, count = np.zeros(len(passed), bool), 0
    for segment in list(writer.segments):
        rows, successors = _succeeded(segment, copies, is_there)
        if len(rows):
            stored = segment.rows()
            catalogue = _repointed(stored.catalogue, rows, copies.take(successors))
            writer.replace(segment, stored._replace(catalogue=catalogue))
            is_used[usable[successors]] = True
            count += len(rows) if segment.entry.view == CENTRE else 0
    if count:
        writer.set_passed(passed.filter(~is_used))
    return count


def _succeeded(segment: Segment, copies: pa.Table, is_there: Callable[[str], bool]) -> tuple[Ints, Ints]:
    """The rows whose file was rewritten or has gone, and for each the row of `copies` that replaces it."""
    latest_copy = pc.index_in(segment.catalogue(["hash"])["hash"], copies["hash"]).fill_null(-1).to_numpy()
    rows = np.flatnonzero(latest_copy >= 0)
    if len(rows):
        old_places = segment.catalogue(["source", "member"]).take(rows).to_pylist()
        new_places = copies.select(["source", "member"]).take(latest_copy[rows]).to_pylist()
        rows = rows[[_succeeds(new, old, is_there) for old, new in zip(old_places, new_places, strict=True)]]
    return rows, latest_copy[rows]


def _succeeds(new: dict[str, str], old: dict[str, str], is_there: Callable[[str], bool]) -> bool:
    was_rewritten = old == new
    is_missing = is_thumbnail(old["source"]) or not is_there(old["source"])
    return was_rewritten or (is_missing and is_there(new["source"]))


def _repointed(catalogue: pa.Table, rows: Ints, successors: pa.Table) -> pa.Table:
    """The catalogue, with the file columns of `rows` taken from `successors`."""
    places = np.arange(len(catalogue))
    places[rows] = len(catalogue) + np.arange(len(rows))
    for name in (*FILE_FIELDS, "identity"):
        both = pa.chunked_array([*catalogue[name].chunks, *successors[name].chunks])
        catalogue = catalogue.set_column(catalogue.column_names.index(name), name, both.take(places))
    return catalogue
