"""Distances, curves and means of subspaces, for NumPy's arrays and PyTorch's tensors.

A point is a matrix (c, k) with orthonormal columns. On the Grassmann manifold it stands for their
span, and on the Stiefel manifold for itself. Axes before the last two are a batch, and broadcast
unless a function asks for (n, c, k).
A point that is not orthonormal, or a step that is not tangent, raises a ValueError.

The projection distances and orthonormalised() can be differentiated. Only the tangent part of a
distance's gradient has a meaning, and only that part passes through orthonormalised() or pooling.
The other functions refuse a tensor that needs a gradient, and cannot be mapped or exported. They
compute on the CPU, in float64 if an argument is so, and otherwise in float32.
"""

from typing import Any, Literal, get_args

from ccnn import _batches
from ccnn._arguments import Array, checked_choice, flattened, is_tensor

__all__ = [
    "Manifold",
    "Retraction",
    "exp_map",
    "geodesic_distance",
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
    """Σ sin² θ over the principal angles of two subspaces, from 0 to k. It has a gradient."""
    distances: Array = _distances_as_given("projection_distance", a, b)
    if distances is not None:
        return distances
    first, second = _batches.broadcast("projection_distance", a, b)
    if is_tensor(first):
        from ccnn._torch.distances import projection_distance as operator

        distances = operator(flattened(first), flattened(second)).reshape(first.shape[:-2])
    else:
        distances = _for_each_broadcast("projection_distance", [first, second])
    return distances


def geodesic_distance(a: Array, b: Array) -> Array:
    """√(Σ θ²) over the principal angles of two subspaces: the length of a shortest path."""
    distances: Array = _for_each("geodesic_distance", (a, b))
    return distances


def principal_angles(a: Array, b: Array) -> Array:
    """The k angles θ between two subspaces, in radians and rising."""
    angles: Array = _for_each("principal_angles", (a, b))
    return angles


def pairwise_projection_distances(a: Array, b: Array) -> Array:
    """(n, m), between every basis of a (n, c, k) and of b (m, c, k). It has a gradient.

    It is made of large matrix products, so its error is k roundings, however small the distance.
    """
    name = "pairwise_projection_distances"
    distances: Array = _distances_as_given(name, a, b)
    if distances is not None:
        return distances
    first, second = _batches.batches(name, a, b)
    if is_tensor(first):
        from ccnn._torch.distances import pairwise_projection_distances as operator

        distances = operator(first, second)
    else:
        distances = _batches.compute(name, first, second)
    return distances


def pairwise_geodesic_distances(a: Array, b: Array) -> Array:
    """(n, m), between every basis of a (n, c, k) and of b (m, c, k)."""
    distances: Array = _of_batches("pairwise_geodesic_distances", (a, b))
    return distances


def orthonormalised(matrix: Array) -> Array:
    """A point with the span of any matrix: the Q of its QR, with R's diagonal positive.

    Dependent columns are replaced. It has a gradient where there are none.
    """
    point: Array = _batches.compute_as_given("orthonormalised", (matrix,))
    if point is not None:
        return point
    [given] = _batches.matrices("orthonormalised", matrix)
    if is_tensor(given):
        from ccnn._torch.eager import is_plain
        from ccnn._torch.qr import q_of

        if given.shape[-1] > given.shape[-2]:
            given = given.detach()  # The error is then about its shape.
        elif given.requires_grad or not is_plain(given):
            point = q_of(given)
            return point
    point = _for_each_broadcast("orthonormalised", [given])
    return point


def project_to_tangent(point: Array, vector: Array, manifold: Manifold = "grassmann") -> Array:
    """The part of any matrix that is tangent at a point. It makes a gradient Riemannian."""
    tangent: Array = _for_each("project_to_tangent", (point, vector), _places(manifold))
    return tangent


def retract(
    point: Array, tangent: Array, manifold: Manifold = "grassmann", kind: Retraction = "qr"
) -> Array:
    """The point that a step leads to. For short steps, every kind agrees with exp_map()."""
    end: Array = _for_each("retract", (point, tangent), _places(manifold, kind))
    return end


def exp_map(point: Array, tangent: Array, manifold: Manifold = "grassmann") -> Array:
    """The end of the geodesic that leaves a point along a tangent, and is as long as that."""
    end: Array = _for_each("exp_map", (point, tangent), _places(manifold))
    return end


def log_map(start: Array, end: Array) -> Array:
    """On the Grassmann manifold, a shortest tangent at `start` whose exp_map() spans `end`."""
    tangent: Array = _for_each("log_map", (start, end))
    return tangent


def projection_mean(bases: Array) -> Array:
    """A subspace (c, k) with the least summed projection distance to the bases (n, c, k)."""
    mean: Array = _of_batches("projection_mean", (bases,))
    return mean


def karcher_mean(bases: Array, *, tolerance: float | None = None, iterations: int = 5000) -> Array:
    """A subspace (c, k) with a locally least sum of squared geodesic distances to bases (n, c, k).

    It steps from the projection mean until the mean tangent is no longer than `tolerance`, which
    by default is a few hundred roundings. If the iterations run out, it raises a ValueError.
    """
    if tolerance is not None and not tolerance > 0:
        raise ValueError(f"karcher_mean: the tolerance must be positive, not {tolerance}")
    mean: Array = _of_batches("karcher_mean", (bases,), (float(tolerance or 0), iterations))
    return mean


def _distances_as_given(name: str, a: Any, b: Any) -> Any:
    if not (getattr(a, "requires_grad", False) or getattr(b, "requires_grad", False)):
        return _batches.compute_as_given(name, (a, b))
    import ccnn._torch.distances

    return ccnn._torch.distances.under_autograd(name, a, b)


def _for_each(name: str, given: tuple[Any, ...], options: tuple[int, ...] = ()) -> Any:
    result = _batches.compute_as_given(name, given, options)
    if result is not None:
        return result
    return _for_each_broadcast(name, _batches.broadcast(name, *given), options)


def _for_each_broadcast(name: str, arrays: list[Any], options: tuple[int, ...] = ()) -> Any:
    _batches.refuse_gradients(name, *arrays)
    result = _batches.compute(name, *map(flattened, arrays), options=options)
    # NumPy's array of no axes becomes a number.
    return result.reshape((*arrays[0].shape[:-2], *result.shape[1:]))[()]


def _of_batches(name: str, given: tuple[Any, ...], options: tuple[float, ...] = ()) -> Any:
    result = _batches.compute_as_given(name, given, options)
    if result is not None:
        return result
    arrays = _batches.batches(name, *given)
    _batches.refuse_gradients(name, *arrays)
    return _batches.compute(name, *arrays, options=options)


def _places(manifold: str, *kind: str) -> tuple[int, ...]:
    place = checked_choice("manifold", manifold, _MANIFOLDS)
    return (place, checked_choice("kind", kind[0], _RETRACTIONS)) if kind else (place,)
