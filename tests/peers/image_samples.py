"""Image files of every kind, some of which Pillow reads and does not write."""

import io
import itertools
import struct
import zlib

import numpy as np
from PIL import Image, PngImagePlugin

ADAM7 = [
    (0, 0, 8, 8),
    (0, 4, 8, 8),
    (4, 0, 8, 4),
    (0, 2, 4, 4),
    (2, 0, 4, 2),
    (0, 1, 2, 2),
    (1, 0, 2, 1),
]
END = b"\xff\xd9"


def picture(width=43, height=29):
    """Smooth colours and alpha, with a little noise."""
    random = np.random.default_rng(0)
    planes = [
        Image.fromarray(random.integers(0, 256, (5, 6), np.uint8)).resize(
            (width, height), Image.Resampling.BICUBIC
        )
        for _ in range(4)
    ]
    noisy = np.dstack(planes) + random.integers(-9, 10, (height, width, 4))
    return Image.fromarray(noisy.clip(0, 255).astype(np.uint8))


def saved(image, form, **options):
    file = io.BytesIO()
    image.save(file, form, **options)
    return file.getvalue()


def packed(row, depth):
    bits = np.unpackbits(row.astype(">u2").reshape(-1, 1).view(np.uint8), 1)
    return np.packbits(bits[:, -depth:]).tobytes()


