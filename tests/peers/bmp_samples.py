"""BMP files with each header, depth and compression."""

import itertools
import struct

import numpy as np

from peers.image_samples import packed

WIDTH, HEIGHT = 21, 13


def bmp(size, bits, pixels, header=40, compression=0, masks=(), profile=b""):
    entry = 3 if header == 12 else 4
    palette = np.random.default_rng(0).bytes(entry << bits) if bits <= 8 else b""
    if header == 12:
        info = struct.pack("<I4H", header, *size, 1, bits)
    else:
        info = struct.pack("<I2i2H2I16x", header, *size, 1, bits, compression, len(pixels))
        info = (info + struct.pack(f"<{len(masks)}I", *masks)).ljust(header, b"\0")
    if profile:
        place = struct.pack("<3I", header + len(palette + pixels), len(profile), 0)
        info = info[:56] + b"DEBM" + info[60:112] + place
    start = 14 + len(info + palette)
    body = info + palette + pixels + profile
    return b"BM" + struct.pack("<3I", 14 + len(body), 0, start) + body


def plain_rows(samples, depth):
    rows = [packed(row, depth) for row in samples[::-1]]
    return b"".join(row + bytes(-len(row) % 4) for row in rows)


def runs(random, bits):
    """Runs, literal stretches and jumps, drawn at random."""
    code = b""
    for y in range(HEIGHT):
        x = 0
        while x < WIDTH:
            count = int(random.integers(1, min(9, WIDTH - x) + 1))
            kind = random.integers(4)
            if kind == 0 and x + count < WIDTH:
                code += bytes([0, 2, count, 0])
            elif kind == 1 and count >= 3:
                literal = random.bytes((count * bits + 7) // 8)
                code += bytes([0, count]) + literal + bytes(len(literal) % 2)
            else:
                code += bytes([count]) + random.bytes(1)
            x += count
            if y % 5 == 1:
                break
        code += b"\0\0"
    return code[:-2] + b"\0\1"


def bmps():
    random = np.random.default_rng(0)
    for header, bits in itertools.product((12, 40, 52, 56, 64, 108, 124), (1, 4, 8, 16, 24, 32)):
        pixels = random.bytes((WIDTH * bits + 31) // 32 * 4 * HEIGHT)
        height = -HEIGHT if header in (52, 108) else HEIGHT
        yield f"{header}-{bits}.bmp", bmp((WIDTH, height), bits, pixels, header)
        for masks in {
            16: [(0xF800, 0x7E0, 0x1F), (0x7C00, 0x3E0, 0x1F)],
            32: [(0xFF000000, 0xFF0000, 0xFF00), (0xFF, 0xFF00, 0xFF0000, 0xFF000000)],
        }.get(bits, []):
            if header >= (56 if len(masks) == 4 else 40):
                file = bmp((WIDTH, height), bits, pixels, header, 3, masks)
                yield f"{header}-{masks[0]:x}.bmp", file
        if header > 12 and bits in (4, 8):
            file = bmp((WIDTH, HEIGHT), bits, runs(random, bits), header, 8 // bits)
            yield f"{header}-{bits}-runs.bmp", file
