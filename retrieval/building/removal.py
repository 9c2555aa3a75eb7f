"""Taking species, photos and marks out of an index."""

import time
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrieval.base.errors import Advised, PhotoError, RetrievalError
from retrieval.base.progress import log
from retrieval.building.identities import identify_removed
from retrieval.building.spelling import respell_from_marks
from retrieval.index.catalogue import CATALOGUE, PASSED, conformed, location
from retrieval.index.manifest import CENTRE
from retrieval.index.marks import StoredMark, stored_marks
from retrieval.index.writer import Writer
from retrieval.photos.decode import content_hash, read_file
from retrieval.photos.identity import picture_identity

_HASH = pa.binary(16)


class NoSuchPhotoError(RetrievalError):
    pass


def remove_species(writer: Writer, labels: Sequence[str]) -> int:
    chosen = {species.code: species for species in map(writer.species.require, labels)}
    # With no time, since a review is to keep these marks for the day on which their species is brought back.
    marks = (mark.hash for mark in stored_marks(writer.centred) if mark.species in chosen)
    writer.manifest.withdrawn |= dict.fromkeys(marks, 0)
    for segment in list(writer.segments):
        if np.isin(segment.species, list(chosen)).any():
            kept = np.flatnonzero(~np.isin(segment.row_species(), list(chosen)))
            writer.replace(segment, segment.rows().take(kept))
    passed = writer.passed()
    writer.set_passed(passed.filter(~pc.field("species").isin(list(chosen)) | pc.field("removed")))
    for species in chosen.values():
        species.removed = True
    return sum(species.photos for species in chosen.values())


def restore_species(writer: Writer, label: str) -> None:
    """Its row of the head counts again, and reviews may store their marks of it again. No photo comes back."""
    if (species := writer.species.find(label)) is None:
        raise RetrievalError(f"The index never had a species {label!r}.")
    species.removed = False


def remove_photos(writer: Writer, photos: Sequence[str | Path], with_marks: bool = False) -> int:
    """A photo is known by its picture, by the path it was added from, or by its hash. So is a mark by its hash."""
    hashes = pa.array({found for photo in photos for found in _hashes_of(writer, str(photo), with_marks)}, _HASH)
    gone = _drop(writer, hashes)
    _note_withdrawn(writer, (key.hex() for key in gone.filter(gone["parent"].is_valid())["hash"].to_pylist()))
    for row in gone.to_pylist():
        what = f"a mark on {location(row)}" if row["parent"] else location(row)
        log.info("Removing %s, a reference of %s.", what, writer.species[row["species"]].name)
    passed = writer.passed()
    is_removed = pc.or_(passed["removed"], pc.is_in(passed["hash"], hashes))
    # A drawn mark comes with no rerun, so there is nothing to keep out.
    kept_out = gone.filter(pc.field("parent").is_null() | pc.field("modified").is_valid())
    kept_out = conformed(kept_out.append_column("removed", pa.repeat(True, len(kept_out))), PASSED)
    writer.set_passed(pa.concat_tables([passed.drop_columns("removed").append_column("removed", is_removed), kept_out]))
    identify_removed(writer)
    respell_from_marks(writer, gone.filter(gone["parent"].is_valid())["species"].to_pylist())
    return len(gone)


def withdraw_mark(writer: Writer, mark_hash: str) -> None:
    """Take a mark back as if it had never been."""
    if mark_hash not in {mark.hash for mark in stored_marks(writer.centred)}:
        raise NoSuchPhotoError(f"The index has no mark {mark_hash}.")
    drop_marks(writer, [mark_hash])
    _note_withdrawn(writer, [mark_hash])


def _note_withdrawn(writer: Writer, marks: Iterable[str]) -> None:
    """So that neither a merge nor the review that made them brings them back."""
    writer.manifest.withdrawn |= dict.fromkeys(marks, time.time_ns() // 1000)


def drop_marks(writer: Writer, marks: Collection[str]) -> None:
    gone = _drop(writer, pa.array(map(bytes.fromhex, marks), _HASH))
    writer.manifest.withdrawn |= dict.fromkeys(marks, 0)
    passed = writer.passed()
    is_copy = pc.field("hash").isin(gone["hash"]) & ~pc.field("removed")
    if len(others := passed.filter(~is_copy)) < len(passed):
        writer.set_passed(others)
    respell_from_marks(writer, gone["species"].to_pylist())


def _drop(writer: Writer, hashes: pa.Array) -> pa.Table:
    """Take every view of these references out. Returns a row of the catalogue for each."""
    gone = [CATALOGUE.empty_table()]
    for segment in list(writer.segments):
        matches = pc.is_in(segment.catalogue(["hash"])["hash"], hashes).to_numpy()
        if matches.any():
            rows = segment.rows()
            if segment.entry.view == CENTRE:
                gone.append(rows.catalogue.filter(matches))
            writer.replace(segment, rows.take(np.flatnonzero(~matches)))
    return pa.concat_tables(gone)


def _hashes_of(writer: Writer, photo: str, with_marks: bool) -> list[bytes]:
    digest = identity = b""
    with suppress(ValueError):
        digest = bytes.fromhex(photo)
    with suppress(PhotoError):
        content = read_file(Path(photo))
        digest = content_hash(content)
        identity = picture_identity(content)
    path = Path(photo).resolve()
    found = _references(writer, [key for key in (digest, identity) if len(key) == 16], [photo, str(path)])
    marks = [
        mark
        for mark in stored_marks(writer.centred)
        if mark.photo == path or mark.is_on(identity.hex(), digest.hex(), path)
    ]
    if with_marks:
        found += [bytes.fromhex(mark.hash) for mark in marks]
    elif marks and found:
        log.info("%s", Advised(f"The marks on {photo} stay.", terminal_advice="Add --with-marks to remove them too."))
    elif marks:
        raise RetrievalError(
            f"{photo} is not a reference, but it has these marks:\n{_listed(writer, marks)}\n",
            terminal_advice="Remove one by giving its hash to --photo, or all of them by adding --with-marks.",
        )
    if not found:
        raise NoSuchPhotoError(f"The index has no photo {photo}.")
    return found


def _references(writer: Writer, keys: list[bytes], paths: list[str]) -> list[bytes]:
    """The hashes of the photos with such a hash, identity or path, and of the marks with such a hash."""
    found = []
    for segment in writer.centred:
        rows = segment.catalogue(["hash", "identity", "source", "member"])
        in_archive = pc.binary_join_element_wise(rows["source"], rows["member"], "/")
        places = pc.if_else(pc.equal(rows["member"], ""), rows["source"], in_archive)
        is_photo = pc.or_(pc.is_in(places, pa.array(paths)), pc.is_in(rows["identity"], pa.array(keys, _HASH)))
        has_hash = pc.is_in(rows["hash"], pa.array(keys, _HASH))
        found += rows["hash"].filter(has_hash.to_numpy() | (is_photo.to_numpy() & ~segment.is_mark)).to_pylist()
    return found


def _listed(writer: Writer, marks: list[StoredMark]) -> str:
    return "\n".join(
        f"  {mark.hash}  {writer.species[mark.species].name} at {mark.box[:2] if mark.is_point else mark.box}"
        for mark in marks
    )
