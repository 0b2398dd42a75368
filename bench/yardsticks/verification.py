"""LFW's image-restricted protocol. The fold after the tested one chooses each system's settings."""

import statistics
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression

from yardsticks.features import Features, in_portions
from yardsticks.parts import Array, Part

# Takes the training pairs' features (pairs, 2, values) and labels, and yields for each of its
# settings a function that says whether pairs are of the same person.
Decide = Callable[[Array], Array]
Learner = Callable[[Array, Array, np.random.Generator], Iterator[Decide]]


def joint_bayesian(pairs: Array, same: Array, draws: np.random.Generator) -> Iterator[Decide]:
    """PCA, and then the likelihood ratio of a Gaussian identity under Gaussian noise.

    Both covariances come from the matching pairs. They are diagonal in one basis, where logistic
    regression weighs the ratio's two terms and sets the threshold.
    """
    sample = pairs[draws.permutation(len(pairs))[:4000], 0]
    pca = PCA(min(256, len(sample)), svd_solver="randomized", iterated_power=2, random_state=0)
    pca.fit(sample)

    def reduced(some: Array) -> Array:
        flat: Array = some.reshape(-1, some.shape[2]) @ pca.components_.T
        flat -= pca.mean_ @ pca.components_.T
        return flat.reshape(len(some), 2, -1)

    def learn(training: Array) -> Decide:
        first, second = training[same == 1].transpose(1, 0, 2).astype(float)
        noise = np.cov(first - second, rowvar=False) / 2
        noise += 1e-3 * np.trace(noise) / len(noise) * np.eye(len(noise))
        whiten = np.linalg.inv(np.linalg.cholesky(noise)).T
        spread, axes = np.linalg.eigh(np.cov((first + second) @ whiten, rowvar=False) / 2)
        basis, identity = whiten @ axes, np.maximum(spread - 1, 0) / 2

        def terms(some: Array) -> Array:
            a, b = (some[..., : len(basis)] @ basis).transpose(1, 0, 2)
            weights = identity / (2 * identity + 1)
            return np.stack(
                [a * b @ weights, (a**2 + b**2) @ (weights * identity / (identity + 1))], 1
            )

        regression = LogisticRegression().fit(terms(training), same)
        return lambda some: np.asarray(regression.predict(terms(reduced(some))))

    everything = reduced(pairs)
    return (learn(everything[..., :count]) for count in (32, 64, 128, 256))


def machine_on_differences(pairs: Array, same: Array, _: np.random.Generator) -> Iterator[Decide]:
    """A linear least-squares SVM on the absolute difference of the two faces' features."""
    differences = np.abs(pairs[:, 0] - pairs[:, 1])
    mean = differences.mean(0)
    differences -= mean
    products = (differences.T @ differences).astype(float)
    targets = differences.T @ (2 * same - 1).astype(np.float32)

    def learn(ridge: float) -> Decide:
        weights = np.linalg.solve(products + ridge * np.diag(products.diagonal() + 1e-6), targets)
        return lambda some: (np.abs(some[:, 0] - some[:, 1]) - mean) @ weights > 0

    return map(learn, (0.1, 1, 10, 100))


def cross_validate(
    features: Features, learner: Learner, folds: list[Part], tested: int, seed: int
) -> tuple[dict[str, Any], Array, list[str]]:
    """Returns the report, and whether each tested pair was right, with its view."""
    described = [features.describe(fold.faces) for fold in folds]
    rights = []
    for test in range(tested):
        draws = np.random.default_rng([seed, test])
        validation, *training = [(test + i) % len(folds) for i in range(1, len(folds))]
        sample = np.concatenate([described[fold][::9] for fold in training])
        encode = features.fit(sample, folds[0].pixels.shape[1], draws)
        pairs = [in_portions(encode, one).reshape(len(one) // 2, 2, -1) for one in described]
        same = np.concatenate([folds[fold].labels for fold in training])
        candidates = learner(np.concatenate([pairs[fold] for fold in training]), same, draws)
        scored = [
            ((decide(pairs[validation]) == folds[validation].labels).mean(), decide)
            for decide in candidates
        ]
        best = max(scored, key=lambda one: one[0])[1]
        rights.append(best(pairs[test]) == folds[test].labels)
        on_validation = ", ".join(f"{score:.3f}" for score, _ in scored)
        print(f"Fold {test + 1}: the settings score {on_validation}", file=sys.stderr)
    by_fold = [float(right.mean()) for right in rights]
    report: dict[str, Any] = {"accuracy": statistics.fmean(by_fold), "accuracy_by_fold": by_fold}
    if tested > 1:
        report["accuracy_standard_error"] = statistics.stdev(by_fold) / tested**0.5
    return report, np.concatenate(rights), [view for one in folds[:tested] for view in one.views]
