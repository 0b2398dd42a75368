"""The feature maps that are pooled: generated ones, and the user's."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch


@dataclass(frozen=True)
class Spectrum:
    """The singular values: i^-rate for "power", and rate^(i - 1) for "geometric". With "relu", the
    maps are normal random values after ReLU."""

    law: str
    rate: float = 0

    def __str__(self) -> str:
        return self.law if self.law == "relu" else f"{self.law}:{self.rate:g}"

    @staticmethod
    def parse(text: str) -> "Spectrum":
        law, _, number = text.partition(":")
        if text == "relu":
            return Spectrum(law)
        limit = {"power": math.inf, "geometric": 1}.get(law, 0)
        try:
            if 0 < float(number) < limit:
                return Spectrum(law, float(number))
        except ValueError:
            pass
        raise ValueError(f"{text} is not relu, power:P with P > 0, or geometric:R with 0 < R < 1")

    def maps(self, count: int, channels: int, positions: int) -> torch.Tensor:
        torch.manual_seed(0)
        if self.law == "relu":
            return torch.randn(count, channels, positions).relu()
        side = min(channels, positions)
        index = torch.arange(side, dtype=torch.float64)
        values = (index + 1) ** -self.rate if self.law == "power" else self.rate**index
        left, right = (
            torch.linalg.qr(torch.randn(count, rows, side, dtype=torch.float64)).Q
            for rows in (channels, positions)
        )
        return (left * values @ right.mT).float()


def parse_shape(text: str) -> tuple[int, int]:
    words = text.split("x")
    if len(words) not in (2, 3) or not all(word.isdecimal() and int(word) for word in words):
        raise ValueError(f"{text} is not CxHW or CxHxW, such as 64x196")
    return int(words[0]), math.prod(map(int, words[1:]))


def read_maps(path: Path) -> torch.Tensor:
    try:
        with path.open("rb") as file:
            maps = np.lib.format.read_array(file).astype(np.float32, order="C")
    except ValueError as error:
        raise ValueError(f"{path} is not an npy file of numbers: {error}") from error
    if maps.ndim not in (3, 4) or maps.size == 0:
        raise ValueError(f"{path} has shape {maps.shape}; give (n, c, h, w) or (n, c, hw)")
    if not np.isfinite(maps).all():
        raise ValueError(f"{path} holds NaN or infinity")
    return torch.from_numpy(maps).flatten(2)
