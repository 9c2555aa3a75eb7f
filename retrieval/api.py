"""The Python API. The commands are thin wrappers around it."""

import itertools
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, cast

from retrieval.base.arrays import Floats
from retrieval.base.errors import RetrievalError, Skipped
from retrieval.base.memory import Memory
from retrieval.base.overwriting import Output
from retrieval.base.words import counted
from retrieval.building import build, merging, reindex, removal, renaming
from retrieval.building.dictionary import add_ten_crop
from retrieval.building.head import add_head
from retrieval.building.images import staged
from retrieval.building.marks import add_mark, marks_on
from retrieval.building.report import BuildReport
from retrieval.building.vectors import export_vectors
from retrieval.embedding.embedder import Embedder
from retrieval.evaluation.audit import Audit, audit
from retrieval.evaluation.label_sources import Truth
from retrieval.evaluation.self_check import check_new_photos
from retrieval.evaluation.tune import Tuning, tune
from retrieval.index.manifest import MANIFEST, default_index, read_manifest
from retrieval.index.marks import StoredMark
from retrieval.index.search_index import SearchIndex
from retrieval.index.snapshot import Snapshot
from retrieval.index.species import Species
from retrieval.index.verify import find_damage
from retrieval.outputs.sharing import ShareReport, share
from retrieval.photos.in_memory import ImageInput, ImageLike, Images, as_file, as_inputs
from retrieval.querying.arrays import PhotoArrays, photo_arrays
from retrieval.querying.ensemble import Ensemble
from retrieval.querying.handover import fit_recipe, survey_to_move
from retrieval.querying.healing import heal_marks
from retrieval.querying.identify import identify
from retrieval.querying.query import new_survey, score_survey
from retrieval.querying.search import as_vectors, check_count, search
from retrieval.querying.tile_file import write_tiles
from retrieval.references.images import embed_images
from retrieval.references.marks import Mark
from retrieval.references.options import BuildOptions
from retrieval.scoring.recipe import Recipe, load_recipe
from retrieval.survey.matches import Identifications, Matches
from retrieval.survey.results import Photo
from retrieval.survey.review import Reviews
from retrieval.survey.survey import Survey
from retrieval.tiling.layouts import Square
from retrieval.training import stages
from retrieval.training.backbone.extra import require_train_extra
from retrieval.training.backbone.record import TrainingReport
from retrieval.training.backbone.settings import Objective, Request

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]
RecipeLike = PathLike | Recipe | Mapping[str, Any]


def _paths(given: Paths) -> list[Path]:
    return [Path(path) for path in ([given] if isinstance(given, str | os.PathLike) else given)]


def _path(given: PathLike | None) -> Path | None:
    return None if given is None else Path(given)


