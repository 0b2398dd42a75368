"""The row on reading photos: from a JPEG file to a model's input."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps

from rows import Inputs, Job, Peer, Ready, Row, Script

SIDE = 224


def with_pillow(paths: list[str], _: Inputs) -> Ready:
    def read(path: str) -> Image.Image:
        with Image.open(path) as image:
            image.draft("RGB", (2 * SIDE, 2 * SIDE))  # The reduced scale that ccnn takes.
            ImageOps.exif_transpose(image, in_place=True)
            colour = image if image.mode == "RGB" else image.convert("RGB")
            return ImageOps.fit(colour, (SIDE, SIDE), Image.Resampling.BILINEAR)

    first = torch.from_numpy(np.asarray(read(paths[0]), np.float32))
    return Ready(lambda: [read(path) for path in paths], first)


def reading(listing: Path) -> Iterator[Row]:
    paths = [os.fsdecode(line) for line in listing.read_bytes().split(b"\n")]
    yield Row(
        "photos",
        f"Reading photos at {SIDE}",
        Job({"job": "reading", "side": SIDE, "photos": listing}, len(paths)),
        [Peer("Pillow", [Script("", partial(with_pillow, paths), units=len(paths))])],
        threaded=False,
        tolerance=0.02,
    )
