"""k-means of subspaces and the tracking of a stream, in NumPy."""

import math
from collections.abc import Callable

import numpy as np

from sweep.inputs import Array
from sweep.pooling_peers import ByGram, BySvd

RESTARTS = 2  # The same as in sets.cpp, and so is the next.
FORGETTING = 0.99


class Lloyd:
    """ccnn's loop: a greedy k-means++ start, and then steps for the clusters that have changed."""

    def __init__(self, bases: Array) -> None:
        self.count, self.channels, self.rank = bases.shape
        self.rows = np.ascontiguousarray(bases.mT)
        self.columns = np.ascontiguousarray(bases.transpose(1, 2, 0)).reshape(self.channels, -1)

    def distances(self, centres: Array) -> Array:
        cosines = centres.mT.reshape(-1, self.channels) @ self.columns
        cosines = cosines.reshape(len(centres), -1, self.count)
        return np.maximum(self.rank - np.einsum("ijn,ijn->in", cosines, cosines), 0)

    def mean(self, members: Array) -> Array:
        return ByGram(np).forward(self.rows[members].reshape(-1, self.channels).T, self.rank)

    def start(self, clusters: int, dice: np.random.Generator) -> Array:
        rows = [self.distances(self.rows[dice.integers(self.count, size=1)].mT)[0]]
        nearest = rows[0]
        while len(rows) < clusters:
            running = nearest.cumsum()
            shares = dice.random(2 + int(math.log(clusters))) * running[-1]
            tried = self.distances(self.rows[running[:-1].searchsorted(shares, "right")].mT)
            rows.append(tried[np.minimum(tried, nearest).sum(1).argmin()])
            nearest = np.minimum(nearest, rows[-1])
        return np.stack(rows)

    def run(self, clusters: int, dice: np.random.Generator) -> tuple[float, Array]:
        distances = self.start(clusters, dice)
        centres = np.empty((clusters, self.channels, self.rank), self.rows.dtype)
        labels, changed = distances.argmin(0), np.arange(clusters)
        for _ in range(300):
            for j in changed:
                if (members := labels == j).any():
                    centres[j] = self.mean(members)
            distances[changed] = self.distances(centres[changed])
            before, labels = labels, distances.argmin(0)
            if not (moved := labels != before).any():
                break
            changed = np.union1d(before[moved], labels[moved])
        return distances.min(0).sum(), centres


def k_means(bases: Array, clusters: int) -> Array:
    lloyd, dice = Lloyd(bases), np.random.default_rng(0)
    return min((lloyd.run(clusters, dice) for _ in range(RESTARTS)), key=lambda run: run[0])[1]


def track_by(
    top_spectrum: Callable[[Array, int], tuple[Array, Array]], stream: Array, k: int
) -> Array:
    """Decomposes [U S, x] again for each column, after the first k."""
    ages = np.arange(k - 1, -1, -1, dtype=stream.dtype)
    u, s = top_spectrum(stream[:k, :, 0].T * FORGETTING ** (ages / 2), k)
    for column in stream[k:]:
        u, s = top_spectrum(np.concatenate([u * (FORGETTING**0.5 * s), column], 1), k)
    return u


def track_by_gram(stream: Array, k: int) -> Array:
    return track_by(ByGram(np).top_spectrum, stream, k)


def track_by_svd(stream: Array, k: int) -> Array:
    return track_by(BySvd(np).top_spectrum, stream, k)
