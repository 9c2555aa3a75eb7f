"""Array types and the few operations that every stage shares."""

import sys
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Pixels = NDArray[np.uint8]


def one_blas_thread() -> AbstractContextManager[object]:
    """NumPy's own threads spin between small products, on cores that other photos could use."""
    limited: AbstractContextManager[object] = _blas_libraries("scipy.linalg" in sys.modules).limit(limits=1)
    return limited


@cache
def _blas_libraries(has_scipy: bool) -> Any:
    """SciPy brings a copy of its own. Looking for them is slow."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(prefix="libscipy_openblas")


def unit(vectors: Floats) -> Floats:
    """Rows scaled to length 1, as float32. A row of zeros stays zeros."""
    vectors = np.asarray(vectors, dtype=np.float32)
    return vectors / np.maximum(np.sqrt(np.vecdot(vectors, vectors))[..., None], 1e-12)


def split_norms(vectors: Floats) -> tuple[Floats, Floats]:
    """The stored form of vectors: float16 directions and float32 lengths."""
    return unit(vectors).astype(np.float16), np.linalg.norm(vectors, axis=-1).astype(np.float32)


def join_norms(directions: Floats, norms: Floats) -> Floats:
    return directions.astype(np.float32) * norms[:, None]


def widened(halves: Floats) -> Floats:
    """Finite float16 as float32. Moving the bits is three times as fast as NumPy's cast on x86."""
    bits = halves.view(np.int16).astype(np.int32).view(np.uint32)
    bits <<= 13
    bits &= 0x8FFFE000  # the sign, then the exponent and fraction
    floats = bits.view(np.float32)
    floats *= 2.0**112  # the difference between the exponents' biases
    return floats


def top_columns(scores: Floats, count: int) -> Ints:
    """The columns of each row's `count` highest scores, best first."""
    count = min(count, scores.shape[-1])
    columns = np.sort(np.argpartition(-scores, count - 1, axis=-1)[..., :count], axis=-1)
    order = np.argsort(-np.take_along_axis(scores, columns, axis=-1), axis=-1, kind="stable")
    return np.take_along_axis(columns, order, axis=-1)


def softmax(logits: Floats, axis: int = -1) -> Floats:
    weights = np.exp(logits - logits.max(axis=axis, keepdims=True))
    return weights / weights.sum(axis=axis, keepdims=True)


def expit(logits: Floats) -> Floats:
    """As SciPy's, which is several times slower on float32."""
    return (1 + np.tanh(logits / 2)) / 2


def total_variance(vectors: Floats) -> float:
    """The mean squared distance of rows from their mean. It is never 0, so that it can divide."""
    return max(float(vectors.var(axis=0).sum()), 1e-6)
