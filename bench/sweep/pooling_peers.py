"""Pooling in PyTorch, NumPy and SciPy. The backward passes are written by hand, for a loss that
reads only the subspace. A basis keeps the order and the signs that its solver gives it."""

from typing import Any

import numpy as np
import torch
from scipy.linalg import blas, lapack
from scipy.sparse.linalg import svds

from sweep.inputs import Array


class ByGram:
    """`eigh` of the smaller Gram matrix. `xp` is NumPy or PyTorch."""

    def __init__(self, xp: Any, in_double: bool = False) -> None:
        self.xp, self.in_double = xp, in_double

    def _gram(self, maps: Array) -> tuple[Array, Array, bool]:
        if self.in_double:
            maps = maps.double() if self.xp is torch else maps.astype(np.float64)
        tall = maps.shape[-2] > maps.shape[-1]
        return maps, maps.mT @ maps if tall else maps @ maps.mT, tall

    def _like(self, maps: Array, result: Array) -> Array:
        if not self.in_double:
            return result
        return result.to(maps.dtype) if self.xp is torch else result.astype(maps.dtype)

    def singular_values(self, maps: Array, k: int) -> Array:
        return self.xp.sqrt(self.xp.linalg.eigvalsh(self._gram(maps)[1])[..., -k:])

    def top_spectrum(self, maps: Array, k: int) -> tuple[Array, Array]:
        a, gram, tall = self._gram(maps)
        squares, vectors = self.xp.linalg.eigh(gram)
        values, kept = self.xp.sqrt(squares[..., -k:]), vectors[..., -k:]
        return self._like(maps, a @ (kept / values[..., None, :]) if tall else kept), values

    def forward(self, maps: Array, k: int) -> Array:
        if maps.shape[-2] > maps.shape[-1]:
            return self.top_spectrum(maps, k)[0]
        return self._like(maps, self.xp.linalg.eigh(self._gram(maps)[1])[1][..., -k:])

    def backward(self, maps: Array, gradient: Array, k: int) -> Array:
        """As torch_pooling.gram_step, at any rank."""
        a, gram, tall = self._gram(maps)
        gradient = self._like(a, gradient)
        squares, vectors = self.xp.linalg.eigh(gram)
        basis, dropped, top = vectors[..., -k:], vectors[..., :-k], squares[..., None, -k:]
        gaps = top - squares[..., :-k, None]
        if tall:
            basis = a @ (basis / self.xp.sqrt(top))
            residual = gradient - basis @ (basis.mT @ gradient)
            z = (residual + a @ (dropped @ (dropped.mT @ (a.mT @ residual) / gaps))) / top
        else:
            z = dropped @ (dropped.mT @ gradient / gaps)
        join = self.xp.concat
        return self._like(maps, join([z, basis], -1) @ (join([basis, z], -1).mT @ a))


class BySvd:
    """A wide map is transposed first, which makes LAPACK faster."""

    def __init__(self, xp: Any) -> None:
        self.xp = xp

    def _svd(self, maps: Array) -> tuple[Array, Array, Array]:
        if maps.shape[-2] < maps.shape[-1]:
            v, s, ut = self.xp.linalg.svd(maps.mT, full_matrices=False)
            return ut.mT, s, v.mT
        u, s, vt = self.xp.linalg.svd(maps, full_matrices=False)
        return u, s, vt

    def singular_values(self, maps: Array, k: int) -> Array:
        return self.xp.linalg.svdvals(maps.mT if maps.shape[-2] < maps.shape[-1] else maps)[..., :k]

    def top_spectrum(self, maps: Array, k: int) -> tuple[Array, Array]:
        u, s, _ = self._svd(maps)
        return u[..., :k], s[..., :k]

    def forward(self, maps: Array, k: int) -> Array:
        return self._svd(maps)[0][..., :k]

    def backward(self, maps: Array, gradient: Array, k: int) -> Array:
        return svd_gradient(*self._svd(maps), gradient)


def svd_gradient(u: Array, s: Array, vt: Array, gradient: Array) -> Array:
    k = gradient.shape[-1]
    kept, dropped = s[..., None, :k], s[..., k:, None]
    along = u.mT @ gradient
    turns = along[..., k:, :] / ((kept - dropped) * (kept + dropped))
    left = u[..., k:] @ (turns * kept)
    if u.shape[-2] > u.shape[-1]:
        left += (gradient - u @ along) / kept
    return left @ vt[..., :k, :] + u[..., :k] @ ((turns * dropped).mT @ vt[..., k:, :])


class ByScipy:
    """One map at a time. Without the dropped vectors it has no backward pass."""

    def solve(self, a: Array, k: int, with_vectors: bool) -> tuple[Array, Array]:
        raise NotImplementedError

    def singular_values(self, maps: Array, k: int) -> Array:
        return np.array([self.solve(a, k, False)[1] for a in maps])

    def top_spectrum(self, maps: Array, k: int) -> tuple[Array, Array]:
        bases = np.empty((*maps.shape[:2], k), maps.dtype)
        values = np.empty((len(maps), k), maps.dtype)
        for n, a in enumerate(maps):
            bases[n], values[n] = self.solve(a, k, True)
        return bases, values

    def forward(self, maps: Array, k: int) -> Array:
        return self.top_spectrum(maps, k)[0]


class BySubset(ByScipy):
    """What `scipy.linalg.eigh` calls for a subset, on one triangle of the Gram matrix."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.syrk = blas.get_blas_funcs("syrk", dtype=dtype)
        self.syevr = lapack.get_lapack_funcs("syevr", dtype=dtype)

    def solve(self, a: Array, k: int, with_vectors: bool) -> tuple[Array, Array]:
        a = a.astype(self.dtype, copy=False)
        tall, side = a.shape[0] > a.shape[1], min(a.shape)
        gram = self.syrk(1, a.T, trans=not tall, lower=True)
        top = {"range": "I", "il": side - k + 1, "iu": side, "lwork": 64 * side}
        squares, vectors, *_ = self.syevr(gram, with_vectors, lower=True, overwrite_a=True, **top)
        values = np.sqrt(squares[:k])
        return a @ (vectors / values) if tall and with_vectors else vectors, values


class BySvds(ByScipy):
    def solve(self, a: Array, k: int, with_vectors: bool) -> tuple[Array, Array]:
        found = svds(
            a, k, v0=np.ones(min(a.shape), a.dtype), return_singular_vectors=with_vectors and "u"
        )
        return (found[0], found[1]) if with_vectors else (None, found)
