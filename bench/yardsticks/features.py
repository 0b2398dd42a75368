"""The hand-made features of a face. Each is fitted to some training faces, without labels."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture

from yardsticks.descriptors import corners, dense_lbp, dense_sift, rooted, shrunk
from yardsticks.parts import Array

STEP = 3
VALUES = 32  # Of a descriptor, after PCA.
GAUSSIANS = 32
SAMPLED_PATCHES = 30_000

Encode = Callable[[Array], Array]


@dataclass
class Features:
    describe: Encode  # From faces to their patches' descriptors. It learns nothing.
    fit: Callable[[Array, int, np.random.Generator], Encode]  # Descriptors, the side, the draws.


def sift_and_lbp(faces: Array) -> Array:
    return np.concatenate([dense_sift(faces, STEP), dense_lbp(faces, STEP)], -1)


class PatchMixture:
    """A mixture of Gaussians over one kind of descriptor, with its patch's place appended."""

    def __init__(
        self, described: Array, side: int, covariance: str, draws: np.random.Generator
    ) -> None:
        self.places = (corners(side, STEP) / side).astype(np.float32)
        chosen = draws.permutation(len(described))[: SAMPLED_PATCHES // len(self.places)]
        sample = described[chosen]
        self.pca = PCA(VALUES, svd_solver="covariance_eigh").fit(np.concatenate(rooted(sample)))
        seed = int(draws.integers(2**31))
        self.mixture = GaussianMixture(
            GAUSSIANS, covariance_type=covariance, tol=0.02, reg_covar=1e-4, random_state=seed
        ).fit(np.concatenate(self.points(sample)))
        self.means = self.mixture.means_.astype(np.float32)
        deviations = np.sqrt(self.mixture.covariances_).reshape(GAUSSIANS, -1)
        self.deviations = np.broadcast_to(deviations, self.means.shape).astype(np.float32)
        self.weights = self.mixture.weights_.astype(np.float32)

    def points(self, described: Array) -> Array:
        """(faces, patches, VALUES + 2)"""
        shape = described.shape[:2]
        reduced = self.pca.transform(rooted(described).reshape(-1, described.shape[2]))
        places = np.broadcast_to(self.places, (*shape, 2))
        return np.concatenate([reduced.reshape(*shape, VALUES), places], -1)

    def log_densities(self, points: Array) -> Array:
        """(faces, patches, GAUSSIANS), up to a constant."""
        precisions = self.deviations**-2
        constant = np.log(self.weights) - np.log(self.deviations).sum(1)
        constant -= (self.means**2 * precisions).sum(1) / 2
        logs: Array = points @ (self.means * precisions).T - points**2 @ precisions.T / 2 + constant
        return logs

    def fisher_vectors(self, described: Array) -> Array:
        """The gradients by the means and the deviations, under a signed root and at length 1."""
        points = self.points(described)
        logs = self.log_densities(points)
        shares = np.exp(np.maximum(logs - logs.max(-1, keepdims=True), -30))
        shares = (shares / shares.sum(-1, keepdims=True)).transpose(0, 2, 1)
        count, first, second = shares.sum(-1, keepdims=True), shares @ points, shares @ points**2
        by_mean = (first - count * self.means) / self.deviations
        spread = (second - 2 * first * self.means + count * self.means**2) / self.deviations**2
        both = np.concatenate([by_mean, (spread - count) / 2**0.5], -1)
        both = (both / np.sqrt(self.weights)[:, None]).reshape(len(points), -1)
        roots = np.sign(both) * np.sqrt(np.abs(both))
        vectors: Array = roots / np.linalg.norm(roots, axis=1, keepdims=True)
        return vectors

    def best_patches(self, described: Array) -> Array:
        """For each Gaussian, the descriptor of the patch that fits it best."""
        points = self.points(described)
        best = self.log_densities(points).argmax(1)
        return np.take_along_axis(points, best[..., None], 1)[..., :VALUES].reshape(len(best), -1)


def by_mixtures(covariance: str, encode: Callable[[PatchMixture, Array], Array]) -> Features:
    """One mixture for SIFT and one for LBP, whose features are joined."""
    kinds = (np.s_[..., :128], np.s_[..., 128:])

    def fit(described: Array, side: int, draws: np.random.Generator) -> Encode:
        mixtures = [(PatchMixture(described[one], side, covariance, draws), one) for one in kinds]
        return lambda more: np.hstack([encode(mixture, more[one]) for mixture, one in mixtures])

    return Features(sift_and_lbp, fit)


def pyramid_of_lbp(faces: Array) -> Array:
    return np.concatenate([dense_lbp(shrunk(faces, scale), 4) for scale in (1, 0.75, 0.5)], 1)


FISHER_VECTOR = by_mixtures("diag", PatchMixture.fisher_vectors)
ELASTIC_PARTS = by_mixtures("spherical", PatchMixture.best_patches)
HIGH_DIMENSIONAL_LBP = Features(
    pyramid_of_lbp, lambda *_: lambda described: rooted(described).reshape(len(described), -1)
)


def in_portions(encode: Encode, described: Array) -> Array:
    """The same, with temporary arrays that stay in the cache."""
    return np.concatenate([encode(described[at : at + 64]) for at in range(0, len(described), 64)])