def png(samples, colour_type, depth, interlaced=0, more_chunks=()):
    passes = ADAM7 if interlaced else [(0, 0, 1, 1)]
    rows = (b"\0" + packed(row, depth) for y, x, dy, dx in passes for row in samples[y::dy, x::dx])
    chunks = [
        b"IHDR" + struct.pack(">2I5B", *samples.shape[1::-1], depth, colour_type, 0, 0, interlaced)
    ]
    if colour_type == 3:
        palette = np.random.default_rng(0).bytes(4 << depth)
        chunks += [b"PLTE" + palette[: 3 << depth], b"tRNS" + palette[3 << depth :]]
    chunks += [*more_chunks, b"IDAT" + zlib.compress(b"".join(rows)), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


def pngs():
    random = np.random.default_rng(0)
    kinds = [
        (0, 1, (1, 2, 4, 8, 16)),
        (2, 3, (8, 16)),
        (3, 1, (1, 2, 4, 8)),
        (4, 2, (8, 16)),
        (6, 4, (8, 16)),
    ]
    for colour_type, channels, depths in kinds:
        for depth in depths:
            samples = random.integers(0, 1 << depth, (13, 11, channels))
            for interlaced in (0, 1):
                yield (
                    f"{colour_type}-{depth}-{interlaced}.png",
                    png(samples, colour_type, depth, interlaced),
                )
    yield "keyed.png", saved(picture().convert("L"), "PNG", transparency=128)


def jpegs():
    for mode in ("L", "RGB", "CMYK"):
        for name, options in {
            "plain": {},
            "progressive": {"progressive": True},
            "sharp": {"subsampling": 0},
            "halved": {"subsampling": 1},
            "restarts": {"restart_marker_rows": 1},
        }.items():
            yield f"{mode}-{name}.jpg", saved(picture().convert(mode), "JPEG", **options)
    yield "unconverted.jpg", saved(picture().convert("RGB"), "JPEG", keep_rgb=True)


def pnms():
    random = np.random.default_rng(0)
    for maximum in (1, 15, 100, 255, 1023, 65535):
        for text, binary, channels in (("P2", "P5", 1), ("P3", "P6", 3)):
            samples = random.integers(0, maximum + 1, 7 * 9 * channels)
            header = f"\n# a comment\n9 7\n{maximum}\n"
            yield f"{text}-{maximum}.pnm", f"{text}{header}{' '.join(map(str, samples))}\n".encode()
            yield (
                f"{binary}-{maximum}.pnm",
                (binary + header).encode() + packed(samples, 16 if maximum > 255 else 8),
            )
    yield "P1.pbm", ("P1 9 7\n" + "".join(map(str, random.integers(0, 2, 63)))).encode()
    yield "P4.pbm", saved(picture().convert("1"), "PPM")


def bitmaps():
    for mode in ("1", "L", "P", "RGB", "RGBA"):
        yield (
            f"{mode}.bmp",
            saved(picture().convert("RGB" if mode == "P" else mode).convert(mode), "BMP"),
        )
    for mode in ("L", "LA", "P", "RGB", "RGBA"):
        image = picture().convert("RGB" if mode == "P" else mode).convert(mode)
        for rle in (False, True):
            yield f"{mode}-{rle}.tga", saved(image, "TGA", rle=rle, orientation=1 if rle else -1)
    mirrored = bytearray(saved(picture(), "TGA"))
    mirrored[17] |= 0x10
    yield "mirrored.tga", bytes(mirrored)
    yield "grey.gif", saved(picture().convert("L"), "GIF", interlace=False)
    yield "keyed.gif", saved(picture().convert("RGB").convert("P"), "GIF", transparency=53)


def webps():
    for mode in ("RGB", "RGBA"):
        for lossless in (False, True):
            yield (
                f"{mode}-{lossless}.webp",
                saved(picture().convert(mode), "WEBP", lossless=lossless),
            )
    yield (
        "frames.webp",
        saved(picture(), "WEBP", save_all=True, append_images=[picture().rotate(180)]),
    )


def tiff(samples, photometric, extra_sample=None, depth=16):
    """Big-endian, with the directory before the pixels."""
    pixels = b"".join(packed(row, depth) for row in samples)
    height, width, channels = samples.shape
    tags = {
        256: width,
        257: height,
        258: depth,
        259: 1,
        262: photometric,
        273: 256,
        277: channels,
        278: height,
        279: len(pixels),
    }
    if extra_sample is not None:
        tags[338] = extra_sample
    directory = b"".join(struct.pack(">2HI2H", tag, 3, 1, value, 0) for tag, value in tags.items())
    return (b"MM\0*" + struct.pack(">IH", 8, len(tags)) + directory).ljust(256, b"\0") + pixels


def tiffs():
    for mode in ("1", "L", "LA", "P", "RGB", "RGBA", "CMYK", "YCbCr"):
        image = picture().convert("RGB" if mode == "P" else mode).convert(mode)
        for compression in ("raw", "tiff_lzw", "tiff_adobe_deflate", "packbits"):
            if (mode, compression) != ("YCbCr", "raw"):  # Pillow cannot read that back.
                yield f"{mode}-{compression}.tif", saved(image, "TIFF", compression=compression)
    yield "fax.tif", saved(picture().convert("1"), "TIFF", compression="group4")
    for mode in ("L", "RGB", "YCbCr", "CMYK"):
        yield f"{mode}-jpeg.tif", saved(picture().convert(mode), "TIFF", compression="jpeg")
    yield "big.tif", saved(picture(), "TIFF", big_tiff=True)
    deep = np.asarray(picture()).astype(int) * 257
    yield "grey16.tif", tiff(deep[..., :1], 1)
    yield "rgb16.tif", tiff(deep[..., :3], 2)
    yield "rgbx16.tif", tiff(deep, 2, 0)
    yield "rgba16.tif", tiff(deep, 2, 2)
    yield "unlisted-alpha.tif", tiff(deep, 2)
    yield "lab.tif", saved(picture().convert("RGB").convert("LAB"), "TIFF")
    for depth, photometric in itertools.product((1, 2, 4), (0, 1)):
        levels = deep[..., :1] >> (16 - depth)
        yield f"grey{depth}-{photometric}.tif", tiff(levels, photometric, depth=depth)
    yield "premultiplied16.tif", tiff(np.asarray(picture().convert("RGBa")).astype(int) * 257, 2, 1)


def turned(forms, image):
    for form in forms:
        for orientation in range(1, 9):
            exif = Image.Exif()
            exif[0x112] = orientation
            yield f"turned-{orientation}.{form.lower()}", saved(image, form, exif=exif)
        if form != "TIFF":
            xmp = '<x:xmpmeta><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'
            text = PngImagePlugin.PngInfo()
            text.add_itxt("XML:com.adobe.xmp", xmp)
            yield f"xmp.{form.lower()}", saved(image, form, xmp=xmp.encode(), pnginfo=text)


def without_huffman_tables(jpeg):
    """As a webcam sends a frame. Pillow writes the standard tables, all before the scan."""
    return jpeg[: jpeg.index(b"\xff\xc4")] + jpeg[jpeg.index(b"\xff\xda") :]
