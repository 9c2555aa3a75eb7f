"""Finding the references that deserve a second look."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from retrieval.base.arrays import Floats, Ints, Mask, top_columns, unit
from retrieval.base.errors import RetrievalError
from retrieval.base.progress import progress_bar
from retrieval.index.search_index import SearchIndex
from retrieval.results.photo import Reference
from retrieval.scoring.left_out import impartial_references, left_out_similarities
from retrieval.scoring.scorers import Combined

FEW_PHOTOS = 5
DUPLICATE_COSINE = 0.97
# A label is doubted when the photo's own species is this many times farther off than the best other.
DOUBT_RATIO = 1.06
_BATCH, _SPECIES_SEARCHED, _MOST_PAIRS = 512, 4, 30
# What helps a query find thinly known species only casts doubt on good labels here.
_JUDGE = Combined(finalists=0, count_correction=0)


class NearDuplicate(BaseModel):
    photo: Reference
    twin: Reference
    cosine: float


class DoubtfulLabel(BaseModel):
    photo: Reference
    suggested: str
    ratio: float
    lookalike: Reference


class ThinSpecies(BaseModel):
    species: str
    photos: list[Reference]


class ConfusedPair(BaseModel):
    species: tuple[str, str]
    photos: int
    example: tuple[Reference, Reference]


class Audit(BaseModel):
    photos: int
    doubtful_labels: list[DoubtfulLabel]
    near_duplicates: list[NearDuplicate]
    few_photos: list[ThinSpecies]
    confused_pairs: list[ConfusedPair]


class _Surroundings(NamedTuple):
    """For each reference, by row."""

    ratios: Floats  # how many times farther it is from its own species than from the best other
    lookalikes: Ints  # the nearest photo of that other species
    twins: Ints  # the nearest photo of any species
    twin_cosines: Floats


def audit(index: SearchIndex) -> Audit:
    if not index.has_photos:
        raise RetrievalError("The index has no photos of single plants to audit.")
    around = _surroundings(index)
    return Audit(
        photos=index.rows - len(index.mark_rows),
        doubtful_labels=_doubtful_labels(index, around),
        near_duplicates=_near_duplicates(index, around),
        few_photos=_thin_species(index),
        confused_pairs=_confused_pairs(index, around),
    )


def _surroundings(index: SearchIndex) -> _Surroundings:
    """Marks are not judged: beside photos of single plants, their style alone would cast doubt on them."""
    around = _Surroundings(*(np.zeros(index.rows, kind) for kind in (float, int, int, float)))
    photos = np.setdiff1d(np.arange(index.rows), index.mark_rows)
    with progress_bar(len(photos), "Auditing") as bar:
        for rows in np.split(photos, range(_BATCH, len(photos), _BATCH)):
            around.ratios[rows], around.lookalikes[rows] = _best_rivals(index, rows)
            around.twins[rows], around.twin_cosines[rows] = _nearest_twins(index, rows)
            bar.update(len(rows))
    return around


def _references(index: SearchIndex, rows: Iterable[int]) -> list[Reference]:
    records = index.records(np.fromiter(rows, int))
    return [Reference.from_record(record, index.snapshot.species[record["species"]].name) for record in records]


def _worst_first(ratios: Floats, is_wanted: Mask) -> Ints:
    rows = np.flatnonzero(is_wanted)
    return rows[np.argsort(-ratios[rows], kind="stable")]


def _doubtful_labels(index: SearchIndex, around: _Surroundings) -> list[DoubtfulLabel]:
    rows = _worst_first(around.ratios, around.ratios >= DOUBT_RATIO)
    photos, lookalikes = _references(index, rows), _references(index, around.lookalikes[rows])
    return [
        DoubtfulLabel(photo=photo, suggested=lookalike.species, ratio=round(ratio, 2), lookalike=lookalike)
        for photo, lookalike, ratio in zip(photos, lookalikes, around.ratios[rows].tolist(), strict=True)
    ]


def _near_duplicates(index: SearchIndex, around: _Surroundings) -> list[NearDuplicate]:
    rows = _worst_first(around.twin_cosines, around.twin_cosines >= DUPLICATE_COSINE)
    cosines = {tuple(sorted((row, around.twins[row]))): float(around.twin_cosines[row]) for row in rows}
    photos, twins = (_references(index, (pair[side] for pair in cosines)) for side in (0, 1))
    return [
        NearDuplicate(photo=photo, twin=twin, cosine=round(cosine, 3))
        for photo, twin, cosine in zip(photos, twins, cosines.values(), strict=True)
    ]


def _thin_species(index: SearchIndex) -> list[ThinSpecies]:
    thin = [
        species
        for species in index.species
        if species.photos < FEW_PHOTOS and not (species.in_head or species.background)
    ]
    found = {
        species.name: ThinSpecies(species=species.name, photos=[])
        for species in sorted(thin, key=lambda species: species.photos)
    }
    is_thin = np.isin(index.row_columns, index.column_of_code[[species.code for species in thin]])
    for photo in _references(index, np.flatnonzero(is_thin)):
        found[photo.species].photos.append(photo)
    return list(found.values())


def _confused_pairs(index: SearchIndex, around: _Surroundings) -> list[ConfusedPair]:
    confused = defaultdict(list)
    for row in _worst_first(around.ratios, around.ratios > 1).tolist():
        confused[frozenset(index.row_columns[[row, around.lookalikes[row]]].tolist())].append(row)
    groups = sorted((rows for rows in confused.values() if len(rows) > 1), key=len, reverse=True)[:_MOST_PAIRS]
    # The closest call is more likely a true likeness than a wrong label.
    examples = [rows[-1] for rows in groups]
    photos, lookalikes = _references(index, examples), _references(index, around.lookalikes[examples])
    return [
        ConfusedPair(species=(photo.species, lookalike.species), photos=len(rows), example=(photo, lookalike))
        for photo, lookalike, rows in zip(photos, lookalikes, groups, strict=True)
    ]


def _best_rivals(index: SearchIndex, rows: Ints) -> tuple[Floats, Ints]:
    """How many times farther each photo is from its own species than from its best rival, and the
    rival's nearest photo. The ratio is 0 where there is no rival or no other photo of its own."""
    own_columns, references = index.row_columns[rows], impartial_references(index)
    similarities, columns = left_out_similarities(_JUDGE, index, references, rows)
    is_own = columns == own_columns[:, None]
    # A species that is not among the best few is at least as far off as the last of them.
    last = np.where(np.isfinite(similarities), similarities, np.inf).min(axis=1)
    own_similarity = np.where(is_own.any(axis=1), np.where(is_own, similarities, -np.inf).max(axis=1), last)
    others = np.where(is_own, -np.inf, similarities)
    rival, rival_columns = others.max(axis=1), np.take_along_axis(columns, others.argmax(axis=1)[:, None], 1)
    is_judged = np.isfinite(rival) & (references.counts[own_columns] > 1)
    ratios = np.divide(1 - own_similarity, np.maximum(1 - rival, 0.01), out=np.zeros(len(rows)), where=is_judged)
    return ratios, references.search(references.transform(index.vectors(rows)), rival_columns, 1)[1].ravel()


def _nearest_twins(index: SearchIndex, rows: Ints) -> tuple[Ints, Floats]:
    references, vectors = index.whitened, index.vectors(rows)
    queries = references.transform(vectors)
    columns = np.column_stack(
        [index.row_columns[rows], top_columns(references.prototype_cosines(queries), _SPECIES_SEARCHED)]
    )
    cosines, found = (array.reshape(len(rows), -1) for array in references.search(queries, columns, 2))
    cosines[found == rows[:, None]] = -np.inf
    has_twin = np.isfinite(cosines.max(axis=1))
    twins = np.where(has_twin, found[np.arange(len(rows)), cosines.argmax(axis=1)], rows)
    return twins, has_twin * (unit(vectors) * unit(index.vectors(twins))).sum(axis=1)
