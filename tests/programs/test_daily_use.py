"""predict's table, its accuracy and its standard input; and what a run's folder holds."""

import csv
import io
import json
import shutil
import subprocess

import numpy as np
from safetensors.numpy import load_file, save_file

from programs.harness import PROGRAMS, PhotoTest
from programs.weights import resnet_weights

PREDICT = "predict run/model.safetensors"


class TrainedTest(PhotoTest):
    def setUp(self):
        super().setUp()
        self.trained = self.report("ccnn_identify --data list.csv --size 20 --steps 24 --out run")

    def rows(self, name):
        return list(csv.DictReader(io.StringIO(self.read(name).decode())))


class Table(TrainedTest):
    def test_it_has_the_answers_and_reads_back_from_another_folder(self):
        (self.folder / "out").mkdir()
        found = self.report(f"{PREDICT} photos --top 2 --csv out/table.csv")["predictions"]
        rows = self.rows("out/table.csv")
        self.assertEqual(len(rows), 40)
        for row, one in zip(rows, found, strict=True):
            self.assertEqual(row["path"], str(self.folder.resolve() / one["path"]))
            self.assertEqual(row["predicted"], one["label"])
            self.assertAlmostEqual(float(row["score"]), one["score"], 5)
            self.assertEqual(row["label"], one["path"].split("/")[1])
            self.assertEqual(row["correct"], str(int(row["label"] == row["predicted"])))
            self.assertEqual(
                (row["top2"], [int(row["leaf"])]), (one["top"][1]["label"], one["route"])
            )
        again = self.report(f"{PREDICT} out/table.csv")["predictions"]
        self.assertEqual([one["score"] for one in again], [one["score"] for one in found])

    def test_names_stay_text_and_a_file_by_itself_has_no_true_label(self):
        name = '=1+1,"x".png'
        shutil.copy(self.folder / self.photos[0], self.folder / name)
        printed = self.call(f"{PREDICT} {name} {self.photos[1]} --csv -").stdout
        rows = list(csv.DictReader(io.StringIO(printed)))
        self.assertEqual([row["path"] for row in rows], [f"'{name}", self.photos[1]])
        self.assertEqual(list(rows[0]), ["path", "predicted", "score", "leaf", "relative_path"])

    def test_a_gallery_scores_by_the_cosine(self):
        self.report(f"{PREDICT} {self.photos[5]} --gallery photos --csv table.csv")
        (row,) = self.rows("table.csv")
        self.assertEqual((row["predicted"], row["match"]), ("1", self.photos[5]))
        self.assertAlmostEqual(float(row["score"]), 1, 4)

    def test_a_failure_loses_nothing(self):
        before = self.read("list.csv")
        self.check_refused(f"{PREDICT} list.csv --csv list.csv", 2, "would overwrite")
        self.check_refused(f"{PREDICT} photos --csv absent/table.csv", 1, "cannot be written")
        self.check_refused(f"{PREDICT} absent.png --csv list.csv", 1, "absent.png")
        self.check_refused(f"{PREDICT} --csv {self.photos[0]} {self.photos[1]}", 2, "ends in .csv")
        self.check_refused(f"{PREDICT} photos --csv - --json", 2, "name a file")
        self.assertEqual(self.read("list.csv"), before)


class Accuracy(TrainedTest):
    def test_a_manifests_test_split_gives_the_trainings(self):
        report = self.report(f"{PREDICT} list.csv --split test")
        for key in ("accuracy", "mean_class_accuracy"):
            self.assertAlmostEqual(report[key], self.trained[key])
        self.assertEqual(report["scored_images"], 12)
        self.assertNotIn("warnings", report)

    def test_training_images_are_told_apart_and_strange_labels_left_out(self):
        (self.folder / "photos/other").mkdir()
        for photo, folder in ((self.photos[38], "1"), (self.photos[39], "other")):
            shutil.move(self.folder / photo, self.folder / "photos" / folder)
        report = self.report(f"{PREDICT} photos")
        scored = [one for one in report["predictions"] if "other" not in one["path"]]
        right = [one["label"] == one["path"].split("/")[1] for one in scored]
        self.assertEqual([one["correct"] for one in scored], right)
        self.assertAlmostEqual(report["accuracy"], np.mean(right))
        self.assertLess(report["unseen_accuracy"], report["accuracy"])
        self.assertEqual((report["scored_images"], report["unseen_images"]), (39, 11))
        self.assertRegex(" ".join(report["warnings"]), '"other".* trained on 28')

        done = self.call(f"{PREDICT} photos")
        self.assertEqual(len(done.stdout.splitlines()), 40)
        self.assertRegex(done.stderr, rf"accuracy +{100 * np.mean(right):.1f}%")

    def test_an_image_that_finds_itself_in_the_gallery_is_not_unseen(self):
        report = self.report(f"{PREDICT} list.csv --split test --gallery photos")
        self.assertNotIn("unseen_accuracy", report)
        self.assertRegex(report["warnings"][0], "flatters.* 12 .*gallery")

    def test_an_unlabelled_folder_has_none(self):
        shutil.move(self.folder / "photos/0", self.folder / "new")
        self.assertNotIn("label", self.call(f"{PREDICT} new {self.photos[1]}").stderr)
        self.assertEqual(list(self.report(f"{PREDICT} new")), ["predictions"])


