"""Decoded pixels against Pillow's. CCNN_MORE_IMAGES may name a folder of further files."""

import os
import struct
import zlib
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from programs.harness import PROGRAMS, ProgramTest


def interlaced_png(grey):
    """Pillow reads Adam7, and does not write it."""
    passes = [
        (0, 0, 8, 8),
        (0, 4, 8, 8),
        (4, 0, 8, 4),
        (0, 2, 4, 4),
        (2, 0, 4, 2),
        (0, 1, 2, 2),
        (1, 0, 2, 1),
    ]
    rows = (b"\0" + row.tobytes() for y, x, dy, dx in passes for row in grey[y::dy, x::dx])
    chunks = [
        b"IHDR" + struct.pack(">2I5B", *grey.shape[::-1], 8, 0, 0, 0, 1),
        b"IDAT" + zlib.compress(b"".join(rows)),
        b"IEND",
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


class Images(ProgramTest):
    def check(self, path):
        with self.subTest(path.name), Image.open(path) as image:
            if image.mode.startswith("I"):
                expected = np.repeat(np.asarray(image)[..., None] >> 8, 3, 2)
            else:
                expected = np.asarray(ImageOps.exif_transpose(image).convert("RGBA"))[..., :3]
            self.shell(PROGRAMS / "probe", "image", path)
            found = np.load(self.folder / "pixels.npy")
            found = found[..., :3] if found.shape[2] >= 3 else found[..., [0, 0, 0]]
            # JPEG leaves rounding and the upsampling of colour to the decoder.
            self.assertLessEqual(abs(found - expected).mean(), 0.5 if image.format == "JPEG" else 0)

    def test_every_kind_of_file_gives_pillows_upright_pixels(self):
        colour = Image.fromarray(self.random.integers(0, 256, (3, 4, 3), np.uint8))
        colour = colour.resize((43, 29), Image.Resampling.BICUBIC)
        for mode in ("1", "L", "LA", "P", "RGB", "RGBA"):
            colour.convert(mode).save(self.folder / f"in-{mode}.png")
        for mode in ("L", "RGB", "CMYK"):
            for progressive in (False, True):
                colour.convert(mode).save(
                    self.folder / f"in-{mode}{progressive}.jpg", progressive=progressive
                )
        for extension in ("bmp", "gif", "tga", "ppm"):
            colour.save(self.folder / f"in-.{extension}")
        Image.fromarray(self.random.integers(0, 65536, (5, 7), np.uint16)).save(
            self.folder / "in-16.png"
        )
        (self.folder / "in-adam7.png").write_bytes(interlaced_png(np.asarray(colour.convert("L"))))
        for orientation in range(1, 9):
            exif = Image.Exif()
            exif[0x112] = orientation
            colour.save(self.folder / f"in-{orientation}.jpg", exif=exif)
        paths = list(self.folder.glob("in-*"))
        if more := os.environ.get("CCNN_MORE_IMAGES"):
            paths += [path for path in Path(more).rglob("*") if path.suffix in (".png", ".jpg")]
        for path in paths:
            self.check(path)
