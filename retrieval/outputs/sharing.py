"""A copy of an index for other people: its vectors, labels and credits, and nothing about where they came from."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from retrieval.base.errors import PhotoError, RetrievalError, Skipped
from retrieval.base.files import PARTIAL
from retrieval.base.progress import log, progress_bar
from retrieval.base.relocation import stored_path
from retrieval.base.streams import cores
from retrieval.embedding.model import Model
from retrieval.index.catalogue import CATALOGUE, as_catalogue
from retrieval.index.pictures import is_thumbnail, picture_path, read_picture
from retrieval.index.snapshot import Snapshot
from retrieval.index.species import SpeciesTable
from retrieval.index.verify import damaged_stored_files
from retrieval.index.writer import LOCK, open_writer
from retrieval.outputs.pictures import thumbnail
from retrieval.photos.archives import PhotoReader
from retrieval.photos.decode import content_hash
from retrieval.references.embed import Row, read_photos
from retrieval.references.stored import in_disk_order

THUMBNAIL_SIDE = 224
# Only these columns are copied, so that one which is added later stays private until it is listed here.
_SHARED_COLUMNS = [
    *("species", "kind", "view", "hash", "identity"),
    *("box", "parent", "turn", "colour", "label"),
    *("organ", "split", "author", "licence"),
]
_TO_FIND_A_PHOTO = ["hash", "identity", "parent", "box", "turn", "source", "member", "offset", "size"]


@dataclass(frozen=True)
class ShareReport:
    references: int
    pictures: int  # how many of the references have one
    skipped: list[Skipped]  # photos that could not be read; their vectors are shared all the same


def share(snapshot: Snapshot, out: Path, with_pictures: bool) -> ShareReport:
    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        raise RetrievalError(f"{out} already exists. Give a new folder for the shared index.")
    if damage := damaged_stored_files(snapshot):
        raise RetrievalError(damage[0])  # a copy would get new checksums, and hide it
    skipped: list[Skipped] = []
    with _becoming(out.resolve()) as folder:
        thumbnails = _write_thumbnails(snapshot, folder, skipped) if with_pictures else {}
        _write_index(snapshot, folder, thumbnails)
    return ShareReport(sum(segment.entry.rows for segment in snapshot.segments()), len(thumbnails), skipped)


@contextmanager
def _becoming(out: Path) -> Iterator[Path]:
    """Yield a new folder, which takes the name `out` once it is whole."""
    folder = out.with_name(f"{out.name}.{secrets.token_hex(4)}{PARTIAL}")
    folder.mkdir(parents=True)
    try:
        yield folder
        if out.exists():
            out.rmdir()
        folder.rename(out)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _write_thumbnails(snapshot: Snapshot, folder: Path, skipped: list[Skipped]) -> dict[bytes, str]:
    """Returns each picture's path, by its reference's hash."""
    empty = CATALOGUE.empty_table().select(_TO_FIND_A_PHOTO)
    catalogue = pa.concat_tables([empty, *(segment.catalogue(_TO_FIND_A_PHOTO) for segment in snapshot.segments())])
    paths = {}
    for reference_hash, content in _thumbnails(catalogue, skipped):
        path = picture_path(folder, "thumbnail", content, ".jpg")
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
        paths[reference_hash] = str(path)
    return paths


def _thumbnails(catalogue: pa.Table, skipped: list[Skipped]) -> Iterator[tuple[bytes, bytes]]:
    """Each reference's hash and JPEG. Only a row with a size has a file: others were imported or shared."""
    has_file = catalogue["size"].is_valid()
    for row in in_disk_order(catalogue.filter(pc.invert(has_file))):
        if is_thumbnail(row["source"]):
            try:
                yield row["hash"], read_picture(Path(row["source"]))
            except PhotoError as error:
                skipped.append(Skipped(row["source"], str(error)))
    photos = catalogue.filter(has_file)
    if not len(photos):
        return
    with PhotoReader() as reader, progress_bar(len(photos), "Making pictures") as bar:
        for outcome in read_photos(in_disk_order(photos), reader, _thumbnail_of, 2 * cores()):
            if isinstance(outcome, Skipped):
                skipped.append(outcome)
            else:
                row, content = outcome
                yield row["hash"], content
            bar.update()


def _thumbnail_of(row: Row, content: bytes) -> bytes:
    return thumbnail(content, THUMBNAIL_SIDE, row["box"] and tuple(row["box"]), row["turn"])


def _write_index(snapshot: Snapshot, folder: Path, thumbnails: dict[bytes, str]) -> None:
    salt = secrets.token_bytes(16)
    with open_writer(folder, _without_paths(snapshot.manifest.model)) as writer:
        writer.species = _species_in_use(snapshot)
        writer.manifest.withdrawn = dict(snapshot.manifest.withdrawn)
        for segment in snapshot.all_segments:
            rows = segment.rows()
            writer.append(rows._replace(catalogue=_shared_catalogue(rows.catalogue, thumbnails, salt)))
        for kind in snapshot.manifest.learned:
            writer.learn(kind, snapshot.learned(kind) or {})
        writer.commit()
    (folder / LOCK).unlink(missing_ok=True)


def _species_in_use(snapshot: Snapshot) -> SpeciesTable:
    """A removed species leaves no name behind, unless a classifier has a row for it."""
    in_classifiers: set[int] = set()
    for kind in snapshot.manifest.learned:
        if (arrays := snapshot.learned(kind)) and "species" in arrays:
            in_classifiers.update(arrays["species"].tolist())
    kept = (species for species in snapshot.species if species.present or species.code in in_classifiers)
    return SpeciesTable(map(replace, kept))


def _shared_catalogue(catalogue: pa.Table, thumbnails: dict[bytes, str], salt: bytes) -> pa.Table:
    # An observation's id may name a site. Which photos show the same plant is all that is needed of it.
    observations = [
        content_hash(salt + observation.encode()).hex() if observation else None
        for observation in catalogue["observation"].to_pylist()
    ]
    is_web_address = pc.match_substring_regex(catalogue["url"], "^https?://")
    columns = {name: catalogue[name] for name in _SHARED_COLUMNS} | {
        "source": [thumbnails.get(key, key.hex()) for key in catalogue["hash"].to_pylist()],
        "member": pa.repeat("", len(catalogue)),
        "observation": pa.array(observations, pa.string()),
        "url": pc.if_else(is_web_address, catalogue["url"], None),
    }
    return as_catalogue(pa.table(columns))


def _without_paths(model: Model) -> Model:
    source = stored_path(model.source)
    if not source.is_absolute():
        return model
    log.warning(
        "The model %s is not part of the index. Send it too, and have RETRIEVAL_WEIGHTS point at it.", source.name
    )
    return replace(model, name=source.name, source=source.name)
