"""Takes each call of the geometry the quickest way that serves it."""

import sys
from typing import Any

import numpy as np

from ccnn import _batches
from ccnn._arguments import flattened, is_tensor, short_rounding


def as_given(name: str, given: tuple[Any, ...], options: tuple[int, ...] = ()) -> Any:
    """The result in a few microseconds, or None unless the arguments need nothing done to them."""
    first, last = given[0], given[-1]
    has_gradient = getattr(first, "requires_grad", False) or getattr(last, "requires_grad", False)
    if not (has_gradient and sys.modules["torch"].is_grad_enabled()):
        return _batches.compute_as_given(name, given, options)
    import ccnn._torch.eager_geometry

    return ccnn._torch.eager_geometry.under_autograd(name, given, options)


def for_each(name: str, given: tuple[Any, ...], options: tuple[int, ...] = ()) -> Any:
    """A function of one matrix or of a pair, over batches that broadcast."""
    result = as_given(name, given, options)
    if result is not None:
        return result
    arrays = _batches.broadcast(name, *_restored(name, given, options))
    result = _of_batches(name, [*map(flattened, arrays)], options)
    # NumPy's array of no axes becomes a number.
    return result.reshape((*arrays[0].shape[:-2], *result.shape[1:]))[()]


def for_all_pairs(name: str, a: Any, b: Any) -> Any:
    result = as_given(name, (a, b))
    if result is not None:
        return result
    return _of_batches(name, _batches.batches(name, as_points(a), as_points(b)), ())


def as_points(given: Any) -> Any:
    """A type shorter than float32 cannot hold orthonormal columns, so they are made so again."""
    return for_each("orthonormalised", (given,)) if short_rounding(given) else given


def _restored(name: str, given: tuple[Any, ...], options: tuple[int, ...]) -> tuple[Any, ...]:
    if name == "orthonormalised" or not any(map(short_rounding, given)):
        return given
    point, other = as_points(given[0]), given[1]
    if name in ("retract", "exp_map"):
        return point, for_each("project_to_tangent", (point, other), options[:1])
    return point, other if name == "project_to_tangent" else as_points(other)


def _of_batches(name: str, arrays: list[Any], options: tuple[int, ...]) -> Any:
    if not is_tensor(arrays[0]):
        return _batches.compute(name, *arrays, options=options)
    from ccnn._torch.eager_geometry import of_batches

    for one in arrays:
        if one.shape[2] > one.shape[1]:  # For the error's text, which a tracer would not reach.
            _batches.compute(name, *(np.zeros((1, *x.shape[1:])) for x in arrays), options=options)
    return of_batches(name, arrays, options)
