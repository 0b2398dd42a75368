"""grassmann_classify on a backbone from a file."""

import os
import re
import shutil

import numpy as np
from PIL import Image
from safetensors.numpy import load_file, save_file

from programs.harness import PhotoTest
from programs.weights import as_transformers_names, dinov2_weights, resnet_weights

COMMAND = "grassmann_classify --data list.csv --backbone w.safetensors --layer layer2 --size 40"


class Pretrained(PhotoTest):
    def setUp(self):
        super().setUp()
        self.weights = resnet_weights()
        save_file(self.weights, self.folder / "w.safetensors")

    def cached(self):
        return len(list(self.folder.glob("ccnn/*/*.npy")))

    def computed(self, command):
        """How many images went through the backbone, by the progress bar and by the files."""
        before, done = self.cached(), self.call(command)
        self.assertEqual(done.returncode, 0, done.stderr)
        shown = re.findall(r"image \d+ of (\d+)", done.stderr)
        self.assertEqual(int(shown[-1]) if shown else 0, self.cached() - before)
        return self.cached() - before

    def test_the_cache_is_keyed_by_weights_images_and_preprocessing(self):
        command = f"{COMMAND} --rank 3 --steps 5"
        self.assertGreater(self.report(command)["accuracy"], 0.9)
        self.assertIn(" 0 MiB still to compute", self.call(f"{command} --seed 1").stderr)
        self.assertEqual(self.cached(), 40)
        self.report(f"{command} --crop 0.9")
        self.assertEqual(self.cached(), 80)
        self.weights["bn1.bias"] += 0.1
        save_file(self.weights, self.folder / "w.safetensors")
        self.report(command)
        self.assertEqual(self.cached(), 120)
        self.report(f"{COMMAND} --head fbp --steps 5")  # Its pooled output is cached too.
        self.assertEqual(self.cached(), 160)

    def test_only_new_and_edited_photos_go_through_the_backbone(self):
        command = f"{COMMAND} --rank 3 --steps 2"
        folders = command.replace("list.csv", "photos")
        self.assertEqual(self.computed(command), 40)
        self.assertEqual(self.computed(folders), 0)  # In another order.
        for i in range(5):
            Image.new("L", (9, 9), i).save(self.folder / f"photos/{i % 2}/2{i}new.bmp")
        self.assertEqual(self.computed(folders), 5)

        edited = self.folder / "photos/0/20new.bmp"
        old = edited.stat()
        Image.new("L", (9, 9), 200).save(edited)
        os.utime(edited, ns=(old.st_atime_ns, old.st_mtime_ns))
        self.assertEqual(edited.stat().st_size, old.st_size)
        self.assertEqual(self.computed(f"{folders} --out pieced"), 1)
        self.report(f"{folders} --out whole --cache other")
        self.assertEqual(
            self.read("pieced/model.safetensors"), self.read("whole/model.safetensors")
        )

    def test_the_cache_keeps_to_its_limit_and_can_be_pruned(self):
        command = f"{COMMAND} --rank 3 --steps 1"
        self.report(command)
        self.assertIn("passes its limit", self.call(f"{command} --crop 0.9 --cache-limit 0").stderr)
        self.assertEqual(self.cached(), 40)
        size = sum(path.stat().st_size for path in self.folder.glob("ccnn/*/*"))
        self.assertEqual(self.report("grassmann_classify --prune-cache 1")["kept_bytes"], size)
        self.assertEqual(self.report("grassmann_classify --prune-cache 0")["removed_bytes"], size)
        self.assertEqual(list((self.folder / "ccnn").iterdir()), [])

    def test_a_backbone_that_is_named_again_takes_the_size_and_rank_of_the_store(self):
        save_file(self.weights, self.folder / "w.safetensors")
        add = "grassmann_retrieve add store --model w.safetensors --layer layer2"
        self.report(f"{add} {self.photos[0]} --size 32 --rank 2")
        self.assertEqual(self.report(f"{add} {self.photos[1]}")["stored"], 2)
        self.check_refused(f"{add} {self.photos[2]} --rank 3", 1, "size 32 and rank 2")

    def test_wrapped_compiled_and_renamed_weights_give_the_same_model(self):
        def stored(rename):
            save_file(
                {rename(key): value for key, value in weights.items()},
                self.folder / "w.safetensors",
            )
            options = "--model w.safetensors --size 32 --layer layer2 --rank 2"
            self.report(f"grassmann_retrieve add store {self.photos[0]} {options}")
            model = self.read("store/extractor.safetensors")
            shutil.rmtree(self.folder / "store")
            return hash(model)

        weights = self.weights | {"fc.bias": np.zeros(3, np.float32)}
        plain = stored(str)
        for prefix in ("module.", "_orig_mod.", "model.", "backbone.", "module._orig_mod.net.0."):
            self.assertEqual(stored(prefix.__add__), plain, prefix)
        self.assertEqual(stored(lambda key: key.replace("layer2.", "layer2._orig_mod.")), plain)
        self.assertEqual(
            stored(lambda key: ("module." if "fc" in key else "module.body.") + key), plain
        )
        self.assertEqual(stored(as_transformers_names), plain)
        self.assertEqual(
            stored(lambda key: as_transformers_names(key).removeprefix("resnet.")), plain
        )

        twice = {
            who + key: value for who in ("student.", "teacher.") for key, value in weights.items()
        }
        save_file(twice, self.folder / "w.safetensors")
        self.check_refused(COMMAND, 1, "teacher.")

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
        tuning = "--finetune --finetune-epochs 3"
        report = self.report(f"{COMMAND} --rank 3 --steps 5 {tuning} --export maps --out run")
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
        tuning = "--finetune --finetune-epochs 1"
        report = self.report(f"{COMMAND} --rank 3 --steps 5 {tuning} --batch 1 --out run")
        self.assertGreater(report["accuracy"], 0.9)
        saved = load_file(self.folder / "run/model.safetensors")
        for name, kept in (("running_var", True), ("bias", False)):
            same = saved[f"features.conv1.norm.{name}"] == self.weights[f"bn1.{name}"]
            self.assertEqual(same.all(), kept)

    def test_the_last_layers_train_behind_a_cache_and_resume_to_the_same_bits(self):
        command = f"{COMMAND} --rank 3 --steps 2 --validation 0.2 --batch 12 --finetune"
        command += " --finetune-from layer2 --finetune-epochs 2"
        report = self.report(f"{command} --out whole")
        self.assertEqual(self.cached(), 80)
        saved = load_file(self.folder / "whole/model.safetensors")
        for block, kept in (("layer1.1", True), ("layer2.0", False)):
            same = saved[f"features.{block}.branch.conv1.norm.bias"]
            self.assertEqual((same == self.weights[f"{block}.bn1.bias"]).all(), kept)
        self.assertIn(b"validation accuracy", self.read("whole/report.html"))
        for stop in (3, 4):
            self.check_refused(f"{command} --out parts --resume --stop-after {stop}", 1, "stopped")
        resumed = self.report(f"{command} --out parts --resume")
        self.assertEqual(resumed["frozen_accuracy"], report["frozen_accuracy"])
        self.assertTrue(
            self.read("parts/model.safetensors") == self.read("whole/model.safetensors")
        )
        self.check_refused(f"{COMMAND} --finetune --finetune-from layer4", 2, "layer1 or layer2")

    def test_a_transformer_stays_frozen_under_each_head(self):
        save_file(dinov2_weights(), self.folder / "w.safetensors")
        for photo in self.photos[1::2]:  # Random weights tell tints apart better than stripes.
            pixels = np.array(Image.open(self.folder / photo).convert("RGB"))
            Image.fromarray(pixels // np.uint8([1, 1, 2])).save(self.folder / photo)
        command = "grassmann_classify --data list.csv --backbone w.safetensors"
        for head in ("fc", "gp", "isqrt"):
            report = self.report(f"{command} --size 42 --steps 20 --head {head} --out {head}")
            found = self.report(f"predict {head}/model.safetensors list.csv --split test")
            right = [one["label"] == str(i % 2) for i, one in enumerate(found["predictions"])]
            self.assertEqual(np.mean(right), report["accuracy"])
            self.assertGreater(report["accuracy"], 0.8, head)
        self.check_refused(f"{command} --finetune", 2, "--finetune is not offered for dinov2")
        self.check_refused(f"{command} --size 40", 2, "multiple of 14", "42")
        for extra, cause in (("reg_token", "registers"), ("dist_token", "not part of")):
            changed = dinov2_weights() | {extra: np.zeros((1, 1, 64), np.float32)}
            save_file(changed, self.folder / "w.safetensors")
            self.check_refused(command, 1, cause)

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
