"""Learning from label proportions: a softmax regression on patches, of which only each bag's shares are known."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import Floats, Ints, softmax

_DIRECTIONS = 128
_MOST_FOR_AXES = 10_000
_MOST_STEPS = 60


class LinearModel(NamedTuple):
    coefficients: Floats  # classes by dimensions
    intercepts: Floats

    def logits(self, patches: Floats) -> Floats:
        """Rows by classes."""
        return patches @ self.coefficients.T + self.intercepts


class Bags:
    """Equal numbers of patches from each visit, in the main directions in which patches differ within a visit."""

    def __init__(self, bags: Sequence[Floats], shares: Floats) -> None:
        """Each bag is patches by dimensions. `shares` are bags by classes, and each row adds up to 1."""
        step = -(-sum(map(len, bags)) // _MOST_FOR_AXES)
        self._mean = np.mean([bag.mean(axis=0) for bag in bags], axis=0)
        # What differs between photos is mostly light and season, and what differs within one is mostly plants.
        within = np.vstack([(bag - bag.mean(axis=0))[::step] for bag in bags], dtype=np.float32)
        variances, axes = np.linalg.eigh(within.T @ within / len(within))
        scale = max(variances[-_DIRECTIONS:].mean(), 1e-9) ** -0.5
        self._axes = (axes[:, -_DIRECTIONS:] * scale).astype(np.float32)
        self._features = np.stack([(bag - self._mean) @ self._axes for bag in bags])
        self.shares = shares.astype(np.float32)

    def fit(self, rows: Ints, penalty: float, start: Floats | None = None) -> Floats:
        """Minimise the mean cross-entropy between these bags' shares and their mean probabilities.

        Returns:
            The weights, as classes by directions, with the intercepts as a last column. `start` is the same.
        """
        from scipy.optimize import minimize

        shares, (_, size, width) = self.shares[rows], self._features.shape
        features = self._features[rows].reshape(-1, width)

        def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
            weights = flat.reshape(-1, width + 1).astype(np.float32)
            logits = weights[:, :-1] @ features.T + weights[:, -1:]
            probabilities = softmax(logits, axis=0).reshape(len(weights), len(shares), size)
            means = probabilities.mean(axis=2) + 1e-7
            pulls = probabilities * (shares.T / means / (size * len(shares)))[..., None]
            residuals = (probabilities * pulls.sum(axis=0) - pulls).reshape(len(weights), -1)
            gradient = np.column_stack([residuals @ features + penalty * weights[:, :-1], residuals.sum(axis=1)])
            cross_entropy = -(shares.T * np.log(means)).sum(dtype=float) / len(shares)
            return cross_entropy + penalty * (weights[:, :-1] ** 2).sum(dtype=float) / 2, gradient.ravel().astype(float)

        if start is None:
            start = np.zeros((shares.shape[1], width + 1))
            start[:, -1] = np.log(shares.mean(axis=0) + 1e-4)
        options = {"maxiter": _MOST_STEPS, "ftol": 1e-5}
        return minimize(loss_and_gradient, start.ravel(), jac=True, method="L-BFGS-B", options=options).x.reshape(
            start.shape
        )

    def predict(self, rows: Ints, weights: Floats) -> Floats:
        """These bags' mean probabilities, as bags by classes."""
        logits = self._features[rows] @ weights[:, :-1].T.astype(np.float32) + weights[:, -1].astype(np.float32)
        return softmax(logits).mean(axis=1)

    def model(self, weights: Floats) -> LinearModel:
        """For patches as they are."""
        coefficients = (weights[:, :-1] @ self._axes.T).astype(np.float32)
        return LinearModel(coefficients, (weights[:, -1] - coefficients @ self._mean).astype(np.float32))
