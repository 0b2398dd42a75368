"""Orthonormalisation by PyTorch's own operators, which gives it a gradient."""

import torch


def columns_in_range(matrices: torch.Tensor) -> torch.Tensor:
    """Each over its largest magnitude, so that its length is 0 or from 1 to √rows.

    The divisors are constants, so this is only for what does not depend on the columns' lengths.
    """
    peaks = matrices.detach().abs().amax(-2, keepdim=True)
    return matrices / torch.where(peaks > 0, peaks, 1)


def q_of(matrices: torch.Tensor) -> torch.Tensor:
    """The Q of each QR factorisation, with R's diagonal positive."""
    q, r = torch.linalg.qr(columns_in_range(matrices))
    return q * torch.where(r.diagonal(dim1=-2, dim2=-1) < 0, -1, 1).unsqueeze(-2)
