"""The operators ccnn::pool and ccnn::pool_backward, on maps (n, c, hw).

All that the backward pass needs is in tensors, so autograd may free, move or recompute any of it.
"""

from typing import Any

import torch
from torch import Tensor

from ccnn._torch.eager import refuse_second_derivative
from ccnn._torch.kernels import gradient_of_maps, run, unwritten_outputs
from ccnn._torch.operator import as_one_batch, define


def kernel(maps: Tensor, rank: int, solver: str, threads: int) -> tuple[Tensor, ...]:
    bases, state, values, status = unwritten_outputs(maps, rank, solver, in_full=True)
    state.zero_()  # A solver leaves gaps in it, and equal maps must give equal outputs.
    run("pool", solver, threads, maps, bases, state, values, status)
    return bases, state, values, status


def fake(maps: Tensor, rank: int, solver: str, threads: int) -> tuple[Tensor, ...]:
    return tuple(unwritten_outputs(maps, rank, solver, in_full=True, smaller=torch.sym_min))


def save(ctx: Any, inputs: tuple[Tensor, int, str, int], output: tuple[Tensor, ...]) -> None:
    maps, _, ctx.solver, ctx.threads = inputs
    bases, state, _, status = output
    ctx.mark_non_differentiable(state, status)
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(maps, bases, state)


def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor, None, None, None]:
    maps, bases, state = ctx.saved_tensors
    of_bases, _, of_values, _ = gradients
    if of_bases is None:
        of_bases = torch.zeros_like(bases)
    of_maps = pool_backward(maps, bases, state, of_bases, of_values, ctx.solver, ctx.threads)
    return of_maps, None, None, None


pool = define(
    "pool",
    "(Tensor maps, int rank, str solver, int threads) -> "
    "(Tensor bases, Tensor state, Tensor values, Tensor status)",
    kernel=kernel,
    fake=fake,
    save=save,
    backward=backward,
    vmap=as_one_batch,
)

pool_backward = define(
    "pool_backward",
    "(Tensor maps, Tensor bases, Tensor state, Tensor of_bases, Tensor? of_values, str solver, "
    "int threads) -> Tensor",
    kernel=gradient_of_maps,
    fake=lambda maps, *_: torch.empty_like(maps),
    save=lambda ctx, inputs, output: None,
    backward=lambda *_: refuse_second_derivative("grassmann_pool"),
    vmap=as_one_batch,
)
