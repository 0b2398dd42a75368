"""HEIC files written by pillow-heif, and AVIF files written by Pillow."""

import io
import itertools
import struct

import numpy as np
import pillow_heif
from PIL import Image

from peers.image_samples import saved

pillow_heif.register_heif_opener()
QUICK = {"HEIF": {"enc_params": {"preset": "ultrafast"}}, "AVIF": {"speed": 10}}


def coded(image, form="HEIF", **options):
    return saved(image, form, **{"quality": 90} | QUICK[form] | options)


def smooth(mode="RGB", size=(150, 134)):
    """Decoders upsample chroma in their own ways, so it changes slowly."""
    x, y = np.meshgrid(np.linspace(0, 1, size[0]), np.linspace(0, 1, size[1]))
    planes = 30 + 200 * np.dstack([x, y, (1 - x) * (1 - y), 1 - x * y])
    return Image.fromarray(planes.astype(np.uint8)).convert(mode)


def deep(mode, bits, **options):
    samples = (np.asarray(smooth(mode)).astype(np.uint16) * 257).tobytes()
    photo = pillow_heif.from_bytes(f"{mode};16", smooth().size, samples)
    file = io.BytesIO()
    photo.save(file, quality=90, bit_depth=bits, **QUICK["HEIF"], **options)
    return file.getvalue()


def heifs():
    for form, mode, chroma in itertools.product(QUICK, ("L", "RGB", "RGBA"), ("4:2:0", "4:4:4")):
        yield f"{mode}-{chroma[2]}.{form.lower()}", coded(smooth(mode), form, subsampling=chroma)
    yield "odd.heic", coded(smooth(size=(151, 133)))
    yield "odd.avif", coded(smooth(size=(151, 133)), "AVIF")
    yield "limited.avif", coded(smooth(), "AVIF", range="limited")
    yield "limited-grey.avif", coded(smooth("L"), "AVIF", range="limited", subsampling="4:0:0")
    yield "premultiplied.avif", coded(smooth("RGBA"), "AVIF", alpha_premultiplied=True)
    yield "frames.avif", coded(smooth(), "AVIF", save_all=True, append_images=[smooth("L")])
    second = {"save_all": True, "append_images": [smooth().rotate(180)], "primary_index": 1}
    yield "second.heic", coded(smooth(), **second)
    for matrix, full, tile in itertools.product((1, 6, 9), (0, 1), (0, 64)):
        options = {"matrix_coefficients": matrix, "full_range_flag": full}
        yield f"{matrix}-{full}-{tile}.heic", coded(smooth(), tile_size=tile, **options)
        yield f"{matrix}-{full}-{tile}-10.heic", deep("RGB", 10, tile_size=tile, **options)
    yield "RGBA-12.heic", deep("RGBA", 12)
    for orientation, (form, tile) in itertools.product(
        range(1, 9), (("AVIF", 0), ("HEIF", 0), ("HEIF", 64))
    ):
        exif = Image.Exif()
        exif[0x112] = orientation
        file = coded(smooth(), form, exif=exif.tobytes(), tile_size=tile)
        yield f"turned-{orientation}-{tile}.{form.lower()}", file


def boxes_in(content):
    while content:
        size = int.from_bytes(content[:4], "big")
        yield content[4:8], content[8:size]
        content = content[size:]


def box(kind, content):
    return struct.pack(">I", 8 + len(content)) + kind + content


def with_shared_references(file):
    """As an iPhone's: each reference also leads to an item that is no coded image."""
    parts, other = [], b"\0\x63"
    meta = dict(boxes_in(file))[b"meta"]
    for kind, content in boxes_in(meta[4:]):
        if kind == b"iref":
            content = content[:4] + b"".join(
                box(name, ids[:2] + b"\0\2" + ids[4:] + other)
                for name, ids in boxes_in(content[4:])
            )
        if kind == b"iinf":
            count = struct.pack(">H", content[5] + 1)
            item = box(b"infe", b"\2\0\0\0" + other + b"\0\0tmap\0")
            content = content[:4] + count + content[6:] + item
        if kind == b"iloc":  # It has the bytes of the first item.
            first = content[10 : 8 + (len(content) - 8) // content[7]]
            content = content[:7] + bytes([content[7] + 1]) + content[8:] + other + first
        parts.append(box(kind, content))
    # At the end, it leaves the pixels where they are.
    return file.replace(b"meta", b"free", 1) + box(b"meta", meta[:4] + b"".join(parts))
