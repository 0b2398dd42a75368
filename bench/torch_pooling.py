"""Grassmann pooling, forward and backward, as a PyTorch user would write it."""

from collections.abc import Callable

import torch

RANK = 16
MAPS = [(64, 196), (64, 784), (256, 49), (256, 784), (512, 784)]

Eigh = Callable[[torch.Tensor], tuple[torch.Tensor, torch.Tensor]]
Pool = Callable[[torch.Tensor, int], torch.Tensor]
Step = Callable[[], torch.Tensor]


def make_inputs(shape: tuple[int, int, int], device: str) -> tuple[torch.Tensor, torch.Tensor]:
    torch.manual_seed(0)
    maps = torch.randn(shape, device=device).relu()
    return maps, torch.randn((*shape[:2], RANK), device=device)


def by_svd(maps: torch.Tensor, rank: int) -> torch.Tensor:
    return torch.linalg.svd(maps, full_matrices=False).U[..., :rank]


def by_transposed_svd(maps: torch.Tensor, rank: int) -> torch.Tensor:
    """Through the right singular vectors of the transpose, which is faster for a wide map."""
    return torch.linalg.svd(maps.mT, full_matrices=False).Vh[:, :rank].mT


def by_random_projection(maps: torch.Tensor, rank: int) -> torch.Tensor:
    """With the default of two iterations, and ten vectors more than are kept."""
    return torch.svd_lowrank(maps, q=min(rank + 10, *maps.shape[1:]))[0][..., :rank]


def by_gram(maps: torch.Tensor, rank: int) -> torch.Tensor:
    """The basis that gram_step finds."""
    if maps.shape[1] <= maps.shape[2]:
        return torch.linalg.eigh(maps @ maps.mT).eigenvectors[..., -rank:]
    values, vectors = torch.linalg.eigh(maps.mT @ maps)
    return maps @ vectors[..., -rank:] / values[:, None, -rank:].sqrt()


def autograd_step(pool: Pool, maps: torch.Tensor, gradient: torch.Tensor) -> Step:
    leaf = maps.detach().requires_grad_()
    return lambda: torch.autograd.grad(pool(leaf, RANK), leaf, gradient)[0]


def gram_step(maps: torch.Tensor, gradient: torch.Tensor, eigh: Eigh = torch.linalg.eigh) -> Step:
    """The smaller Gram matrix and eigh, with a hand-written backward for a subspace loss."""
    tall = maps.shape[1] > maps.shape[2]

    def step() -> torch.Tensor:
        values, vectors = eigh(maps.mT @ maps if tall else maps @ maps.mT)
        kept, dropped = vectors[..., -RANK:], vectors[..., :-RANK]
        top = values[:, None, -RANK:]
        gaps = top - values[:, :-RANK, None]
        if tall:
            basis = maps @ kept / top.sqrt()
            residual = gradient - basis @ (basis.mT @ gradient)
            z = (residual + maps @ (dropped @ (dropped.mT @ (maps.mT @ residual) / gaps))) / top
        else:
            basis = kept
            z = dropped @ (dropped.mT @ gradient / gaps)
        return torch.cat([z, basis], 2) @ (torch.cat([basis, z], 2).mT @ maps)

    return step
