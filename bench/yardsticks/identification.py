"""Names the test faces from their features, by a classifier or by the nearest face of a gallery."""

import numpy as np
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.preprocessing import normalize

from yardsticks.parts import Array, Part


def identify(
    features: dict[str, Array], parts: dict[str, Part], values: int, learns_metric: bool
) -> dict[str, Array]:
    """Returns whether each face of the test and validation splits was named rightly.

    PCA keeps so many `values`. With no gallery, LDA then classifies. With one, the cosine decides,
    after the variation within the training people is whitened if `learns_metric`.
    """
    labels = parts["train"].labels
    most = min(len(labels) // 2, features["train"].shape[1])  # With more, LDA would fit the noise.
    pca = PCA(min(values, most), svd_solver="full").fit(features["train"])
    reduced = {name: pca.transform(some) for name, some in features.items()}
    lda = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto").fit(reduced["train"], labels)
    named = {name: lda.predict(reduced[name]) for name in ("validation", "test") if name in parts}
    if "gallery" in parts:
        whiten = np.linalg.inv(np.linalg.cholesky(lda.covariance_)).T
        gallery, test = (
            normalize(reduced[name] @ whiten if learns_metric else reduced[name])
            for name in ("gallery", "test")
        )
        named["test"] = parts["gallery"].labels[(test @ gallery.T).argmax(1)]
    return {name: guesses == parts[name].labels for name, guesses in named.items()}
