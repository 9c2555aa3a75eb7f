"""Ranking the species for photos that each show one plant."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import Floats
from retrieval.base.errors import RetrievalError, Skipped, nothing_usable
from retrieval.base.progress import progress_bar
from retrieval.base.streams import batches
from retrieval.embedding.embedder import Embedder
from retrieval.index.manifest import CENTRE, TEN_CROP
from retrieval.inputs.tables import PHOTO_HEADINGS, open_table
from retrieval.photos.in_memory import ImageInput, MemoryImage, name_of
from retrieval.photos.matching import PhotoFinder, find_photos
from retrieval.querying.ensemble import Ensemble
from retrieval.querying.explaining import guess
from retrieval.querying.search import check_count, search
from retrieval.references.images import embed_each
from retrieval.results.matches import Identification, Identifications
from retrieval.results.photo import Guess
from retrieval.scoring.own_stages import StagePhoto, bind_context
from retrieval.scoring.recipe import Recipe
from retrieval.scoring.scorers import Combined, Head

_IMAGES_AT_ONCE = 32
_PLANTS_AT_ONCE = 256


class _Plant(NamedTuple):
    """Photos that are ranked together, by the mean of their vectors."""

    photos: list[str]
    observation: str | None


def identify(
    ensemble: Ensemble,
    sources: Iterable[ImageInput],
    recipe: Recipe,
    top: int,
    observations: Path | None,
    references: int,
    exact: bool,
) -> Identifications:
    """The `top` species of each plant, and its nearest `references` in the ensemble's first index."""
    if top < 1:
        raise RetrievalError("`top` must be at least 1.")
    check_count(references, least=0)
    if recipe.union:
        raise RetrievalError("A union of recipes joins sets of species, and has no ranking. Use one of its recipes.")
    ensemble.require_species()
    ensemble.check(recipe.score)

    embedded = _EmbeddedPhotos(ensemble.embedders, TEN_CROP if recipe.tiles.ten_crop else CENTRE)
    paths: list[Path] = []
    # Images in memory are embedded as they come, so that a generator of them is never held whole.
    for batch in batches(sources, _IMAGES_AT_ONCE):
        paths += [source for source in batch if isinstance(source, Path)]
        embedded.add([source for source in batch if isinstance(source, MemoryImage)])
    files = find_photos(paths, embedded.skipped) if paths else []
    names = [*embedded.vectors, *map(str, files)]
    observation_of = _read_observations(observations, names) if observations and names else {}
    embedded.add(files)
    if not embedded.vectors:
        raise nothing_usable(embedded.skipped)

    results: list[Identification] = []
    for plants in batches(_plants(list(embedded.vectors), observation_of), _PLANTS_AT_ONCE):
        means = embedded.means(plants)
        rankings = _rank_species(ensemble, recipe, means, top)
        first_of_batch = len(results)
        for plant, guesses in zip(plants, rankings, strict=True):
            results.append(Identification(photos=plant.photos, observation=plant.observation, guesses=guesses))
        for match in search(ensemble.index, means[0], references, exact):
            match.query += first_of_batch
            results[match.query].references.append(match)
    return Identifications(results=results, skipped=embedded.skipped)


class _EmbeddedPhotos:
    def __init__(self, embedders: Sequence[Embedder], view: str) -> None:
        self._embedders, self._view = embedders, view
        self.vectors: dict[str, list[Floats]] = {}  # by a photo's name, a vector for each model
        self.skipped: list[Skipped] = []

    def add(self, images: Sequence[ImageInput]) -> None:
        if not images:
            return
        by_model = [embed_each(embedder, images, self._view) for embedder in self._embedders]
        with progress_bar(len(images), "Embedding") as bar:
            for image, *outcomes in zip(images, *by_model, strict=True):
                if failures := [outcome for outcome in outcomes if isinstance(outcome, Skipped)]:
                    self.skipped.append(failures[0])
                else:
                    self.vectors[name_of(image)] = outcomes
                bar.update()

    def means(self, plants: list[_Plant]) -> list[Floats]:
        """For each model, an array of shape (plants, dimensions)."""
        return [
            np.stack([np.mean([self.vectors[photo][model] for photo in plant.photos], axis=0) for plant in plants])
            for model in range(len(self._embedders))
        ]


def _plants(photos: list[str], observation_of: dict[str, str]) -> list[_Plant]:
    groups: dict[tuple[str | None, str], list[str]] = defaultdict(list)
    for photo in photos:
        key = (observation_of[photo], "") if photo in observation_of else (None, photo)
        groups[key].append(photo)
    return [_Plant(group, observation) for (observation, _), group in groups.items()]


def _rank_species(ensemble: Ensemble, recipe: Recipe, vectors: list[Floats], top: int) -> list[list[Guess]]:
    """`vectors` has an array of shape (plants, dimensions) for each index of the ensemble."""
    # The published scorers take a mark for a photo like any other already.
    leaves_marks_out = isinstance(recipe.score, Combined | Head)
    marks = [list(range(len(index.marks))) for index in ensemble.indexes if leaves_marks_out]
    context = StagePhoto("", 0, 0, ensemble.names, vectors=vectors[0])  # the rows are whole photos
    all_scores = ensemble.scores(bind_context(recipe.score, context), vectors, marks)
    rankings = []
    for scores, tie_breaks in zip(all_scores, _tie_breaks(ensemble, vectors[0]), strict=True):
        best_first = np.lexsort((-tie_breaks, -scores))
        columns = best_first[ensemble.is_plant[best_first]][:top]
        rankings.append([guess(ensemble, column, scores[column]) for column in columns])
    return rankings


def _tie_breaks(ensemble: Ensemble, vectors: Floats) -> Floats:
    """Species beyond a scorer's shortlist all score 0. Their prototypes still order them."""
    index = ensemble.index
    cosines = np.full((len(vectors), len(ensemble.species)), -np.inf)
    if index.rows:
        cosines[:, : len(index.species)] = index.whitened.prototype_cosines(index.whitened.transform(vectors))
    return cosines


def _read_observations(path: Path, photos: list[str]) -> dict[str, str]:
    finder = PhotoFinder(photos)
    columns = {"photo": PHOTO_HEADINGS, "observation": ("obs_id", "observation_id", "observation")}
    with open_table(path, columns, needs=[("photo", "observation")]) as table:
        table.report_columns()
        found = {
            photo: row["observation"]
            for line, row in table.records()
            if row["observation"] and (photo := finder.find(row["photo"], table.where(line)))
        }
    if not found:
        raise RetrievalError(f"No row of {path} names one of the photos, such as {Path(photos[0]).name}.")
    return found
