"""The whole head, as `grassmann_classify --head gp` builds it."""

import operator
import os
from collections.abc import Callable, Iterable, Mapping, Set
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ccnn import _native
from ccnn._arguments import as_numpy, described
from ccnn._pool import Solver, grassmann_pool
from ccnn.nn._labelled_maps import Batches, LabelledMaps
from ccnn.nn._layers import GrassmannPool, Projection, SubspaceClassifier, maps_of, without_autocast

CLASS_TOKEN_WEIGHT = 8  # As in grassmann::WeighingOptions.


class GrassmannHead(nn.Module):
    """A backbone's feature maps to logits (n, classes): a projection, the pooling, a classifier.

    Call start_from() before training, and save() to apply it from C++.

    Args:
        in_channels: Of the maps, which are (n, c, h, w) or (n, c, hw). For timm that is the
            backbone's `num_features`, and the maps are what forward_features() gives.
        num_classes: How many classes there are.
        channels: What the maps are projected to: by default 64, or with a class token 128, but at
            most `in_channels`. If it is that, there is no projection.
        rank: Of each subspace: by default 16, or with a class token 4.
        scale: As for SubspaceClassifier.
        channels_last: Whether the maps are (n, h, w, c) or (n, hw, c), as a Swin's are.
        class_token: Whether they are tokens (n, 1 + patches, c), as a ViT's are. Each patch is then
            weighed by its squared cosine to the class token, so the background counts for little.
            Any register tokens count as patches.
        solver: As for ccnn.grassmann_pool().
        threads: The same.
    """

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        *,
        channels: int | None = None,
        rank: int | None = None,
        scale: float | None = None,
        channels_last: bool = False,
        class_token: bool = False,
        solver: Solver = "auto",
        threads: int | None = None,
    ) -> None:
        super().__init__()
        if channels is None:
            channels = min(128 if class_token else 64, in_channels)
        if rank is None:
            rank = 4 if class_token else 16
        self.in_channels, self.class_token = in_channels, class_token
        self.channels_last = channels_last or class_token
        self.projection = None if channels == in_channels else Projection(in_channels, channels)
        self.pool = GrassmannPool(rank, solver=solver, threads=threads)
        self.classifier = SubspaceClassifier(channels, rank, num_classes, scale=scale)

    def forward(self, x: Tensor) -> Tensor:
        return self.classifier(self.subspaces(x))

    def subspaces(self, x: Tensor) -> Tensor:
        """The bases (n, channels, rank) that the classifier reads, which ccnn.geometry compares."""
        maps = self._weighed(x)
        return self.pool(maps if self.projection is None else self.projection(maps))

    def start_from(
        self,
        batches: Batches,
        backbone: Callable[[Tensor], Tensor] | None = None,
        *,
        distributed: bool = False,
    ) -> None:
        """Starts the projection at the maps' principal directions, and each class at its mean.

        Args:
            batches: Pairs of maps and labels (n), such as a DataLoader or a list gives. They are
                read twice, moved to the head's device, and must include every class.
            backbone: If given, the pairs hold images, and this module or method makes their maps.
                It runs in the mode that it is in, and its batch norms keep their statistics.
            distributed: Whether every process of torch.distributed makes this call, with its own
                share of the data. They then all get the start that the whole data gives.
        """
        classes, channels, rank = self.classifier.weight.shape
        data = LabelledMaps(batches, backbone, classes, self.classifier.weight.device, distributed)
        with torch.no_grad():
            if self.projection is not None:
                moments = data.zeros(1, self.in_channels, self.in_channels)
                for x, _ in data:
                    positions = self._weighed(x).mT.flatten(0, 1)
                    with without_autocast(x):
                        moments += positions.mT @ positions
                if not data.summed(moments).isfinite().all():
                    raise ValueError("start_from: the maps hold NaN or infinity")
                self.projection.set_weight(grassmann_pool(moments, channels)[0])
            sums = data.zeros(classes, channels, channels)
            for x, labels in data:
                bases = self.subspaces(x).double()
                sums.index_add_(0, labels, bases @ bases.mT)
            self.classifier.set_weight(grassmann_pool(data.summed(sums), rank))

    def save(self, path: str | os.PathLike[str], class_names: Iterable[str | int]) -> None:
        """Writes a ccnn model file, in float32, with a name for each class in the labels' order.

        ccnn.load(), the program `predict` and the C++ Predictor apply it to the same backbone's
        maps from any runtime. An earlier file survives if the write fails.
        """

        def weight_of(layer: Projection | SubspaceClassifier) -> NDArray[np.float32]:
            return np.ascontiguousarray(as_numpy(layer.orthonormal_weight()), np.float32)

        layers = {type(layer) for layer in self.children()}
        if others := layers - {Projection, GrassmannPool, SubspaceClassifier}:
            raise TypeError(f"save: a model file cannot hold this head's {others.pop().__name__}")
        _native.models().save_head(
            Path(path),
            _encoded(class_names),
            None if self.projection is None else weight_of(self.projection),
            weight_of(self.classifier),
            float(self.classifier.scale),
            bool(self.class_token),
        )

    def extra_repr(self) -> str:
        return f"channels_last={self.channels_last}, class_token={self.class_token}"

    def _weighed(self, x: Tensor) -> Tensor:
        """(n, in_channels, positions)"""
        maps = maps_of("GrassmannHead", x, self.in_channels, self.channels_last)
        if not self.class_token:
            return maps
        if x.ndim != 3:
            raise ValueError(f"GrassmannHead: tokens are (n, 1 + patches, c), not {described(x)}")
        first, patches = maps[:, :, :1], maps[:, :, 1:]
        likeness = torch.cosine_similarity(patches, first, dim=1, eps=1e-15).square()
        return torch.cat([CLASS_TOKEN_WEIGHT * first, likeness[:, None] * patches], dim=2)


def _encoded(names: Iterable[str | int]) -> list[bytes]:
    if isinstance(names, str | Set | Mapping):
        kind = type(names).__name__
        raise TypeError(f"save: give the class names as a list, in order, not as a {kind}")
    try:
        texts = [name if isinstance(name, str) else str(operator.index(name)) for name in names]
    except TypeError as error:
        raise TypeError(f"save: the class names must be text or whole numbers: {error}") from None
    return [text.encode(errors="surrogateescape") for text in texts]
