"""The operators ccnn::projection_distance and ccnn::pairwise_projection_distances.

Both take batches of bases (n, c, k). Their backward passes are made of PyTorch's own operators, and
so can be differentiated again.
"""

from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from ccnn._batches import compute
from ccnn._native import mathematics
from ccnn._native.threads import on_threads
from ccnn._torch.eager import as_plain_arrays
from ccnn._torch.operator import Function, as_one_batch, define, mapped_axis_first

MOST_COSINES = 1 << 22  # At a time, in the backward pass of all pairs.


def save(ctx: Any, inputs: tuple[Tensor, Tensor], output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
    """Of ‖R‖², where R = B − A AᵀB."""
    a, b = ctx.saved_tensors[:2]
    overlap = a.mT @ b
    residual = b - a @ overlap
    leak = a.mT @ residual  # It is 0 if A is orthonormal, but its own derivative is not.
    weights = gradient[..., None, None]
    return -2 * (residual @ overlap.mT + b @ leak.mT) * weights, 2 * (residual - a @ leak) * weights


class WithGradients(torch.autograd.Function):
    """Under autograd alone, the forward pass finds the gradients while the bases are in cache."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, found: NDArray[Any]) -> Tensor:
        rows = a.shape[-2]
        of_a, of_b = found[..., :rows, :], found[..., rows:-1, :]
        ctx.save_for_backward(a, b, torch.from_numpy(of_a), torch.from_numpy(of_b))
        return torch.from_numpy(found[..., -1, 0].copy())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            return *backward(ctx, gradient), None
        *_, of_a, of_b = ctx.saved_tensors
        weights = gradient[..., None, None]
        for_a, for_b, _ = ctx.needs_input_grad
        return of_a * weights if for_a else None, of_b * weights if for_b else None, None


def with_gradients(a: Any, b: Any) -> Any:
    """The distances of plain tensors of one shape, or None."""
    arrays = as_plain_arrays((a, b))
    if not arrays or a.shape != b.shape:
        return None
    function = mathematics.projection_distance_with_gradients
    found = on_threads(function, torch.get_num_threads(), *arrays)
    return None if found is None else WithGradients.apply(a, b, found)


def pairwise_backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
    """Of k − ‖AᵢᵀBⱼ‖²."""
    a, b = ctx.saved_tensors
    rows = max(1, MOST_COSINES // max(1, b.shape[0] * b.shape[2] ** 2))
    of_a, of_b = [], torch.zeros_like(b)
    for some, weights in zip(a.split(rows), gradient.split(rows), strict=True):
        cosines = torch.einsum("ick,jcl->ikjl", some, b) * weights[:, None, :, None]
        of_a.append(torch.einsum("ikjl,jcl->ick", cosines, b))
        of_b = of_b + torch.einsum("ikjl,ick->jcl", cosines, some)
    return -2 * torch.cat(of_a), -2 * of_b


def one_by_one(operator: Function, info: Any, axes: Any, a: Tensor, b: Tensor) -> tuple[Any, int]:
    stacks = mapped_axis_first(info.batch_size, axes, a, b)
    return torch.stack([operator(*pair) for pair in zip(*stacks, strict=True)]), 0


projection_distance = define(
    "projection_distance",
    "(Tensor a, Tensor b) -> Tensor",
    kernel=lambda a, b: compute("projection_distance", a, b),
    fake=lambda a, b: a.new_empty(a.shape[0]),
    save=save,
    backward=backward,
    vmap=as_one_batch,
)

pairwise_projection_distances = define(
    "pairwise_projection_distances",
    "(Tensor a, Tensor b) -> Tensor",
    kernel=lambda a, b: compute("pairwise_projection_distances", a, b),
    fake=lambda a, b: a.new_empty((a.shape[0], b.shape[0])),
    save=save,
    backward=pairwise_backward,
    vmap=one_by_one,
)
