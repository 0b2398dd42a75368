"""The top eigenvectors of each map's smaller Gram matrix, by ssyrk and ssyevr from SciPy."""

import numpy as np
import torch
from scipy.linalg import blas, lapack


def by_ssyevr(maps: torch.Tensor, rank: int) -> torch.Tensor:
    count, channels, positions = maps.shape
    tall, side = channels > positions, min(channels, positions)
    top = {"range": "I", "il": side - rank + 1, "iu": side}
    bases = np.empty((count, channels, rank), np.float32)
    for matrix, basis in zip(maps.numpy(), bases, strict=True):
        gram = blas.ssyrk(1, matrix.T, trans=not tall, lower=True)
        _, vectors, *_ = lapack.ssyevr(gram, lower=True, overwrite_a=True, lwork=64 * side, **top)
        if tall:
            vectors = matrix @ vectors
            vectors /= np.linalg.norm(vectors, axis=0)
        basis[:] = vectors
    return torch.from_numpy(bases)
