"""The truncated SVD and the top eigenpairs, for NumPy's arrays and PyTorch's tensors.

Axes before the last two are a batch. The functions compute in float64 if the input is so, or holds
integers, and otherwise in float32. NaN or infinity raises a ValueError that names the matrix.

Every result has a gradient, which works under torch.compile and vmap, and can be taken once. It
divides only by the gaps between a kept value and a dropped one, and by those between kept values
whose vectors the loss tells apart. Where such a gap is 0 there is no derivative, and the gradient
is damped to stay finite.
"""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ccnn._arguments import Array, as_real, described, flattened
from ccnn._native import mathematics
from ccnn._native.threads import on_threads
from ccnn._state import MOST_SIDE, STATUSES, state_size

__all__ = ["top_eigh", "top_eigh_with_status", "truncated_svd", "truncated_svd_with_status"]


def truncated_svd(a: Array, k: int) -> tuple[Array, Array, Array]:
    """The k largest singular values of each matrix (..., m, n), with their vectors.

    It returns u (..., m, k), the falling s (..., k) and vh (..., k, n), as torch.linalg.svd orders
    them. The largest entry of each column of u is positive.
    """
    _, s, u, v = _factors("truncated_svd", a, k)
    return u, s, v.swapaxes(-1, -2)


def truncated_svd_with_status(a: Array, k: int) -> tuple[Array, Array, Array, Any]:
    """As truncated_svd(), and "ok", "tied" or "rank_deficient" for each matrix, in nested lists."""
    status, s, u, v = _factors("truncated_svd", a, k)
    return u, s, v.swapaxes(-1, -2), _names(status)


def top_eigh(a: Array, k: int) -> tuple[Array, Array]:
    """The k algebraically largest eigenvalues of each symmetric matrix (..., n, n), and vectors.

    It returns the values (..., k), which fall, unlike those of torch.linalg.eigh, and the vectors
    (..., n, k). The largest entry of each is positive. For the smallest values, negate the matrix.

    Both triangles are read and averaged. If they differ by more than 1e-4 of the largest entry, it
    raises a ValueError.
    """
    _, values, vectors = _factors("top_eigh", a, k)
    return values, vectors


def top_eigh_with_status(a: Array, k: int) -> tuple[Array, Array, Any]:
    """As top_eigh(), and "ok" or "tied" for each matrix, in nested lists."""
    status, values, vectors = _factors("top_eigh", a, k)
    return values, vectors, _names(status)


def _names(status: Any) -> Any:
    return np.asarray(np.take(STATUSES, np.array(status.tolist(), int))).tolist()


def _factors(name: str, given: Any, k: int) -> Sequence[Any]:
    """The statuses, the values, U and, for an SVD, V."""
    a, k = as_real(name, given), operator.index(k)
    shape = a.shape
    if len(shape) < 2 or (name == "top_eigh" and shape[-1] != shape[-2]):
        wanted = "square matrices (..., n, n)" if name == "top_eigh" else "matrices (..., m, n)"
        raise ValueError(f"{name}: a must be {wanted}, not {described(a)}")
    if k < 1 or k > shape[-2] or k > shape[-1]:
        raise ValueError(
            f"{name}: k is {k}, but must be from 1 to the shorter side of a {described(a)}"
        )
    if shape[-2] > MOST_SIDE and shape[-1] > MOST_SIDE:
        raise ValueError(
            f"{name}: a is {described(a)}, and its shorter side passes the limit of {MOST_SIDE}"
        )
    if len(shape) == 3:
        return _of_batch(name, a, k)
    return [one.reshape((*shape[:-2], *one.shape[1:])) for one in _of_batch(name, flattened(a), k)]


def _of_batch(name: str, a: Any, k: int) -> Sequence[Any]:
    if not isinstance(a, np.ndarray):
        import ccnn._torch.eager_factors

        return ccnn._torch.eager_factors.factors_of(name, a, k)
    count, *sides = a.shape
    outputs = [np.empty(count, np.uint8), np.empty((count, k), a.dtype)]
    outputs += (np.empty((count, side, k), a.dtype) for side in sides[: 2 - (name == "top_eigh")])
    state = np.empty((count, state_size(a.shape, k, has_every_vector=False)), np.int64)
    on_threads(mathematics.decompose, 0, a, state, *outputs)
    return outputs
