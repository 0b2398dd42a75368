"""Calls of the compiled code on real tensors, and the two passes of pooling, with no autograd."""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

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


def on_device(name: str, tensor: Tensor, threads: int, *arguments: Any) -> Any:
    """Calls a function of the compiled module for the tensor's device."""
    if tensor.is_cpu:
        function = getattr(_native.mathematics, name)
        return on_threads(function, threads or torch.get_num_threads(), *arguments)
    if not tensor.is_cuda:
        raise RuntimeError(f"ccnn: the input is on {tensor.device}; move it to the CPU or to CUDA")
    with torch.cuda.device_of(tensor):
        place = tensor.device.index, torch.cuda.current_stream().cuda_stream
        return getattr(_cuda_module(), name)(place, *arguments)


@functools.cache
def _cuda_module() -> ModuleType:
    """PyTorch loads its cuSOLVER on first use. Any other copy would not fit PyTorch's cuBLAS."""
    module = _native.cuda()
    torch.linalg.eigvalsh(torch.eye(2, dtype=torch.float32, device="cuda"))
    return module


def run(name: str, solver: str, threads: int, maps: Tensor, *others: Tensor) -> None:
    """Calls pool() or pool_backward() of python/src/bind_pooling.hpp, on maps (n, c, hw)."""
    on_device(name, maps, threads, solver, *map(to_dlpack, (maps, *others)))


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
