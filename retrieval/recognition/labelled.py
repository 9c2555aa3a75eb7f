"""What people have said about places, as labelled vectors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from retrieval.base.arrays import Floats, Ints, Mask
from retrieval.tiling.surface import Features

Texts = NDArray[np.str_]
UNNAMED = ""  # the label of "Another plant"
MOST_OF_A_NAME = 100  # labelled places that take part


@dataclass(frozen=True)
class Marks:
    """Marks and named points, a row each. Their order is fixed, and has nothing to do with their places."""

    features: Features
    names: Texts
    is_plant: Mask
    photos: Texts  # the key of each one's photo
    is_stored: Mask  # whether the index holds it

    def __len__(self) -> int:
        return len(self.names)

    def take(self, rows: Ints | Mask) -> "Marks":
        return Marks(
            self.features.take(rows), self.names[rows], self.is_plant[rows], self.photos[rows], self.is_stored[rows]
        )

    @classmethod
    def joined(cls, parts: Sequence["Marks"]) -> "Marks":
        features, *arrays = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(Features.joined(features), *map(np.concatenate, arrays))


@dataclass(frozen=True)
class Verdicts:
    """The tiles that people have accepted or rejected, a row each.

    A tile is too coarse to say which of its patches are the plant, so it has only a context.
    """

    contexts: Floats
    names: Texts
    is_rejected: Mask
    visits: Texts  # the id of each one's visit

    def __len__(self) -> int:
        return len(self.names)

    def take(self, rows: Mask) -> "Verdicts":
        return Verdicts(*(array[rows] for array in vars(self).values()))

    @classmethod
    def joined(cls, parts: Sequence["Verdicts"]) -> "Verdicts":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def first_of_each(labels: NDArray[np.generic], count: int) -> Mask:
    """Which rows are among the first `count` of their label. It bounds the time that a photo takes."""
    order = np.argsort(labels, kind="stable")
    ranks = np.empty(len(labels), int)
    ranks[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return ranks < count
