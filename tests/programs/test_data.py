"""What the programs say of the data that they are given."""

import shutil
import subprocess

import numpy as np
from PIL import Image

from peers.image_samples import END, picture, saved, without_huffman_tables
from programs.harness import PROGRAMS, REPOSITORY, PhotoTest, memory_cap

TRAIN = "grassmann_classify --size 16 --steps 1 --batch 8"
VERIFY = "ccnn_verify --size 20 --steps 1 --batch 8"


class Data(PhotoTest):
    def test_repeated_rows_of_noise_score_as_noise(self):
        rows = ["path,label"]
        for i in range(200):
            Image.fromarray(self.random.integers(0, 256, (8, 8), np.uint8)).save(
                self.folder / f"{i}.png"
            )
            shutil.copy(self.folder / f"{i}.png", self.folder / f"copy{i}.png")
            rows += [f"{name}.png,{i % 2}" for name in (i, i, self.folder / str(i), f"copy{i}")]
        (self.folder / "noise.csv").write_text("\n".join(rows))
        report = self.report("grassmann_classify --data noise.csv --size 8 --head fc --steps 150")
        self.assertLess(report["final_loss"], 0.2)
        self.assertLess(report["accuracy"], 0.75)
        self.assertIn("600 images are a copy", report["warnings"][0])

    def test_the_summary_and_the_report_say_what_was_left_out(self):
        for name in (
            "0/notes.txt",
            "0/.DS_Store",
            "stray.png",
            "zebra/1.dcm",
            "zebra/2.dcm",
            "yak/1.jpg",
        ):
            (self.folder / "photos" / name).parent.mkdir(exist_ok=True)
            (self.folder / "photos" / name).write_text("no image")
        (self.folder / self.photos[1]).unlink()
        self.check_refused(f"{TRAIN} --data photos", 1, "yak/1.jpg", "--skip-bad-images")
        command = f"{TRAIN} --data photos --skip-bad-images"
        report, shown = self.report(command), self.call(command).stderr
        self.assertEqual(report["smallest_class"], {"label": "1", "train_images": 15})
        self.assertEqual(
            report["files_left_out"],
            {
                "cannot be decoded": 1,
                "hidden": 1,
                "not named as an image": 3,
                "outside any class folder": 1,
            },
        )
        for part in (
            "zebra: this class folder yields no image, with 2 files",
            '"yak" yields no image, with 1 file',
        ):
            self.assertIn(part, shown)
            self.assertIn(part, "".join(report["warnings"]))
        for part in ("31 training and 8 test", 'smallest class is "1", with 15', "notes.txt"):
            self.assertIn(part, shown)

    def test_options_name_the_columns_and_the_folder(self):
        rows = [f"{i},{i % 2},{i % 3},{'test' if i > 30 else 'train'}" for i in range(40)]
        (self.folder / "kaggle.csv").write_text("\n".join(["id,class,target,part", *rows]))
        (self.folder / "all").mkdir()
        for name in self.photos:
            shutil.copy(self.folder / name, self.folder / "all")
        shutil.copytree(self.folder / "all", self.folder / "others")
        command = f"{TRAIN} --data kaggle.csv"
        self.check_refused(command, 1, '"class" or "target"', "--label-column")
        self.check_refused(f"{command} --label-column Target", 1, "others", "--image-folder")
        command += " --label-column Target --image-folder all"
        for option in ("", "--split-column part", "--split-column none"):
            report = self.report(f"{command} {option} --out run --overwrite")
            self.assertEqual((report["classes"], report["test_images"]), (3, 9))
            self.assertEqual((self.folder / "run/split.csv").exists(), "none" in option)
        self.check_refused(f"{TRAIN} --data photos --label-column class", 2, "CSV manifest")

    def test_a_model_reads_twelve_bits_of_sixteen_as_it_was_trained_to(self):
        levels = self.random.integers(0, 4096, (24, 24), np.uint16)
        Image.fromarray(levels).save(self.folder / "deep.png")
        for name, shift in (("bright.png", 4), ("dark.png", 8)):
            Image.fromarray((levels >> shift).astype(np.uint8)).save(self.folder / name)
        self.report(f"{TRAIN} --data photos --out run")
        released = REPOSITORY / "tests/models/version1/gp.safetensors"
        for model, twin in (("run/model.safetensors", 1), (released, 2)):
            found = self.report(f"predict {model} deep.png bright.png dark.png")["predictions"]
            self.assertEqual(found[0]["score"], found[twin]["score"])
            self.assertNotEqual(found[1]["score"], found[2]["score"])

    def test_a_model_that_was_made_with_stb_image_takes_libjpegs_pixels(self):
        model = REPOSITORY / "tests/models/version1/gp.safetensors"
        photo = saved(picture(43, 31).convert("RGB"), "JPEG")
        (self.folder / "photo.jpg").write_bytes(photo)
        pixels = subprocess.check_output([PROGRAMS / "decode", "0", "photo.jpg"], cwd=self.folder)
        (self.folder / "same.ppm").write_bytes(b"P6 43 31 255\n" + pixels.split(b"\n", 1)[1])
        (self.folder / "webcam.jpg").write_bytes(without_huffman_tables(photo))
        found = self.report(f"predict {model} photo.jpg same.ppm webcam.jpg")["predictions"]
        self.assertEqual(found[0]["score"], found[1]["score"])
        (self.folder / "cut.jpg").write_bytes(photo[:-40] + END)
        self.check_refused(f"predict {model} cut.jpg", 1, "cut.jpg")

    def test_text_output_keeps_one_line_for_each_image(self):
        label = "a\tb\nc\x1b[2J\u2028"
        (self.folder / "photos/0").rename(self.folder / "photos" / label)
        (self.folder / "photos/1").rename(self.folder / "photos" / (label + "\r"))
        trained = self.call(f"{TRAIN} --data photos --out run")
        predicted = self.call("predict run/model.safetensors photos")
        self.assertEqual([line.count("\t") for line in predicted.stdout.splitlines()], [2] * 40)
        self.assertIn(r"a\tb\nc\x1b[2J", predicted.stdout)
        self.assertIn(
            label, self.report("predict run/model.safetensors photos")["predictions"][0]["label"]
        )
        self.report("grassmann_retrieve add store photos --model run/model.safetensors")
        found = self.call("grassmann_retrieve query store photos --top 1")
        self.assertEqual(sum("photos/" in line for line in found.stdout.splitlines()), 80)
        (self.folder / "photos" / label / "empty.png").touch()
        for done in (trained, predicted, found, self.call("predict run/model.safetensors photos")):
            self.assertNotIn("\x1b", done.stdout + done.stderr)

    def test_a_job_too_large_for_memory_is_refused_with_its_total(self):
        cap = {"preexec_fn": memory_cap(512)}
        self.check_refused(
            "grassmann_classify --data photos --size 4096",
            1,
            "40 images",
            "1.9 GiB",
            "--size",
            **cap,
        )
        self.check_refused(
            "grassmann_classify --data photos --size 600",
            1,
            "a step on 32 images",
            "GiB",
            "--batch",
            **cap,
        )

    def test_the_trial_of_a_steps_memory_changes_nothing(self):
        command = "ccnn_identify --data photos --size 64 --steps 2 --out"
        self.report(f"{command} tried", preexec_fn=memory_cap(400))
        self.report(f"{command} free")
        self.assertEqual(self.read("tried/model.safetensors"), self.read("free/model.safetensors"))

    def test_pairs_are_drawn_from_peoples_folders(self):
        for i, name in enumerate(self.photos):
            (self.folder / f"people/{i % 8}").mkdir(parents=True, exist_ok=True)
            shutil.copy(self.folder / name, self.folder / f"people/{i % 8}")
        report = self.report(f"{VERIFY} --data people")
        self.assertEqual((len(report["accuracy_by_fold"]), report["warnings"]), (4, []))
        self.check_refused(f"{VERIFY} --data photos", 1, "four people")

    def test_one_list_of_pairs_trains_and_another_tests(self):
        for name, first, count in (("train", 0, 20), ("test", 22, 10)):
            rows = [
                f"{self.photos[i]},{self.photos[i + gap]},{gap - 1}.0"
                for gap in (1, 2)
                for i in range(first, first + count)
            ]
            (self.folder / f"{name}.csv").write_text("\n".join(["path1,path2,same", *rows]))
        report = self.report(f"{VERIFY} --data train.csv --test-pairs test.csv")
        self.assertEqual((report["train_images"], report["test_images"]), (40, 20))
        self.check_refused(
            f"{VERIFY} --data train.csv --test-pairs train.csv", 1, "trained and tested"
        )
