"""Taking out of vectors what all of a survey's photos share."""

import numpy as np

from retrieval.base.arrays import Floats, total_variance


class Whitening:
    """ZCA whitening with shrinkage, after which the sample has a total variance of 1.

    Without it, any two places of one survey are alike for their camera, light and view from above.
    """

    def __init__(self, sample: Floats, power: float) -> None:
        """`sample` is rows by dimensions. A `power` of 0.5 whitens in full, and 0 only centres."""
        self.mean = sample.mean(axis=0)
        centred = sample - self.mean
        variances, axes = np.linalg.eigh(centred.T @ centred / len(sample))
        shrinkage = total_variance(sample) / len(variances)
        scales = (variances.clip(0) + shrinkage) ** -power
        scales /= np.sqrt(max(scales**2 @ variances, 1e-6))
        self.matrix = ((axes * scales) @ axes.T).astype(np.float32)

    def transform(self, vectors: Floats) -> Floats:
        return (vectors - self.mean) @ self.matrix
