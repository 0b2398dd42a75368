"""The truncated SVD and the top eigenpairs of plain tensors on the CPU; eager.py says why."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ccnn._native import mathematics
from ccnn._native.threads import on_threads
from ccnn._torch import eager


def factors_as_given(name: str, a: Tensor, k: int) -> list[Any] | None:
    """The values, U, any Vᵀ and the statuses, or None unless `a` needs nothing done to it."""
    if not (arrays := eager.as_plain_arrays((a,), detached=True)):
        return None
    threads = torch.get_num_threads()
    found = on_threads(mathematics.factors_of, threads, arrays[0], k, name == "top_eigh")
    if found is None:
        return None
    if a.requires_grad and torch.is_grad_enabled():
        return [*Factors.apply(a, name, found), found[-1]]
    return [*map(torch.from_numpy, found[:-2]), found[-1]]


def backward_arguments(ctx: Any, gradients: Sequence[Any]) -> list[Any]:
    """The matrices, the state, the values' gradient, and then each factor with its gradient."""
    a, state, *vectors = ctx.saved_tensors
    arguments = [a, state, gradients[0]]
    for pair in zip(vectors, gradients[1:], strict=True):
        arguments += pair
    return arguments


class Factors(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, name: str, found: list[Any]) -> tuple[Tensor, ...]:
        values, *vectors, state = map(torch.from_numpy, found[:-1])
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(a, state, *vectors)
        ctx.operation = name
        return values, *vectors

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor, None, None]:
        arguments = backward_arguments(ctx, gradients)
        if not torch.is_grad_enabled() and (arrays := eager.as_plain_arrays(arguments, True)):
            of_a = on_threads(mathematics.gradient_of_factors, torch.get_num_threads(), *arrays)
            return torch.from_numpy(of_a), None, None
        if not eager.HAS_EVERY_RULE:
            eager.refuse_second_derivative(ctx.operation)
        from ccnn._torch.factors import BACKWARD

        a, state, *_ = arguments
        batches = [one if one is None or a.ndim == 3 else one[None] for one in arguments]
        batches[1] = state.view(torch.int64)
        return BACKWARD[ctx.operation](*batches).reshape(a.shape), None, None
