"""Reads the splits or folds that export_crops writes."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass
class Part:
    pixels: Array  # (n, side, side, 1), or with a 2 for the faces of a pair.
    labels: Array
    views: list[str]
    names: list[str]

    @property
    def faces(self) -> Array:
        """(faces, side, side). The two of a pair follow one another."""
        return self.pixels.transpose(0, 3, 1, 2).reshape(-1, *self.pixels.shape[1:3])


def read_parts(folder: Path) -> dict[str, Part]:
    """Without those that are empty."""
    return {
        name: Part(
            np.fromfile(folder / f"{name}.bytes", np.uint8).reshape(part["shape"]),
            np.array(part["labels"]),
            part["views"],
            part["names"],
        )
        for name, part in json.loads((folder / "parts.json").read_bytes()).items()
        if part["labels"]
    }
