"""VGG-16, the ResNets and DINOv2 in PyTorch, from weights under timm's and torchvision's keys."""

from collections.abc import Callable

import torch
from torch._inductor import config as inductor
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_weights

import torch_transformer

Weights = dict[str, torch.Tensor]

NORM_FIELDS = ("running_mean", "running_var", "weight", "bias")
VGG_STAGES = ((0, 2, 64), (5, 2, 128), (10, 3, 256), (17, 3, 512), (24, 3, 512))


def convolve(weights: Weights, x: torch.Tensor, conv: str, norm: str, stride: int) -> torch.Tensor:
    """A convolution whose batch norm has been folded in has a bias instead."""
    filters, bias = weights[f"{conv}.weight"], weights.get(f"{conv}.bias")
    x = functional.conv2d(x, filters, bias, stride, filters.shape[2] // 2)
    if bias is not None:
        return x
    mean, variance, scale, shift = (weights[f"{norm}.{field}"] for field in NORM_FIELDS)
    return functional.batch_norm(x, mean, variance, scale, shift, training=scale.requires_grad)


def resnet_blocks(weights: Weights) -> list[tuple[str, int]]:
    """Each block's name and stride."""
    blocks = sorted({key[:8] for key in weights if key.startswith("layer")})
    return [(block, 2 if block.endswith(".0") and block != "layer1.0" else 1) for block in blocks]


def resnet(weights: Weights, x: torch.Tensor) -> torch.Tensor:
    x = functional.max_pool2d(convolve(weights, x, "conv1", "bn1", 2).relu_(), 3, 2, 1)
    depth = 3 if "layer1.0.conv3.weight" in weights else 2
    for block, stride in resnet_blocks(weights):
        branch = x
        for i in range(1, depth + 1):
            own_stride = stride if i == depth - 1 else 1
            branch = convolve(weights, branch, f"{block}.conv{i}", f"{block}.bn{i}", own_stride)
            branch = branch.relu_() if i < depth else branch
        if f"{block}.downsample.0.weight" in weights:
            x = convolve(weights, x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        x = branch.add_(x).relu_()
    return x


def fused_resnet50(weights: Weights, x: torch.Tensor) -> torch.Tensor:
    """From folded weights, with cuDNN adding the bias and the shortcut and applying ReLU."""

    def rectified(
        x: torch.Tensor, conv: str, stride: int = 1, shortcut: torch.Tensor | None = None
    ) -> torch.Tensor:
        filters, bias = weights[f"{conv}.weight"], weights[f"{conv}.bias"]
        step = ([stride] * 2, [filters.shape[2] // 2] * 2, [1, 1], 1)
        if shortcut is None:
            return torch.cudnn_convolution_relu(x, filters, bias, *step)
        return torch.cudnn_convolution_add_relu(x, filters, shortcut, 1, bias, *step)

    x = functional.max_pool2d(rectified(x, "conv1", 2), 3, 2, 1)
    for block, stride in resnet_blocks(weights):
        branch = rectified(rectified(x, f"{block}.conv1"), f"{block}.conv2", stride)
        if block.endswith(".0"):
            x = convolve(weights, x, f"{block}.downsample.0", "", stride)
        x = rectified(branch, f"{block}.conv3", shortcut=x)
    return x


def vgg(weights: Weights, x: torch.Tensor) -> torch.Tensor:
    for index in (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28):
        x = convolve(weights, x, f"features.{index}", "", 1).relu_()
        x = functional.max_pool2d(x, 2) if index in (2, 7, 14, 21) else x
    return x


def features(weights: Weights, images: torch.Tensor) -> torch.Tensor:
    """Up to conv5_3, layer4 or the last norm."""
    if "cls_token" in weights:
        return torch_transformer.tokens(weights, images)
    return (vgg if "features.0.weight" in weights else resnet)(weights, images)


def norm_after(conv: str) -> str:
    return conv.replace("conv", "bn").replace("downsample.0", "downsample.1")


def random_weights(name: str) -> Weights:
    """For "vgg16", "resnet18", "resnet50", "dinov2-small" or "dinov2-base"."""
    torch.manual_seed(0)
    if name.startswith("dinov2"):
        return torch_transformer.random_weights(768 if name.endswith("base") else 384)
    weights: Weights = {}

    def add(conv: str, inputs: int, to: int, kernel: int) -> None:
        scale = (2 / inputs) ** 0.5 / kernel
        weights[f"{conv}.weight"] = torch.randn(to, inputs, kernel, kernel) * scale
        if name == "vgg16":
            weights[f"{conv}.bias"] = torch.full((to,), 0.1)
            return
        for field, centre in zip(NORM_FIELDS, (0, 1, 0.7, 0), strict=True):
            weights[f"{norm_after(conv)}.{field}"] = centre + torch.empty(to).uniform_(-0.2, 0.2)

    if name == "vgg16":
        inputs = 3
        for start, count, to in VGG_STAGES:
            for index in range(start, start + 2 * count, 2):
                add(f"features.{index}", inputs, to, 3)
                inputs = to
        return weights
    add("conv1", 3, inputs := 64, 7)
    for level, count in enumerate((3, 4, 6, 3) if name == "resnet50" else (2, 2, 2, 2)):
        width = 64 << level
        layers = (
            [(width, 1), (width, 3), (4 * width, 1)] if name == "resnet50" else [(width, 3)] * 2
        )
        if inputs != layers[-1][0]:
            add(f"layer{level + 1}.0.downsample.0", inputs, layers[-1][0], 1)
        for block in range(count):
            for index, (to, kernel) in enumerate(layers, 1):
                add(f"layer{level + 1}.{block}.conv{index}", inputs, to, kernel)
                inputs = to
    return weights


def folded(weights: Weights) -> Weights:
    """With each batch norm merged into the filters before it, and a bias."""
    if "cls_token" in weights:
        return weights
    merged: Weights = {}
    for conv in (key.removesuffix(".weight") for key in weights if weights[key].dim() == 4):
        filters, bias = weights[f"{conv}.weight"], weights.get(f"{conv}.bias")
        if bias is None:
            mean, variance, *affine = (weights[f"{norm_after(conv)}.{f}"] for f in NORM_FIELDS)
            filters, bias = fuse_conv_bn_weights(filters, None, mean, variance, 1e-5, *affine)
        merged |= {f"{conv}.weight": filters.detach(), f"{conv}.bias": bias.detach()}
    return merged


def in_layout(weights: Weights, layout: torch.memory_format) -> Weights:
    return {
        key: value.contiguous(memory_format=layout) if value.dim() == 4 else value
        for key, value in weights.items()
    }


def forward_step(
    weights: Weights, images: torch.Tensor, compiled: bool
) -> Callable[[], torch.Tensor]:
    """Compiled, the weights are frozen, which lets oneDNN pack them once and fuse the ReLUs."""
    frozen: Weights = {
        key: torch.nn.Parameter(value, requires_grad=False)
        for key, value in in_layout(folded(weights), torch.channels_last).items()
    }
    forward = torch.compile(features) if compiled else features
    images = images.contiguous(memory_format=torch.channels_last)
    inductor.freezing = compiled

    def step() -> torch.Tensor:
        with torch.no_grad():
            return forward(frozen, images)

    return step


def fine_tuning_step(weights: Weights, images: torch.Tensor) -> Callable[[], torch.Tensor]:
    """As bench/model_steps.hpp has it, with the head under "fc". It gives the logits."""
    learnt = [value.requires_grad_() for key, value in weights.items() if "running" not in key]
    optimiser = torch.optim.SGD(learnt, lr=1e-6, momentum=0.9)
    labels = torch.zeros(len(images), dtype=torch.long)

    def step() -> torch.Tensor:
        optimiser.zero_grad()
        pooled = features(weights, images).mean((2, 3))
        logits = functional.linear(pooled, weights["fc.weight"], weights["fc.bias"])
        torch.autograd.backward(functional.cross_entropy(logits, labels))
        optimiser.step()
        return logits.detach()

    return step
