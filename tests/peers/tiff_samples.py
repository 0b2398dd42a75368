"""TIFF files in each layout, written by tifffile, with the RGBA bytes that each stands for."""

import io
import itertools
import zlib

import numpy as np
import tifffile
from PIL import Image

from peers.image_samples import picture

PALETTE = np.random.default_rng(0).integers(0, 256, (3, 256))
COLOUR_BANDS = {"minisblack": 1, "miniswhite": 1, "palette": 1, "rgb": 3, "separated": 4}
KINDS = [
    *itertools.product(COLOUR_BANDS, [(), ("unassalpha",)]),
    ("minisblack", ("assocalpha",)),
    ("rgb", ("assocalpha",)),
    ("rgb", ("unspecified",)),
    ("rgb", ("unspecified", "unassalpha")),
    ("separated", ("unspecified",)),
    ("minisblack", ("unspecified", "unspecified")),
    ("minisblack", ("unspecified", "unspecified", "unassalpha")),
]
LAYOUTS = [{}, {"rowsperstrip": 7}, {"tile": (16, 16)}, {"tile": (32, 48)}, {"tile": (48, 16)}]


def written(samples, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, samples, metadata=None, **options)
    return file.getvalue()


def with_tag(file, name, value):
    file = io.BytesIO(file)
    with tifffile.TiffFile(file) as tiff:
        tiff.pages[0].tags[name].overwrite(value)
    return file.getvalue()


def variant(random, photometric, extras, bits, layout, is_planar):
    count = COLOUR_BANDS[photometric]
    levels = random.integers(0, 256, (37, 53, count + len(extras)))
    alpha = levels[..., -1:] if extras and "alpha" in extras[-1] else levels[..., :1] * 0 + 255
    is_stack = photometric == "minisblack" and len(extras) > 1
    colours = levels[..., : 3 if is_stack else count]
    if photometric == "miniswhite":
        colours = 255 - colours
    elif photometric == "separated":
        colours = (255 - colours[..., :3]) * (255 - colours[..., 3:]) / 255
    elif photometric == "palette":
        colours = PALETTE.T[colours[..., 0]]
    expected = np.dstack([np.broadcast_to(colours, (37, 53, 3)), alpha])

    samples = levels * (257 if bits == 16 else 1)
    if extras == ("assocalpha",):
        samples[..., :-1] = (samples[..., :-1] * alpha / 255).round()
    samples = samples.astype(f"u{bits // 8}")
    compression = random.choice(["none", "zlib", "lzma"])
    options = layout | {
        "photometric": "minisblack" if photometric == "palette" else photometric,
        "extrasamples": extras,
        "compression": str(compression),
        "compressionargs": {"level": 0} if compression == "lzma" else None,
        "predictor": bool(compression != "none" and random.integers(2)),
        "byteorder": "<>"[random.integers(2)],
        "bigtiff": bool(random.integers(2)),
    }
    if samples.shape[2] == 1:
        samples = samples[..., 0]
    else:
        options["planarconfig"] = "separate" if is_planar else "contig"
        samples = np.moveaxis(samples, 2, 0) if is_planar else samples
    if photometric != "palette":
        return written(samples, **options), expected
    file = written(
        samples, extratags=[(320, "H", 768, (PALETTE.ravel() * 257).tolist())], **options
    )
    return with_tag(file, "PhotometricInterpretation", 3), expected


def variants():
    random = np.random.default_rng(0)
    for i, (kind, bits, layout, is_planar) in enumerate(
        itertools.product(KINDS, (8, 16), LAYOUTS, (False, True))
    ):
        if (kind[0], bits) != ("palette", 16):
            yield f"{i}-{kind[0]}-{bits}.tif", *variant(random, *kind, bits, layout, is_planar)


def large_tiles():
    pixels = np.asarray(picture(400, 300))
    grey, opaque = pixels[..., [0, 0, 0]], np.full((300, 400, 1), 255)
    for side in (16, 240, 256):
        tile = (side, side)
        file = written(pixels[..., 0].astype(np.uint16) * 257, tile=tile)
        yield f"grey-{side}.tif", file, np.dstack([grey, opaque])
        file = written(
            pixels[..., [0, 3]], tile=tile, photometric="minisblack", extrasamples=["unassalpha"]
        )
        yield f"alpha-{side}.tif", file, np.dstack([grey, pixels[..., 3]])
        file = written(pixels[..., :3], tile=tile)
        yield f"rgb-{side}.tif", file, np.dstack([pixels[..., :3], opaque])


def subsampled_tiles():
    """YCbCr comes in cells, each with all its luma and then one pair of chroma."""
    for across, down in ((1, 1), (2, 1), (2, 2), (4, 2), (4, 4)):
        pixels = np.array(picture(64, 32).convert("RGB").convert("YCbCr"))
        pixels[..., 1:] = pixels[::down, ::across, 1:].repeat(down, 0).repeat(across, 1)
        tiles = []
        for tile in np.hsplit(pixels, 2):
            cells = tile.reshape(-1, down, 32 // across, across, 3).swapaxes(1, 2)
            cells = cells.reshape(-1, down * across, 3)
            tiles.append(zlib.compress(np.hstack([cells[..., 0], cells[:, 0, 1:]]).tobytes()))
        layout = {"shape": (28, 44, 3), "dtype": "u1", "tile": (32, 32), "compression": "zlib"}
        file = written(iter(tiles), photometric="ycbcr", subsampling=(1, 1), **layout)
        rgba = Image.frombytes("YCbCr", (64, 32), pixels.tobytes()).convert("RGB").convert("RGBA")
        file = with_tag(file, "YCbCrSubSampling", (across, down))
        yield f"{across}-{down}.tif", file, np.asarray(rgba)[:28, :44]