class StandardInput(TrainedTest):
    def serve(self, *options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [PROGRAMS / "predict", "run/model.safetensors", "-", *options]
        process = subprocess.Popen(command, cwd=self.folder, encoding="utf-8", **pipes)
        self.addCleanup(process.kill)
        return process

    def test_each_path_is_answered_before_the_next_is_sent(self):
        expected = self.call(f"{PREDICT} {self.photos[0]} {self.photos[1]}").stdout.splitlines()
        process = self.serve("--csv", "table.csv")
        for sent, answer in [
            (f"\ufeff{self.photos[0]}\r\n", expected[0]),
            ("\nabsent photo.png\n", "absent photo.png\t(error)"),
            (f"{self.photos[1]}\n", expected[1]),
        ]:
            print(sent, end="", file=process.stdin, flush=True)
            self.assertEqual(process.stdout.readline(), f"{answer}\n")
        rest, errors = process.communicate(timeout=60)
        self.assertEqual((process.returncode, rest), (1, ""))
        self.assertIn("absent photo.png: cannot be read", errors)
        self.assertEqual([row["path"] for row in self.rows("table.csv")], self.photos[:2])

    def test_json_has_an_object_in_each_line(self):
        process = self.serve("--json", "--skip-bad-images", "--gallery", "photos")
        printed = process.communicate(f"list.txt\n{self.photos[3]}", timeout=60)[0]
        failed, found = map(json.loads, printed.splitlines())
        self.assertEqual((process.returncode, list(failed)), (0, ["path", "error"]))
        self.assertEqual(found["match"], self.photos[3])

    def test_the_table_replaces_nothing_that_is_named_there(self):
        before = self.read("list.csv")
        process = self.serve("--csv", "list.csv")
        process.communicate("list.csv\n", timeout=60)
        self.assertEqual((process.returncode, self.read("list.csv")), (2, before))
        self.check_refused(f"{PREDICT} - photos", 2, "not both")


class BackboneOnce(PhotoTest):
    TRAIN = (
        "grassmann_classify --data list.csv --backbone w.safetensors --layer layer2 --size 40"
        " --rank 3 --steps 4"
    )

    def setUp(self):
        super().setUp()
        save_file(resnet_weights(), self.folder / "w.safetensors")

    def holds_backbone(self, name):
        return any(key.startswith("features.") for key in load_file(self.folder / name))

    def test_a_finished_checkpoint_takes_it_from_the_model(self):
        self.call(f"{self.TRAIN} --out run --stop-after 2")
        self.assertTrue(self.holds_backbone("run/checkpoint.safetensors"))
        self.report(f"{self.TRAIN} --out run --resume")
        self.assertFalse(self.holds_backbone("run/checkpoint.safetensors"))
        model = self.read("run/model.safetensors")
        from_checkpoint = f"predict run/checkpoint.safetensors {self.photos[0]}"
        self.assertEqual(self.report(from_checkpoint), self.report(f"{PREDICT} {self.photos[0]}"))

        weights = load_file(self.folder / "run/model.safetensors")
        (self.folder / "run/model.safetensors").write_bytes(model[:100])
        self.check_refused(from_checkpoint, 1, "put that file back")
        self.report(f"{self.TRAIN} --out run --resume")  # The backbone's own file serves.
        self.assertEqual(self.read("run/model.safetensors"), model)

        weights[min(key for key in weights if key.startswith("features."))] += 1
        save_file(weights, self.folder / "run/model.safetensors")
        self.check_refused(from_checkpoint, 1, "put that file back")

    def test_a_fine_tuned_one_is_never_taken_for_the_pretrained_one(self):
        command = f"{self.TRAIN} --finetune --finetune-epochs 1 --out run --resume"
        self.report(command)
        self.assertFalse(self.holds_backbone("run/checkpoint.safetensors"))
        model = self.read("run/model.safetensors")
        self.report(command)
        self.assertEqual(self.read("run/model.safetensors"), model)
        (self.folder / "run/model.safetensors").unlink()
        self.check_refused(command, 1, "put that file back")
