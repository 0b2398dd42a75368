"""grassmann_classify on a backbone from a file."""

import numpy as np
from safetensors.numpy import load_file, save_file

from programs.harness import PhotoTest
from programs.weights import resnet_weights

COMMAND = "grassmann_classify --data list.csv --backbone w.safetensors --layer layer2 --size 40"


class Pretrained(PhotoTest):
    def setUp(self):
        super().setUp()
        self.weights = resnet_weights()
        save_file(self.weights, self.folder / "w.safetensors")

    def caches(self):
        return len(list((self.folder / "ccnn").iterdir()))

    def test_the_cache_is_keyed_by_weights_images_and_preprocessing(self):
        command = f"{COMMAND} --rank 3 --steps 5"
        self.assertGreater(self.report(command)["accuracy"], 0.9)
        self.assertIn(" 0 MiB still to compute", self.call(f"{command} --seed 1").stderr)
        self.assertEqual(self.caches(), 1)
        self.report(f"{command} --crop 0.9")
        (self.folder / self.photos[0]).write_bytes(self.read(self.photos[2]))
        self.report(command)
        self.weights["bn1.bias"] += 0.1
        save_file(self.weights, self.folder / "w.safetensors")
        self.report(command)
        self.assertEqual(self.caches(), 4)
        self.report(f"{COMMAND} --head fbp --steps 5")  # Its pooled output is cached too.
        self.assertEqual(self.caches(), 5)

    def test_runs_at_the_same_time_share_a_cache(self):
        runs = [self.start(f"{COMMAND} --rank 3 --steps 1 --seed {seed}") for seed in range(3)]
        for run in runs:
            errors = run.communicate()[1]
            self.assertEqual(run.returncode, 0, errors)

    def test_a_run_does_not_resume_on_another_backbone(self):
        options = "--data list.csv --size 40 --rank 2 --steps 1 --out run --resume"
        self.report(f"grassmann_classify {options} --backbone w.safetensors")
        self.check_refused(f"grassmann_classify {options}", 1, "--backbone")

    def test_fine_tuning_moves_the_backbone_and_the_saved_model_predicts_as_tested(self):
        report = self.report(f"{COMMAND} --rank 3 --steps 5 --finetune --export maps --out run")
        saved = load_file(self.folder / "run/model.safetensors")
        moved = saved["features.conv1.weight"] - self.weights["conv1.weight"].transpose(0, 2, 3, 1)
        self.assertTrue(0 < abs(moved).max() < 0.01)
        found = self.report(f"predict run/model.safetensors {' '.join(self.photos[28:])}")
        right = [one["label"] == str(i % 2) for i, one in enumerate(found["predictions"])]
        self.assertEqual(np.mean(right), report["accuracy"])
        distances = np.load(self.folder / "maps/distances.npy")
        np.testing.assert_allclose(distances, distances.T, atol=1e-5)
        self.assertEqual(np.load(self.folder / "maps/singular_values.npy").shape, (12, 3))

    def test_fine_tuning_on_single_images_keeps_the_statistics_and_the_accuracy(self):
        report = self.report(f"{COMMAND} --rank 3 --steps 5 --finetune --batch 1 --out run")
        self.assertGreater(report["accuracy"], 0.9)
        saved = load_file(self.folder / "run/model.safetensors")
        for name, kept in (("running_var", True), ("bias", False)):
            same = saved[f"features.conv1.norm.{name}"] == self.weights[f"bn1.{name}"]
            self.assertEqual(same.all(), kept)

    def test_wrong_weights_are_refused_by_the_name_of_the_tensor(self):
        name = "layer2.0.conv1.weight"
        for change, cause in [
            ({name: None}, "missing"),
            ({name: self.weights[name][:-1]}, "shape"),
            ({name: self.weights[name] * np.nan}, "NaN"),
            ({"layer1.0.se.fc1.weight": self.weights[name]}, "not part of"),
        ]:
            changed = {
                key: value for key, value in (self.weights | change).items() if value is not None
            }
            save_file(changed, self.folder / "w.safetensors")
            self.check_refused(COMMAND, 1, "w.safetensors", *change, cause)
