"""Reads a head's model file, and checks that the module computes what the file does."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from ccnn import _native
from ccnn.nn._saving import agrees_with_file

if TYPE_CHECKING:
    from ccnn.nn._head import GrassmannHead


def load_head(kind: type["GrassmannHead"], path: Path, options: dict[str, Any]) -> "GrassmannHead":
    architecture, names, about, arrays = _native.models().open_model(path)
    refusal = ValueError(
        f"GrassmannHead.load: {path} is not a Grassmann head as this module computes it: on "
        "feature maps, with an orthonormal projection or none, and a subspace for each class; "
        "ccnn.load() applies any model"
    )
    parts = _parts(json.loads(architecture))
    if not about["map_channels"] or "classify.weight" not in arrays or "pooling" not in parts:
        raise refusal
    classifier = parts["classify"]["options"]
    if not {"channels", "rank", "scale"} <= classifier.keys():
        raise refusal
    with torch.random.fork_rng(devices=[]):
        head = kind(
            about["map_channels"],
            len(names),
            channels=int(classifier["channels"]),
            rank=int(classifier["rank"]),
            scale=classifier["scale"] or None,
            channels_last=bool(about["channels_last"]),
            class_token="weigh" in _parts(parts["pooling"]),
            **options,
        )
    head.class_names = names
    for layer, name in ((head.projection, "pooling.reduce"), (head.classifier, "classify")):
        if layer is not None and f"{name}.weight" in arrays:
            weight = torch.from_numpy(arrays[f"{name}.weight"][0])
            layer.set_weight(weight.reshape(layer.weight.shape))
    if not agrees_with_file(head, path):
        raise refusal
    return head


def _parts(layer: dict[str, Any]) -> dict[str, Any]:
    return {part["name"]: part for part in layer.get("parts", [])}
