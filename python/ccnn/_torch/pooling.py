"""The operators ccnn::pool and ccnn::pool_backward, on maps (n, c, hw).

All that the backward pass needs is in tensors, so autograd may free, move or recompute any of it.
"""

from collections.abc import Callable
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.utils.dlpack import to_dlpack

from ccnn import _native
from ccnn._state import state_size
from ccnn._torch.operator import as_one_batch, define

Outputs = tuple[Tensor, Tensor, Tensor, Tensor]


def run(name: str, maps: Tensor, *others: Tensor | None, solver: str, threads: int) -> None:
    arrays = [None if one is None else to_dlpack(one) for one in (maps, *others)]
    if maps.is_cuda:
        with torch.cuda.device_of(maps):
            place = maps.device.index, torch.cuda.current_stream().cuda_stream
            getattr(_native.cuda(), name)(*arrays, solver, place)
    else:
        threads = _native.usable_threads(threads or torch.get_num_threads())
        getattr(_native.mathematics, name)(*arrays, solver, threads)


def unwritten_outputs(
    maps: Tensor, rank: int, solver: str, smaller: Callable[[int, int], int] = min
) -> Outputs:
    """The bases, the singular values, the statuses, and the state for the backward pass."""
    is_top_k = solver == "top_k" or (solver == "auto" and not maps.is_cuda)
    size = state_size(maps.shape, rank, not is_top_k, smaller)
    count, channels, _ = maps.shape
    return (
        maps.new_empty((count, channels, rank)),
        maps.new_empty((count, rank)),
        maps.new_empty((count,), dtype=torch.uint8),
        maps.new_empty((count, size), dtype=torch.int64),
    )


def forward_kernel(maps: Tensor, rank: int, solver: str, threads: int) -> Outputs:
    if not (maps.is_cuda or maps.device.type == "cpu"):
        raise RuntimeError(f"grassmann_pool: x is on {maps.device}; move it to the CPU or to CUDA")
    bases, values, status, state = unwritten_outputs(maps, rank, solver)
    run("pool", maps, bases, state, values, status, solver=solver, threads=threads)
    return bases, values, status, state


def backward_kernel(
    maps: Tensor,
    bases: Tensor,
    state: Tensor,
    of_bases: Tensor,
    of_values: Tensor | None,
    solver: str,
    threads: int,
) -> Tensor:
    of_maps = torch.empty_like(maps)
    arrays = maps, bases, state.contiguous(), of_bases, of_values, of_maps
    run("pool_backward", *arrays, solver=solver, threads=threads)
    return of_maps


def save(ctx: Any, inputs: tuple[Tensor, int, str, int], output: Outputs) -> None:
    maps, _, ctx.solver, ctx.threads = inputs
    bases, _, status, state = output
    ctx.mark_non_differentiable(status, state)
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(maps, bases, state)


def backward(ctx: Any, of_bases: Tensor | None, of_values: Tensor | None, *_: Any) -> Any:
    maps, bases, state = ctx.saved_tensors
    if of_bases is None:
        of_bases = torch.zeros_like(bases)
    of_maps = pool_backward(maps, bases, state, of_bases, of_values, ctx.solver, ctx.threads)
    return of_maps, None, None, None


def refuse_second_derivative(*_: Any) -> NoReturn:
    raise RuntimeError("grassmann_pool has no second derivative")


pool = define(
    "pool",
    "(Tensor maps, int rank, str solver, int threads) -> (Tensor, Tensor, Tensor, Tensor)",
    kernel=forward_kernel,
    fake=lambda maps, rank, solver, _: unwritten_outputs(maps, rank, solver, torch.sym_min),
    save=save,
    backward=backward,
    vmap=as_one_batch,
)

pool_backward = define(
    "pool_backward",
    "(Tensor maps, Tensor bases, Tensor state, Tensor of_bases, Tensor? of_values, str solver, "
    "int threads) -> Tensor",
    kernel=backward_kernel,
    fake=lambda maps, *_: torch.empty_like(maps),
    save=lambda ctx, inputs, output: None,
    backward=refuse_second_derivative,
    vmap=as_one_batch,
)
