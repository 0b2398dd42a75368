"""Random weights under the keys that timm and torchvision use."""

import re

import numpy as np


def filters(random, to, inputs, kernel):
    shape = (to, inputs, kernel, kernel)
    return random.standard_normal(shape, np.float32) * (2 / inputs) ** 0.5 / kernel


def resnet_weights(blocks=(2, 2, 2, 2), bottleneck=False):
    random = np.random.default_rng(0)
    weights = {}

    def add(conv, norm, to, inputs, kernel):
        weights[f"{conv}.weight"] = filters(random, to, inputs, kernel)
        for name, centre in (("weight", 0.7), ("bias", 0), ("running_mean", 0), ("running_var", 1)):
            weights[f"{norm}.{name}"] = centre + random.uniform(-0.2, 0.2, to).astype(np.float32)
        weights[f"{norm}.num_batches_tracked"] = np.array(1)

    add("conv1", "bn1", 64, 3, 7)
    inputs = 64
    for level, count in enumerate(blocks):
        width = 64 << level
        layers = [(width, 1), (width, 3), (4 * width, 1)] if bottleneck else [(width, 3)] * 2
        for block in range(count):
            name = f"layer{level + 1}.{block}"
            if inputs != layers[-1][0]:
                add(f"{name}.downsample.0", f"{name}.downsample.1", layers[-1][0], inputs, 1)
            for index, (to, kernel) in enumerate(layers, 1):
                add(f"{name}.conv{index}", f"{name}.bn{index}", to, inputs, kernel)
                inputs = to
    return weights


def as_transformers_names(key):
    """A ResNet's key in Hugging Face's library."""
    for pattern, replacement in [
        (r"^fc", "classifier.1"),
        (r"^conv1", "resnet.embedder.embedder.convolution"),
        (r"^bn1", "resnet.embedder.embedder.normalization"),
        (r"downsample\.0", "shortcut.convolution"),
        (r"downsample\.1", "shortcut.normalization"),
        (r"conv(\d)", lambda found: f"layer.{int(found[1]) - 1}.convolution"),
        (r"bn(\d)", lambda found: f"layer.{int(found[1]) - 1}.normalization"),
        (r"^layer(\d)", lambda found: f"resnet.encoder.stages.{int(found[1]) - 1}.layers"),
    ]:
        key = re.sub(pattern, replacement, key)
    return key


def dinov2_weights(channels=64, blocks=2, grid=5):
    random = np.random.default_rng(0)

    def normal(*shape):
        return random.standard_normal(shape, np.float32)

    weights = {
        "cls_token": normal(1, 1, channels) / 4,
        "pos_embed": normal(1, 1 + grid**2, channels) / 4,
    }

    def add(name, *shape):
        values = normal(*shape) / int(np.prod(shape[1:])) ** 0.5
        weights[f"{name}.weight"] = values if shape[1:] else 1 + values / 8
        weights[f"{name}.bias"] = normal(shape[0]) / 8

    add("patch_embed.proj", channels, 3, 14, 14)
    add("norm", channels)
    for block in (f"blocks.{i}" for i in range(blocks)):
        add(f"{block}.attn.qkv", 3 * channels, channels)
        add(f"{block}.attn.proj", channels, channels)
        add(f"{block}.mlp.fc1", 4 * channels, channels)
        add(f"{block}.mlp.fc2", channels, 4 * channels)
        for i in (1, 2):
            add(f"{block}.norm{i}", channels)
            weights[f"{block}.ls{i}.gamma"] = normal(channels)
    return weights


def dinov2_as_transformers(weights):
    renamed = {"embeddings.mask_token": weights["cls_token"][0]}
    for key, value in weights.items():
        for pattern, replacement in [
            (r"^cls", "embeddings.cls"),
            (r"^pos_embed", "embeddings.position_embeddings"),
            (r"^patch_embed.proj", "embeddings.patch_embeddings.projection"),
            (r"^norm", "layernorm"),
            (r"^blocks", "encoder.layer"),
            (r"attn.proj", "attention.output.dense"),
            (r"ls(\d).gamma", r"layer_scale\1.lambda1"),
        ]:
            key = re.sub(pattern, replacement, key)
        if "qkv" not in key:
            renamed[key] = value
            continue
        for name, piece in zip(("query", "key", "value"), np.split(value, 3), strict=True):
            renamed[key.replace("attn.qkv", f"attention.attention.{name}")] = piece
    return renamed


def dinov2_as_transformers5(weights):
    """The state_dict() of a Dinov2ForImageClassification."""
    renamed = {"classifier.weight": weights["pos_embed"][0]}
    for key, value in dinov2_as_transformers(weights).items():
        key = re.sub(r"attention\.(query|key|value)", lambda name: f"{name[1][0]}_proj", key)
        key = key.replace("output.dense", "o_proj")
        renamed[f"dinov2.{key}"] = value
    return renamed


def dinov2_as_trained(weights, chunk):
    """The teacher that the authors' training code saves, with `chunk` blocks in each chunk."""
    renamed = {f"{head}_head.mlp.0.bias": weights["norm.bias"] for head in ("dino", "ibot")}
    for key, value in (weights | {"mask_token": weights["cls_token"][0]}).items():
        key = re.sub(r"(?<=^blocks\.)\d+", lambda i: f"{int(i[0]) // chunk}.{i[0]}", key)
        renamed[f"backbone.{key}"] = value
    return renamed


def vgg_weights():
    random = np.random.default_rng(0)
    weights, inputs = {}, 3
    for start, count, to in ((0, 2, 64), (5, 2, 128), (10, 3, 256), (17, 3, 512), (24, 3, 512)):
        for index in range(start, start + 2 * count, 2):
            weights[f"features.{index}.weight"] = filters(random, to, inputs, 3)
            weights[f"features.{index}.bias"] = random.uniform(-0.1, 0.1, to).astype(np.float32)
            inputs = to
    return weights
