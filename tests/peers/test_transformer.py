"""DINOv2's tokens against the same arithmetic in NumPy, in double."""

import math
import subprocess
from functools import partial

import numpy as np
from safetensors.numpy import save_file

from programs.harness import PROGRAMS, ProgramTest
from programs.weights import (
    dinov2_as_trained,
    dinov2_as_transformers,
    dinov2_as_transformers5,
    dinov2_weights,
)


def cubic_matrix(count, source):
    """Keys's kernel with a = -0.75, and the edge repeated."""
    matrix = np.zeros((count, source))
    for i, centre in enumerate((np.arange(count) + 0.5) * source / count - 0.5):
        for j in range(math.floor(centre) - 1, math.floor(centre) + 3):
            d = abs(j - centre)
            near, far = 1.25 * d**3 - 2.25 * d**2 + 1, -0.75 * (d**3 - 5 * d**2 + 8 * d - 4)
            matrix[i, np.clip(j, 0, source - 1)] += near if d <= 1 else far
    return matrix


def tokens_of(weights, image):
    def linear(x, name):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(x, name):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-6)
        return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    pixels = ((image.astype(float) + 1) / 2 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    height, width = image.shape[0] // 14, image.shape[1] // 14
    patches = pixels.reshape(height, 14, width, 14, 3)
    x = np.einsum("iyjxc,fcyx->ijf", patches, weights["patch_embed.proj.weight"], optimize=True)
    learnt = weights["pos_embed"][0]
    grid = learnt[1:].reshape(5, 5, -1)
    x += np.einsum("ia,jb,abf->ijf", cubic_matrix(height, 5), cubic_matrix(width, 5), grid)
    x = x.reshape(height * width, -1) + weights["patch_embed.proj.bias"]
    x = np.vstack([weights["cls_token"][0] + learnt[0], x])
    for block in (f"blocks.{i}" for i in range(sum("ls1" in key for key in weights))):
        projected = linear(norm(x, f"{block}.norm1"), f"{block}.attn.qkv")
        q, k, v = projected.reshape(len(x), 3, -1, 64).transpose(1, 2, 0, 3)
        odds = np.exp(q @ k.transpose(0, 2, 1) / 8)
        mixed = np.hstack(list(odds / odds.sum(2, keepdims=True) @ v))
        x = x + weights[f"{block}.ls1.gamma"] * linear(mixed, f"{block}.attn.proj")
        hidden = linear(norm(x, f"{block}.norm2"), f"{block}.mlp.fc1")
        hidden *= np.vectorize(math.erfc)(-hidden / 2**0.5) / 2
        x = x + weights[f"{block}.ls2.gamma"] * linear(hidden, f"{block}.mlp.fc2")
    return norm(x, "norm")


class Transformer(ProgramTest):
    def check(self, backend, shape, stored=dict, channels=128, blocks=2):
        weights = dinov2_weights(channels, blocks)
        save_file(stored(weights), self.folder / "w")
        images = self.random.uniform(-1, 1, shape).astype(np.float32)
        np.save(self.folder / "images.npy", images)
        self.shell(PROGRAMS / "probe", "backbone", backend, "w")
        expected = [[tokens_of(weights, image)] for image in images]
        np.testing.assert_allclose(np.load(self.folder / "features.npy"), expected, atol=3e-5)

    def test_fewer_patches_than_it_has_positions_for(self):
        for backend in ("cpu", "checking"):
            self.check(backend, (2, 28, 42, 3))

    def test_more_queries_than_go_through_at_a_time(self):
        self.check("cpu", (1, 14 * 19, 14 * 28, 3))

    def test_the_names_of_transformers(self):
        self.check("cpu", (3, 70, 14, 3), dinov2_as_transformers)
        self.check("cpu", (1, 28, 14, 3), dinov2_as_transformers5)

    def test_the_chunks_of_the_authors_training_code(self):
        for chunk in (12, 3, 1):
            self.check("cpu", (1, 28, 14, 3), partial(dinov2_as_trained, chunk=chunk), 64, 12)

    def test_another_transformer_is_refused_with_what_differs(self):
        weights = dinov2_weights()
        np.save(self.folder / "images.npy", np.zeros((1, 14, 14, 3), np.float32))
        coarse = {"patch_embed.proj.weight": np.zeros((64, 3, 16, 16), np.float32)}
        for cause, other in {
            "register tokens": weights | {"register_tokens": weights["cls_token"]},
            "(64, 3, 16, 16)": weights | coarse,
            "no layer scale": {key: one for key, one in weights.items() if "gamma" not in key},
        }.items():
            save_file(dinov2_as_trained(other, 1), self.folder / "w")
            command = [PROGRAMS / "probe", "backbone", "cpu", "w"]
            done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
            self.assertIn(cause, done.stderr)
