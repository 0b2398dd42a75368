"""Distances, curves, means and clusters of subspaces, for NumPy's arrays and PyTorch's tensors.

A point is a matrix (c, k) with orthonormal columns. On the Grassmann manifold it stands for their
span, and on the Stiefel manifold for itself. Axes before the last two are a batch, and broadcast
unless a function asks for (n, c, k).
A point that is not orthonormal, or a step that is not tangent, raises a ValueError.
In angles and distances the two ranks may differ, and there are as many angles as the lower.

They compute in float64 if an argument is so, and otherwise in float32. A point in a shorter type is
first made orthonormal, and a step tangent.

All but karcher_mean(), k_means() and the tracker have gradients, run on the tensor's own device,
and work under vmap and torch.compile. The gradients are finite at equal subspaces and at repeated
angles. Only the tangent part of a point's gradient has a meaning, and only that part passes
through orthonormalised() or pooling. The projection distances and orthonormalised() can be
differentiated twice, and the others once.
"""

import functools
import operator
import sys
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from ccnn import _batches
from ccnn._arguments import (
    Array,
    as_numpy,
    as_real,
    checked_choice,
    described,
    is_tensor,
)
from ccnn._dispatch import as_points, for_all_pairs, for_each
from ccnn._lists import by_shape, differ_in_shape, in_order, stacked
from ccnn._tracker import SubspaceTracker

__all__ = [
    "Clusters",
    "Manifold",
    "Retraction",
    "SubspaceTracker",
    "exp_map",
    "geodesic_distance",
    "k_means",
    "karcher_mean",
    "log_map",
    "orthonormalised",
    "pairwise_geodesic_distances",
    "pairwise_projection_distances",
    "principal_angles",
    "project_to_tangent",
    "projection_distance",
    "projection_mean",
    "retract",
]

# Each is in the order of the C++ enumeration.
Manifold = Literal["grassmann", "stiefel"]
Retraction = Literal["qr", "polar", "cayley", "exp"]
_MANIFOLDS, _RETRACTIONS = get_args(Manifold), get_args(Retraction)


def projection_distance(a: Array, b: Array) -> Array:
    """Σ sin² θ over the principal angles of two subspaces, from 0 to k."""
    distances: Array = for_each("projection_distance", (a, b))
    return distances


def geodesic_distance(a: Array, b: Array) -> Array:
    """√(Σ θ²) over the principal angles of two subspaces: the length of a shortest path."""
    distances: Array = for_each("geodesic_distance", (a, b))
    return distances


def principal_angles(a: Array, b: Array) -> Array:
    """The k angles θ between two subspaces, in radians and rising."""
    angles: Array = for_each("principal_angles", (a, b))
    return angles


def pairwise_projection_distances(a: Array, b: Array) -> Array:
    """(n, m), between every basis of a (n, c, k) and of b (m, c, k).

    It is made of large matrix products, so its error is k roundings, however small the distance.
    Either may be a list of bases of different ranks.
    """
    distances: Array = _all_pairs("pairwise_projection_distances", a, b)
    return distances


def pairwise_geodesic_distances(a: Array, b: Array) -> Array:
    """(n, m), between every basis of a (n, c, k) and of b (m, c, k), or of lists of any ranks."""
    distances: Array = _all_pairs("pairwise_geodesic_distances", a, b)
    return distances


def orthonormalised(matrix: Array) -> Array:
    """A point with the span of any matrix: the Q of its QR, with R's diagonal positive.

    Dependent columns are replaced, and get no gradient.
    """
    point: Array = for_each("orthonormalised", (matrix,))
    return point


def project_to_tangent(point: Array, vector: Array, manifold: Manifold = "grassmann") -> Array:
    """The part of any matrix that is tangent at a point. It makes a gradient Riemannian."""
    tangent: Array = for_each("project_to_tangent", (point, vector), _places(manifold))
    return tangent


def retract(
    point: Array, tangent: Array, manifold: Manifold = "grassmann", kind: Retraction = "qr"
) -> Array:
    """The point that a step leads to. For short steps, every kind agrees with exp_map()."""
    end: Array = for_each("retract", (point, tangent), _places(manifold, kind))
    return end


def exp_map(point: Array, tangent: Array, manifold: Manifold = "grassmann") -> Array:
    """The end of the geodesic that leaves a point along a tangent, and is as long as that."""
    end: Array = for_each("exp_map", (point, tangent), _places(manifold))
    return end


def log_map(start: Array, end: Array) -> Array:
    """On the Grassmann manifold, a shortest tangent at `start` whose exp_map() spans `end`."""
    tangent: Array = for_each("log_map", (start, end))
    return tangent


