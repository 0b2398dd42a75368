"""The tree paper's other systems, in bench/yardsticks. For ./run test pytorch."""

import json
import os
import sys

import numpy as np
from PIL import Image

from programs.harness import REPOSITORY, PhotoTest

sys.path.append(str(REPOSITORY / "bench"))
from yardsticks.descriptors import dense_lbp  # noqa: E402
from yardsticks.features import GAUSSIANS, STEP, PatchMixture  # noqa: E402


class Yardsticks(PhotoTest):
    def accuracy(self, command):
        self.shell(
            *(sys.executable, "-m", "yardsticks", *command.split(), "--out", "out"),
            *("--exporter", REPOSITORY / "build/bench/bin/export_crops", "--threads", "1"),
            env=os.environ | {"PYTHONPATH": str(REPOSITORY / "bench")},
        )
        return json.loads(self.read("out/report.json"))["accuracy"]

    def test_each_system_tells_two_patterns_apart(self):
        self.write_pairs()
        # A Fisher vector sees how patches differ from their Gaussian's mean, which stripes do not.
        common = self.random.uniform(60, 190, (32, 32))
        patterns = common + self.random.normal(0, 15, (2, 32, 32))
        for index, name in enumerate(self.photos):
            pixels = patterns[index % 2] + self.random.normal(0, 5, (32, 32))
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(self.folder / name)
        commands = [
            r"identify --data list.csv --model fip20 --steps 30 --frontal /[01]\.png",
            "identify --data list.csv --model fisher",
            *(f"verify --data pairs.csv --folds 2 --model {m}" for m in ("hdlbp", "fisher", "pem")),
        ]
        for command in commands:
            with self.subTest(command):
                self.assertGreater(self.accuracy(command), 0.9)  # Chance is 0.5.

    def test_a_fisher_vector_is_the_gradient_of_the_log_likelihood(self):
        described = dense_lbp(self.random.integers(0, 256, (30, 32, 32), np.uint8), STEP)
        patches = PatchMixture(described, 32, "diag", self.random)
        roots = patches.fisher_vectors(described[:1]).reshape(GAUSSIANS, 2, -1)
        found = (roots * np.abs(roots))[:, 0, 0]

        mixture, points = patches.mixture, patches.points(described[:1])[0].astype(float)
        means = mixture.means_.astype(float)

        def likelihood(gaussian, step):
            mixture.means_ = means.copy()
            mixture.means_[gaussian, 0] += step
            return mixture.score_samples(points).sum()

        slopes = np.array([likelihood(k, 1e-6) - likelihood(k, -1e-6) for k in range(GAUSSIANS)])
        exact = slopes * np.sqrt(mixture.covariances_[:, 0] / mixture.weights_)
        np.testing.assert_allclose(
            found / np.linalg.norm(found), exact / np.linalg.norm(exact), atol=1e-3
        )
