"""The whole head, as `grassmann_classify --head gp` builds it."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

import torch
from torch import Tensor, nn

from ccnn._arguments import described
from ccnn._pool import Solver, grassmann_pool
from ccnn._torch.qr import columns_in_range
from ccnn.nn._labelled_maps import Batches, LabelledMaps
from ccnn.nn._layers import GrassmannPool, Projection, SubspaceClassifier, maps_of
from ccnn.nn._loading import load_head
from ccnn.nn._onnx import is_exporting, projectors
from ccnn.nn._principal_directions import principal_directions
from ccnn.nn._replicas import Replicas
from ccnn.nn._saving import require_plain, save_head

CLASS_TOKEN_WEIGHT = 8  # As in grassmann::WeighingOptions.


class GrassmannHead(nn.Module):
    """A backbone's feature maps to logits (n, classes): a projection, the pooling, a classifier.

    Call start_from() before training, and save() to apply it from C++. torch.onnx.export() writes
    it in standard operators.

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

    class_names: list[str] | None = None
    """Those of the file that it was loaded from."""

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
        if is_exporting() and type(self).subspaces is GrassmannHead.subspaces:
            require_plain("export", self.pool, GrassmannPool, "the head's `pool`")
            require_plain("export", self.classifier, SubspaceClassifier, "the head's `classifier`")
            return self.classifier(
                projectors(self._projected(x), self.pool.rank), as_projectors=True
            )
        return self.classifier(self.subspaces(x))

    def subspaces(self, x: Tensor) -> Tensor:
        """The bases (n, channels, rank) that the classifier reads, which ccnn.geometry compares."""
        return self.pool(self._projected(x))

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
                share of the data. They then all get the start that the whole data gives. That is
                always so for a head that is already within a DistributedDataParallel.
        """
        classes, channels, rank = self.classifier.weight.shape
        device, replicas = (
            self.classifier.weight.device,
            Replicas.of(self, distributed, "start_from"),
        )
        data = LabelledMaps(batches, backbone, classes, device, replicas)
        with torch.no_grad():
            if self.projection is not None:
                maps = (self._weighed(x) for x, _ in data)
                directions = principal_directions(maps, self.in_channels, device, replicas)
                self.projection.set_weight(replicas.agreed(directions[:, :channels]))
            sums = data.zeros(classes, channels, channels)
            for x, labels in data:
                bases = self.subspaces(x).double()
                sums.index_add_(0, labels, bases @ bases.mT)
            self.classifier.set_weight(replicas.agreed(grassmann_pool(replicas.summed(sums), rank)))

    def save(self, path: str | os.PathLike[str], class_names: Iterable[str | int]) -> None:
        """Writes a ccnn model file, in float32, with a name for each class in the labels' order.

        ccnn.load(), the program `predict` and the C++ Predictor apply it to the same backbone's
        maps from any runtime. A pruned or parametrised weight is saved as the head computes with
        it. An earlier file survives any failure.

        Raises:
            TypeError: If the head or a layer has a forward() of its own or a forward hook, or a
                layer is of another kind.
            ValueError: If for any other cause the file does not give the head's scores.
        """
        require_plain(
            "save", self, GrassmannHead, "the head", "subspaces", "_projected", "_weighed"
        )
        if self.projection is not None:
            require_plain("save", self.projection, Projection, "its `projection`")
        require_plain("save", self.pool, GrassmannPool, "its `pool`")
        require_plain("save", self.classifier, SubspaceClassifier, "its `classifier`")
        with torch.no_grad():
            save_head(self, Path(path), class_names)

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], *, solver: Solver = "auto", threads: int | None = None
    ) -> "GrassmannHead":
        """A new head with the weights that save() wrote, and their `class_names`.

        It also opens the default head of `grassmann_classify` on feature maps. A file that cannot
        be read raises an OSError, and one of another kind of model a ValueError.
        """
        return load_head(cls, Path(path), {"solver": solver, "threads": threads})

    def extra_repr(self) -> str:
        return f"channels_last={self.channels_last}, class_token={self.class_token}"

    def _projected(self, x: Tensor) -> Tensor:
        maps = self._weighed(x)
        return maps if self.projection is None else self.projection(maps)

    def _weighed(self, x: Tensor) -> Tensor:
        """(n, in_channels, positions)"""
        maps = maps_of("GrassmannHead", x, self.in_channels, self.channels_last)
        if not self.class_token:
            return maps
        if x.ndim != 3:
            raise ValueError(f"GrassmannHead: tokens are (n, 1 + patches, c), not {described(x)}")
        tokens = columns_in_range(maps)
        squares = tokens.square().sum(1).clamp(min=0.5)
        products = (tokens * tokens[:, :, :1]).sum(1)
        likeness = products.square() / (squares * squares[:, :1])
        # Only the weights' ratios matter to a subspace, and these cannot overflow.
        weights = torch.cat(
            [torch.ones_like(squares[:, :1]), likeness[:, 1:] / CLASS_TOKEN_WEIGHT], 1
        )
        return weights[:, None] * maps
