"""Top-1 on the photos kept for validation, by the nearest species' mean vector.

It needs no head, so it compares both objectives, and the model before training.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from retrieval.base.arrays import Ints, Pixels
from retrieval.base.progress import progress_bar
from retrieval.base.streams import batches, map_ahead
from retrieval.embedding.model import Model
from retrieval.index.sampling import DICTIONARY_PHOTOS
from retrieval.tiling.layouts import centre_box
from retrieval.training.backbone.learner import Learner
from retrieval.training.backbone.photos import TrainingPhotos


class Validator:
    def __init__(self, photos: TrainingPhotos, model: Model, accelerator: Any, batch_size: int) -> None:
        self._photos, self._model, self._accelerator, self._batch_size = photos, model, accelerator, batch_size
        self._held_out = np.flatnonzero(photos.is_held_out)
        rows = np.random.default_rng(0).permutation(np.flatnonzero(~photos.is_held_out))
        rows = rows[np.argsort(photos.labels[rows], kind="stable")]
        place_in_species = np.arange(len(rows)) - np.searchsorted(photos.labels[rows], photos.labels[rows])
        self._known = rows[place_in_species < DICTIONARY_PHOTOS]
        self.images = len(self._held_out) + len(self._known) if len(self._held_out) else 0

    def __call__(self, learner: Learner, is_trained: bool) -> float | None:
        """Each process embeds its share of the photos."""
        if not self.images:
            return None
        learner.eval()
        device = self._accelerator.device
        width = learner.objective.width if is_trained else self._model.dimensions
        sums, right = torch.zeros(len(self._photos.codes), width, device=device), torch.zeros(1, device=device)
        for vectors, labels in self._embedded(learner, self._known, is_trained):
            sums.index_add_(0, labels, vectors)
        prototypes = functional.normalize(self._accelerator.reduce(sums, "sum"))
        for vectors, labels in self._embedded(learner, self._held_out, is_trained):
            right += ((vectors @ prototypes.T).argmax(dim=1) == labels).sum()
        return float(self._accelerator.reduce(right, "sum")) / len(self._held_out)

    def _embedded(self, learner: Learner, rows: Ints, is_trained: bool) -> Iterator[tuple[Any, Any]]:
        accelerator = self._accelerator
        local_rows = rows[accelerator.process_index :: accelerator.num_processes].tolist()
        images = map_ahead(self._centre, local_rows, 2 * self._batch_size)
        with progress_bar(len(local_rows), "Validating") as bar:
            for batch, pixels in zip(
                batches(local_rows, self._batch_size), batches(images, self._batch_size), strict=True
            ):
                with torch.no_grad():
                    with accelerator.autocast():
                        vectors = learner.features(torch.from_numpy(np.stack(pixels)).to(accelerator.device))
                    vectors = functional.normalize(learner.objective.vectors(vectors) if is_trained else vectors)
                yield vectors, torch.from_numpy(self._photos.labels[batch]).to(accelerator.device)
                bar.update(len(batch))

    def _centre(self, number: int) -> Pixels:
        model = self._model
        picture = self._photos.picture(number, model.image_size)
        box = centre_box((0, 0, picture.width, picture.height), model.crop_share)
        return picture.cut(box, model.image_size, model.resample)
