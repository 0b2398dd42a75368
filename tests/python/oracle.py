"""Pooling by torch.linalg.svd, and a loss that reads every part of its result."""

import torch


def random_maps(*shape):
    return torch.randn(shape, dtype=torch.float64)


def by_svd(maps, rank=3):
    u, values, _ = torch.linalg.svd(maps.flatten(2), full_matrices=False)
    bases = u[..., :rank]
    return bases * torch.where(bases.amax(1, True) < -bases.amin(1, True), -1, 1), values[:, :rank]


def loss_of(bases, values):
    rows, columns = (torch.arange(size, dtype=bases.dtype) for size in bases.shape[1:])
    weights = torch.sin(1 + rows[:, None] * (1 + columns))
    return (bases * weights).sum() + (values.sqrt() * (1 + columns)).sum()


def gradient_of(pool, maps):
    leaf = maps.detach().requires_grad_()
    return torch.autograd.grad(loss_of(*pool(leaf)), leaf)[0]
