"""Grassmann pooling, forward and backward, as a PyTorch user would write it."""

from collections.abc import Callable

import torch

from timing import Step

RANK = 16
MAPS = [(64, 196), (64, 784), (256, 49), (256, 784), (512, 784)]

Eigh = Callable[[torch.Tensor], tuple[torch.Tensor, torch.Tensor]]


def make_inputs(shape: tuple[int, int, int], device: str) -> tuple[torch.Tensor, torch.Tensor]:
    torch.manual_seed(0)
    maps = torch.randn(shape, device=device).relu()
    return maps, torch.randn((*shape[:2], RANK), device=device)


def autograd_step(
    pool: Callable[[torch.Tensor, int], torch.Tensor], maps: torch.Tensor, gradient: torch.Tensor
) -> Step:
    leaf = maps.detach().requires_grad_()
    return lambda: torch.autograd.grad(pool(leaf, RANK), leaf, gradient)


def svd_step(maps: torch.Tensor, gradient: torch.Tensor, driver: str | None = None) -> Step:
    """torch.linalg.svd under autograd. The driver "gesvda" is cuSOLVER's gesvdaStridedBatched."""

    def pool(leaf: torch.Tensor, rank: int) -> torch.Tensor:
        basis: torch.Tensor = torch.linalg.svd(leaf, full_matrices=False, driver=driver).U
        return basis[..., :rank]

    return autograd_step(pool, maps, gradient)


def transposed_svd_step(maps: torch.Tensor, gradient: torch.Tensor) -> Step:
    """The same through the right singular vectors of the transpose, which is faster if wide."""

    def pool(leaf: torch.Tensor, rank: int) -> torch.Tensor:
        rows: torch.Tensor = torch.linalg.svd(leaf.mT, full_matrices=False).Vh
        return rows[:, :rank].mT

    return autograd_step(pool, maps, gradient)


def gram_step(maps: torch.Tensor, gradient: torch.Tensor, eigh: Eigh = torch.linalg.eigh) -> Step:
    """The smaller Gram matrix and eigh, with a hand-written backward for a subspace loss."""
    tall = maps.shape[1] > maps.shape[2]

    def step() -> object:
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
