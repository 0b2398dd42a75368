"""Saved models, applied by the C++ library."""

import itertools
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ccnn import _native
from ccnn._arguments import as_maps, as_numpy, checked_threads, described, widened
from ccnn._images import as_source, each_image
from ccnn._native.threads import on_threads


@dataclass(frozen=True, eq=False)
class Prediction:
    """What a model makes of one image or map."""

    label: str
    """The likeliest class."""
    score: float
    """Its probability."""
    scores: NDArray[np.float32]
    """The probability of each of Model.classes."""
    embedding: NDArray[np.float32]
    """A description of unit length, for comparing images. It is empty if the model has none."""
    route: tuple[int, ...]
    """The leaf that it reached in each tree. It is empty if the model has no tree."""
    typicality: float
    """What Model.rejects() goes by. A stranger to all the classes tends to have a low one."""

    def __repr__(self) -> str:
        return f"Prediction(label={self.label!r}, score={self.score:.3f}, route={self.route})"


class Model:
    """Any model that ccnn saved, on the CPU. It needs no PyTorch, and threads can share one."""

    def __init__(self, path: str | os.PathLike[str], *, threads: int | None = None) -> None:
        """As load()."""
        self._threads = checked_threads(threads)
        self._predictor = _native.models().Predictor(Path(path))
        self._path = Path(path).absolute()
        self._calibration: list[float] | None = None

    def __getstate__(self) -> tuple[Path, int, list[float] | None]:
        """A pickled model is its file's path, so that another process can open it."""
        return self._path, self._threads, self._calibration

    def __setstate__(self, state: tuple[Path, int, list[float] | None]) -> None:
        self._path, self._threads, self._calibration = state
        self._predictor = _native.models().Predictor(self._path)
        if self._calibration is not None:
            self._predictor.calibrate(self._calibration)

    @property
    def classes(self) -> list[str]:
        """The names of the classes, in the order of a prediction's scores."""
        return list(self._predictor.classes)

    @property
    def takes_maps(self) -> bool:
        """Whether it is a head without a backbone, for predict_maps()."""
        return bool(self._predictor.takes_maps)

    @property
    def takes_pairs(self) -> bool:
        """Whether it is for compare(). Then predict() gives only embeddings and routes."""
        return bool(self._predictor.takes_pairs)

    def predict(self, images: object) -> list[Prediction]:
        """A prediction for each image, of which only a few are in memory at a time.

        An image is a file's path or its bytes, a PIL image, or an array or tensor of uint8 that is
        (height, width) or (height, width, channels), in RGB order and of any size. Give one, any
        iterable of them, or one array (n, height, width, channels). A file that cannot be read
        raises an OSError that names it.
        """
        self._require_images()
        remaining = iter(each_image(images))
        found: list[Prediction] = []
        while batch := [*map(as_source, itertools.islice(remaining, self._predictor.batch))]:
            found += self._call("predict", batch)
        return found

    def predict_maps(self, maps: Any, *, channels_last: bool | None = None) -> list[Prediction]:
        """A prediction for each feature map, of an array or tensor as grassmann_pool() takes.

        By default the maps are in the order that the model was trained in.
        """
        if not self.takes_maps:
            raise ValueError("this model takes images, and not feature maps; call predict()")
        if channels_last is None:
            channels_last = self._predictor.channels_last
        given = as_maps("predict_maps", maps, bool(channels_last))
        if channels_last is None and given.shape[1] == maps.shape[-1] > 1:
            raise ValueError(
                f"predict_maps: the shape {described(maps)} does not tell which axis has the "
                "channels; give `channels_last`"
            )
        found: list[Prediction] = []
        for first in range(0, len(given), step := self._predictor.batch):
            some = as_numpy(widened("predict_maps", given[first : first + step]))
            _require_in_float32(some, first)
            batch = np.ascontiguousarray(some.swapaxes(1, 2), np.float32)
            found += self._call("predict_maps", batch)
        return found

    def compare(self, first: object, second: object) -> Prediction:
        """For a model of pairs, whether two images are "same" or "different"."""
        self._require_images()
        return self._call("compare", [as_source(first), as_source(second)])[0]

    def rejects(self, prediction: Prediction, fraction: float) -> bool:
        """Whether an image is less typical than this fraction of held-out images of the classes."""
        return bool(self._predictor.rejects(prediction.typicality, fraction))

    def calibrate(self, known: Iterable[Prediction]) -> None:
        """Makes rejects() go by these, which are of the model's classes and were not trained on."""
        self._calibration = [one.typicality for one in known]
        self._predictor.calibrate(self._calibration)

    def _require_images(self) -> None:
        if self.takes_maps:
            raise ValueError("this model takes feature maps, and not images; call predict_maps()")

    def _call(self, method: str, *arguments: Any) -> list[Prediction]:
        rows = on_threads(getattr(self._predictor, method), self._threads, *arguments)
        return [Prediction(*fields) for fields in rows]


def _require_in_float32(maps: NDArray[Any], first: int) -> None:
    """A model computes in that type, to which a float64 map could round as zeros or infinities."""
    limits = np.finfo(np.float32)
    for sample, peak in enumerate(np.abs(maps).max(axis=(1, 2), initial=0), first):
        if not np.isfinite(peak):
            raise ValueError(f"predict_maps: sample {sample} holds NaN or infinity")
        if maps.dtype != np.float32 and (peak > limits.max or 0 < peak < limits.tiny):
            raise ValueError(
                f"predict_maps: sample {sample} has values up to {peak:.3g}, which is outside the "
                "range of float32; scale the maps as they were in training"
            )


def load(path: str | os.PathLike[str], *, threads: int | None = None) -> Model:
    """Opens a model file or a checkpoint, as the programs and GrassmannHead.save() write them.

    It runs on `threads` threads, by default OpenMP's number. A file that is missing, damaged or of
    another kind raises an OSError.
    """
    return Model(path, threads=threads)
