"""The truncated SVD and the top eigenpairs in PyTorch, NumPy and SciPy.

A forward pass gives U, the values and, for an SVD, V, in its solver's order and signs. The backward
passes are written by hand, which is faster than autograd through the whole decomposition.
"""

from typing import Any

import numpy as np
import torch
from scipy.linalg import lapack
from scipy.sparse.linalg import eigsh, svds

from sweep.inputs import Array
from sweep.pooling_peers import BySubset


def approximation_gradients(
    cotangent: Array, u: Array, values: Array, v: Array = None
) -> list[Array]:
    """Of Σ cotangent · U diag(values) Vᵀ, with respect to each factor. Without a V, that is U."""
    image = cotangent @ (u if v is None else v)
    of_u, of_v = image * values[..., None, :], cotangent.mT @ u * values[..., None, :]
    of_values = (u * image).sum(-2)
    return [of_u + of_v, of_values] if v is None else [of_u, of_values, of_v]


def over_gaps(xp: Any, twists: Array, values: Array) -> Array:
    gaps = values[..., None, :] - values[..., :, None]
    return twists / (gaps + xp.eye(values.shape[-1], dtype=values.dtype))


class Eigh:
    def __init__(self, xp: Any) -> None:
        self.xp = xp

    def forward(self, a: Array, k: int) -> tuple[Array, ...]:
        values, vectors = self.xp.linalg.eigh(a)
        return vectors[..., -k:], values[..., -k:]

    def backward(self, a: Array, of_u: Array, of_values: Array, k: int) -> Array:
        values, vectors = self.xp.linalg.eigh(a)
        u, along = vectors[..., -k:], vectors.mT @ of_u
        kept = along[..., -k:, :]
        along[..., :-k, :] /= values[..., None, -k:] - values[..., :-k, None]
        along[..., -k:, :] = over_gaps(self.xp, (kept - kept.mT) / 2, values[..., -k:])
        half = (vectors @ along + u * of_values[..., None, :]) / 2 @ u.mT
        return half + half.mT


class Svd:
    """The form is "svd", or "eigh" or "eigh in double" of the smaller Gram matrix."""

    def __init__(self, xp: Any, form: str) -> None:
        self.xp, self.form = xp, form

    def _as(self, dtype: Any, arrays: tuple[Array, ...]) -> tuple[Array, ...]:
        if not self.form.endswith("double"):
            return arrays
        return tuple(one.to(dtype) if self.xp is torch else one.astype(dtype) for one in arrays)

    def _of_tall(self, a: Array, k: int) -> tuple[Array, ...]:
        """U, σ and V, and the dropped right vectors with their squared values."""
        if self.form == "svd":
            u, s, vt = self.xp.linalg.svd(a, full_matrices=False)
            return u[..., :k], s[..., :k], vt.mT[..., :k], vt.mT[..., k:], s[..., k:] ** 2
        squares, vectors = self.xp.linalg.eigh(a.mT @ a)
        s, v = self.xp.sqrt(squares[..., -k:]), vectors[..., -k:]
        return a @ (v / s[..., None, :]), s, v, vectors[..., :-k], squares[..., :-k]

    def forward(self, given: Array, k: int) -> tuple[Array, ...]:
        if given.shape[-2] < given.shape[-1]:
            return self.forward(given.mT, k)[::-1]
        [a] = self._as(self.xp.float64, (given,))
        return self._as(given.dtype, self._of_tall(a, k)[:3])

    def backward(self, given: Array, of_u: Array, of_s: Array, of_v: Array, k: int) -> Array:
        if given.shape[-2] < given.shape[-1]:
            return self.backward(given.mT, of_v, of_s, of_u, k).mT
        a, of_u, of_s, of_v = self._as(self.xp.float64, (given, of_u, of_s, of_v))
        u, s, v, dropped, squares = self._of_tall(a, k)
        row = s[..., None, :]
        t = dropped @ (dropped.mT @ (a.mT @ of_u + of_v * row) / (row**2 - squares[..., None]))
        m, n = u.mT @ of_u, v.mT @ of_v
        turns = over_gaps(self.xp, (m - m.mT) * row + (n - n.mT) * row.mT, s**2)
        left = (of_u + a @ t) / row + u @ (turns - m / row) + u * of_s[..., None, :]
        join = self.xp.concat
        return self._as(given.dtype, (join([left, u], -1) @ join([v, t], -1).mT,))[0]


def by_scipy(function: str, form: str, a: Array, k: int) -> tuple[Array, ...]:
    """One matrix at a time, and forward only. The form is "subset" or "iterative"."""
    start, side = np.ones(min(a.shape[1:]), a.dtype), a.shape[1]
    syevr, subset = lapack.get_lapack_funcs("syevr", dtype=a.dtype), BySubset(a.dtype)

    def solve(one: Array) -> tuple[Array, ...]:
        if function == "eigh" and form == "iterative":
            return tuple(eigsh(one, k, which="LA", v0=start)[::-1])
        if function == "eigh":
            values, vectors, *_ = syevr(one.T, range="I", il=side - k + 1, iu=side, lwork=64 * side)
            return vectors, values[:k]
        if form == "iterative":
            u, s, vt = svds(one, k, v0=start)
            return u, s, vt.T
        is_tall = one.shape[0] > one.shape[1]
        wide = one.T if is_tall else one
        u, s = subset.solve(wide, k, with_vectors=True)
        return (u, s, wide.T @ (u / s))[:: -1 if is_tall else 1]

    return tuple(map(np.array, zip(*map(solve, a), strict=True)))
