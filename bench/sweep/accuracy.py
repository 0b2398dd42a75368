"""The bound that ccnn and its peers are held to alike, against an oracle in double.

A check gives the worst error of a few samples as a multiple of its bound, so up to 1 passes.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

from sweep.cases import Case
from sweep.factors_peers import Eigh, Svd, approximation_gradients
from sweep.geometry_peers import TorchGeometry, forms_of, with_gradients
from sweep.inputs import LENGTHS, Array, epsilon
from sweep.learning import adam_check, gradient_check
from sweep.pooling_peers import svd_gradient
from sweep.sets_peers import Lloyd, track_by_svd

ROUNDINGS = 100

Errors = Callable[..., Iterator[Array]]  # In roundings, times the problem's condition number.


def norms(matrices: Array) -> Array:
    return np.linalg.norm(matrices, axis=(-2, -1))


def outside(bases: Array, vectors: Array) -> Array:
    return norms(vectors - bases @ (bases.mT @ vectors))


def as_arrays(result: Any) -> list[Array]:
    parts = result if isinstance(result, tuple) else (result,)
    return [p.detach().numpy() if isinstance(p, torch.Tensor) else np.asarray(p) for p in parts]


def loss_gradient(weights: Array, bases: Array) -> Array:
    """Of ‖WᵀU‖² / 2, which leads to the same gradient of the maps whichever basis U is."""
    return weights @ (weights.mT @ bases)


def pooling_errors(case: Case, maps: Array, weights: Array = None) -> tuple[list[Array], Errors]:
    """The bounds are those of docs/pooling.md."""
    k = case.rank
    u, s, vt = np.linalg.svd(maps, full_matrices=False)
    basis, largest = u[..., :k], s[:, 0]
    gaps = -np.diff(s, append=0)[:, :k]
    gap = gaps.min(1) if k == case.rows else gaps[:, -1]

    def of_columns(found: Array) -> Array:
        signs = np.copysign(1, (basis * found).sum(1, keepdims=True))
        return np.linalg.norm(basis - found * signs, axis=1).max(1)

    def of_basis(found: Array) -> Iterator[Array]:
        yield outside(basis, found) * gap / largest
        yield np.minimum(of_columns(found), of_columns(found[..., ::-1])) * gaps.min(1) / largest

    def of_values(found: Array) -> Iterator[Array]:
        yield abs(np.sort(found)[:, ::-1] - s[:, :k]).max(1) / largest

    def of_both(bases: Array, values: Array) -> Iterator[Array]:
        yield from (*of_basis(bases), *of_values(values))

    if case.function == "forward":
        return [basis], of_basis
    if case.function == "singular_values":
        return [s[:, :k]], of_values
    if case.function == "top_spectrum":
        return [basis, s[:, :k]], of_both
    gradient = loss_gradient(weights, basis)
    true = svd_gradient(u, s, vt, gradient)
    usual = norms(gradient) / (case.rows * k) ** 0.5 / gap
    size = np.maximum(norms(true), usual / 10)
    # Where WᵀU is small by chance, the gradient is, but its error is not.
    size *= np.maximum(1, norms(weights) * (k / case.rows) ** 0.5 / norms(weights.mT @ basis))
    return [true], lambda found: iter([norms(found - true) / size * gap / largest])


def geometry_errors(case: Case, *inputs: Array) -> tuple[list[Array], Errors]:
    name, k = case.function.removesuffix("_backward"), case.rank
    oracle = getattr(TorchGeometry(forms_of(case)[0]), name)
    tensors = [torch.tensor(array, requires_grad=name != case.function) for array in inputs]
    if name == case.function:
        truths = as_arrays(oracle(*tensors))
    else:
        weights = torch.ones([len(array) for array in inputs[: 1 + case.is_pairwise]]).double()
        truths = as_arrays(with_gradients(oracle, tensors[0], tensors[1], weights))
    true = truths[0]
    condition = k**0.5 * (1 + 2 * LENGTHS.get(case.kind, 0))
    if name in ("log", "geodesic"):
        condition += 1 / np.linalg.svdvals(inputs[0].mT @ inputs[1])[:, -1]
    elif name == "orthonormalise":
        condition *= np.linalg.cond(inputs[0])
    elif case.is_mean:
        condition *= 3  # The Karcher mean's tolerance is a whole bound.

    def errors(found: Array, *gradients: Array) -> Iterator[Array]:
        if name == "principal_angles":
            yield np.linalg.norm(np.sort(found) - true, axis=-1) / condition
        elif name == "projection_distance":  # Its root is the metric, so it must keep its digits.
            yield abs(np.sqrt(abs(found)) - np.sqrt(true)) / condition
        elif name in ("pairwise_projection_distances", "inner_product"):
            yield abs(found - true) / k
        elif case.is_mean:
            yield outside(true, found) / condition
        else:
            yield (norms if true.ndim == 3 else abs)(found - true) / condition
        if name.endswith(("orthonormalise", "qr", "polar", "cayley", "exp", "geodesic", "mean")):
            yield norms(found.mT @ found - np.eye(k)) / k**0.5
        terms = case.count if case.is_pairwise else 1
        for point, gradient, truth in zip(inputs, gradients, truths[1:], strict=False):
            yield outside(point, gradient - truth) / (terms * condition)

    return truths, errors


def factors_errors(case: Case, a: Array, cotangent: Array = None) -> tuple[list[Array], Errors]:
    """The same bounds. The loss is the cotangent's product with the approximation of rank k."""
    k, is_svd = case.rank, case.function.startswith("svd")
    every = np.linalg.svdvals(a) if is_svd else np.linalg.eigvalsh(a)[:, ::-1]
    largest = abs(every).max(1)
    gap = -np.diff(every, append=0 if is_svd else -np.inf)[:, :k].max(1)
    oracle: Any = Svd(np, "svd") if is_svd else Eigh(np)
    factors = oracle.forward(a, k)
    if cotangent is not None:
        true = oracle.backward(a, *approximation_gradients(cotangent, *factors), k)
        return [true], lambda found: iter(
            [norms(found - true) / norms(true) * np.minimum(gap / largest, 1)]
        )

    def errors(u: Array, values: Array, v: Array = None) -> Iterator[Array]:
        yield abs(np.sort(values)[:, ::-1] - every[:, :k]).max(1) / largest
        for found, true in ((u, factors[0]), (v, factors[-1]))[: 1 + is_svd]:
            yield outside(true, found) * np.minimum(gap / largest, 1)
        yield (
            norms(a @ (v if is_svd else u) - u * values[:, None])
            * np.minimum(gap / largest, 1)
            / largest
        )

    return list(factors), errors


