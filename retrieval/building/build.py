"""Building an index, and adding to one. They are one operation: inputs minus what is stored."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from retrieval.base.errors import RetrievalError, nothing_usable
from retrieval.building.distributed import checked_address, embed_on_ray
from retrieval.building.follow import follow_files
from retrieval.building.identities import learn_identities
from retrieval.building.ingest import embed_here
from retrieval.building.marks import add_marks
from retrieval.building.plan import Plan
from retrieval.building.update import IndexUpdate
from retrieval.building.vectors import import_vectors, is_vector_file, recorded_model
from retrieval.embedding.embedder import Embedder
from retrieval.embedding.model import Model
from retrieval.embedding.presets import DEFAULT_MODEL, PRESETS
from retrieval.index.catalogue import connect
from retrieval.index.manifest import MANIFEST, read_manifest
from retrieval.index.search_index import SearchIndex
from retrieval.index.writer import open_writer
from retrieval.inputs.tables import TABLE_SUFFIXES
from retrieval.references.options import BuildOptions
from retrieval.references.worktables import Worktables


@contextmanager
def changing(root: Path, model: Model | None = None, tidy_up: bool = False, wait: float = 0) -> Iterator[IndexUpdate]:
    """One change to an index, committed at the end and made ready for the next query.

    `tidy_up` also merges the segments and fits the transform again, which on a big index takes minutes.
    """
    with open_writer(root, model, wait) as writer:
        update = IndexUpdate(writer)
        yield update
        update.commit()
        if not writer.manifest.commit:
            raise nothing_usable(update.report.skipped)
        if tidy_up:
            writer.compact()
            writer.commit(refit=True)
        if writer.manifest.species:
            SearchIndex(writer.snapshot()).prepare()


def create(root: Path, model: Model) -> None:
    """An index with no references yet, to be taught by marks. One that is already there is left as it is."""
    with open_writer(root, model) as writer:
        if not writer.manifest.commit:
            writer.commit()


def split_sources(
    sources: Sequence[Path], metadata: Path | None, marks: Path | None = None
) -> tuple[list[Path], Path | None]:
    """The sources of photos, and their table of labels. A table that is given alone labels its own folder."""
    tables = [source for source in sources if source.suffix.lower() in TABLE_SUFFIXES and not source.is_dir()]
    others = [source for source in sources if source not in tables]
    tables += [metadata] if metadata else []
    if len(tables) > 1:
        raise RetrievalError("Give one table at a time.", terminal_advice="Run `retrieval add` for each of the others.")
    for path in (*others, *tables, *filter(None, [marks])):
        if not path.exists():
            raise RetrievalError(f"{path}: no such file or folder.")
    if marks and not others:
        others = [marks if marks.is_dir() else marks.parent]
    photo_sources = others or [table.parent for table in tables]
    return photo_sources, tables[0] if tables else None


def choose_embedder(
    root: Path, sources: list[Path], name: str | None, image_size: int | None, device: str, precision: str
) -> Embedder:
    """The model that is already recorded, where that is the one meant: loading another takes a while."""
    vector_files = list(filter(is_vector_file, sources))
    known = read_manifest(root).model if (root / MANIFEST).exists() else None
    known = known or next(filter(None, map(recorded_model, vector_files)), None)
    is_preset_or_unnamed = name in (None, *PRESETS)  # a file or a hub id may hold other weights by now
    if known and is_preset_or_unnamed and name in (None, known.name) and image_size in (None, known.image_size):
        return Embedder(known, device, precision)
    if vector_files and not (known or name):
        raise RetrievalError(
            f"{vector_files[0]} does not say which model made its vectors.", terminal_advice="Give --model."
        )
    if known and name in (None, known.name):
        name, image_size = name or known.source, image_size or known.image_size
    embedder = Embedder.named(name or DEFAULT_MODEL, image_size, device, precision)
    is_known = known and name in (known.name, known.source) and image_size == known.image_size
    if known and is_known and embedder.model.fingerprint != known.fingerprint:
        embedder = Embedder(known, device, precision)  # a checkpoint's index keeps the settings it was built with
        embedder.network()  # refuses other weights
    return embedder


def add_inputs(
    embedder: Embedder,
    update: IndexUpdate,
    sources: Sequence[Path],
    options: BuildOptions,
    adding: bool,
    ray: str | None = None,
) -> None:
    """When `adding`, a source that is a removed species' own folder, or a removed photo, restores it."""
    if ray:
        checked_address(ray)  # before the sources are listed, which can take minutes
    if options.marks:
        add_marks(embedder, update, options.marks, sources, options)
        follow_files(update)
    else:
        for source in filter(is_vector_file, sources):
            import_vectors(update, source, options)
        if photos := [source for source in sources if not is_vector_file(source)]:
            _add_photos(embedder, update, photos, options, adding, ray)
    report = update.report
    if sources and not (report.added or report.already_stored or report.duplicates or report.kept_out):
        raise nothing_usable(update.report.skipped)


def _add_photos(
    embedder: Embedder, update: IndexUpdate, photos: list[Path], options: BuildOptions, adding: bool, ray: str | None
) -> None:
    with connect() as database:
        plan = Plan(Worktables(database), update, options)
        count = plan.make(photos, adding)
        learn_identities(embedder, update, plan.files_to_read())
        update.reread()
        if count and ray:
            embed_on_ray(ray, embedder, update, plan.inputs(), count)
        elif count:
            embed_here(embedder, update, plan.inputs(), count)
    # These were taken for copies, but they are the stored photos themselves, moved or with new metadata.
    followed = min(follow_files(update), update.report.duplicates)
    update.report.duplicates -= followed
    update.report.already_stored += followed
