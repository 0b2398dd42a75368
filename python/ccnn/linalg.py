"""The truncated SVD and the top eigenpairs, for NumPy's arrays and PyTorch's tensors.

Axes before the last two are a batch. The functions compute in float64 if the input is so, or holds
integers, and otherwise in float32. NaN or infinity raises a ValueError that names the matrix,
except under autocast, where that matrix gives NaN.

Every result has a gradient, which works under torch.compile and vmap, and can be taken once. It
divides only by the gaps between a kept value and a dropped one, and by those between kept values
whose vectors the loss tells apart. Where such a gap is 0, that part is damped
to stay finite. docs/decompositions.md says which losses then still have their exact gradient.
"""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ccnn._arguments import Array, as_real, described, flattened, is_tensor, short_rounding
from ccnn._native import mathematics
from ccnn._native.threads import on_threads
from ccnn._state import MOST_SIDE, STATUSES

__all__ = ["top_eigh", "top_eigh_with_status", "truncated_svd", "truncated_svd_with_status"]
SYMMETRY_TOLERANCE: float = mathematics.symmetry_tolerance


def truncated_svd(a: Array, k: int) -> tuple[Array, Array, Array]:
    """The k largest singular values of each matrix (..., m, n), with their vectors.

    It returns u (..., m, k), the falling s (..., k) and vh (..., k, n), as torch.linalg.svd orders
    them. The largest entry of each column of u is positive.
    """
    s, u, vh, _ = _factors("truncated_svd", a, k)
    return u, s, vh


def truncated_svd_with_status(a: Array, k: int) -> tuple[Array, Array, Array, Any]:
    """As truncated_svd(), and "ok", "tied" or "rank_deficient" for each matrix, in nested lists."""
    s, u, vh, status = _factors("truncated_svd", a, k)
    return u, s, vh, _names(status, s)


def top_eigh(a: Array, k: int) -> tuple[Array, Array]:
    """The k algebraically largest eigenvalues of each symmetric matrix (..., n, n), and vectors.

    It returns the values (..., k), which fall, unlike those of torch.linalg.eigh, and the vectors
    (..., n, k). The largest entry of each is positive. For the smallest values, negate the matrix.

    Both triangles are read and averaged. If they differ by more than 1e-4 of the largest entry, it
    raises a ValueError. In a type shorter than float32 they may differ by four roundings.
    """
    values, vectors, _ = _factors("top_eigh", a, k)
    return values, vectors


def top_eigh_with_status(a: Array, k: int) -> tuple[Array, Array, Any]:
    """As top_eigh(), and "ok" or "tied" for each matrix, in nested lists."""
    values, vectors, status = _factors("top_eigh", a, k)
    return values, vectors, _names(status, values)


def _names(status: Any, values: Any) -> Any:
    codes = status if isinstance(status, bytes) else status.tolist()
    return np.reshape([STATUSES[code] for code in codes], values.shape[:-1]).tolist()


def _factors(name: str, given: Any, k: int) -> Sequence[Any]:
    """The values, U, any Vᵀ, and a flat run of statuses."""
    k = operator.index(k)
    if 0 < k <= MOST_SIDE and (found := _as_given(name, given, k)):
        return found
    a = as_real(name, given)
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
    batch = flattened(a)
    if name == "top_eigh" and (rounding := short_rounding(given)):
        mirrored = batch.swapaxes(1, 2)  # The symmetric part stays, and the rest shrinks.
        batch = (batch + mirrored) / 2 + (batch - mirrored) * (SYMMETRY_TOLERANCE / 8 / rounding)
    if not (found := _as_given(name, batch, k)):
        from ccnn._torch.factors import FORWARD
        from ccnn._torch.overflow import nan_for_overflow

        *factors, _, status = nan_for_overflow(lambda finite: FORWARD[name](finite, k), [batch])
        found = [*factors, status]
    return [*(one.reshape((*shape[:-2], *one.shape[1:])) for one in found[:-1]), found[-1]]


def _as_given(name: str, a: Any, k: int) -> list[Any] | None:
    if isinstance(a, np.ndarray):
        found = on_threads(mathematics.factors_of, 0, a, k, name == "top_eigh")
        return found and [*found[:-2], found[-1]]
    if not is_tensor(a):
        return None
    import ccnn._torch.eager_factors

    return ccnn._torch.eager_factors.factors_as_given(name, a, k)