def sets_error(case: Case, given: Array) -> Callable[[Array], float]:
    """Of a stream's last basis, or of how far centres are from a fixed point of Lloyd's step."""
    if case.function == "track":
        true = track_by_svd(given, case.rank)
        return lambda found: float(outside(true, found.reshape(true.shape)) / case.count)
    lloyd = Lloyd(given)

    def error(centres: Array) -> float:
        # What one more step gains. Unlike the centres, that is well defined at a tie.
        distances = lloyd.distances(centres)
        means = np.stack([lloyd.mean(distances.argmin(0) == j) for j in range(len(centres))])
        return float((distances.min(0) - lloyd.distances(means).min(0)).mean() / case.rank)

    return error


def in_bounds(case: Case, error: float) -> float:
    return float(np.nan_to_num(error / (ROUNDINGS * epsilon(case)), nan=1e300))


def check_of(case: Case, inputs: list[Array]) -> Callable[[Any], float]:
    n = case.count
    if case.subject == "gradients":
        return gradient_check(case, inputs)
    if case.subject == "optimisers":
        return adam_check(case)
    if case.subject == "sets":
        error_of = sets_error(case, inputs[0].astype(np.float64))
        return lambda result: in_bounds(case, error_of(as_arrays(result)[-1].astype(np.float64)))
    # A mean or a sum over all pairs needs the whole batch. The samples include the last one,
    # which a vectorised kernel treats on its own.
    whole = case.is_mean or (case.is_pairwise and case.function.endswith("backward"))
    samples = np.linspace(0, n - 1, n if whole else min(n, max(3, n // 16)), dtype=int)
    errors_of: Any = {"pooling": pooling_errors, "factors": factors_errors}.get(
        case.subject, geometry_errors
    )
    truths, errors = errors_of(case, *(array[samples].astype(np.float64) for array in inputs))

    def sampled(found: Array, true: Array) -> Array:
        if whole:
            return found.reshape(true.shape)
        if case.is_pairwise:
            return found[samples][:, samples]
        return found.reshape(n, *true.shape[1:])[samples]

    def check(result: Any) -> float:
        pairs = zip(as_arrays(result), truths, strict=True)
        found = errors(*(sampled(part, true).astype(np.float64) for part, true in pairs))
        return in_bounds(case, np.max([np.max(error) for error in found]))

    return check
