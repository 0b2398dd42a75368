"""The projection mean of tensors, which gets its gradient from pooling."""

import torch
from torch import Tensor

from ccnn._pool import grassmann_pool
from ccnn._torch import eager
from ccnn._torch.geometry_kernels import check_mean


def projection_mean(bases: Tensor, weights: Tensor | None) -> Tensor:
    """The pooled subspace of all the columns, each times the root of its basis's weight."""
    count, channels, rank = bases.shape
    checked = bases
    if eager.is_autocasting():  # Pooling then passes the NaN on.
        unit = torch.eye(channels, rank, dtype=bases.dtype, device=bases.device)
        checked = torch.where(bases.isfinite().all(), bases, unit)
    if eager.is_plain(bases) and (weights is None or eager.is_plain(weights)):
        check_mean(checked, weights)
    else:
        from ccnn._torch import geometry

        # A compiler would drop a check whose result is not used.
        weights = bases.new_ones(count) if weights is None else weights
        weights = weights + geometry.check_mean(checked.detach(), weights.detach())
    if weights is not None:
        # The floor keeps the root's slope finite, so that a weight of 0 has its gradient.
        shares = (weights / weights.detach().max()).to(bases.dtype)
        bases = bases * (shares + torch.finfo(bases.dtype).eps ** 2).sqrt()[:, None, None]
    columns = bases.transpose(0, 1).reshape(1, channels, count * rank)
    return grassmann_pool(columns, rank).squeeze(0)
