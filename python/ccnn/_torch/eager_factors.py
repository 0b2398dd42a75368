"""The truncated SVD and the top eigenpairs under autograd alone, as eager.py has pooling."""

from collections.abc import Sequence
from typing import Any, NoReturn

import torch
from torch import Tensor

from ccnn._torch import eager
from ccnn._torch.kernels import decompose, gradient_of_matrices, unwritten_factors


def factors_of(name: str, a: Tensor, k: int) -> Sequence[Tensor]:
    """Of matrices (n, rows, columns): the statuses, the values, U and, for an SVD, V."""
    if not eager.is_plain(a):
        from ccnn._torch.factors import FORWARD

        *factors, _, status = FORWARD[name](a, k)
        outputs: Sequence[Tensor] = status, *factors
    elif a.requires_grad or torch.autograd.forward_ad._current_level >= 0:
        outputs = Factors.apply(a, k, name)
    else:
        outputs = _decomposed(name, a, k)[1:]
    return outputs


def _decomposed(name: str, a: Tensor, k: int) -> list[Tensor]:
    outputs = unwritten_factors(a, k, name == "top_eigh")
    decompose(a, outputs)
    return outputs


def backward_arguments(ctx: Any, of_values: Any, of_vectors: Sequence[Any]) -> list[Any]:
    """In the order of gradient_of_matrices()."""
    a, state, *vectors = ctx.saved_tensors
    arguments = [a, state, of_values]
    for pair in zip(vectors, of_vectors, strict=True):
        arguments += pair
    return arguments


class Factors(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, k: int, name: str) -> tuple[Tensor, ...]:
        state, status, values, *vectors = _decomposed(name, a, k)
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(a, state, *vectors)
        ctx.operation = name
        return status, values, *vectors

    @staticmethod
    def backward(ctx: Any, _: Any, of_values: Any, *of_vectors: Any) -> Any:
        arguments = backward_arguments(ctx, of_values, of_vectors)
        given = (one for one in (of_values, *of_vectors) if one is not None)
        if not torch.is_grad_enabled() and all(map(eager.is_plain, given)):
            eager.refuse_tangents(ctx.operation, arguments)
            return gradient_of_matrices(*arguments), None, None
        if not eager.HAS_EVERY_RULE:
            eager.refuse_second_derivative(ctx.operation)
        from ccnn._torch.factors import BACKWARD

        return BACKWARD[ctx.operation](*arguments), None, None

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> NoReturn:
        eager.refuse_forward_mode(ctx.operation)
