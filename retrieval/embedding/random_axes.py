"""Fixed random orthogonal projections, which keep angles nearly as they were (Johnson-Lindenstrauss)."""

from functools import cache

import numpy as np

from retrieval.base.arrays import Floats


@cache
def random_axes(rows: int, columns: int, seed: int = 0) -> Floats:
    """Indexes hold vectors made with them, so they rest on the one generator that NumPy promises never to change."""
    if rows < columns:
        return random_axes(columns, rows, seed).T
    axes, triangle = np.linalg.qr(np.random.RandomState(seed).standard_normal((rows, columns)))
    return (axes * np.sign(np.diag(triangle))).astype(np.float32)
