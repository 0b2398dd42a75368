"""The geometry as a user of PyTorch or NumPy writes it. Nothing is checked."""

import math
from typing import Any

import numpy as np
import scipy.linalg
import torch

from sweep.cases import Case
from sweep.inputs import Array
from sweep.pooling_peers import ByGram

GEODESIC_FRACTION = 0.3
ANGLES = ("svd of both", "svd of cosines", "svd of sines", "eigh of cosines", "eigh of sines")


def forms_of(case: Case) -> tuple[str, ...]:
    """The first is accurate on all data. eigen_geometry_peers.hpp knows the same names."""
    function = case.function.removesuffix("_backward")
    if function == "pairwise_projection_distances":
        few_rows = case.rows <= min(case.count * case.rank, max(32, case.rank**2))
        return ("one product", "projectors") if few_rows else ("one product",)
    if "geodesic_distance" in function or function == "principal_angles":
        return ANGLES
    if function.endswith(("orthonormalise", "qr")):
        return ("qr", "cholesky", "cholesky twice")
    if function.endswith(
        ("polar", "grassmann_exp", "log", "geodesic", "transport", "karcher_mean")
    ):
        return ("svd", "eigh")
    return {
        "projection_distance": ("residual", "cosines"),
        "stiefel_exp": ("qr", "products"),
        "projection_mean": ("eigh",),
        "inner_product": ("vecdot", "products"),
    }.get(function, ("products",))


