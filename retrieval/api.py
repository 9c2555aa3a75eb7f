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
from retrieval.decisions.review import Reviews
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
from retrieval.querying.healing import heal_marks, heal_species
from retrieval.querying.identify import identify
from retrieval.querying.query import new_survey, score_survey
from retrieval.querying.search import as_vectors, check_count, search
from retrieval.querying.tile_file import write_tiles
from retrieval.references.images import embed_images
from retrieval.references.marks import Mark
from retrieval.references.options import BuildOptions
from retrieval.results.matches import Identifications, Matches
from retrieval.results.photo import Photo
from retrieval.scoring.recipe import Recipe, load_recipe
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
    """A folder of labelled reference vectors, and the model that made them.

    Get one from `open`, `build`, `create` or `merge`. Every call sees the latest state on disk. Use one object from
    one thread at a time. Bad input raises `RetrievalError`.

    Where a parameter takes images, each is a path, an image file's bytes, a PIL image, or an RGB array of shape
    (height, width, 3) that holds uint8 or floats from 0 to 1. Give one, any iterable of them, or a 4-D array. A box
    is left, top, right and bottom, in the pixels of the upright image.

    Attributes:
        path: The index's folder.
        report: What the latest build, add, merge or reindex did.
    """

    def __init__(self, path: Path, embedder: Embedder) -> None:
        """Use `Index.open` or `Index.build`."""
        self.path = path
        self.report = BuildReport()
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
        """Open an index. Its model is loaded only when an image is first embedded.

        Args:
            path: Its folder. The default is `RETRIEVAL_INDEX`, or else `index/default`.
            device: "auto", "cpu", "cuda" or "mps".
            precision: "auto" takes the fastest arithmetic that agrees with float32, and "fp32" is exact.
        """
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
        """Build an index, or resume one. The result's `report` says what was done.

        Args:
            sources: Folders with a subfolder for each species, archives, a table of photos, or Parquet vectors.
            path: The index's folder, as for `open`.
            metadata: A table that gives each photo its species, credit and position.
            marks: A table of labelled boxes and points on the photos of `sources`. Only those are then added.
            model: A preset, a timm name, an `hf-hub:` id or a checkpoint. The default is the index's, or "plantclef".
            image_size: The side of the model's input in pixels, if not its usual one.
            from_head: Also take the model's classifier, and all the species that it knows.
            splits: Take only the photos of these splits, such as "train".
            checklist: A table of species. Only their photos are taken.
            max_per_species: Take at most so many photos of each.
            ten_crop: Also store the ten-crop vectors that the recipe `neuon-2022` uses.
            restore: Bring back species and photos that were removed.
            ray: Embed with Ray: "local", "auto" or a cluster's address.
            device, precision: As for `open`.
        """
        root = Path(path or default_index())
        photos, table = build.split_sources(_paths(sources), _path(metadata), _path(marks))
        if not (photos or from_head or (ten_crop and (root / MANIFEST).exists())):
            raise RetrievalError("Give a folder, an archive or a table of reference photos, or use --from-head.")
        options = BuildOptions(
            metadata=table,
            splits=_texts(splits),
            checklist=_path(checklist),
            max_per_species=max_per_species,
            restore=restore,
            marks=_path(marks),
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
        """An empty index, to be taught by marks. If there is an index at `path`, it is opened.

        Args:
            path, model, image_size: As for `build`.
            device, precision: As for `open`.
        """
        root = Path(path or default_index())
        embedder = build.choose_embedder(root, [], None if model is None else str(model), image_size, device, precision)
        build.create(root, embedder.model)
        return cls(root, embedder)

    @classmethod
    def merge(cls, others: Paths, path: PathLike | None = None) -> "Index":
        """Copy other indexes into one, and return that. A reference that several hold is stored once.

        Args:
            others: The folders of indexes of the same model.
            path: The index to copy into, which is created if need be.
        """
        root = Path(path or default_index())
        snapshots = [Snapshot.open(other) for other in _paths(others)]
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
        """Add species, more photos of known ones, or backgrounds. Only new photos are embedded.

        Args:
            sources: What `build` takes, or images. The index keeps the pictures of images that have no file.
            species: The name of all of them, in place of their folders'. Images in memory need it.
            metadata, marks, restore: As for `build`.
            background: They show soil, litter or the like, which is never reported as a species.

        Returns:
            The counts, what was `skipped`, and leave-one-out `checks` of the new photos.
        """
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
        if update.accepted and not marks and self.info()["species"]:
            self.report.checks = check_new_photos(self.search_index, update.accepted)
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
        """Add a part of a photo as a reference, and return the new mark's hash.

        Args:
            photo: The photo's path.
            box: A box, or `(x, y, x, y)` for a point.
            species: Its name, which may be new to the index.
            background: As for `add`.
            author: Who drew it.
        """
        with build.changing(self.path, self._embedder.model) as update:
            return add_mark(self._embedder, update, Path(photo), Mark(box, species, background, author))

    def withdraw_mark(self, mark: str) -> None:
        """Take back a mark, as if it had never been. `mark` is the hash that `add_mark` returned."""
        with build.changing(self.path) as update:
            removal.withdraw_mark(update.writer, mark)

    def marks_on(self, photo: PathLike) -> list[StoredMark]:
        """The marks on the picture at the path `photo`, even if its file was renamed or its metadata changed."""
        return marks_on(Snapshot.open(self.path), Path(photo))

    def remove(self, species: str | Iterable[str] = (), *, photos: Paths = (), with_marks: bool = False) -> int:
        """Remove species or single references, which a later build then keeps out. Returns how many references.

        Args:
            species: Names or ids.
            photos: Paths of reference photos, or hashes of photos and marks.
            with_marks: Also remove the marks that were drawn on `photos`.
        """
        with build.changing(self.path) as update:
            single = removal.remove_photos(update.writer, _paths(photos), with_marks) if photos else 0
            return single + (removal.remove_species(update.writer, _texts(species)) if species else 0)

    def rename(self, old: str, new: str, *, merge: bool = False) -> None:
        """Rename a species, and keep its old name as a synonym.

        Args:
            old: Its name or id.
            new: Its new name.
            merge: Allow `new` to be a species already, and join the two.
        """
        with build.changing(self.path) as update:
            renaming.rename(update.writer, old, new, merge)

    def compact(self) -> None:
        """Merge the segments, fit the whitening again and delete unused pictures. Queries can run meanwhile."""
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
        """Fit a small network on the stored vectors, and keep it in the index for the recipes that use it.

        Args:
            kind: "triplet" for NEUON's projection, or "mlp" for its multi-label head.
            steps: The number of optimiser steps, if not the method's default.
            composites: For "mlp", how many mosaics of reference photos to embed for each species.
            seed: Of the random numbers.
        """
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
        """Fine-tune the model on the references. The index is not changed, and the same call resumes.

        Args:
            objective: "triplet" or "taxonomy".
            out: A folder for the trained model, which `model=` then takes.
            steps, batch_size, learning_rate: The optimiser's settings, if not the objective's defaults.
            blocks: Train only so many of the model's last blocks. The default is 4 on a processor, and all on a GPU.
            composites: For "taxonomy", how many mosaics of reference photos to add for each species and epoch.
            seed: Of the random numbers.

        Returns:
            What was trained, and how well it does. Of several processes, all but the first get None.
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

        Args:
            path: The new index's folder.
            model, image_size, from_head: As for `build`.
            surveys: Saved surveys to score again with the new index, which they use from then on.

        Returns:
            The new index. Its `report.skipped` lists the references whose photos have gone.
        """
        old = Snapshot.open(self.path)
        root = Path(path)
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
        """Check each file and picture against its checksum. Returns a sentence for each that is damaged or lost."""
        return find_damage(self.path)

    def info(self) -> dict[str, Any]:
        """The counts and the model, as `retrieval info --json` prints them."""
        return read_manifest(self.path).info()

    def species(self) -> list[Species]:
        """The species and backgrounds by name, which is the order of the columns of scores."""
        return Snapshot.open(self.path).species.present()

    def export_vectors(self, path: PathLike, *, force: bool = False) -> int:
        """Write every reference's vector and labels, and return how many there are.

        Args:
            path: A Parquet file. Its column `embedding` holds the vectors, as `embed` gives them.
            force: Replace a file that is not an earlier, unedited output.
        """
        with Output(Path(path), "file of vectors", force).writing() as partial_file:
            return export_vectors(Snapshot.open(self.path), partial_file)

    def share(self, path: PathLike, *, pictures: bool = True) -> ShareReport:
        """Write a copy of the index for other people, with no path, file name or position.

        Args:
            path: A new folder.
            pictures: Include a small picture of each reference, with no EXIF.

        Returns:
            The numbers of `references` and `pictures`, and the photos that were `skipped` as they can't be read.
        """
        return share(Snapshot.open(self.path), Path(path), pictures)

    def embed(self, images: Images, *, box: Sequence[float] | None = None) -> Floats:
        """The model's vector of each image's centre crop. An image that can't be read is an error.

        Args:
            images: One image or many. A path is that of a file.
            box: Embed this part of each image, as a mark is embedded.

        Returns:
            float32 of shape (images, dimensions), even for one image. The vectors are not normalised.
        """
        return embed_images(self._embedder, as_inputs(images, itertools.count(1)), box)

    def search(
        self,
        image_or_vector: Images | Floats | Sequence[float],
        count: int = 10,
        *,
        box: Sequence[float] | None = None,
        exact: bool = False,
    ) -> Matches:
        """The reference photos, marks and backgrounds that are nearest by cosine.

        Args:
            image_or_vector: One image or many, or vectors from `embed` of shape (dimensions,) or (n, dimensions).
            count: How many references to return for each, if the index has that many.
            box: Search for this part of each image.
            exact: Compare with every reference, even in an index of more than 100,000.

        Returns:
            A sequence of matches, query by query and nearest first. Each has its `species`, `likeness`, `source`,
            `query` and `rank`. `to_arrow()` gives them as a table.
        """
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
        """This index and those of `also`, whose scores are averaged. This is not a stable interface."""
        return Ensemble([(index.search_index, index._embedder) for index in (self, *self._others(also))], self._memory)

    def healed(
        self, survey: Survey, also: Iterable["Index | PathLike"] = (), reviews: Reviews | None = None
    ) -> Ensemble:
        """The ensemble of `survey`, once this index holds its decisions' marks. This is not a stable interface.

        `also` and `reviews` default to the survey's own.
        """
        reviews = reviews or survey.reviews()
        if heal_species(self.path, reviews.log):
            reviews = survey.reviews()  # under the names that the index has now
        heal_marks(self._embedder, self.path, survey, reviews)
        return self.ensemble(also or survey.also_indexes)

    def _others(self, also: Iterable["Index | PathLike"]) -> list["Index"]:
        settings = {"device": self._embedder.wanted_device, "precision": self._embedder.precision}
        return [other if isinstance(other, Index) else Index.open(other, **settings) for other in also]

    def recipe(self, name: RecipeLike = "default") -> Recipe:
        """The settings of a query.

        Args:
            name: A recipe's name, its file, or a dictionary with the keys of such a file. In a dictionary, `tiles`,
                `score`, `pool`, `visits` and the steps of `select` may also be functions.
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

        Args:
            photos: Images or folders.
            recipe: Whatever `Index.recipe` takes.
            grid: In place of the recipe's tiles, the number across at each scale, as in `[4, "5h"]`.
            threshold: The lowest score that is reported.
            at_least: Add the next best species until each photo has so many.
            checklist: A table of the species that may be reported.
            checklist_report: A CSV file to write, which says how the checklist's names were matched.
            plots: A plot sheet, which gives photos their plot, date, position and frame.
            near: A latitude, a longitude and a radius in km. Species whose references all lie outside are dropped.
            area: A GeoJSON file, used in the same way.
            exact: Compare each tile with every reference, and not only with the likeliest species'.
            also: Other indexes, whose scores are averaged with this one's.
            cache: Keep the tiles' vectors on disk, and use those that are there.
            out: A JSON file to save the survey as. The review decisions in its folder take part.
            force: Replace `out` or `checklist_report` even if work would be lost.
            score: With False, only check the inputs and save nothing. `rescore` does the rest.

        Returns:
            A survey, with a result for each photo in `plots`. `to_arrow()` gives its findings as a table.
        """
        place: dict[str, Any] = dict(zip(("latitude", "longitude", "radius_km"), near or (), strict=False))
        place |= {"area": Path(area).resolve()} if area else {}
        others = self._others(also)
        ensemble = self.ensemble(others)
        chosen = self.recipe(recipe).adjusted(grid, exact, place, threshold, at_least)
        if checklist_report and not checklist:
            raise RetrievalError("--checklist-report needs a --checklist.")
        report = Output(Path(checklist_report), "checklist report", force) if checklist_report else None
        sheets = _paths(plots or ())
        files = self._lasting_files(photos)
        survey = new_survey(ensemble, files, chosen, _path(checklist), sheets, report, _path(out), force)
        if score:
            score_survey(self.healed(survey, others), survey, use_cache=cache)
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
        """The same query against the index and the decisions as they are now, as a new survey that is not saved.

        Args:
            survey: An earlier query's result.
            cache: As for `query`.
            first: Photos of the survey to score before the others.
            on_photo: Called with each photo as it is done, and the survey so far.
        """
        scored = survey.with_photos(survey.plots)
        scored.index = str(self.path.resolve())
        urgent = {photo.quadrat_id for photo in first}
        in_order = sorted(scored.plots, key=lambda photo: photo.quadrat_id not in urgent)
        done = (lambda photo: on_photo(photo, scored)) if on_photo else None
        return score_survey(self.healed(scored), scored, cache, in_order, done)

    def arrays(self, photo: ImageLike, *, recipe: RecipeLike = "default") -> PhotoArrays:
        """What a query works out for one photo, as arrays.

        Args:
            photo: One image.
            recipe: As for `query`.

        Returns:
            `boxes` (tiles, 4), `vectors` (tiles, dimensions), `scores` (tiles, species), `pooled` (species,) and
            `cover_map` (height, width). `species` names the columns, and `cover_names` the map's values.
        """
        with self._temporary_files(photo) as files:
            survey = self.query(files, recipe=recipe, score=False)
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
        """Write the vectors of each photo's tiles, windows and patches. Returns the photos that were skipped.

        Args:
            photos, recipe: As for `query`.
            path: An HDF5 file. Each photo's group has `boxes` (tiles, 4), `vectors` (tiles, dimensions), and likewise
                `window_boxes` and `window_vectors`.
            patches: Also write `patches` (rows, columns, up to 384 dimensions), with `x_edges` and `y_edges`.
            force: As for `export_vectors`.
        """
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
        """Rank the species for photos of single plants.

        Args:
            photos, recipe, exact, also: As for `query`.
            top: How many species to rank.
            references: How many of this index's nearest references to give, as `search` finds them.
            observations: A table of `image_name` and `obs_id`. Photos of one observation are ranked together.

        Returns:
            `results`, each with its `photos`, `guesses` and `references`, and the photos that were `skipped`. Images
            in memory come first, in their order, and then files by path. `to_arrow()` gives the guesses as a table.
        """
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
        """Fit a recipe's threshold to labelled plots.

        Args:
            photos: Photos or folders, or one reviewed survey, which is its own truth.
            truth: A table of each plot's true species, or a dictionary of them.
            recipe: The recipe to start from, if not "default" or the survey's.
            checklist: As for `query`.

        Returns:
            The tuned `recipe`, which `query` takes, and its `f1_cross_validated`.
        """
        sources = _paths(photos)
        if len(sources) == 1 and sources[0].suffix.lower() == ".json":
            survey = Survey.load(sources[0])
            truth = truth or sources[0]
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
