"""Backbone features against PyTorch's: on random weights, and on any that ./run weights fetched."""

import sys

import numpy as np
import torch
from safetensors.numpy import save_file
from safetensors.torch import load_file

from programs.harness import PROGRAMS, REPOSITORY, ProgramTest
from programs.weights import dinov2_as_transformers, dinov2_weights, resnet_weights, vgg_weights

sys.path.append(str(REPOSITORY / "bench"))
from torch_backbones import features  # noqa: E402


def as_timm_names(weights):
    """Of DINOv2, from those of transformers."""
    blocks = sum(key.endswith("scale1.lambda1") for key in weights)
    theirs = {}
    for key, value in dinov2_weights(blocks=blocks).items():
        pieces = dinov2_as_transformers({"cls_token": np.zeros((1, 1, 1))} | {key: value})
        theirs[key] = list(pieces)[-3 if "qkv" in key else -1 :]
    return {key: torch.cat([weights[name] for name in names]) for key, names in theirs.items()}


def backbone_error(test, path, backend, shape):
    """Against PyTorch in double, which for a GPU's backend runs there, on cuDNN."""
    device, probe = ("cuda", "probe_cuda") if backend in ("cuda", "tf32") else ("cpu", "probe")
    images = test.random.uniform(-1, 1, shape).astype(np.float32)
    np.save(test.folder / "images.npy", images)
    test.shell(PROGRAMS / probe, "backbone", backend, path)
    weights = {key: value.double() for key, value in load_file(path, device).items()}
    if "embeddings.cls_token" in weights:
        weights = as_timm_names(weights)
    mean, deviation = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
    pixels = torch.from_numpy(((images + 1) / 2 - mean) / deviation).permute(0, 3, 1, 2)
    expected = features(weights, pixels.to(device)).permute(0, 2, 3, 1).cpu().numpy()
    error = abs(np.load(test.folder / "features.npy") - expected).max() / abs(expected).max()
    print(f"{path.name} on {backend}: {error:.1e}")
    return error


class Backbones(ProgramTest):
    def check(self, path, backend, shape):
        self.assertLess(backbone_error(self, path, backend, shape), 1e-4)

    def test_random_weights(self):
        for name, weights in {
            "resnet18": resnet_weights(),
            "resnet34": resnet_weights((3, 4, 6, 3)),
            "resnet50": resnet_weights((3, 4, 6, 3), bottleneck=True),
            "vgg16": vgg_weights(),
        }.items():
            path = self.folder / f"random-{name}"
            save_file(weights, path)
            self.check(path, "cpu", (2, 117, 130, 3))
            self.check(path, "checking", (1, 33, 32, 3))

    def test_a_random_transformer(self):
        path = self.folder / "random-dinov2"
        save_file(dinov2_weights(channels=192, blocks=3, grid=7), path)
        self.check(path, "cpu", (2, 126, 154, 3))
        self.check(path, "checking", (1, 28, 42, 3))

    def test_pretrained_weights(self):
        paths = sorted(REPOSITORY.glob("weights/*.safetensors"))
        if not paths:
            self.skipTest("./run weights has fetched none")
        for path in paths:
            self.check(path, "cpu", (1, 224, 224, 3))
