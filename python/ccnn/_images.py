"""Images as users hold them, turned into what the compiled code takes: paths or pixels."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ccnn._arguments import as_numpy, described, is_tensor

MOST_CHANNELS = 4


def each_image(images: Any) -> Iterable[Any]:
    """One image, or any number of them."""
    if isinstance(images, np.ndarray) or is_tensor(images):
        is_of_names = isinstance(images, np.ndarray) and images.dtype.kind in "OSU"
        return list(images) if images.ndim == 4 or is_of_names else [images]
    is_several = isinstance(images, Iterable) and not isinstance(images, str | bytes)
    return images if is_several else [images]


def path_or_pixels(image: Any) -> Path | NDArray[np.uint8]:
    if isinstance(image, str | os.PathLike):
        return Path(image)
    pillow = sys.modules.get("PIL.Image")
    if pillow and isinstance(image, pillow.Image):
        image = _upright_pixels(image)
    elif not (isinstance(image, np.ndarray) or is_tensor(image)):
        raise TypeError(f"an image is a path, a PIL image or an array, not {described(image)}")
    pixels = as_numpy(image)
    if pixels.dtype != np.uint8:
        raise TypeError(
            f"an image's pixels must be uint8, from 0 to 255, not {pixels.dtype}; the model "
            "resizes and scales them itself"
        )
    if pixels.ndim == 2:
        return pixels[:, :, None]
    if pixels.ndim != 3 or pixels.shape[2] > MOST_CHANNELS:
        raise ValueError(
            f"an image is (height, width) or (height, width, 1 to {MOST_CHANNELS} channels), not "
            f"{pixels.shape}; move the channels last, or give grey images as a list"
        )
    return pixels


def _upright_pixels(image: Any) -> NDArray[Any]:
    from PIL import ImageOps

    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):
        return np.asarray((np.asarray(image) / 257).round(), np.uint8)
    if image.mode in ("I", "F"):
        return np.asarray(image)  # Its range is unknown, so it is refused for its type.
    has_alpha = image.mode[-1] in "Aa" or "transparency" in image.info
    return np.asarray(image.convert("RGBA" if has_alpha else "RGB"))