def _texts(given: str | Iterable[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


class Index:
    """A folder of reference vectors. Every call sees its latest commit."""

    def __init__(self, path: Path, embedder: Embedder) -> None:
        """Use `Index.open` or `Index.build`."""
        self.path = path
        self.report = BuildReport()  # of the latest build, add or merge
        self._embedder = embedder
        self._opened: SearchIndex | None = None
        self._memory = Memory()
        self._image_numbers = itertools.count(1)

    def __repr__(self) -> str:
        try:
            manifest = read_manifest(self.path)
        except (RetrievalError, OSError):
            return f"<Index {self.path}: unreadable>"
        references = counted(manifest.photos, "reference")
        return f"<Index {self.path}: {manifest.species:,} species, {references}, {manifest.model.name}>"

    @classmethod
    def open(cls, path: PathLike | None = None, *, device: str = "auto", precision: str = "auto") -> "Index":
        """Open an index. With no path, it is `RETRIEVAL_INDEX` or `index/default`."""
        root = Path(path or default_index())
        return cls(root, Embedder(read_manifest(root).model, device, precision))

    @classmethod
    def build(
        cls,
        sources: Paths = (),
        path: PathLike | None = None,
        *,
        metadata: PathLike | None = None,
        marks: PathLike | None = None,
        model: PathLike | None = None,
        image_size: int | None = None,
        from_head: bool = False,
        splits: str | Iterable[str] = (),
        checklist: PathLike | None = None,
        max_per_species: int | None = None,
        ten_crop: bool = False,
        restore: bool = False,
        ray: str | None = None,
        device: str = "auto",
        precision: str = "auto",
    ) -> "Index":
        """Build an index, or resume one. `report` on the result says what was done."""
        root = Path(path or default_index())
        photos, table = build.split_sources(_paths(sources), _path(metadata), _path(marks))
        if not (photos or from_head or (ten_crop and (root / MANIFEST).exists())):
            raise RetrievalError("Give a folder, an archive or a table of reference photos, or use --from-head.")
        options = BuildOptions(
            table, None, False, _texts(splits), _path(checklist), max_per_species, restore, _path(marks)
        )
        embedder = build.choose_embedder(
            root, photos, None if model is None else str(model), image_size, device, precision
        )
        classifier = embedder.classifier() if from_head else None
        with build.changing(root, embedder.model, tidy_up=True) as update:
            if classifier:
                add_head(update, classifier)
            build.add_inputs(embedder, update, photos, options, adding=False, ray=ray)
            if ten_crop:
                add_ten_crop(embedder, update)
        index = cls(root, embedder)
        index.report = update.report
        return index

    @classmethod
    def create(
        cls,
        path: PathLike | None = None,
        *,
        model: PathLike | None = None,
        image_size: int | None = None,
        device: str = "auto",
        precision: str = "auto",
    ) -> "Index":
        """An empty index, to be taught by marks. If there is an index at `path`, it is opened."""
        root = Path(path or default_index())
        embedder = build.choose_embedder(root, [], None if model is None else str(model), image_size, device, precision)
        build.create(root, embedder.model)
        return cls(root, embedder)

    @classmethod
    def merge(cls, others: Paths, path: PathLike | None = None) -> "Index":
        """Join other indexes into the one at `path`, which is created if need be."""
        root, snapshots = Path(path or default_index()), [Snapshot.open(other) for other in _paths(others)]
        if not snapshots or any(other.root.resolve() == root.resolve() for other in snapshots):
            raise RetrievalError(f"Give the indexes to merge into {root}, and not that one itself.")
        for other in snapshots:
            if damage := find_damage(other.root):
                raise RetrievalError(damage[0])
        with build.changing(root, snapshots[0].manifest.model, tidy_up=True) as update:
            merging.merge(update, snapshots)
        index = cls.open(root)
        index.report = update.report
        return index

    def add(
        self,
        sources: Images = (),
        *,
        species: str | None = None,
        metadata: PathLike | None = None,
        marks: PathLike | None = None,
        background: bool = False,
        restore: bool = False,
    ) -> BuildReport:
        """Add species, more photos of known ones, or backgrounds. Only new photos are embedded."""
        with staged(self._inputs(sources)) as (paths, names):
            if names and species is None:
                raise RetrievalError("Images in memory have no folder to name them. Give `species=`.")
            photos, table = build.split_sources(paths, _path(metadata), _path(marks))
            if not photos:
                raise RetrievalError("Give the photos to add.")
            options = BuildOptions(table, species, background, restore=restore, marks=_path(marks))
            with build.changing(self.path, self._embedder.model) as update:
                build.add_inputs(self._embedder, update, photos, options, adding=True)
        self.report = update.report
        self.report.skipped = [replace(item, path=names.get(item.path, item.path)) for item in self.report.skipped]
        if update.claimed and not marks and self.info()["species"]:
            self.report.checks = check_new_photos(self.search_index, update.claimed)
        return self.report

    def add_mark(
        self,
        photo: PathLike,
        box: Square,
        species: str,
        *,
        background: bool = False,
        author: str | None = None,
    ) -> str:
        """Add a box on a photo as a reference, or a point as `(x, y, x, y)`. Returns its hash."""
        with build.changing(self.path, self._embedder.model) as update:
            return add_mark(self._embedder, update, Path(photo), Mark(box, species, background, author))

    def withdraw_mark(self, mark: str) -> None:
        """Take back the mark with this hash, as if it had never been."""
        with build.changing(self.path) as update:
            removal.withdraw_mark(update.writer, mark)

    def marks_on(self, photo: PathLike) -> list[StoredMark]:
        """The marks that the index holds from this photo."""
        return marks_on(Snapshot.open(self.path), Path(photo))

    def remove(self, species: str | Iterable[str] = (), *, photos: Paths = (), with_marks: bool = False) -> int:
        """Remove species or single references, which a later build then keeps out. Returns the number of photos."""
        with build.changing(self.path) as update:
            single = removal.remove_photos(update.writer, _paths(photos), with_marks) if photos else 0
            return single + (removal.remove_species(update.writer, _texts(species)) if species else 0)

    def rename(self, old: str, new: str, *, merge: bool = False) -> None:
        """Rename a species, and keep its old name as a synonym. With `merge`, `new` may already be a species."""
        with build.changing(self.path) as update:
            renaming.rename(update.writer, old, new, merge)

    def compact(self) -> None:
        """Merge the segments and fit the whitening again. Queries can run meanwhile."""
        with build.changing(self.path, tidy_up=True) as update:
            update.writer.remove_unused_pictures()

    def train(
        self,
        kind: Literal["triplet", "mlp"],
        *,
        steps: int | None = None,
        composites: int = 10,
        seed: int = 0,
    ) -> None:
        """Fit NEUON's triplet projection or MLP head on the stored vectors, and keep it in the index."""
        with build.changing(self.path, self._embedder.model) as update:
            if kind == "triplet":
                stages.learn_triplet(update.writer, steps, seed)
            else:
                stages.learn_mlp(update.writer, self._embedder, composites, steps, seed)

    def train_backbone(
        self,
        objective: Objective,
        out: PathLike,
        *,
        steps: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        blocks: int | None = None,
        composites: int = 0,
        seed: int = 0,
    ) -> TrainingReport | None:
        """Fine-tune the model on the references, into a folder that `model=` takes. The same call resumes.

        The objective is "triplet" or "taxonomy". Of several processes, all but the first get None.
        """
        request = Request(objective, steps, batch_size, learning_rate, blocks, composites, seed)
        require_train_extra()
        from retrieval.training.backbone.run import train_backbone

        embedder = self._embedder
        return train_backbone(Snapshot.open(self.path), Path(out), request, embedder.wanted_device, embedder.precision)

    def reindex(
        self,
        path: PathLike,
        *,
        model: PathLike,
        image_size: int | None = None,
        from_head: bool = False,
        surveys: Paths = (),
    ) -> "Index":
        """A new index of the same references and marks, embedded by another model. The same call resumes.

        Its `report.skipped` lists the references whose photos have gone. Each of the saved `surveys` is scored again
        with the new index, and uses it from then on.
        """
        old, root = Snapshot.open(self.path), Path(path)
        reindex.check_request(old, root, from_head)
        for survey_path in _paths(surveys):
            survey_to_move(survey_path, self.path, root)
        device, precision = self._embedder.wanted_device, self._embedder.precision
        embedder = build.choose_embedder(root, [], str(model), image_size, device, precision)
        classifier = embedder.classifier() if from_head else None
        with build.changing(root, embedder.model, tidy_up=True) as update:
            reindex.reindex(old, embedder, update)
            if classifier:
                add_head(update, classifier)
        reindex.warn_of_losses(old, Snapshot.open(root))
        index = Index(root, embedder)
        index.report = update.report
        for survey_path in _paths(surveys):
            survey = survey_to_move(survey_path, self.path, root)  # it may have changed in the hours since
            fit_recipe(survey, index.ensemble(survey.also_indexes))
            index.rescore(survey).save(survey_path)
        return index

    def verify(self) -> list[str]:
        """What is damaged. An empty list means nothing is."""
        return find_damage(self.path)

    def info(self) -> dict[str, Any]:
        """The counts and the model, as `retrieval info --json` prints them."""
        return read_manifest(self.path).info()

    def species(self) -> list[Species]:
        """The species and backgrounds by name, which is the order of the columns of scores."""
        return Snapshot.open(self.path).species.present()

    def export_vectors(self, path: PathLike, *, force: bool = False) -> int:
        """Write every reference's vector and labels as Parquet. Returns how many there are."""
        with Output(Path(path), "file of vectors", force).writing() as partial_file:
            return export_vectors(Snapshot.open(self.path), partial_file)

    def share(self, path: PathLike, *, pictures: bool = True) -> ShareReport:
        """Write a copy for other people, with no path, file name or position."""
        return share(Snapshot.open(self.path), Path(path), pictures)

    def embed(self, images: Images, *, box: Sequence[float] | None = None) -> Floats:
        """The model's vectors, with shape (images, dimensions)."""
        return embed_images(self._embedder, as_inputs(images, itertools.count(1)), box)

    def search(
        self,
        image_or_vector: Images | Floats | Sequence[float],
        count: int = 10,
        *,
        box: Sequence[float] | None = None,
        exact: bool = False,
    ) -> Matches:
        """The nearest references."""
        check_count(count)
        index = self.search_index
        vectors = as_vectors(image_or_vector, index.model)
        if vectors is None:
            vectors = self.embed(cast(Images, image_or_vector), box=box)
        elif box is not None:
            raise RetrievalError("A box is a part of an image, and can't be given with a vector.")
        return search(index, vectors, count, exact)

    @property
    def search_index(self) -> SearchIndex:
        """The latest commit as scorers see it. This is not a stable interface."""
        if self._opened is None or self._opened.snapshot.manifest != read_manifest(self.path):
            self._opened = SearchIndex(
                Snapshot.open(self.path), may_use_gpu=self._embedder.wanted_device in ("auto", "cuda")
            )
        if self._opened.model.fingerprint != self._embedder.model.fingerprint:
            raise RetrievalError(f"The index at {self.path} was rebuilt with {self._opened.model}. Open it again.")
        return self._opened

    def ensemble(self, also: Iterable["Index | PathLike"] = ()) -> Ensemble:
        """This index and any others as an ensemble. This is not a stable interface."""
        return Ensemble([(index.search_index, index._embedder) for index in (self, *self._others(also))], self._memory)

    def healed(
        self, survey: Survey, also: Iterable["Index | PathLike"] = (), reviews: Reviews | None = None
    ) -> Ensemble:
        """The survey's ensemble, once this index holds the marks of its decisions. This is not a stable interface."""
        heal_marks(self._embedder, self.path, survey, reviews or survey.reviews())
        return self.ensemble(also or survey.also_indexes)

    def _others(self, also: Iterable["Index | PathLike"]) -> list["Index"]:
        settings = {"device": self._embedder.wanted_device, "precision": self._embedder.precision}
        return [other if isinstance(other, Index) else Index.open(other, **settings) for other in also]

    def recipe(self, name: RecipeLike = "default") -> Recipe:
        """A recipe by its name or path, or from a dictionary with the keys of a recipe file.

        In a dictionary, `tiles`, `score`, `pool`, `visits` and the steps of `select` may also be functions.
        """
        if isinstance(name, Recipe):
            return name
        return load_recipe(name if isinstance(name, Mapping) else Path(name), self.search_index.has_head)

    def _inputs(self, images: Images) -> Iterator[ImageInput]:
        return as_inputs(images, self._image_numbers)

    @cached_property
    def _query_images(self) -> tempfile.TemporaryDirectory[str]:
        """A survey goes back to its photos, so those that had no file get one for as long as this object lives."""
        return tempfile.TemporaryDirectory(prefix="retrieval-images-")

    def _lasting_files(self, images: Images) -> list[Path]:
        inputs = self._inputs(images)
        return [image if isinstance(image, Path) else as_file(image, Path(self._query_images.name)) for image in inputs]

    @contextmanager
    def _temporary_files(self, images: Images) -> Iterator[list[Path]]:
        with tempfile.TemporaryDirectory(prefix="retrieval-images-") as folder:
            yield [as_file(image, Path(folder)) for image in self._inputs(images)]

    def query(
        self,
        photos: Images,
        *,
        recipe: RecipeLike = "default",
        grid: Sequence[int | str] | None = None,
        threshold: float | None = None,
        at_least: int | None = None,
        checklist: PathLike | None = None,
        checklist_report: PathLike | None = None,
        plots: Paths | None = None,
        near: tuple[float, float, float] | None = None,
        area: PathLike | None = None,
        exact: bool = False,
        also: Iterable["Index | PathLike"] = (),
        cache: bool = True,
        out: PathLike | None = None,
        force: bool = False,
        score: bool = True,
    ) -> Survey:
        """Name the species in quadrat photos, and map their cover.

        `near` is a latitude, a longitude and a radius in km. With `out`, the survey is saved there, and the review
        decisions in that folder take part. With `score=False` the inputs are only checked, and nothing is saved;
        `rescore` does the rest.
        """
        place: dict[str, Any] = dict(zip(("latitude", "longitude", "radius_km"), near or (), strict=False))
        place |= {"area": Path(area).resolve()} if area else {}
        others = self._others(also)
        ensemble, chosen = self.ensemble(others), self.recipe(recipe).adjusted(grid, exact, place, threshold, at_least)
        if checklist_report and not checklist:
            raise RetrievalError("--checklist-report needs a --checklist.")
        report = Output(Path(checklist_report), "checklist report", force) if checklist_report else None
        sheets = _paths(plots or ())
        files = self._lasting_files(photos)
        survey = new_survey(ensemble, files, chosen, _path(checklist), sheets, report, _path(out), force)
        if score:
            ensemble = self.healed(survey, others)
            ensemble.require_species()
            score_survey(ensemble, survey, use_cache=cache)
        if score and out:
            survey.save(Path(out), force=force)
        return survey

    def rescore(
        self,
        survey: Survey,
        *,
        cache: bool = True,
        first: Sequence[Photo] = (),
        on_photo: Callable[[Photo, Survey], None] | None = None,
    ) -> Survey:
        """The same query against the index and the decisions as they are now, from cached tiles.

        It returns a new survey. The photos in `first` are scored first, and `on_photo` is given each as it is done,
        with the survey so far.
        """
        scored, urgent = survey.with_photos(survey.plots), {photo.quadrat_id for photo in first}
        scored.index = str(self.path.resolve())
        in_order = sorted(scored.plots, key=lambda photo: photo.quadrat_id not in urgent)
        done = (lambda photo: on_photo(photo, scored)) if on_photo else None
        return score_survey(self.healed(scored), scored, cache, in_order, done)

    def arrays(self, photo: ImageLike, *, recipe: RecipeLike = "default") -> PhotoArrays:
        """One photo's boxes, vectors, tile-by-species scores and cover map, as the query works them out."""
        with self._temporary_files(photo) as files:
            survey = self.query(files, recipe=recipe, score=False)
            self.ensemble().require_species()
            if len(survey.plots) > 1:
                raise RetrievalError("That is several photos. Give one at a time.")
            return photo_arrays(self.ensemble(), survey)

    def export_tiles(
        self,
        photos: Images,
        path: PathLike,
        *,
        recipe: RecipeLike = "default",
        patches: bool = True,
        force: bool = False,
    ) -> list[Skipped]:
        """Write each photo's tile, window and patch vectors to one HDF5 file. Returns the photos that were skipped."""
        with self._temporary_files(photos) as files:
            survey = self.query(files, recipe=recipe, score=False)
            with Output(Path(path), "file of tiles", force).writing() as partial_file:
                return write_tiles(self.ensemble(), survey, partial_file, patches)

    def identify(
        self,
        photos: Images,
        *,
        recipe: RecipeLike = "default",
        top: int = 5,
        references: int = 3,
        observations: PathLike | None = None,
        exact: bool = False,
        also: Iterable["Index | PathLike"] = (),
    ) -> Identifications:
        """Rank the species for photos of single plants."""
        chosen = self.recipe(recipe).adjusted(exact=exact)
        return identify(self.ensemble(also), self._inputs(photos), chosen, top, _path(observations), references, exact)

    def tune(
        self,
        photos: Paths,
        truth: Truth | None = None,
        *,
        recipe: RecipeLike | None = None,
        checklist: PathLike | None = None,
    ) -> Tuning:
        """Fit the threshold to labelled plots. `photos` may be a reviewed survey, which is its own truth."""
        sources = _paths(photos)
        if len(sources) == 1 and sources[0].suffix.lower() == ".json":
            survey, truth = Survey.load(sources[0]), truth or sources[0]
            if checklist:
                raise RetrievalError("A survey brings its own checklist. Leave out --checklist.")
            chosen = self.recipe(recipe) if recipe else survey.checked_recipe()
        elif truth is None:
            raise RetrievalError("Give the plots' true species with --truth.")
        else:
            chosen = self.recipe(recipe or "default")
            survey = new_survey(self.ensemble(), sources, chosen, _path(checklist))
        return tune(self.healed(survey), survey, chosen, truth)

    def audit(self) -> Audit:
        """Find likely wrong labels, near-duplicates, species with few photos, and confused pairs."""
        return audit(self.search_index)
