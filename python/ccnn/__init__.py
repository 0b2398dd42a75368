"""Grassmann pooling for PyTorch tensors and NumPy arrays."""

import math
from typing import Any, TypeVar

import numpy as np

from ccnn._pooling import Call, instruction_set, release_cuda_memory

__all__ = ["grassmann_pool", "grassmann_pool_with_status", "instruction_set", "release_cuda_memory"]

Array = TypeVar("Array")


def grassmann_pool(x: Array, rank: int) -> Array:
    """The top `rank` left singular vectors of each map: (n, c, h, w) or (n, c, hw) to (n, c, rank).

    The maps are float32 or float64, with any strides. The columns fall in singular value, and the
    largest entry of each is positive. A tensor's result can be differentiated once. NaN or infinity
    in a map raises a ValueError that names the sample.
    """
    return grassmann_pool_with_status(x, rank)[0]


def grassmann_pool_with_status(x: Array, rank: int) -> tuple[Array, list[str]]:
    """Also says of each map whether its subspace is "ok", "tied" or "rank_deficient"."""
    maps: Any = x
    if getattr(maps, "ndim", None) not in (3, 4):
        given = getattr(maps, "shape", type(maps).__name__)
        raise ValueError(f"grassmann_pool: x must be (n, c, h, w) or (n, c, hw), not {given}")
    maps = maps.reshape(*maps.shape[:2], math.prod(maps.shape[2:]))
    if not 0 < rank <= min(maps.shape[1:]):
        raise ValueError(
            f"grassmann_pool: the rank {rank} must be from 1 to the smaller of the "
            f"{maps.shape[1]} channels and the {maps.shape[2]} positions"
        )
    if str(maps.dtype).removeprefix("torch.") not in ("float32", "float64"):
        raise TypeError(f"grassmann_pool: x is {maps.dtype}; convert it to float32 or float64")
    if isinstance(maps, np.ndarray):
        subspaces: Any = np.empty((*maps.shape[:2], rank), maps.dtype)
        return subspaces, Call(maps, subspaces).status

    from ccnn._autograd import Pool  # NumPy's users need not have PyTorch.

    status: list[str] = []
    return Pool.apply(maps, rank, status), status
