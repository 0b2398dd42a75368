"""The operators of the geometry, on batches (n, c, k), and ccnn::geometry_backward for them all."""

from typing import Any

import torch
from torch import Tensor

from ccnn._torch import distances, geometry_kernels
from ccnn._torch.eager import refuse_second_derivative
from ccnn._torch.geometry_kernels import evaluated, gradients, unwritten_result
from ccnn._torch.operator import Function, as_one_batch, define, one_by_one
from ccnn._torch.qr import q_of

ARGUMENTS = {
    "principal_angles": "Tensor a, Tensor b",
    "geodesic_distance": "Tensor a, Tensor b",
    "pairwise_geodesic_distances": "Tensor a, Tensor b",
    "log_map": "Tensor start, Tensor end",
    "orthonormalised": "Tensor matrix",
    "project_to_tangent": "Tensor point, Tensor vector, int manifold",
    "exp_map": "Tensor point, Tensor tangent, int manifold",
    "retract": "Tensor point, Tensor tangent, int manifold, int kind",
}


def _define(name: str) -> Function:
    count = ARGUMENTS[name].count("Tensor")

    def save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.operation, ctx.options = name, inputs[count:]
        ctx.save_for_backward(*inputs[:count], output)

    def backward(ctx: Any, of_result: Tensor) -> tuple[Tensor | None, ...]:
        return *gradients_by_operator(ctx, of_result), *[None] * len(ctx.options)

    return define(
        name,
        f"({ARGUMENTS[name]}) -> Tensor",
        kernel=lambda *arguments: evaluated(name, arguments[:count], arguments[count:]),
        fake=lambda *arguments: unwritten_result(name, arguments[:count], torch.sym_min),
        save=save,
        backward=backward,
        vmap=one_by_one if name.startswith("pairwise") else as_one_batch,
    )


def gradients_by_operator(ctx: Any, of_result: Tensor) -> list[Tensor | None]:
    """The saved tensors are the arguments, which may be single matrices, and the result."""
    tensors = *ctx.saved_tensors, of_result
    is_single = tensors[0].ndim == 2
    *given, result, of_result = (one[None] if is_single else one for one in tensors)
    wanted = list(ctx.needs_input_grad[: len(given)])
    found = geometry_backward(
        given[0], given[-1], result, of_result, ctx.operation, wanted, list(ctx.options)
    )
    return [
        (one[0] if is_single else one) if is_wanted else None
        for one, is_wanted in zip(found, wanted, strict=False)
    ]


def _backward_kernel(
    a: Tensor,
    b: Tensor,
    result: Tensor,
    of_result: Tensor,
    name: str,
    wanted: list[bool],
    options: list[int],
) -> tuple[Tensor, ...]:
    """A gradient that is not wanted is (n, 0, 0)."""
    found = gradients(name, (*(a, b)[: len(wanted)], result, of_result), wanted, options)
    return tuple(
        one.new_empty((len(one), 0, 0)) if its is None else its
        for one, its in zip((a, b), [*found, None], strict=False)
    )


def _backward_fake(a: Tensor, b: Tensor, *rest: Any) -> tuple[Tensor, ...]:
    return tuple(
        one.new_empty(one.shape if is_wanted else (one.shape[0], 0, 0))
        for one, is_wanted in zip((a, b), [*rest[3], False], strict=False)
    )


def _backward_save(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    ctx.operation = inputs[4]
    ctx.save_for_backward(inputs[0], inputs[3])


def _second_derivative(ctx: Any, of_gradient: Tensor, _: Any) -> tuple[Tensor | None, ...]:
    """Only orthonormalised() has one, which PyTorch's QR gives."""
    if ctx.operation != "orthonormalised":
        refuse_second_derivative(ctx.operation)

    def gradient(matrices: Tensor, of_q: Tensor) -> Any:
        return torch.func.vjp(q_of, matrices)[1](of_q)[0]

    for_matrices, for_of_q = torch.func.vjp(gradient, *ctx.saved_tensors)[1](of_gradient)
    return for_matrices, None, None, for_of_q, None, None, None


def _zeros_if_fit(bases: Tensor, weights: Tensor) -> Tensor:
    geometry_kernels.check_mean(bases, weights)
    return weights.new_zeros(weights.shape)


def _backward_vmap(operator: Function, info: Any, axes: Any, *arguments: Any) -> Any:
    rule = one_by_one if arguments[4].startswith("pairwise") else as_one_batch
    return rule(operator, info, axes, *arguments)


OPERATORS = {
    "projection_distance": distances.projection_distance,
    "pairwise_projection_distances": distances.pairwise_projection_distances,
    **{name: _define(name) for name in ARGUMENTS},
}

geometry_backward = define(
    "geometry_backward",
    "(Tensor a, Tensor b, Tensor result, Tensor of_result, str name, bool[] wanted, int[] options)"
    " -> (Tensor of_a, Tensor of_b)",
    kernel=_backward_kernel,
    fake=_backward_fake,
    save=_backward_save,
    backward=_second_derivative,
    vmap=_backward_vmap,
)

check_mean = define(
    "check_mean",
    "(Tensor bases, Tensor weights) -> Tensor",
    kernel=_zeros_if_fit,
    fake=lambda bases, weights: weights.new_empty(weights.shape),
    save=lambda ctx, inputs, output: None,
    backward=lambda *_: (None, None),
    vmap=one_by_one,
)
