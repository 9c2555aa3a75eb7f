"""What a query works out for one photo, as arrays."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from retrieval.base.arrays import Floats, Ints
from retrieval.base.errors import PhotoError, RetrievalError, Skipped, nothing_usable
from retrieval.querying.analysis import Analyst
from retrieval.querying.ensemble import Ensemble
from retrieval.results.cover import OUTSIDE
from retrieval.results.photo import Photo
from retrieval.survey.survey import Survey


@dataclass(frozen=True)
class PhotoArrays:
    photo: Photo  # its findings
    boxes: Ints  # tiles by left, top, right and bottom
    vectors: Floats  # tiles by dimensions, as the model gives them
    scores: Floats  # tiles by species
    pooled: Floats  # one score a species
    species: list[str]  # the columns' names, backgrounds among them
    cover_map: Ints | None  # height by width; each pixel is a place in `cover_names`
    cover_names: list[str]


def photo_arrays(ensemble: Ensemble, survey: Survey) -> PhotoArrays:
    """Of the survey's first photo."""
    if (recipe := survey.checked_recipe()).union:
        raise RetrievalError("A union has no scores of its own. Ask for the arrays of each of its recipes.")
    [(given, analysis, _)] = Analyst(ensemble, survey, recipe, survey.reviews()).each(survey.plots[:1])
    if isinstance(analysis, PhotoError):
        raise nothing_usable([Skipped(given.path, str(analysis))])
    photo, evidence = analysis.photo, analysis.evidence
    cover_map, names = None, []
    if photo.cover:
        by_region = [OUTSIDE, *(share.name for share in photo.cover.by_region())]
        names = list(dict.fromkeys(by_region))
        small = np.array(list(map(names.index, by_region)), np.uint8)[photo.cover.pixels()]
        cover_map = np.asarray(Image.fromarray(small).resize((photo.width, photo.height), Image.Resampling.NEAREST))
    return PhotoArrays(
        photo,
        np.array(evidence.boxes),
        evidence.vectors,
        evidence.scores,
        evidence.pooled,
        ensemble.names,
        cover_map,
        names,
    )
