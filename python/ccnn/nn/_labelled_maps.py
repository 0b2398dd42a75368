"""The data that a head starts from, checked as it is read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ccnn._arguments import described
from ccnn.nn._replicas import Replicas

Batches = Iterable[Sequence[Tensor]]


@dataclass
class LabelledMaps:
    batches: Batches
    backbone: Callable[[Tensor], Tensor] | None
    classes: int
    device: torch.device
    replicas: Replicas

    def __post_init__(self) -> None:
        if isinstance(self.batches, Iterator):
            raise TypeError("start_from reads the batches twice; give a DataLoader or a list")

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        counts = self.zeros(self.classes)
        for batch in self.batches:
            x, labels = self._checked(batch)
            counts += labels.bincount(minlength=self.classes)
            yield self._maps_of(x), labels
        if missing := (self.replicas.summed(counts) == 0).nonzero().flatten().tolist():
            raise ValueError(f"start_from: the batches have no sample of the classes {missing}")

    def zeros(self, *shape: int) -> Tensor:
        return torch.zeros(shape, dtype=torch.float64, device=self.device)

    def _maps_of(self, x: Tensor) -> Tensor:
        if self.backbone is None:
            return x
        owner: Any = getattr(self.backbone, "__self__", self.backbone)
        is_learning = isinstance(owner, torch.nn.Module) and owner.training
        buffers = list(owner.buffers()) if is_learning else []
        before = [buffer.clone() for buffer in buffers]
        maps = self.backbone(x)
        for buffer, value in zip(buffers, before, strict=True):
            buffer.copy_(value)
        return maps

    def _checked(self, batch: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        if not (isinstance(batch, tuple | list) and len(batch) == 2):
            raise TypeError(
                "start_from: give a DataLoader or a list of batches, each a pair of maps and "
                f"labels; one of these is a {type(batch).__name__} that is no such pair"
            )
        x, labels = (torch.as_tensor(one, device=self.device) for one in batch)
        if labels.ndim != 1 or labels.shape != x.shape[:1] or labels.is_floating_point():
            raise ValueError(
                "start_from: a batch of n maps needs n whole numbers as labels, but the maps are "
                f"{described(x)} and the labels {described(labels)} of {labels.dtype}"
            )
        if strays := labels[(labels < 0) | (labels >= self.classes)].tolist():
            last = self.classes - 1
            raise ValueError(f"start_from: the label {strays[0]} is not from 0 to {last}")
        return x, labels.long()
