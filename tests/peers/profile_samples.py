"""ICC profiles, and files of each format that embed them."""

import itertools
import struct

import numpy as np
from PIL import ImageCms

from peers.bmp_samples import bmp, plain_rows
from peers.image_samples import picture, saved

D50, D65 = (0.3457, 0.3585), (0.3127, 0.3290)
SRGB = [(0.64, 0.33), (0.30, 0.60), (0.15, 0.06)], D65
P3 = [(0.68, 0.32), (0.265, 0.69), (0.15, 0.06)], D65
ADOBE = [(0.64, 0.33), (0.21, 0.71), (0.15, 0.06)], D65
BT2020 = [(0.708, 0.292), (0.17, 0.797), (0.131, 0.046)], D65
PROPHOTO = [(0.7347, 0.2653), (0.1596, 0.8404), (0.0366, 0.0001)], D50
BRADFORD = np.array(
    [[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]]
)


def xyz(x, y):
    return np.array([x, y, 1 - x - y]) / y


def to_xyz(gamut):
    """From linear RGB, under D50."""
    primaries, white = np.transpose([xyz(*one) for one in gamut[0]]), xyz(*gamut[1])
    adapted = np.linalg.inv(BRADFORD) @ np.diag(BRADFORD @ xyz(*D50) / (BRADFORD @ white))
    return adapted @ BRADFORD @ primaries * np.linalg.solve(primaries, white)


def light_of(level):
    return np.where(level < 0.04045, level / 12.92, ((level + 0.055) / 1.055) ** 2.4)


def in_gamut(srgb, gamut):
    """The light of sRGB's bytes, in other primaries."""
    change = np.linalg.solve(to_xyz(gamut), to_xyz(SRGB))
    return (light_of(np.asarray(srgb) / 255) @ change.T).clip(0, 1)


def fixed(*values):
    return b"".join(struct.pack(">i", round(value * 65536)) for value in values)


def gamma(power):
    return b"para" + bytes(8) + fixed(power)


def tabled(count):
    levels = (light_of(np.linspace(0, 1, count)) * 65535).round().astype(">u2")
    return b"curv" + struct.pack(">2I", 0, count) + levels.tobytes()


SRGB_CURVE = b"para\0\0\0\0\0\3\0\0" + fixed(2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045)


def profile(space, tags, kind=b"mntr", connection=b"XYZ "):
    tags = tags | {b"wtpt": b"XYZ \0\0\0\0" + fixed(*xyz(*D50))}
    table, body = b"", b""
    for name, content in tags.items():
        table += name + struct.pack(">2I", 132 + 12 * len(tags) + len(body), len(content))
        body += content + bytes(-len(content) % 4)
    header = b"\0\0\0\0\2\x40\0\0" + kind + space + connection + bytes(12) + b"acsp" + bytes(28)
    rest = (header + fixed(*xyz(*D50))).ljust(124, b"\0") + struct.pack(">I", len(tags)) + table
    return struct.pack(">I", 4 + len(rest + body)) + rest + body


def rgb_profile(gamut, curve):
    tags = {}
    for name, column in zip((b"r", b"g", b"b"), to_xyz(gamut).T, strict=True):
        tags |= {name + b"XYZ": b"XYZ \0\0\0\0" + fixed(*column), name + b"TRC": curve}
    return profile(b"RGB ", tags)


def grey_profile(curve):
    return profile(b"GRAY", {b"kTRC": curve})


def ink_profile():
    """Impure inks, as a table from the corners of CMYK to Lab."""
    inks = np.array(list(itertools.product((0, 1), repeat=4)))
    lightness = 100 * np.prod(1 - inks * [0.4, 0.5, 0.1, 0.85], axis=1, keepdims=True)
    chroma = inks[:, :3] @ [[-30, -40], [60, -5], [-5, 70]] * (1 - 0.8 * inks[:, 3:])
    corners = np.hstack([lightness * 652.8, (chroma + 128) * 256]).astype(">u2").tobytes()
    ramp = b"\0\0\xff\xff"
    table = b"mft2\0\0\0\0\4\3\2\0" + fixed(*np.eye(3).ravel()) + b"\0\2\0\2"
    return profile(b"CMYK", {b"A2B0": table + ramp * 4 + corners + ramp * 3}, b"prtr", b"Lab ")


DISPLAY_P3 = rgb_profile(P3, SRGB_CURVE)
PLAIN = {
    "lcms": ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(),
    "long-table": rgb_profile(SRGB, tabled(1024)),
    "short-table": rgb_profile(SRGB, tabled(64)),
    "grey": grey_profile(SRGB_CURVE),
}
OTHERS = {
    "p3": DISPLAY_P3,
    "adobe": rgb_profile(ADOBE, gamma(2.2)),
    "prophoto": rgb_profile(PROPHOTO, gamma(1.8)),
    "gamma": rgb_profile(SRGB, gamma(2.2)),
    "grey": grey_profile(gamma(1.8)),
}
MODES = {
    "JPEG": {b"RGB ": ["RGB"], b"GRAY": ["L"], b"CMYK": ["CMYK"]},
    "PNG": {b"RGB ": ["RGB", "RGBA", "P"], b"GRAY": ["L", "LA"]},
    "TIFF": {b"RGB ": ["RGB", "RGBA", "P"], b"GRAY": ["L", "LA"], b"CMYK": ["CMYK"]},
    "WEBP": {b"RGB ": ["RGB", "RGBA"]},
}


def embedded(forms, profiles):
    for form, (name, icc) in itertools.product(forms, profiles.items()):
        for mode in MODES[form].get(icc[16:20], []):
            image = picture().convert("RGB" if mode == "P" else mode).convert(mode)
            yield f"{name}-{mode}.{form.lower()}", saved(image, form, icc_profile=icc)


def embedded_by_hand(image, icc):
    """Pillow neither writes nor reads the profile of a GIF or a BMP. The image has a palette."""
    gif = saved(image, "GIF")
    start = 13 + (6 << (gif[10] & 7))
    parts = [b"ICCRGBG1012", *(icc[at : at + 255] for at in range(0, len(icc), 255)), b""]
    extension = b"!\xff" + b"".join(bytes([len(part)]) + part for part in parts)
    rows = plain_rows(np.asarray(image.convert("RGB"))[..., ::-1], 8)
    return {
        "profile.gif": gif[:start] + extension + gif[start:],
        "profile.bmp": bmp(image.size, 24, rows, header=124, profile=icc),
    }
