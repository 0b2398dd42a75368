"""The JPEG files that the benchmark reads."""

import os
from pathlib import Path

import numpy as np
from PIL import Image

COUNT = 64
WIDTH, HEIGHT = 500, 375  # The commonest size in ImageNet and CUB.


def photos_in(folder: Path) -> list[Path]:
    """At most COUNT of them, from all over the folder."""
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg"))
    if not paths:
        raise ValueError(f"--photos: {folder} is not a folder with .jpg or .jpeg files in it")
    return paths[:: max(1, len(paths) // COUNT)][:COUNT]


def generate_photos(folder: Path) -> list[Path]:
    """Noise whose amplitude falls with frequency as a photograph's does, so that the files are
    about as large as photographs, and as slow to decode."""
    random = np.random.default_rng(0)
    frequency = np.hypot(*np.meshgrid(np.fft.rfftfreq(WIDTH), np.fft.fftfreq(HEIGHT)))
    paths = [folder / f"{index}.jpg" for index in range(8)]
    for path in paths:
        white = np.fft.rfft2(random.standard_normal((4, HEIGHT, WIDTH)))
        planes = np.fft.irfft2(white / (frequency + 1 / WIDTH) ** 1.2, (HEIGHT, WIDTH))
        colours = np.moveaxis(planes[0] + 0.3 * planes[1:], 0, 2)
        pixels = (128 + 50 * colours / colours.std()).clip(0, 255).astype(np.uint8)
        Image.fromarray(pixels).save(path, quality=90)
    return paths


def list_photos(folder: Path | None, scratch: Path) -> Path:
    """A file with a path on each line: of the folder's photos, or else of generated ones."""
    paths = photos_in(folder) if folder else generate_photos(scratch)
    (scratch / "photos.txt").write_bytes(b"\n".join(map(os.fsencode, paths)))
    return scratch / "photos.txt"
