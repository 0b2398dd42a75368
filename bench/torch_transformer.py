"""DINOv2 in PyTorch, from weights under timm's keys."""

import math

import torch
from torch.nn import functional

Weights = dict[str, torch.Tensor]

PATCH = 14
HEAD_CHANNELS = 64


def block_names(weights: Weights) -> list[str]:
    return [f"blocks.{i}" for i in range(sum(key.endswith("ls1.gamma") for key in weights))]


def positions(weights: Weights, height: int, width: int) -> torch.Tensor:
    """For so many patches, resized as Hugging Face's transformers does it."""
    learnt = weights["pos_embed"]
    side = math.isqrt(learnt.shape[1])
    grid = learnt[:, 1:].unflatten(1, (side, side)).permute(0, 3, 1, 2)
    resized = functional.interpolate(grid, (height, width), mode="bicubic")
    return torch.cat([learnt[:, :1], resized.flatten(2).mT], 1)


def tokens(weights: Weights, images: torch.Tensor) -> torch.Tensor:
    """As a map (n, channels, 1, 1 + patches)."""

    def affine(name: str) -> tuple[torch.Tensor, torch.Tensor]:
        return weights[f"{name}.weight"], weights[f"{name}.bias"]

    def linear(x: torch.Tensor, name: str) -> torch.Tensor:
        return functional.linear(x, *affine(name))

    def norm(x: torch.Tensor, name: str) -> torch.Tensor:
        return functional.layer_norm(x, x.shape[-1:], *affine(name), 1e-6)

    patches = functional.conv2d(images, *affine("patch_embed.proj"), PATCH)
    x = torch.cat([weights["cls_token"].expand(len(images), -1, -1), patches.flatten(2).mT], 1)
    x = x + positions(weights, *patches.shape[2:])
    for block in block_names(weights):
        projected = linear(norm(x, f"{block}.norm1"), f"{block}.attn.qkv")
        parts = projected.unflatten(2, (3, -1, HEAD_CHANNELS)).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(parts[0], parts[1], parts[2])
        change = linear(mixed.transpose(1, 2).flatten(2), f"{block}.attn.proj")
        x = torch.addcmul(x, weights[f"{block}.ls1.gamma"], change)
        hidden = functional.gelu(linear(norm(x, f"{block}.norm2"), f"{block}.mlp.fc1"))
        x = torch.addcmul(x, weights[f"{block}.ls2.gamma"], linear(hidden, f"{block}.mlp.fc2"))
    return norm(x, "norm").mT.unsqueeze(2)


def random_weights(channels: int) -> Weights:
    weights = {
        "cls_token": torch.randn(1, 1, channels),
        "pos_embed": torch.randn(1, 1 + 37 * 37, channels),
    }

    def add(name: str, *shape: int) -> None:
        scale = math.prod(shape[1:]) ** -0.5
        weights[f"{name}.weight"] = torch.randn(shape) * scale if shape[1:] else torch.ones(shape)
        weights[f"{name}.bias"] = torch.randn(shape[0]) / 10

    add("patch_embed.proj", channels, 3, PATCH, PATCH)
    add("norm", channels)
    for block in (f"blocks.{i}" for i in range(12)):
        for name, to, inputs in (
            ("attn.qkv", 3, 1),
            ("attn.proj", 1, 1),
            ("mlp.fc1", 4, 1),
            ("mlp.fc2", 1, 4),
        ):
            add(f"{block}.{name}", to * channels, inputs * channels)
        for i in (1, 2):
            add(f"{block}.norm{i}", channels)
            weights[f"{block}.ls{i}.gamma"] = torch.rand(channels)
    return weights
