"""The top eigenvectors of each map's smaller Gram matrix, by ssyrk and ssyevr from SciPy."""

import multiprocessing
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, lapack
from threadpoolctl import threadpool_limits

from timing import Place


def pool(maps: NDArray[np.float32], rank: int) -> None:
    tall = maps.shape[1] > maps.shape[2]
    side = min(maps.shape[1:])
    for matrix in maps:
        gram = blas.ssyrk(1, matrix.T, trans=not tall, lower=True)
        top = {"range": "I", "il": side - rank + 1, "iu": side}
        values, vectors, *_ = lapack.ssyevr(
            gram, lower=True, overwrite_a=True, lwork=64 * side, **top
        )
        if tall:
            vectors = matrix @ vectors / np.sqrt(values[:rank])


def time_portion(place: Place, rank: int, maps: NDArray[np.float32]) -> float:
    with threadpool_limits(1):
        return place.peer(partial(pool, maps, rank))


def time_pooling(maps: NDArray[np.float32], rank: int, place: Place) -> float:
    """A process for each thread takes a portion of the batch; that beats LAPACK's own threads."""
    with multiprocessing.get_context("fork").Pool(place.threads) as workers:
        return max(
            workers.map(partial(time_portion, place, rank), np.array_split(maps, place.threads))
        )
