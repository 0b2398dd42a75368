"""The geometry under autograd alone, and the choice of that way or an operator's; see eager.py."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
import torch
from torch import Tensor

from ccnn._torch import eager
from ccnn._torch.geometry_kernels import (
    evaluated,
    gradients,
    gradients_on_host,
    on_host,
)
from ccnn._torch.overflow import nan_for_overflow
from ccnn._torch.qr import q_of

_STEPS = "project_to_tangent", "retract", "exp_map"


def under_autograd(name: str, given: tuple[Any, ...], options: tuple[int, ...]) -> Any:
    """Of plain tensors on the CPU that need nothing done to them, or None."""
    if "projection_distance" in name:
        import ccnn._torch.distances

        return ccnn._torch.distances.under_autograd(name, *given)
    arrays = eager.as_plain_arrays(given, detached=True)
    if not arrays or not ("pairwise" in name or arrays[0].shape[:-2] == arrays[-1].shape[:-2]):
        return None
    found = on_host(name, arrays, options)
    return None if found is None else Geometry.apply(*given, (name, options, found))


def of_batches(name: str, batches: Sequence[Tensor], options: tuple[int, ...]) -> Tensor:
    """Of any tensors (n, c, k) that have one type and device."""
    result: Tensor = nan_for_overflow(
        lambda *given: _of_finite(name, given, options),
        batches,
        are_steps=name in _STEPS,
        are_all_pairs=name.startswith("pairwise"),
    )
    return result


def _of_finite(name: str, given: Sequence[Tensor], options: tuple[int, ...]) -> Any:
    is_forward_mode = torch.autograd.forward_ad._current_level >= 0
    if name == "orthonormalised" and (is_forward_mode or torch.jit.is_tracing()):
        return q_of(*given)
    are_plain = all(map(eager.is_plain, given))
    has_gradient = torch.is_grad_enabled() and any(one.requires_grad for one in given)
    if are_plain and not has_gradient and not is_forward_mode:
        return evaluated(name, given, options)
    if are_plain and "projection_distance" not in name:
        return Geometry.apply(*given, (name, options, None))
    from ccnn._torch.geometry import OPERATORS

    return OPERATORS[name](*given, *options)


class Geometry(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        """The tensors, and then the name, the options, and the result if that is known."""
        *given, (ctx.operation, ctx.options, found) = arguments
        if found is None:
            result = evaluated(ctx.operation, given, ctx.options)
        else:
            result = torch.from_numpy(np.asarray(found))
        ctx.save_for_backward(*given, result)
        return result

    @staticmethod
    def backward(ctx: Any, of_result: Tensor) -> tuple[Tensor | None, ...]:
        if not torch.is_grad_enabled():
            tensors, wanted = (*ctx.saved_tensors, of_result), ctx.needs_input_grad[:-1]
            if arrays := eager.as_plain_arrays(tensors, detached=True):
                return *gradients_on_host(ctx.operation, arrays, wanted, ctx.options), None
            if eager.is_plain(of_result):
                eager.refuse_tangents(ctx.operation, (of_result,))
                return *gradients(ctx.operation, tensors, wanted, ctx.options), None
        if not eager.HAS_EVERY_RULE:
            eager.refuse_second_derivative(ctx.operation)
        from ccnn._torch.geometry import gradients_by_operator

        return *gradients_by_operator(ctx, of_result), None

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> NoReturn:
        eager.refuse_forward_mode(ctx.operation)
