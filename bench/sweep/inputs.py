"""A case's arrays (n, rows, columns). They depend only on the seed and the case's name."""

import zlib
from typing import Any

import numpy as np

from sweep.cases import Case

Array = Any  # NumPy's or PyTorch's.

# σₖ₊₁ / σ₁ of a steep map, and of an ill-conditioned matrix. The gap still has the status `ok`.
FALL = {"float": 1e-3, "double": 1e-6}
# The root mean square of a step's singular values, and of the tangents of the angles in a cluster.
LENGTHS = {"long": 2, "short": 0.01, "loose": 0.3, "tight": 0.01}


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
        self.shape = (self.distinct, case.rows, case.rank)
        count = 1 if "cluster" in case.traits.inputs else self.distinct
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
        if self.case.kind == "far":
            return self._orthonormal(self.shape)
        # Close subspaces have cosines that round to 1.
        length = LENGTHS.get(self.case.kind, epsilon(self.case) ** 0.5 / 3)
        return np.linalg.qr(self.points + length * self.tangent()).Q

    cluster = other


def inputs_of(case: Case, seed: int) -> list[Array]:
    inputs = Inputs(case, seed)
    turns = np.arange(case.count) % inputs.distinct
    arrays = (getattr(inputs, word)() for word in case.traits.inputs.split())
    return [np.ascontiguousarray(array.astype(dtype_of(case))[turns]) for array in arrays]
