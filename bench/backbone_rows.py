"""The rows on the backbones: making features, and the memory of fine-tuning."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch

import onnx_networks
import torch_backbones
from rows import Inputs, Job, Peer, Ready, Row, Script
from torch_backbones import Weights, random_weights

TITLES = {
    "resnet18": "ResNet-18",
    "resnet50": "ResNet-50",
    "vgg16": "VGG-16",
    "dinov2-small": "DINOv2 small",
    "dinov2-base": "DINOv2 base",
}
BATCH = 4

MakeStep = Callable[[Weights, torch.Tensor], Callable[[], torch.Tensor]]


def normalised(images: torch.Tensor) -> torch.Tensor:
    """From ccnn's (n, height, width, 3) in -1 … 1 to what ImageNet's weights expect."""
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
    return (((images + 1) / 2 - mean) / deviation).permute(0, 3, 1, 2)


def onnx_step(weights: Weights, images: torch.Tensor) -> Callable[[], torch.Tensor]:
    return onnx_networks.backbone(torch_backbones.folded(weights), images).step(images)


def openvino_step(weights: Weights, images: torch.Tensor) -> Callable[[], torch.Tensor]:
    return onnx_networks.backbone(torch_backbones.folded(weights), images).openvino_step(images)


def inference(make_step: MakeStep, batch: int, inputs: Inputs) -> Ready:
    step = make_step(inputs.given(), normalised(inputs.record()["images"][:batch]))
    return Ready(step, step()[0].permute(1, 2, 0))


def backbones(listing: Path, compiles: bool) -> Iterator[Row]:
    def form(name: str, make_step: MakeStep, batch: int) -> Script:
        return Script(f"{name}batch {batch}", partial(inference, make_step, batch), units=batch)

    onnx = [form("", onnx_step, batch) for batch in (1, BATCH)]
    openvino = [form("", openvino_step, batch) for batch in (1, BATCH)]
    pytorch = [form("eager, ", partial(torch_backbones.forward_step, compiled=False), BATCH)]
    if compiles:
        compiled = partial(torch_backbones.forward_step, compiled=True)
        pytorch.append(form("compiled, ", compiled, BATCH))
    for side in (224, 448):
        for name, title in TITLES.items():
            yield Row(
                "backbones",
                f"{title} at {side}",
                Job({"job": "backbone", "side": side, "batch": BATCH, "photos": listing}, BATCH),
                [Peer("ONNX Runtime", onnx), Peer("OpenVINO", openvino), Peer("PyTorch", pytorch)],
                partial(random_weights, name),
                on_request=side > 224 or not name.startswith("resnet"),
                patience=4,
            )


def fine_tuning(layout: torch.memory_format, inputs: Inputs) -> Ready:
    record = inputs.record()
    head = {"fc.weight": record["weight"].flatten(1), "fc.bias": record["bias"]}
    images = normalised(record["images"]).contiguous(memory_format=layout)
    # Copies, since memory that is mapped from a file is not counted.
    weights = {key: value.clone() for key, value in (inputs.given() | head).items()}
    step = torch_backbones.fine_tuning_step(torch_backbones.in_layout(weights, layout), images)
    del weights, record
    return Ready(step, step())


def memory() -> Iterator[Row]:
    side, batch = 224, 12
    forms = [
        Script("channels first", partial(fine_tuning, torch.contiguous_format)),
        Script("channels last", partial(fine_tuning, torch.channels_last)),
    ]
    yield Row(
        "memory",
        f"Memory of fine-tuning ResNet-50 at {side}, batch {batch}",
        Job({"job": "fine_tuning", "side": side, "batch": batch}),
        [Peer("PyTorch", forms)],
        partial(random_weights, "resnet50"),
    )
