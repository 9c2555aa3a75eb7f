"""All photos' tile, window and patch vectors in one HDF5 file."""

import json
from dataclasses import asdict
from pathlib import Path

import h5py
import numpy as np

from retrieval.base.errors import PhotoError, Skipped, nothing_usable
from retrieval.querying.analysis import Analyst
from retrieval.querying.ensemble import Ensemble
from retrieval.survey.survey import Survey


def write_tiles(ensemble: Ensemble, survey: Survey, path: Path, with_patches: bool) -> list[Skipped]:
    """A group for each photo, written as it comes. Returns the photos that could not be used."""
    recipe, skipped = survey.checked_recipe(), list(survey.unread)
    analyst, tiles = Analyst(ensemble, survey, recipe, survey.reviews()), recipe.last_member.tiling
    with path.open("w+b") as stream, h5py.File(stream, "w", track_order=True) as file:
        file.attrs["model"] = json.dumps(asdict(ensemble.index.model))
        for given, analysis, _ in analyst.each(survey.plots):
            if isinstance(analysis, PhotoError):
                skipped.append(Skipped(given.path, str(analysis)))
                continue
            photo, evidence, source = analysis.photo, analysis.evidence, analysis.observation.sources(tiles)[0]
            group = file.create_group(photo.quadrat_id)
            group.attrs.update(width=photo.width, height=photo.height)
            group.update(boxes=np.array(evidence.boxes, np.int32), vectors=evidence.vectors)
            if tiles.confirm:
                boxes, vectors = source.windows()
                group.update(window_boxes=np.array(boxes, np.int32), window_vectors=vectors)
            if with_patches:
                patches = source.patches()
                group.update(
                    patches=patches.vectors.astype(np.float16), x_edges=patches.x_edges, y_edges=patches.y_edges
                )
        if not len(file):
            raise nothing_usable(skipped)
    return skipped
