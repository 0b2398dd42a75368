"""The two passes of the geometry on real tensors, with no autograd.

The options of a function are the places of its manifold and its retraction, if it takes those.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.dlpack import to_dlpack

from ccnn import _native
from ccnn._arguments import as_numpy
from ccnn._native.threads import on_threads
from ccnn._torch.kernels import on_device

OF_SPANS = "principal_angles", "geodesic_distance", "pairwise_geodesic_distances"
EXACTLY_ORTHONORMAL = 1e-12


def unwritten_result(
    name: str, given: Sequence[Tensor], smaller: Callable[[int, int], int] = min
) -> Tensor:
    a, b = given[0], given[-1]
    if name.startswith("pairwise"):
        return a.new_empty((a.shape[0], b.shape[0]))
    if name == "principal_angles":
        return a.new_empty((a.shape[0], smaller(a.shape[2], b.shape[2])))
    return a.new_empty(a.shape[0] if "distance" in name else a.shape)


def evaluated(name: str, given: Sequence[Tensor], options: Sequence[int] = ()) -> Tensor:
    """Of batches (n, c, k). It is the host that says what is wrong with one."""
    result = _on_cuda(name, given, options)
    if result is not None:
        return result
    if name == "projection_distance":
        name += "_by_residual"  # The formula whose gradient distances.py has.
    return torch.from_numpy(on_host(name, [*map(as_numpy, given)], options)).to(given[0].device)


def on_host(name: str, arrays: Sequence[Any], options: Sequence[int]) -> Any:
    """Of NumPy's arrays, or None if they need something done to them."""
    if name not in OF_SPANS or arrays[0].dtype != np.float64:
        return _call(name, *arrays, *options)
    # Their gradients are tangent, so they must not change with a small step off the manifold.
    try:
        return _call(name, *arrays, EXACTLY_ORTHONORMAL)
    except ValueError:
        _call(name, *arrays)  # It raises if they are far from it.
    return _call(name, *(_call("orthonormalised", one) for one in arrays))


def gradients(
    name: str,
    tensors: Sequence[Tensor],
    wanted: Sequence[bool],
    options: Sequence[int],
) -> list[Tensor | None]:
    """From the arguments, the result and its gradient. One that is not wanted is None."""
    first = tensors[0]
    if not (first.is_cuda and _native.has_cuda()):
        found = gradients_on_host(name, [*map(as_numpy, tensors)], wanted, options)
        return [one if one is None else one.to(first.device) for one in found]
    found = [
        one.new_empty(one.shape) if its else None for one, its in zip(tensors, wanted, strict=False)
    ]
    on_device(
        "pull_back", first, 0, name, *map(_capsule, _in_order(name, tensors, found)), *options
    )
    return found


def gradients_on_host(
    name: str, arrays: Sequence[Any], wanted: Sequence[bool], options: Sequence[int]
) -> list[Tensor | None]:
    """The same from NumPy's arrays, which costs a small call a third less."""
    found = [
        np.empty(one.shape, one.dtype) if its else None
        for one, its in zip(arrays, wanted, strict=False)
    ]
    _call("pull_back", name, *_in_order(name, arrays, found), *options)
    return [one if one is None else torch.from_numpy(one) for one in found]


def _in_order(name: str, read: Sequence[Any], written: Sequence[Any]) -> tuple[Any, ...]:
    """As pull_back() of python/src/bind_tensor_geometry.hpp takes them."""
    if len(written) == 1:
        return read[0], None, *read[1:], *written, None
    if name.startswith("pairwise"):
        return *read[:2], read[2][..., None], read[3][..., None], *written
    return *read, *written


def check_mean(bases: Tensor, weights: Tensor | None) -> None:
    """Raises what projection_mean() would."""
    are_fit = (
        bases.is_cuda
        and _on_cuda("pairwise_projection_distances", (bases, bases[:0]), ()) is not None
    )
    suspects = np.ones((len(bases), 1, 1)) if are_fit else bases.numpy(force=True)
    shares = None if weights is None else np.ascontiguousarray(as_numpy(weights), np.float64)
    _call("check_mean", suspects, shares)


def _on_cuda(name: str, given: Sequence[Tensor], options: Sequence[int]) -> Tensor | None:
    """None if the tensors are elsewhere, or one is suspect."""
    if not (given[0].is_cuda and _native.has_cuda()):
        return None
    result = unwritten_result(name, given)
    target = result[..., None] if name.startswith("pairwise") else result
    tensors = given[0], given[1] if len(given) > 1 else None, target
    is_written = on_device("evaluate", result, 0, name, *map(_capsule, tensors), *options)
    return result if is_written else None


def _call(name: str, *arguments: Any) -> Any:
    return on_threads(getattr(_native.mathematics, name), torch.get_num_threads(), *arguments)


def _capsule(tensor: Tensor | None) -> Any:
    return None if tensor is None else to_dlpack(tensor)