def projection_mean(bases: Array, weights: Any = None) -> Array:
    """A subspace (c, k) with the least summed projection distance to the bases (n, c, k).

    `weights` (n,) multiply the distances. None may be negative, and their sum need not be 1.
    """
    name = "projection_mean"
    if not (_batches.needs_pytorch(bases) or _batches.needs_pytorch(weights)):
        mean: Array = _mean(name, bases, (_weights(name, weights),))
        return mean
    from ccnn._torch.mean import projection_mean as of_tensors

    torch = sys.modules["torch"]
    batch = torch.as_tensor(_batches.batches(name, as_points(bases))[0])
    if weights is not None:
        weights = torch.as_tensor(_as_row(name, weights), device=batch.device)
    mean = of_tensors(batch, weights)
    return mean


def karcher_mean(
    bases: Array, weights: Any = None, *, tolerance: float | None = None, iterations: int = 5000
) -> Array:
    """A subspace (c, k) with a locally least sum of squared geodesic distances to bases (n, c, k).

    It steps from the projection mean until the mean tangent is no longer than `tolerance`, which
    by default is a few hundred roundings. If the iterations run out, it raises a ValueError.
    `weights` are as in projection_mean().
    """
    if tolerance is not None and not tolerance > 0:
        raise ValueError(f"karcher_mean: the tolerance must be positive, not {tolerance}")
    options = _weights("karcher_mean", weights), float(tolerance or 0), iterations
    mean: Array = _mean("karcher_mean", bases, options)
    return mean


class Clusters(NamedTuple):
    labels: Any
    """(n,), in int64. The clusters are numbered in the order of their first members."""
    centres: Any
    """(clusters, c, k): the projection mean of each."""


def k_means(
    bases: Any, clusters: int, seed: int = 0, *, restarts: int = 10, iterations: int = 300
) -> Clusters:
    """Divides bases (n, c, k) into clusters, none of them empty, under the projection distance.

    Each restart begins with k-means++, and takes Lloyd's steps until no label changes or the
    iterations run out. The one with the least summed distance to the centres is kept.
    """
    if not 0 <= seed < 2**64:
        raise ValueError(f"k_means: the seed must be from 0 to 2**64 - 1, not {seed}")
    [batch] = _batches.batches("k_means", as_points(bases))
    _batches.refuse_gradients("k_means", batch)
    labels = np.empty(len(batch), np.int32)
    options = labels, *map(operator.index, (clusters, seed, restarts, iterations))
    centres = _batches.compute("k_means", batch, options=options)
    wide = labels.astype(np.int64)
    return Clusters(
        sys.modules["torch"].from_numpy(wide).to(batch.device) if is_tensor(batch) else wide,
        centres,
    )


def _as_row(name: str, given: Any) -> Any:
    weights = as_real(name, given)
    if weights.ndim != 1:
        raise ValueError(f"{name}: weights must be (n,), not {described(weights)}")
    return weights


def _weights(name: str, given: Any) -> Any:
    if given is None:
        return None
    weights = _as_row(name, given)
    _batches.refuse_gradients(name, weights)
    return np.ascontiguousarray(as_numpy(weights), np.float64)


def _all_pairs(name: str, a: Any, b: Any) -> Any:
    if differ_in_shape(a) or differ_in_shape(b):
        return _of_mixed_ranks(name, a, b)
    return for_all_pairs(name, a, b)


def _of_mixed_ranks(operation: str, a: Any, b: Any) -> Any:
    all_pairs = functools.partial(for_all_pairs, operation)
    rows, columns = (by_shape(operation, name, list(bases)) for name, bases in (("a", a), ("b", b)))
    lefts, rights = [stacked(a, places) for places in rows], [stacked(b, one) for one in columns]
    try:
        bands = [in_order([all_pairs(x, y).T for y in rights], columns).T for x in lefts]
    except ValueError:
        for name, bases in (("a", a), ("b", b)):  # The error counted within a group.
            for place, basis in enumerate(bases):
                try:
                    all_pairs(basis[None], basis[None])
                except ValueError as error:
                    raise ValueError(str(error).replace("a[0]", f"{name}[{place}]")) from None
        raise
    return in_order(bands, rows)


def _mean(name: str, bases: Any, options: tuple[Any, ...]) -> Any:
    result = _batches.compute_as_given(name, (bases,), options)
    if result is not None:
        return result
    [batch] = _batches.batches(name, as_points(bases))
    _batches.refuse_gradients(name, batch)
    return _batches.compute(name, batch, options=options)


def _places(manifold: str, *kind: str) -> tuple[int, ...]:
    place = checked_choice("manifold", manifold, _MANIFOLDS)
    return (place, checked_choice("kind", kind[0], _RETRACTIONS)) if kind else (place,)
