"""What the head computes with while it is exported to ONNX, which has neither an SVD nor a QR."""

import torch
from torch import Tensor

from ccnn._torch.qr import columns_in_range

ROUNDS = 64
RIDGE = 2e-6
"""It lifts eigenvalues that rounding has put under 0, from where they would grow without bound."""


def is_exporting() -> bool:
    is_traced = torch.compiler.is_compiling() or torch.jit.is_tracing()
    return bool(is_traced and torch.onnx.is_in_onnx_export())


def projectors(maps: Tensor, rank: int) -> Tensor:
    """UUᵀ (n, c, c) of the pooled bases of maps (n, c, hw), by Niklasson's purification.

    P² and 2P − P² both keep the order of eigenvalues from 0 to 1, and push them to those ends. Each
    round takes the one whose trace is nearer to the rank, so `rank` of them end at 1.
    """
    peaks = maps.abs().amax((1, 2), keepdim=True)
    scaled = maps / torch.where(peaks > 0, peaks, torch.ones_like(peaks))
    unit = torch.eye(maps.shape[1], dtype=maps.dtype, device=maps.device)

    def trace(matrices: Tensor) -> Tensor:
        return (matrices * unit).sum((1, 2), keepdim=True)

    p = scaled @ scaled.transpose(1, 2)
    p = (p / trace(p).clamp(min=1) + RIDGE * unit) / (1 + 2 * RIDGE)
    for _ in range(ROUNDS):
        change = p - p @ p
        p = torch.where(trace(change) * (trace(p) - rank) > 0, p - change, p + change)
    return p


def q_by_gram_schmidt(matrices: Tensor) -> Tensor:
    """As q_of(). A runtime computes it once, since it depends on the weights alone."""

    def of_columns(columns: Tensor) -> Tensor:
        count = int(columns.shape[-1])
        if count == 1:
            return columns / columns.square().sum(-2, keepdim=True).sqrt()
        left, rest = of_columns(columns[..., : count // 2]), columns[..., count // 2 :]
        rest = rest - left @ (left.transpose(-1, -2) @ rest)
        return torch.cat([left, of_columns(rest)], -1)

    return of_columns(columns_in_range(matrices).double()).to(matrices.dtype)
