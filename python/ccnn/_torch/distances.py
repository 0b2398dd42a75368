"""The operators ccnn::projection_distance and ccnn::pairwise_projection_distances.

Both take batches of bases (n, c, k). Their backward passes are made of PyTorch's own operators, and
so can be differentiated again.
"""

from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from ccnn._native import mathematics
from ccnn._native.threads import on_threads
from ccnn._torch.eager import as_plain_arrays
from ccnn._torch.geometry_kernels import evaluated
from ccnn._torch.operator import as_one_batch, define, one_by_one

MOST_COSINES = 1 << 22  # At a time, in the backward pass of all pairs.


def save(ctx: Any, inputs: tuple[Tensor, Tensor], output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
    a, b = ctx.saved_tensors[:2]
    if a.shape[-1] < b.shape[-1]:
        return of_residual(b, a, gradient)[::-1]
    return of_residual(a, b, gradient)


def of_residual(a: Tensor, b: Tensor, gradient: Tensor) -> tuple[Tensor, Tensor]:
    """Of ‖R‖², where R = B − A AᵀB, and B has the lower rank."""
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


def pairwise_backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
    """Of k − ‖AᵢᵀBⱼ‖²."""
    a, b = ctx.saved_tensors
    (n, c, k), (m, _, j) = a.shape, b.shape
    weights = -2 * gradient
    if (
        c <= k * j and c <= min(k * n, j * m) and (n + m) * c * c <= 4 * MOST_COSINES
    ):  # By the projectors.
        for_a, for_b = weights @ (b @ b.mT).flatten(1), weights.T @ (a @ a.mT).flatten(1)
        return for_a.reshape(n, c, c) @ a, for_b.reshape(m, c, c) @ b
    rows = max(1, MOST_COSINES // max(1, m * k * j))
    right = b.mT.reshape(m * j, c)
    of_a, of_b = [], torch.zeros_like(right)
    for some, own in zip(a.split(rows), weights.split(rows), strict=True):
        count = some.shape[0]
        left = some.mT.reshape(count * k, c)
        cosines = (left @ right.T).reshape(count, k, m, j) * own[:, None, :, None]
        cosines = cosines.reshape(count * k, m * j)
        of_a.append(cosines @ right)
        of_b = of_b + cosines.T @ left
    return torch.cat(of_a).reshape(n, k, c).mT, of_b.reshape(m, j, c).mT


class AllPairs(torch.autograd.Function):
    """Under autograd alone, which spares the way through the operator."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, distances: NDArray[Any]) -> Tensor:
        ctx.save_for_backward(a, b)
        return torch.from_numpy(distances)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return *pairwise_backward(ctx, gradient), None


def under_autograd(name: str, a: Any, b: Any) -> Any:
    """Either distance of plain tensors that need nothing done to them, or None."""
    is_pairwise = name.startswith("pairwise")
    arrays = as_plain_arrays((a, b), detached=True)
    if not arrays or not (is_pairwise or a.shape == b.shape):
        return None
    function = getattr(mathematics, name if is_pairwise else f"{name}_with_gradients")
    found = on_threads(function, torch.get_num_threads(), *arrays)
    return (
        None if found is None else (AllPairs if is_pairwise else WithGradients).apply(a, b, found)
    )


projection_distance = define(
    "projection_distance",
    "(Tensor a, Tensor b) -> Tensor",
    kernel=lambda a, b: evaluated("projection_distance", (a, b)),
    fake=lambda a, b: a.new_empty(a.shape[0]),
    save=save,
    backward=backward,
    vmap=as_one_batch,
)

pairwise_projection_distances = define(
    "pairwise_projection_distances",
    "(Tensor a, Tensor b) -> Tensor",
    kernel=lambda a, b: evaluated("pairwise_projection_distances", (a, b)),
    fake=lambda a, b: a.new_empty((a.shape[0], b.shape[0])),
    save=save,
    backward=pairwise_backward,
    vmap=one_by_one,
)
