"""Writes seeded maps, with what LAPACK's SVD in double makes of them, for svd/sweep_test.cpp.

Each case is a run of doubles: c, hw, k, the kind, and whether the map is exact in float; the map;
its singular values; U; S and the gradient of Σ S·UUᵀ / 2; W and the gradient of Σ W·U.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np


def with_spectrum(random, shape, values):
    left, right = (np.linalg.qr(random.normal(size=(n, len(values))))[0] for n in shape)
    return left * values @ right.T


def rectified(random, shape, k):
    return np.maximum(random.normal(size=shape), 0)


def clustered(random, shape, k):
    """Two clusters, and the cut falls between them or in the first."""
    index = np.arange(min(shape))
    spacing = 10 ** random.uniform(-random.choice([7, 15]), -2)
    values = np.where(index < k + random.integers(2), 1, 0.4) - spacing * index / 4
    return with_spectrum(random, shape, values)


def close_pair(random, shape, k):
    """Two kept values lie close together, well below the first."""
    values = 10 ** random.uniform(-2.5, 0) * 0.8 ** np.arange(min(shape))
    values[k - 1] = values[k - 2] * (1 - 10 ** random.uniform(-random.choice([6, 14]), -2))
    values[0] = 1
    return with_spectrum(random, shape, values)


def graded(random, shape, k):
    return with_spectrum(random, shape, random.uniform(0.5, 0.95) ** np.arange(min(shape)))


def steep(random, shape, k):
    last_kept = 10 ** random.uniform(-6, -1)
    return with_spectrum(random, shape, last_kept ** (np.arange(min(shape)) / (k - 1)))


def narrow_cut(random, shape, k):
    """A steep spectrum whose gap at the cut is close to the least that double can tell."""
    last_kept = 10 ** random.uniform(-5, -1)
    values = last_kept ** (np.arange(min(shape)) / (k - 1))
    gap = np.finfo(float).eps * 10 ** random.uniform(2.5, 5)
    values[k:] = np.sqrt(last_kept**2 - gap) * 0.9 ** np.arange(len(values) - k)
    return with_spectrum(random, shape, values)


def offset(random, shape, k):
    return random.normal(size=shape) + 10 ** random.uniform(-1, 4)


def offset_channel(random, shape, k):
    """The larger offsets leave the other singular values out of a Gram matrix's sight."""
    values = random.normal(size=shape)
    values[random.integers(shape[0])] += 10 ** random.uniform(3, 10)
    return values


def loud_channel(random, shape, k):
    values = rectified(random, shape, k)
    values[random.integers(shape[0])] *= 10 ** random.uniform(0.5, 4)
    return values


def loud_position(random, shape, k):
    return loud_channel(random, shape[::-1], k).T


KINDS = [rectified, clustered, close_pair, graded, steep, narrow_cut]
KINDS += [offset, loud_channel, loud_position, offset_channel]


def gradient(u, values, vt, k, of_basis, turns):
    """Of a loss with this gradient of U[:, :k]. Only with `turns` does it read the columns."""
    overlap = np.zeros((len(values), len(values)))
    overlap[:, :k] = u.T @ of_basis
    outside = (of_basis - u @ overlap[:, :k]) / values[:k] @ vt[:k]
    if not turns:
        overlap[:k] = 0
    gaps = (values[None] - values[:, None]) * (values[None] + values[:, None])
    inner = np.divide(overlap - overlap.T, gaps, out=np.zeros_like(gaps), where=gaps != 0)
    return u @ (inner * values) @ vt + (outside if len(u) > len(values) else 0)


def write_case(file, random, kind, single, tall, most_side):
    side = random.integers(3, most_side + 1)
    shape = (side, side + random.integers(random.choice([2 * side, 40])))[:: -1 if tall else 1]
    k = random.integers(2, min(side, 65))
    matrix = KINDS[kind](random, shape, k).astype(np.float32 if single else float).astype(float)
    u, values, vt = np.linalg.svd(matrix, full_matrices=False)
    symmetric = random.normal(size=(shape[0], shape[0]))
    symmetric += symmetric.T
    weights = random.normal(size=(shape[0], k))
    parts = [(*shape, k, kind, single), matrix, values, u[:, :k]]
    parts += [symmetric, gradient(u, values, vt, k, symmetric @ u[:, :k], turns=False)]
    parts += [weights, gradient(u, values, vt, k, weights, turns=True)]
    for part in parts:
        np.asarray(part, float).tofile(file)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--rounds", type=int, default=3, help="each has 40 cases")
    parser.add_argument("--side", type=int, default=20, help="the most for a map's shorter side")
    options = parser.parse_args()
    cases = itertools.product(range(options.rounds), range(len(KINDS)), *[(False, True)] * 2)
    with options.file.open("wb") as output:
        for seed, (_, *case) in enumerate(cases):
            write_case(output, np.random.default_rng(seed), *case, options.side)
