"""The inputs that the files of tests/models/RELEASE were made from, and how those are packed."""

import json
import shutil
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from programs.weights import resnet_weights

MODELS = Path(__file__).parents[1] / "models"
PHOTOS = [f"photos/{i % 2}/{i}.jpg" for i in range(20)]
WHOLE_BYTES = 1024  # An abridged checkpoint keeps a tensor of up to this size,
SAMPLE_BYTES = 4 * 61  # and this much of a larger one. A prime count makes its rows differ.


def noise(*shape: int) -> np.ndarray:
    """Values in [-1, 1) from integer arithmetic, so that they have the same bits everywhere."""
    i = np.arange(np.prod(shape), dtype=np.int64) % 65521
    return ((i * i * i + 7919 * i) % 65521 % 256 / 128 - 1).astype(np.float32).reshape(shape)


def write_inputs(folder: Path) -> None:
    shutil.copytree(MODELS / "photos", folder / "photos")
    rows = [f"{PHOTOS[i]},{PHOTOS[i + gap]},{gap - 1}" for i in range(18) for gap in (1, 2)]
    (folder / "pairs.csv").write_text("\n".join(["path1,path2,same", *rows]))
    np.save(folder / "maps.npy", noise(20, 6, 9))
    (folder / "labels.txt").write_text("a\nb\n" * 10)
    first_layer = {"features.0.weight": noise(64, 3, 3, 3) / 4, "features.0.bias": noise(64) / 8}
    save_file(first_layer, folder / "vgg.safetensors")


def write_resnet(folder: Path) -> None:
    weights = {
        key: noise(*value.shape) / 16 + (value.ndim == 1 and key.endswith(("weight", "var")))
        for key, value in resnet_weights().items()
        if value.ndim
    }
    save_file(weights, folder / "resnet.safetensors")


def header_of(file: bytes) -> tuple[dict, int]:
    """A safetensors file's header, and where its tensors begin."""
    start = 8 + int.from_bytes(file[:8], "little")
    return json.loads(file[8:start]), start


def extents(header: dict) -> list[tuple[int, int, int]]:
    """Each tensor's offset, its size, and the bytes of it that an abridged file keeps."""
    found = []
    for name, tensor in header.items():
        if name != "__metadata__":
            first, end = tensor["data_offsets"]
            is_cut = tensor["dtype"] == "F32" and end - first > WHOLE_BYTES
            found.append((first, end - first, SAMPLE_BYTES if is_cut else end - first))
    return sorted(found)


def abridged(file: bytes) -> bytes:
    header, start = header_of(file)
    pieces = [file[start + first : start + first + kept] for first, _, kept in extents(header)]
    return file[:start] + b"".join(pieces)


def expanded(file: bytes) -> bytes:
    """A whole safetensors file, in which each tensor that was cut repeats its first values."""
    header, at = header_of(file)
    pieces = [file[:at]]
    for _, size, kept in extents(header):
        pieces.append(np.resize(np.frombuffer(file, np.uint8, kept, at), size).tobytes())
        at += kept
    return b"".join(pieces)
