"""Multinomial logistic regression with an L2 penalty, under scikit-learn's method names.

One is fitted for every photo, where scikit-learn's checks would take longer than the fit. That library also takes no
offset.
"""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from retrieval.base.arrays import Floats, softmax


class LogisticRegression:
    """`penalty` is 1 / C. The intercepts, which are the logits at the rows' mean, have a penalty of their own."""

    def __init__(self, penalty: float, intercept_penalty: float = 0.0) -> None:
        self.penalty, self.intercept_penalty = penalty, intercept_penalty

    def fit(
        self, features: Floats, labels: NDArray[Any], sample_weight: Floats | None = None, offsets: Floats | None = None
    ) -> Self:
        """`features` are rows by dimensions. `offsets`, rows by classes, are logits that are known beforehand."""
        from scipy.optimize import minimize

        self.classes_, class_numbers = np.unique(labels, return_inverse=True)
        weights = np.ones(len(features), np.float32) if sample_weight is None else sample_weight.astype(np.float32)
        centre = weights @ features / weights.sum()
        design = np.hstack([features - centre, np.ones((len(features), 1))], dtype=np.float32)
        penalties = np.append(np.full(len(centre), self.penalty), self.intercept_penalty)
        # Classes by rows, along which sums run far faster.
        targets = (class_numbers == np.arange(len(self.classes_))[:, None]) * weights
        known_logits = 0 if offsets is None else offsets.T.astype(np.float32)

        def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
            coefficients = flat.reshape(len(targets), -1)
            logits = coefficients.astype(np.float32) @ design.T + known_logits
            logits -= logits.max(axis=0)
            odds = np.exp(logits)
            totals = odds.sum(axis=0)
            cross_entropy = (weights * np.log(totals)).sum(dtype=float) - (targets * logits).sum(dtype=float)
            shrinkage = penalties * coefficients
            gradient = (odds * (weights / totals) - targets) @ design + shrinkage
            return cross_entropy + (shrinkage * coefficients).sum() / 2, gradient.ravel()

        start = np.zeros(len(targets) * design.shape[1])
        solution = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-4}).x
        fitted = solution.reshape(len(targets), -1).astype(np.float32)
        self.coef_ = fitted[:, :-1]
        self.intercept_ = fitted[:, -1] - self.coef_ @ centre.astype(np.float32)
        return self

    def decision_function(self, features: Floats) -> Floats:
        """Logits, rows by classes, without any offset."""
        return features @ self.coef_.T + self.intercept_

    def predict_proba(self, features: Floats) -> Floats:
        """Rows by classes, in the order of `classes_`."""
        return softmax(self.decision_function(features))
