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


def vgg_weights():
    random = np.random.default_rng(0)
    weights, inputs = {}, 3
    for start, count, to in ((0, 2, 64), (5, 2, 128), (10, 3, 256), (17, 3, 512), (24, 3, 512)):
        for index in range(start, start + 2 * count, 2):
            weights[f"features.{index}.weight"] = filters(random, to, inputs, 3)
            weights[f"features.{index}.bias"] = random.uniform(-0.1, 0.1, to).astype(np.float32)
            inputs = to
    return weights
