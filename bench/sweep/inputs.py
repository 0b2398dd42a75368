"""A case's arrays (n, rows, columns). They depend only on the seed and the case's name."""

import zlib
from typing import Any

import numpy as np

from sweep.cases import Case

Array = Any  # NumPy's or PyTorch's.

# σₖ₊₁ / σ₁ of a steep map, and of an ill-conditioned matrix. The gap still has the status `ok`.
FALL = {"float": 1e-3, "double": 1e-6}
# The root mean square of a step's singular values, and of the tangents of the angles in a cluster.
LENGTHS = {
    "long": 2,
    "short": 0.01,
    "loose": 0.3,
    "tight": 0.01,
    "weighted": 0.3,
    "apart": 0.5,
    "overlapping": 2,
}


def dtype_of(case: Case) -> Any:
    return np.float32 if case.scalar == "float" else np.float64


def epsilon(case: Case) -> float:
    return float(np.finfo(dtype_of(case)).eps)


class Inputs:
    """Each public method makes one of the arguments that cases.py names, in double."""

    def __init__(self, case: Case, seed: int) -> None:
        self.case = case
        self.dice = np.random.default_rng([seed, zlib.crc32(case.name.encode())])
        # A large batch repeats its matrices, or making it would take longer than timing it.
        self.distinct = min(case.count, 509, max(3, 2**17 // (case.rows * case.columns)))
        if case.subject == "sets":
            self.distinct = case.count
        self.shape = (self.distinct, case.rows, case.rank)
        count = 1 if "cluster" in case.traits.inputs or case.subject == "sets" else self.distinct
        self.points = self._orthonormal((count, case.rows, case.rank))

    def _orthonormal(self, shape: tuple[int, int, int]) -> Array:
        return np.linalg.qr(self.dice.standard_normal(shape)).Q

    def _with_values(self, values: Array) -> Array:
        left = self._orthonormal((self.distinct, self.case.rows, len(values)))
        return left * values @ self._orthonormal((self.distinct, self.case.columns, len(values))).mT

    def _falling(self) -> Array:
        side = min(self.case.rows, self.case.columns)
        values = FALL[self.case.scalar] ** (np.arange(side) / self.case.rank)
        return self._with_values(values[values > 1e-20])

    def maps(self) -> Array:
        if self.case.kind == "steep":
            return self._falling()
        # A leaky ReLU, since a plain one leaves many small maps without a gap.
        values = self.dice.standard_normal((self.distinct, self.case.rows, self.case.columns))
        return np.maximum(values, values / 10)

    def symmetric(self) -> Array:
        side = self.case.rows
        if self.case.kind == "indefinite":
            half = self.cotangent()
            return half + half.mT
        basis = self._orthonormal((self.distinct, side, side))
        full = basis * FALL[self.case.scalar] ** (np.arange(side) / self.case.rank) @ basis.mT
        return (full + full.mT) / 2

    def cotangent(self) -> Array:
        return self.dice.standard_normal((self.distinct, self.case.rows, self.case.columns))

    def mixture(self) -> Array:
        centres = self._orthonormal((self.case.clusters, *self.shape[1:]))
        chosen = centres[self.dice.integers(len(centres), size=self.distinct)]
        return np.linalg.qr(chosen + LENGTHS[self.case.kind] * self.vector()).Q

    def stream(self) -> Array:
        """Columns (n, rows, 1) near one subspace."""
        coefficients = self.dice.standard_normal((self.distinct, self.case.rank, 1))
        return self.points[0] @ coefficients + 0.1 * self.vector()[..., :1]

    def weights(self) -> Array:
        return self.dice.uniform(0.5, 1, self.distinct)

    def matrix(self) -> Array:
        if self.case.kind == "ill":
            return self._falling()
        return self._with_values(np.linspace(1, 0.5, self.case.rank))

    def point(self) -> Array:
        return self.points

    def vector(self) -> Array:
        return self.dice.standard_normal(self.shape) / self.case.rows**0.5

    def tangent(self) -> Array:
        tangents, on_stiefel = self.vector(), self.case.function.startswith("stiefel")
        for _ in range(2):  # Once leaves the rounding of the normal part.
            along = self.points.mT @ tangents
            tangents -= self.points @ ((along + along.mT) / 2 if on_stiefel else along)
        rank = min(self.case.rank, self.case.rows - self.case.rank * (not on_stiefel))
        return tangents * rank**0.5 / np.linalg.norm(tangents, axis=(1, 2), keepdims=True)

    def step(self) -> Array:
        return LENGTHS[self.case.kind] * self.tangent()

    def other(self) -> Array:
        if self.case.kind in ("far", "unequal"):
            return self._orthonormal(self.shape)
        # Close subspaces have cosines that round to 1.
        length = LENGTHS.get(self.case.kind, epsilon(self.case) ** 0.5 / 3)
        return np.linalg.qr(self.points + length * self.tangent()).Q

    cluster = other


def inputs_of(case: Case, seed: int) -> list[Array]:
    inputs = Inputs(case, seed)
    turns = np.arange(case.count) % inputs.distinct
    words = case.traits.inputs.split() + ["weights"] * (case.kind == "weighted")
    arrays = [getattr(inputs, word)() for word in words]
    if case.kind == "unequal":
        arrays[1] = arrays[1][..., : case.other_rank]
    return [np.ascontiguousarray(array.astype(dtype_of(case))[turns]) for array in arrays]
