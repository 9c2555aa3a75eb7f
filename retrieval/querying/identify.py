"""Ranking the species for photos that each show one plant."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from retrieval.base.arrays import Floats
from retrieval.base.errors import RetrievalError, Skipped, nothing_usable
from retrieval.base.progress import progress_bar
from retrieval.base.streams import batches
from retrieval.embedding.embedder import Embedder
from retrieval.index.manifest import CENTRE, TEN_CROP
from retrieval.inputs.tables import PHOTO_HEADINGS, open_table
from retrieval.photos.matching import PhotoFinder, find_photos
from retrieval.querying.ensemble import Ensemble
from retrieval.querying.explaining import guess
from retrieval.references.embed import embed_rows
from retrieval.scoring.own_stages import StagePhoto, told
from retrieval.scoring.recipe import Recipe
from retrieval.scoring.scorers import Combined, Head
from retrieval.survey.results import Identification, Identifications


def identify(
    ensemble: Ensemble, sources: Sequence[Path], recipe: Recipe, top: int, observations: Path | None
) -> Identifications:
    if top < 1:
        raise RetrievalError("`top` must be at least 1.")
    if recipe.union:
        raise RetrievalError("A union of recipes joins sets of species, and has no ranking. Use one of its recipes.")
    skipped: list[Skipped] = []
    photos = [str(path) for path in find_photos(sources, skipped)]
    observation_of = _read_observations(observations, photos) if observations else {}
    ensemble.require_species()
    ensemble.check(recipe.score)
    view = TEN_CROP if recipe.tiles.ten_crop else CENTRE
    vectors = []
    for embedder in ensemble.embedders:
        vectors.append(_embed(embedder, photos, view, skipped))
        photos = list(vectors[-1])
    if not photos:
        raise nothing_usable(skipped)
    groups: dict[tuple[str | None, str], list[str]] = defaultdict(list)
    for photo in photos:
        groups[(observation_of[photo], "") if photo in observation_of else (None, photo)].append(photo)
    # The published scorers take a mark for a photo like any other already.
    leaves_marks_out = isinstance(recipe.score, Combined | Head)
    results, marks = [], [list(range(len(index.marks))) for index in ensemble.indexes if leaves_marks_out]
    for batch in batches(groups.items(), 256):
        means = [np.stack([np.mean([own[photo] for photo in group], axis=0) for _, group in batch]) for own in vectors]
        facts = StagePhoto("", 0, 0, ensemble.names, vectors=means[0])  # the rows are whole photos
        scores = ensemble.scores(told(recipe.score, facts), means, marks)
        for ((observation, _), group), row, ties in zip(batch, scores, _tie_breaks(ensemble, means[0]), strict=True):
            order = np.lexsort((-ties, -row))
            guesses = [guess(ensemble, column, row[column]) for column in order[ensemble.is_plant[order]][:top]]
            results.append(Identification(photos=group, observation=observation, guesses=guesses))
    return Identifications(results=results, skipped=skipped)


def _tie_breaks(ensemble: Ensemble, vectors: Floats) -> Floats:
    """Species beyond a scorer's shortlist all score 0. Their prototypes still order them."""
    cosines, index = np.full((len(vectors), len(ensemble.species)), -np.inf), ensemble.index
    if index.rows:
        cosines[:, : len(index.species)] = index.whitened.prototype_cosines(index.whitened.transform(vectors))
    return cosines


def _embed(embedder: Embedder, photos: list[str], view: str, skipped: list[Skipped]) -> dict[str, Floats]:
    vectors: dict[str, Floats] = {}
    with progress_bar(len(photos), "Embedding") as bar:
        for part in embed_rows(({"source": photo, "member": "", "view": view} for photo in photos), embedder):
            vectors.update(zip((row["source"] for row in part.rows), part.vectors, strict=True))
            skipped += part.skipped
            bar.update(part.inputs)
    return vectors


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
