"""Grassmann pooling as functions."""

import operator
import reprlib
from typing import Any, Literal, get_args

import numpy as np

from ccnn._arguments import Array, as_maps, checked_choice, checked_threads, widened
from ccnn._batches import compute_as_given
from ccnn._lists import by_shape, in_order, stacked
from ccnn._native import mathematics
from ccnn._native.threads import on_threads
from ccnn._state import MOST_SIDE, STATUSES, state_size

Solver = Literal["auto", "top_k", "gram_eigen", "jacobi"]
SOLVERS = get_args(Solver)


def grassmann_pool(
    x: Array,
    rank: int,
    *,
    channels_last: bool = False,
    solver: Solver = "auto",
    threads: int | None = None,
) -> Array:
    """The top `rank` left singular vectors of each map, as orthonormal bases (n, c, rank).

    The columns fall in singular value, and the largest entry of each is positive. A tensor's result
    can be differentiated once.

    Args:
        x: A tensor or an array of maps, (n, c, h, w) or (n, c, hw), with any strides. A type
            shorter than float32 is pooled in float32, and gives that. A list of single maps may
            differ in their positions.
        rank: From 1 to the smaller of the channels and the positions.
        channels_last: Whether x is (n, h, w, c) or (n, hw, c) instead, as tokens are.
        solver: "top_k" finds only the vectors that are kept, and is what "auto" takes on a CPU.
            "gram_eigen" and "jacobi" find them all, in float64.
        threads: By default PyTorch's number for a tensor, and OpenMP's for an array.

    Raises:
        ValueError: If a map holds NaN or infinity. The message names the sample. Under
            autocast that sample gives NaN instead, so that a GradScaler skips the step.
    """
    bases: Array = _pool(x, rank, channels_last, solver, threads, in_full=False)
    return bases


def grassmann_pool_with_values(
    x: Array,
    rank: int,
    *,
    channels_last: bool = False,
    solver: Solver = "auto",
    threads: int | None = None,
) -> tuple[Array, Array]:
    """As grassmann_pool(), and also the singular values (n, rank), which have a gradient too."""
    bases, values, _ = _pool(x, rank, channels_last, solver, threads, in_full=True)
    return bases, values


def grassmann_pool_with_status(
    x: Array,
    rank: int,
    *,
    channels_last: bool = False,
    solver: Solver = "auto",
    threads: int | None = None,
) -> tuple[Array, list[str]]:
    """As grassmann_pool(), and also whether each subspace is "ok", "tied" or "rank_deficient"."""
    bases, _, status = _pool(x, rank, channels_last, solver, threads, in_full=True)
    return bases, [STATUSES[code] for code in status.tolist()]


def _pool(
    x: Any, rank: int, channels_last: bool, solver: str, threads: int | None, in_full: bool
) -> Any:
    """The bases, or in full the bases, the singular values and the statuses."""
    if isinstance(x, list | tuple):
        return _pool_list(x, rank, channels_last, solver, threads, in_full)
    maps = as_maps("grassmann_pool", x, channels_last)
    rank, threads = operator.index(rank), checked_threads(threads)
    if solver == "auto" and not in_full and 0 < rank <= MOST_SIDE:
        bases = compute_as_given("pool_forward", (maps,), (rank,), threads)
        if bases is not None:
            return bases
    maps = widened("grassmann_pool", maps)
    checked_choice("solver", solver, SOLVERS)
    if not isinstance(maps, np.ndarray):
        from ccnn._torch.eager import pool
        from ccnn._torch.overflow import nan_for_overflow

        return nan_for_overflow(lambda finite: pool(finite, rank, solver, threads, in_full), [maps])

    count, channels, _ = maps.shape
    size = state_size(maps.shape, rank, solver not in ("auto", "top_k"))
    bases = np.empty((count, channels, rank), maps.dtype)
    values, status = np.empty((count, rank), maps.dtype), np.empty(count, np.uint8)
    state = np.empty((count, size), np.int64)
    on_threads(mathematics.pool, threads, solver, maps, bases, state, values, status)
    return (bases, values, status) if in_full else bases


def _pool_list(x: Any, *options: Any) -> Any:
    """The maps of each shape are pooled together."""
    groups = by_shape("grassmann_pool", "x", x)
    results = []
    for places in groups:
        try:
            results.append(_pool(stacked(x, places), *options))
        except ValueError as error:
            raise ValueError(
                f"{error} (in the batch of x's items {reprlib.repr(places)})"
            ) from None
    parts = list(zip(*results, strict=True)) if isinstance(results[0], tuple) else [results]
    if len({bases.shape[1] for bases in parts[0]}) > 1:
        raise ValueError("grassmann_pool: the maps of x differ in their channels")
    joined = tuple(in_order(list(part), groups) for part in parts)
    return joined if len(joined) > 1 else joined[0]
