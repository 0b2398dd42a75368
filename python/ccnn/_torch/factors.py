"""The operators ccnn::truncated_svd and ccnn::top_eigh on batches, and their backward passes."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils.dlpack import to_dlpack

from ccnn._state import state_size
from ccnn._torch.eager import refuse_second_derivative
from ccnn._torch.eager_factors import backward_arguments
from ccnn._torch.kernels import on_device
from ccnn._torch.operator import Function, as_one_batch, define

VECTORS = {"truncated_svd": ("u", "vh"), "top_eigh": ("u",)}


def unwritten(
    name: str, a: Tensor, k: int, smaller: Callable[[int, int], int] = min
) -> tuple[Tensor, ...]:
    count, rows, columns = a.shape
    shapes = [(count, k), (count, rows, k), (count, k, columns)][: 1 + len(VECTORS[name])]
    state = a.new_empty((count, state_size(a.shape, k, a.is_cuda, smaller)), dtype=torch.int64)
    return *(a.new_empty(shape) for shape in shapes), state, a.new_empty(count, dtype=torch.uint8)


def save(ctx: Any, inputs: tuple[Tensor, int], output: tuple[Tensor, ...]) -> None:
    _, *vectors, state, status = output
    ctx.mark_non_differentiable(state, status)
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(inputs[0], state, *vectors)


def define_forward(name: str) -> Function:
    def kernel(a: Tensor, k: int) -> tuple[Tensor, ...]:
        *factors, state, status = outputs = unwritten(name, a, k)
        state.zero_()  # A solver leaves gaps in it, and equal inputs must give equal outputs.
        on_device("decompose", a, 0, *map(to_dlpack, (a, state, status, *factors)))
        return outputs

    vectors = "".join(f", Tensor {one}" for one in VECTORS[name])
    return define(
        name,
        f"(Tensor a, int k) -> (Tensor values{vectors}, Tensor state, Tensor status)",
        kernel=kernel,
        fake=lambda a, k: unwritten(name, a, k, torch.sym_min),
        save=save,
        backward=lambda ctx, *of: (BACKWARD[name](*backward_arguments(ctx, of[:-2])), None),
        vmap=as_one_batch,
    )


def backward_kernel(a: Tensor, state: Tensor, *others: Tensor | None) -> Tensor:
    of_a = torch.empty_like(a)
    tensors = a, of_a, state.contiguous(), *others
    on_device("decompose_backward", a, 0, *(t if t is None else to_dlpack(t) for t in tensors))
    return of_a


def define_backward(name: str) -> Function:
    vectors = "".join(f", Tensor {one}, Tensor? of_{one}" for one in VECTORS[name])
    return define(
        f"{name}_backward",
        f"(Tensor a, Tensor state, Tensor? of_values{vectors}) -> Tensor",
        kernel=backward_kernel,
        fake=lambda a, *_: torch.empty_like(a),
        save=lambda ctx, inputs, output: None,
        backward=lambda *_: refuse_second_derivative(name),
        vmap=as_one_batch,
    )


FORWARD = {name: define_forward(name) for name in VECTORS}
BACKWARD = {name: define_backward(name) for name in VECTORS}