class Geometry:
    """The public methods have the names of cases.py. A subclass gives the library's best idioms."""

    xp: Any

    def __init__(self, form: str) -> None:
        self.form = form
        self.by_svd = form.startswith("svd")

    def _minus(self, a: Array, b: Array, c: Array) -> Array:
        return a - b @ c

    def _plus(self, a: Array, b: Array, c: Array) -> Array:
        return a + b @ c

    def _squares(self, a: Array) -> Array:
        raise NotImplementedError

    def _expm(self, a: Array) -> Array:
        raise NotImplementedError

    def _over_cholesky(self, a: Array) -> Array:
        """A R⁻¹, where RᵀR = AᵀA."""
        raise NotImplementedError

    def _eye(self, a: Array) -> Array:
        return self.xp.eye(a.shape[-1], dtype=a.dtype)

    def _sinc(self, angles: Array) -> Array:
        angles = angles + 1e-30
        return self.xp.sin(angles) / angles

    def _roots(self, squares: Array) -> Array:
        return self.xp.sqrt(abs(squares))

    def _arccos(self, cosines: Array) -> Array:
        return self.xp.acos(cosines.clip(max=1))

    def _right_spectrum(self, a: Array) -> tuple[Array, Array]:
        """The singular values as a row, and the right singular vectors."""
        if self.by_svd:
            _, values, vt = self.xp.linalg.svd(a, full_matrices=False)
            return values[..., None, :], vt.mT
        squares, v = self.xp.linalg.eigh(a.mT @ a)
        return self._roots(squares[..., None, :]), v

    def _aligned(self, m: Array) -> tuple[Array, Array, Array]:
        """P, Θ as a row and R, where M = P cos Θ Rᵀ."""
        if self.by_svd:
            p, cosines, rt = self.xp.linalg.svd(m)
            return p, self._arccos(cosines[..., None, :]), rt.mT
        cosines, r = self._right_spectrum(m)
        return m @ r / cosines, self._arccos(cosines), r

    def _values(self, a: Array) -> Array:
        if self.by_svd:
            return self.xp.linalg.svdvals(a)
        return self._roots(self.xp.linalg.eigvalsh(a.mT @ a))

    def _angles(self, a: Array, b: Array, m: Array) -> Array:
        """Rising or falling."""
        if self.form.endswith("cosines"):
            return self._arccos(self._values(m))
        sines = self._values(self._minus(b, a, m))
        if self.form.endswith("sines"):
            return self.xp.asin(sines.clip(max=1))
        return self.xp.atan2(self.xp.flip(sines, (-1,)), self._values(m))

    def projection_distance(self, a: Array, b: Array) -> Array:
        if self.form == "cosines":
            return b.shape[-1] - self._squares(a.mT @ b)
        return self._squares(self._minus(b, a, a.mT @ b))

    def projection_distance_gradient(self, a: Array, b: Array) -> Array:
        m = a.mT @ b
        return self._minus(b, a, m) @ (-2 * m).mT

    def principal_angles(self, a: Array, b: Array) -> Array:
        return self._angles(a, b, a.mT @ b)

    def geodesic_distance(self, a: Array, b: Array) -> Array:
        return self.xp.linalg.norm(self._angles(a, b, a.mT @ b), axis=-1)

    def orthonormalise(self, a: Array) -> Array:
        if self.form == "qr":
            q, r = self.xp.linalg.qr(a)
            q *= self.xp.sign(r.diagonal(0, -2, -1))[..., None, :]
            return q
        a = self._over_cholesky(a)
        return a if self.form == "cholesky" else self._over_cholesky(a)

    def grassmann_projection(self, x: Array, v: Array) -> Array:
        return self._minus(v, x, x.mT @ v)

    def stiefel_projection(self, x: Array, v: Array) -> Array:
        along = x.mT @ v
        return self._minus(v, x, (along + along.mT) / 2)

    def grassmann_hessian(self, x: Array, gradient: Array, hessian: Array, h: Array) -> Array:
        return self.grassmann_projection(x, self._minus(hessian, h, x.mT @ gradient))

    def stiefel_hessian(self, x: Array, gradient: Array, hessian: Array, h: Array) -> Array:
        along = x.mT @ gradient
        return self.stiefel_projection(x, self._minus(hessian, h, (along + along.mT) / 2))

    def grassmann_qr(self, x: Array, h: Array) -> Array:
        return self.orthonormalise(x + h)

    def grassmann_polar(self, x: Array, h: Array) -> Array:
        y = x + h
        if self.by_svd:
            u, _, vt = self.xp.linalg.svd(y, full_matrices=False)
            return u @ vt
        values, v = self._right_spectrum(y)
        return y @ (v / values @ v.mT)

    stiefel_qr, stiefel_polar = grassmann_qr, grassmann_polar

    def _cayley(self, x: Array, normal: Array, system: Array) -> Array:
        return (2 * x + normal) @ self.xp.linalg.inv(self._eye(x) + system) - x

    def grassmann_cayley(self, x: Array, h: Array) -> Array:
        return self._cayley(x, h, h.mT @ h / 4)

    def stiefel_cayley(self, x: Array, h: Array) -> Array:
        along = x.mT @ h
        normal = self._minus(h, x, along)
        return self._cayley(x, normal, normal.mT @ normal / 4 - along / 2)

    def grassmann_exp(self, x: Array, h: Array) -> Array:
        angles, v = self._right_spectrum(h)
        return self._plus(x @ (v * self.xp.cos(angles) @ v.mT), h, v * self._sinc(angles) @ v.mT)

    def stiefel_exp(self, x: Array, h: Array) -> Array:
        k, a = x.shape[-1], x.mT @ h
        generator = self.xp.zeros((*a.shape[:-2], 2 * k, 2 * k), dtype=a.dtype)
        top, bottom = generator[..., :k, :], generator[..., k:, :]
        if self.form == "qr":
            h, r = self.xp.linalg.qr(self._minus(h, x, a))
            top[..., :k], top[..., k:], bottom[..., :k] = 2 * a, -r.mT, r
        else:
            top[..., :k], top[..., k:] = a, -(h.mT @ h)
            bottom[..., :k], bottom[..., k:] = self._eye(a), a
        flow = self._expm(generator)[..., :k] @ self._expm(-a)
        return self._plus(x @ flow[..., :k, :], h, flow[..., k:, :])

    def log(self, x: Array, y: Array) -> Array:
        m = x.mT @ y
        p, angles, r = self._aligned(m)
        return self._minus(y, x, m) @ (r / self._sinc(angles) @ p.mT)

    def geodesic(self, x: Array, y: Array) -> Array:
        t, m = GEODESIC_FRACTION, x.mT @ y
        p, angles, r = self._aligned(m)
        of_y = r * (t * self._sinc(t * angles) / self._sinc(angles)) @ p.mT
        return self._plus(x @ self._minus(p * self.xp.cos(t * angles) @ p.mT, m, of_y), y, of_y)

    def parallel_transport(self, x: Array, h: Array, d: Array) -> Array:
        angles, v = self._right_spectrum(h)
        along = v.mT @ (h.mT @ d)
        turned = self._minus(d, x, v * self._sinc(angles) @ along)
        return self._minus(turned, h, v * (self._sinc(angles / 2) ** 2 / 2) @ along)


