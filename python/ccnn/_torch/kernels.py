"""The two passes of pooling on real tensors, with no autograd. The maps are (n, c, hw)."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.utils.dlpack import to_dlpack

from ccnn import _native
from ccnn._native.threads import on_threads
from ccnn._state import state_size


def unwritten_outputs(
    maps: Tensor, rank: int, solver: str, in_full: bool, smaller: Callable[[int, int], int] = min
) -> list[Tensor]:
    """The bases and the state for the backward pass, and in full the values and the statuses."""
    count, channels, _ = shape = maps.shape
    is_top_k = solver == "top_k" or (solver == "auto" and not maps.is_cuda)
    size = state_size(shape, rank, not is_top_k, smaller)
    outputs = [
        maps.new_empty((count, channels, rank)),
        maps.new_empty((count, size), dtype=torch.int64),
    ]
    if in_full:
        outputs += maps.new_empty((count, rank)), maps.new_empty((count,), dtype=torch.uint8)
    return outputs


def run(name: str, solver: str, threads: int, maps: Tensor, *others: Tensor) -> None:
    """Calls pool() or pool_backward() of python/src/bind_pooling.hpp."""
    arrays = map(to_dlpack, (maps, *others))
    if maps.is_cuda:
        with torch.cuda.device_of(maps):
            place = maps.device.index, torch.cuda.current_stream().cuda_stream
            getattr(_native.cuda(), name)(place, solver, *arrays)
    elif maps.device.type == "cpu":
        function = getattr(_native.mathematics, name)
        on_threads(function, threads or torch.get_num_threads(), solver, *arrays)
    else:
        raise RuntimeError(f"grassmann_pool: x is on {maps.device}; move it to the CPU or to CUDA")


def gradient_of_maps(
    maps: Tensor,
    bases: Tensor,
    state: Tensor,
    of_bases: Tensor,
    of_values: Tensor | None,
    solver: str,
    threads: int,
) -> Tensor:
    of_maps = torch.empty_like(maps)
    given = (of_bases,) if of_values is None else (of_bases, of_values)
    run("pool_backward", solver, threads, maps, bases, state.contiguous(), of_maps, *given)
    return of_maps
