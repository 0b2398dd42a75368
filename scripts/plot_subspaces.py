"""Draws what `grassmann_classify --export FOLDER` wrote, as the paper's Figure 3 does: t-SNE of the
subspaces, beside t-SNE of the singular values that pooling leaves out.

It needs `pip install matplotlib scikit-learn`.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.manifold import TSNE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("picture", type=Path, help="an SVG, PNG or PDF file to write")
    parser.add_argument("--classes", type=int, default=10, help="how many to draw")
    arguments = parser.parse_args()
    labels, distances, values = (
        np.load(arguments.folder / f"{name}.npy")
        for name in ("labels", "distances", "singular_values")
    )
    shown = np.isin(labels, np.unique(labels)[: arguments.classes])
    panels = [
        ("Subspaces", "precomputed", np.sqrt(distances[np.ix_(shown, shown)])),
        ("Singular values", "euclidean", values[shown]),
    ]
    figure = Figure(figsize=(10, 5), layout="tight")
    for axes, (title, metric, data) in zip(figure.subplots(1, 2), panels, strict=True):
        perplexity = min(30, len(data) / 3)
        points = TSNE(metric=metric, init="random", perplexity=perplexity, random_state=0)
        axes.scatter(*points.fit_transform(data).T, c=labels[shown], cmap="tab10", s=12)
        axes.set(title=title, xticks=[], yticks=[])
    figure.savefig(arguments.picture)


if __name__ == "__main__":
    main()
