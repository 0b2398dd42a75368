"""A head and a backbone from a user's program, with no edit to the library."""

import os
import subprocess

import numpy as np
from safetensors.numpy import load_file, save_file

from programs.harness import PROGRAMS, PhotoTest
from programs.weights import filters


class Extension(PhotoTest):
    program = "own_parts"

    def command(self, backbone, head):
        return [PROGRAMS / self.program, backbone, head, "m.safetensors", self.photos[1]]

    def check_trains_saves_and_loads(self, backbone, head):
        cache = os.environ | {"XDG_CACHE_HOME": str(self.folder)}
        accuracy, trained, loaded = self.shell(
            *self.command(backbone, head), env=cache
        ).splitlines()
        self.assertGreater(float(accuracy), 0.85)
        self.assertEqual(trained, loaded)
        (found,) = self.report(f"predict m.safetensors {self.photos[1]}")["predictions"]
        self.assertEqual([found["label"], loaded.split()[0]], ["1", "1"])
        self.assertAlmostEqual(found["score"], float(loaded.split()[1]), 4)
        return load_file(self.folder / "m.safetensors")

    def test_own_parts(self):
        weights = {
            "stem.weight": filters(self.random, 8, 3, 3),
            "top.weight": filters(self.random, 12, 8, 3),
            "stem.bias": np.full(8, 0.1, np.float32),
            "top.bias": np.zeros(12, np.float32),
        }
        save_file(weights, self.folder / "w.safetensors")

        with self.subTest("a head, on a backbone from scratch"):
            saved = self.check_trains_saves_and_loads("tiny", "max")
            self.assertEqual(saved["classify.weight"].size, 2 * 12)
        with self.subTest("a head, on a pretrained backbone"):
            self.check_trains_saves_and_loads("w.safetensors", "max")
        with self.subTest("a pretrained backbone, under one of the library's heads"):
            saved = self.check_trains_saves_and_loads("w.safetensors", "fbp")
            np.testing.assert_array_equal(
                saved["features.top.weight"], weights["top.weight"].transpose(0, 2, 3, 1)
            )
        with self.subTest("a tensor that the backbone has no place for"):
            save_file(
                weights | {"extra.weight": weights["top.bias"]}, self.folder / "w.safetensors"
            )
            done = subprocess.run(
                self.command("w.safetensors", "max"),
                cwd=self.folder,
                capture_output=True,
                text=True,
            )
            self.assertIn('"extra.weight" is not part of tiny-pretrained', done.stderr)
