"""The operators ccnn::truncated_svd and ccnn::top_eigh on batches, and their backward passes."""

from typing import Any

import torch
from torch import Tensor

from ccnn._torch.eager import refuse_second_derivative
from ccnn._torch.eager_factors import backward_arguments
from ccnn._torch.kernels import decompose, gradient_of_matrices, unwritten_factors
from ccnn._torch.operator import Function, as_one_batch, define

VECTORS = {"truncated_svd": ("u", "v"), "top_eigh": ("u",)}


def values_first(outputs: list[Tensor]) -> tuple[Tensor, ...]:
    return *outputs[2:], *outputs[:2]


def save(ctx: Any, inputs: tuple[Tensor, int], output: tuple[Tensor, ...]) -> None:
    _, *vectors, state, status = output
    ctx.mark_non_differentiable(state, status)
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(inputs[0], state, *vectors)


def define_forward(name: str) -> Function:
    is_symmetric = name == "top_eigh"

    def kernel(a: Tensor, k: int) -> tuple[Tensor, ...]:
        outputs = unwritten_factors(a, k, is_symmetric)
        outputs[0].zero_()  # The state has gaps, and equal inputs must give equal outputs.
        decompose(a, outputs)
        return values_first(outputs)

    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor, None]:
        return BACKWARD[name](*backward_arguments(ctx, gradients[0], gradients[1:-2])), None

    vectors = "".join(f", Tensor {one}" for one in VECTORS[name])
    return define(
        name,
        f"(Tensor a, int k) -> (Tensor values{vectors}, Tensor state, Tensor status)",
        kernel=kernel,
        fake=lambda a, k: values_first(unwritten_factors(a, k, is_symmetric, torch.sym_min)),
        save=save,
        backward=backward,
        vmap=as_one_batch,
    )


def define_backward(name: str) -> Function:
    vectors = "".join(f", Tensor {one}, Tensor? of_{one}" for one in VECTORS[name])
    return define(
        f"{name}_backward",
        f"(Tensor a, Tensor state, Tensor? of_values{vectors}) -> Tensor",
        kernel=gradient_of_matrices,
        fake=lambda a, *_: torch.empty_like(a),
        save=lambda ctx, inputs, output: None,
        backward=lambda *_: refuse_second_derivative(name),
        vmap=as_one_batch,
    )


FORWARD = {name: define_forward(name) for name in VECTORS}
BACKWARD = {name: define_backward(name) for name in VECTORS}
