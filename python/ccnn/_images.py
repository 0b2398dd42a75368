"""Images as users hold them, turned into what the compiled code takes: paths, bytes or pixels."""

import io
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ccnn._arguments import as_numpy, described, is_tensor

BYTES = bytes | bytearray | memoryview
MOST_CHANNELS = 4
MODES_OF_PROFILES = {b"GRAY": "L", b"RGB ": "RGB", b"CMYK": "CMYK"}


def each_image(images: Any) -> Iterable[Any]:
    """One image, or any number of them."""
    if isinstance(images, np.ndarray) or is_tensor(images):
        is_of_names = isinstance(images, np.ndarray) and images.dtype.kind in "OSU"
        return list(images) if images.ndim == 4 or is_of_names else [images]
    is_several = isinstance(images, Iterable) and not isinstance(images, str | BYTES)
    return images if is_several else [images]


def as_source(image: Any) -> Path | bytes | NDArray[np.uint8]:
    if isinstance(image, BYTES):
        return bytes(image)
    if isinstance(image, str | os.PathLike):
        return Path(image)
    pillow = sys.modules.get("PIL.Image")
    if pillow and isinstance(image, pillow.Image):
        from PIL import ImageOps

        image = ImageOps.exif_transpose(image)
        if image.mode.startswith("I;16"):
            return _as_png(image)
        image = _srgb_pixels(image)
    elif not (isinstance(image, np.ndarray) or is_tensor(image)):
        raise TypeError(
            f"an image is a path, bytes, a PIL image or an array, not {described(image)}"
        )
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


def _as_png(image: Any) -> bytes:
    """It is for the decoder to tell how many of 16 bits are in use, as it did in training."""
    from PIL import Image

    file, profile = io.BytesIO(), image.info.get("icc_profile")
    native = Image.fromarray(np.asarray(image).astype(np.uint16))
    native.save(file, "PNG", compress_level=0, icc_profile=profile)
    return file.getvalue()


def _srgb_pixels(image: Any) -> NDArray[Any]:
    if image.mode in ("I", "F"):
        return np.asarray(image)  # Its range is unknown, so it is refused for its type.
    has_alpha = image.mode[-1] in "Aa" or "transparency" in image.info
    plain = image.convert("RGBA" if has_alpha else "RGB")
    profile = image.info.get("icc_profile") or b""
    mode = "L" if image.mode in ("1", "L", "LA") else "CMYK" if image.mode == "CMYK" else "RGB"
    # convert() leaves behind the profile of the mode that it came from.
    if MODES_OF_PROFILES.get(profile[16:20]) != mode:
        return np.asarray(plain)
    from PIL import ImageCms

    stored, srgb = plain if mode == "RGB" else image.convert(mode), ImageCms.createProfile("sRGB")
    try:
        shown = ImageCms.profileToProfile(stored, io.BytesIO(profile), srgb, outputMode="RGB")
    except ImageCms.PyCMSError as error:
        raise ValueError(f"the image's colour profile is damaged: {error}") from None
    if has_alpha:
        shown.putalpha(plain.getchannel("A"))
    return np.asarray(shown)
