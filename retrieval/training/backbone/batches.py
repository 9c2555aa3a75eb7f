"""What the network is shown. A batch follows from the seed and the step alone, so a resumed run sees the same."""

from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import Ints, Pixels
from retrieval.training.backbone.augment import augmented
from retrieval.training.backbone.photos import TrainingPhotos
from retrieval.training.backbone.settings import PHOTOS_A_SPECIES, TrainingSettings
from retrieval.training.composite import MOST_PATCHES, composite

EPOCH_PHOTOS = 50  # of one species at most, so that the common ones do not swamp the rest


class Shown(NamedTuple):
    """One image of a batch: a photo, or a composite of several."""

    photos: Ints
    seed: int


def epoch_size(counts: Ints, composites: int) -> int:
    return int(np.minimum(counts, EPOCH_PHOTOS).sum()) + composites * len(counts)


class Batches:
    def __init__(self, photos: TrainingPhotos, settings: TrainingSettings) -> None:
        self._photos, self._settings = photos, settings
        rows = np.flatnonzero(~photos.is_held_out)
        counts = np.bincount(photos.labels[rows])
        self._by_species = np.split(rows[np.argsort(photos.labels[rows], kind="stable")], np.cumsum(counts)[:-1])
        self._chances = np.minimum(counts, EPOCH_PHOTOS) / epoch_size(counts, 0)
        self._composite_share = settings.composites * len(counts) / epoch_size(counts, settings.composites)

    def __call__(self, step: int) -> list[Shown]:
        random, size = np.random.default_rng([self._settings.seed, step]), self._settings.batch_size
        if self._settings.objective == "triplet":
            groups = list(self._several_a_species(size, random)[:, None])
        else:
            is_composite = random.random(size) < self._composite_share
            parts = np.where(is_composite, random.integers(2, MOST_PATCHES + 1, size), 1)
            species = random.choice(len(self._chances), parts.sum(), p=self._chances)
            chosen = np.array([random.choice(self._by_species[label]) for label in species])
            groups = np.split(chosen, np.cumsum(parts)[:-1])
        return [Shown(group, int(random.integers(1 << 62))) for group in groups]

    def _several_a_species(self, size: int, random: np.random.Generator) -> Ints:
        """A species with too few photos repeats them, and each is augmented in its own way."""
        count = min(size // PHOTOS_A_SPECIES, len(self._chances))
        species = random.choice(len(self._chances), count, replace=False, p=self._chances)
        each = -(-size // count)
        photos = [np.resize(random.permutation(self._by_species[label]), each) for label in species]
        return np.stack(photos, axis=1).ravel()[:size]

    def image(self, shown: Shown) -> tuple[Pixels, Ints]:
        """Its pixels, and the labels of its photos padded with -1."""
        random, size = np.random.default_rng(shown.seed), self._settings.crop_size
        images = [augmented(self._photos.picture(number, size), size, random) for number in shown.photos.tolist()]
        labels = np.pad(self._photos.labels[shown.photos], (0, MOST_PATCHES - len(images)), constant_values=-1)
        return images[0] if len(images) == 1 else composite(images, random), labels
