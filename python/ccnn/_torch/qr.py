"""Orthonormalisation by PyTorch's own operators, which gives it a gradient."""

import torch


def q_of(matrices: torch.Tensor) -> torch.Tensor:
    """The Q of each QR factorisation, with R's diagonal positive."""
    q, r = torch.linalg.qr(matrices)
    return q * torch.where(r.diagonal(dim1=-2, dim2=-1) < 0, -1, 1).unsqueeze(-2)
