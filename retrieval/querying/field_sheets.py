"""Gathering the field sheets that have cover figures, and keeping the model that they teach."""

import hashlib
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import one_blas_thread
from retrieval.base.errors import PhotoError
from retrieval.base.progress import progress_bar
from retrieval.base.streams import cores, map_ahead
from retrieval.cover.sheet_model import FEWEST_SHEETS, Sheet, SheetModel, fit_sheets
from retrieval.cover.vegetation import colour_logits
from retrieval.decisions.review import Review, Reviews
from retrieval.querying.ensemble import Ensemble
from retrieval.querying.observing import Observer
from retrieval.results.visits import Visit
from retrieval.scoring.recipe import Recipe
from retrieval.tiling.cache import Arrays

# These bound the time and the memory that learning takes.
_MOST_SHEETS, _MOST_PATCHES, _MOST_OF_A_SHEET = 1000, 60_000, 600
_METHOD = 2  # raised with any change to the fit, so that no cached model outlives it


class _Listed(NamedTuple):
    visit: Visit
    reviews: list[Review]
    covers: dict[str, float]


class SheetErrors(NamedTuple):
    """Mean errors of the field estimates in points, by species, on sheets that were held out from learning."""

    sheets: int
    held_out_by: str  # "plots", or "dates" or "visits" where there are too few plots
    learned: dict[str, float]
    constant: dict[str, float]  # of always guessing the median of the other sheets
    is_used: bool  # only if they beat that guess
    counts_hidden_leaves: bool  # some sheet adds up to more than 100

    @classmethod
    def of(cls, model: SheetModel) -> "SheetErrors":
        learned, constant = (
            dict(zip(model.names.tolist(), errors.tolist(), strict=True))
            for errors in (model.errors, model.constant_errors)
        )
        return cls(
            len(model.visits),
            str(model.held_out_by[0]),
            learned,
            constant,
            model.is_useful,
            bool(model.counts_hidden_leaves[0]),
        )

    def summary(self) -> str:
        outcome = (
            "So the sheets teach the map." if self.is_used else "That is no better, so their figures are not used."
        )
        apart = " They count hidden leaves, so cover as seen from above is lower." * self.counts_hidden_leaves
        return (
            f"On {self.held_out_by} that did not teach, the field estimates are off from the {self.sheets:,} sheets by "
            f"{fmean(self.learned.values()):.1f} points on average, and a constant guess by "
            f"{fmean(self.constant.values()):.1f}. {outcome}{apart * self.is_used}"
        )


def sheet_model(
    ensemble: Ensemble, recipe: Recipe, visits: Sequence[Visit], reviews: Reviews, observer: Observer
) -> SheetModel | None:
    """None with too few sheets. No mark changes it, so it is kept in the cache."""
    listed = _listed_visits(visits, reviews)
    if len(listed) < FEWEST_SHEETS:
        return None
    inputs = [
        (visit.id, visit.plot, visit.date, covers, [(review.latest.hash, review.frame) for review in of_photos])
        for visit, of_photos, covers in listed
    ]
    settings = (ensemble.index.model.fingerprint, recipe.tiling.with_pass, recipe.cover.green, recipe.cover.purple)
    key = f"{hashlib.sha256(repr((settings, inputs)).encode()).hexdigest()[:32]}-sheets{_METHOD}"

    def fitted() -> Arrays:
        import scipy.optimize  # noqa: F401  (it brings its own BLAS, which has to be limited too)

        with one_blas_thread():
            sheets = _sampled(listed, recipe, observer)
            return fit_sheets(sheets).as_arrays() if len(sheets) >= FEWEST_SHEETS else {}

    def kept() -> SheetModel | None:
        return SheetModel.from_arrays(arrays) if (arrays := observer.kept(key, fitted)) else None

    return ensemble.memory.get("sheet model", kept, key)


def _listed_visits(visits: Sequence[Visit], reviews: Reviews) -> list[_Listed]:
    """Where there are more than the limit, they are taken evenly from all."""
    listed = []
    for visit in visits:
        of_photos = [reviews[photo] for photo in visit.photos if photo in reviews and photo.hash and photo.width]
        with_figures = [review for review in of_photos if review.field_covers is not None]
        # A sheet is of the whole visit, unless its photos each have their own.
        if with_figures and all(review.field_covers == with_figures[0].field_covers for review in with_figures):
            listed.append(_Listed(visit, with_figures, with_figures[0].field_covers or {}))
    has_figures = any(sheet.covers for sheet in listed)
    return listed[:: -(-len(listed) // _MOST_SHEETS)] if has_figures else []


def _sampled(listed: Sequence[_Listed], recipe: Recipe, observer: Observer) -> list[Sheet]:
    size = min(_MOST_PATCHES // len(listed), _MOST_OF_A_SHEET)

    def sheet(given: _Listed) -> Sheet | None:
        """None where a photo is out of reach and not cached, or its frame misses it."""
        patches, plant_covers = [], []
        for review, part in zip(given.reviews, np.array_split(np.arange(size), len(given.reviews)), strict=True):
            try:
                surface = observer.recall(review.latest).surface(recipe.tiling, 0, review.frame)
            except PhotoError:
                return None
            if not surface.is_inside.any():
                return None
            patches.append(surface.patches_at(*surface.sample_pixels(len(part))))
            is_plant = colour_logits(surface.colours[0], recipe.cover) > 0
            plant_covers.append(100 * np.average(is_plant, weights=surface.area))
        visit = given.visit
        plot = f"{visit.region} {visit.plot or visit.id}"
        return Sheet(visit.id, plot, visit.date or "", given.covers, np.vstack(patches), fmean(plant_covers))

    sheets = []
    with progress_bar(len(listed), "Learning from field sheets", "sheets") as bar:
        for found in map_ahead(sheet, listed, cores()):
            sheets += [found] if found else []
            bar.update(1)
    return sheets