class NumpyGeometry(Geometry):
    """For one matrix."""

    xp = np

    def _squares(self, a: Array) -> Array:
        return np.vdot(a, a)

    def _expm(self, a: Array) -> Array:
        return scipy.linalg.expm(a)

    def _over_cholesky(self, a: Array) -> Array:
        return a @ np.linalg.inv(np.linalg.cholesky(a.T @ a)).T


class TorchGeometry(Geometry):
    """For batches."""

    xp = torch

    def _minus(self, a: Array, b: Array, c: Array) -> Array:
        return torch.baddbmm(a, b, c, alpha=-1) if b.ndim == 3 else a - b @ c

    def _plus(self, a: Array, b: Array, c: Array) -> Array:
        return a.baddbmm_(b, c)

    def _squares(self, a: Array) -> Array:
        return a.square().sum((-2, -1)) if a.requires_grad else self.norm(a).square()

    def _expm(self, a: Array) -> Array:
        return torch.linalg.matrix_exp(a)

    def _over_cholesky(self, a: Array) -> Array:
        lower = torch.linalg.cholesky_ex(a.mT @ a).L
        return torch.linalg.solve_triangular(lower.mT, a, upper=True, left=False)

    def _all_overlaps(self, a: Array, b: Array) -> Array:
        """(n, k, m, rank of b), by one large product."""
        (n, c, k), m = a.shape, len(b)
        return (a.mT.reshape(-1, c) @ b.mT.reshape(-1, c).T).view(n, k, m, -1)

    def pairwise_projection_distances(self, a: Array, b: Array) -> Array:
        if self.form == "projectors":
            return b.shape[-1] - (a @ a.mT).flatten(1) @ (b @ b.mT).flatten(1).T
        overlaps = self._all_overlaps(a, b)
        squares = overlaps.square() if a.requires_grad else overlaps.square_()
        return b.shape[-1] - squares.sum(1).sum(-1)

    def pairwise_geodesic_distances(self, a: Array, b: Array) -> Array:
        overlaps = self._all_overlaps(a, b).transpose(1, 2)
        return torch.linalg.vector_norm(self._angles(a[:, None], b[None], overlaps), dim=-1)

    def projection_mean(self, bases: Array, weights: Array = None) -> Array:
        if weights is not None:
            bases = bases * weights.sqrt()[:, None, None]
        return ByGram(torch).forward(bases.transpose(0, 1).flatten(1), bases.shape[-1])

    def karcher_mean(self, bases: Array, weights: Array = None) -> Array:
        """To ccnn's tolerance. In a cluster, momentum would gain nothing."""
        mean = self.projection_mean(bases, weights)[None]
        tolerance = 100 * torch.finfo(bases.dtype).eps * math.sqrt(bases.shape[-1])
        for _ in range(100):
            logs = self.log(mean.expand_as(bases), bases)
            pull = (
                logs.mean(0)
                if weights is None
                else torch.tensordot(weights / weights.sum(), logs, 1)
            )
            pull = self.grassmann_projection(mean, pull[None])
            if torch.linalg.vector_norm(pull) <= tolerance:
                break
            mean = self.grassmann_exp(mean, pull)
        return mean

    def inner_product(self, a: Array, b: Array) -> Array:
        if self.form == "vecdot":
            return torch.linalg.vecdot(a.flatten(1), b.flatten(1))
        return a.flatten(1)[:, None] @ b.flatten(1)[:, :, None]

    def norm(self, a: Array) -> Array:
        return torch.linalg.vector_norm(a, dim=(-2, -1))


def with_gradients(distance: Any, a: Array, b: Array, weights: Array) -> tuple[Array, ...]:
    distances = distance(a, b)
    return distances, *torch.autograd.grad(distances, (a, b), weights)
