"""No picture is both learnt from and scored, in whatever file it comes."""

import csv
import shutil

import numpy as np
from PIL import Image

from programs.harness import REPOSITORY, ProgramTest

TRAIN = "grassmann_classify --size 16 --steps 1 --batch 8"
GP_MODEL = REPOSITORY / "tests/models/version1/gp.safetensors"


def write_ramps(folder):
    """Twenty images whose bytes no library has a say in, for a stored checkpoint to resume on."""
    y, x = np.mgrid[:20, :20]
    for i in range(20):
        path = folder / f"ramps/{i % 2}/{i}.pgm"
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = ((x if i % 2 else y) * (5 + i) + 13 * i) % 256
        path.write_bytes(b"P5 20 20 255\n" + pixels.astype(np.uint8).tobytes())


def write_pairs_of_ramps(folder):
    names = [f"ramps/{i % 2}/{i}.pgm" for i in range(20)]
    rows = [f"{names[i]},{names[i + gap]},{gap - 1}" for i in range(18) for gap in (1, 2)]
    (folder / "pairs.csv").write_text("\n".join(["path1,path2,same", *rows]))


class Splits(ProgramTest):
    def photo(self):
        """Detail at every scale, as in a photograph."""
        layers = (self.random.integers(0, 256, (n, n, 3), np.uint8) for n in (3, 8, 30, 90))
        resized = [np.asarray(Image.fromarray(one).resize((160, 120))) for one in layers]
        return Image.fromarray(np.average(resized, 0, (4, 3, 2, 1)).astype(np.uint8))

    def save(self, image, name, **options):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        image.save(self.folder / name, **options)

    def write_photos(self, folder, count):
        for i in range(count):
            self.save(self.photo(), f"{folder}/{'ab'[i % 2]}/{i}.jpg")

    def rows(self, name):
        with (self.folder / name).open() as file:
            return list(csv.DictReader(file))

    def test_resized_and_saved_again_copies_stay_on_one_side(self):
        for i in range(30):
            photo, name = self.photo(), f"photos/{i % 2}/{i}"
            self.save(photo, f"{name}_whole.png")
            self.save(photo, f"{name}_whole.bmp")
            self.save(photo, f"{name}_poor.jpg", quality=30)
            self.save(photo.resize((64, 48)), f"{name}_small.jpg")
            self.save(photo.resize((224, 224), Image.BILINEAR), f"{name}_square.png")
        report = self.report(f"{TRAIN} --data photos --validation 0.25 --out run")
        rows = self.rows("run/split.csv")
        self.assertEqual(len({(row["path"].rsplit("_", 1)[0], row["split"]) for row in rows}), 30)
        self.assertEqual((report["train_images"], report["test_images"]), (90, 30))
        self.assertEqual(self.report(f"{TRAIN} --data photos --exact-copies")["warnings"], [])

    def test_any_number_of_files_that_differ_only_in_their_metadata_stay_on_one_side(self):
        for i in range(20):
            photo = self.photo()
            for copy in range(7):
                self.save(photo, f"photos/{i % 2}/{i}_{copy}.jpg", comment=f"take {copy}")
        self.report(f"{TRAIN} --data photos --out run")
        rows = self.rows("run/split.csv")
        self.assertEqual(len({(row["path"].rsplit("_", 1)[0], row["split"]) for row in rows}), 20)

    def test_lists_of_splits_beside_class_folders_are_not_passed_over(self):
        self.write_photos("photos", 10)
        (self.folder / "photos/test.txt").write_text("a/0.jpg")
        (self.folder / "photos/train_list.txt").write_text("b/1.jpg")
        self.check_refused(f"{TRAIN} --data photos", 1, "test.txt", "manifest")

    def test_a_run_among_the_class_folders_is_no_class(self):
        self.write_photos("photos", 10)
        command = "ccnn_identify --data photos --size 20 --steps 1 --out photos/run --overwrite"
        self.assertEqual([self.report(command)["classes"] for _ in range(2)], [2, 2])

    def test_pictures_that_only_look_alike_are_no_copies(self):
        scene = np.asarray(self.photo().resize((480, 360)), float)
        stripes = (np.arange(360) // 40 % 2 == 0)[:, None, None]

        def frame(i):  # Of a fixed camera, with sensor noise.
            return scene + self.random.normal(0, 1, scene.shape), "jpg"

        def scratched(i):  # Each at another size, as no series is.
            image = np.array(Image.fromarray(scene.astype(np.uint8)).resize((480 - i, 360)))
            image[10 * i : 10 * i + 2, 100:130] = 255
            return image, "jpg"

        def tinted(i):  # All of one luma.
            return 60 + 99 * stripes + np.ones_like(scene) * [5.87 * i, -2.99 * i, 0], "png"

        for make, count in ((frame, 20), (scratched, 10), (tinted, 10)):
            for i in range(count):
                pixels, kind = make(i)
                image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
                self.save(image, f"{make.__name__}/{i % 2}/{i}.{kind}")
            report = self.report(f"{TRAIN} --data {make.__name__}")
            self.assertEqual((report["test_images"], report["warnings"]), (count // 5, []), make)

    def test_copies_across_given_splits_and_in_a_store_are_counted_and_not_scored(self):
        self.write_photos("photos/train", 6)
        self.write_photos("photos/test", 4)
        shutil.copy(self.folder / "photos/train/a/0.jpg", self.folder / "photos/test/a/same.jpg")
        with Image.open(self.folder / "photos/train/b/1.jpg") as original:
            self.save(original.resize((120, 90)), "photos/test/b/small.jpg")
        report = self.report(f"{TRAIN} --data photos --out run")
        self.assertEqual(report["files_left_out"], {"a copy of one in another split": 2})
        self.assertEqual(len(self.rows("run/predictions.csv")), 4)
        self.report(f"grassmann_retrieve add store photos/train --model {GP_MODEL}")
        self.assertEqual(
            self.report("grassmann_retrieve query store photos/test")["copies_left_out"], 2
        )

    def test_a_gallery_with_splits_gives_the_class(self):
        self.write_photos("photos/train", 2)
        self.write_photos("photos/test", 2)
        self.save(self.photo(), "photos/carol.jpg")
        found = self.report(f"predict {GP_MODEL} photos --gallery photos")["predictions"]
        self.assertEqual([one["label"] for one in found], ["carol", "a", "b", "a", "b"])

    def test_rejection_is_calibrated_only_on_photos_that_the_model_has_not_seen(self):
        self.write_photos("photos", 30)
        self.report(f"{TRAIN} --data photos --out run")
        (self.folder / "photos").rename(self.folder / "moved")
        command = "predict run/model.safetensors moved --reject 0.5"
        report = self.report(f"{command} --calibrate moved")
        self.assertEqual(list(report["files_left_out"].values()), [24])
        rejected = [one["label"] is None for one in report["predictions"]]
        usual = [one["label"] is None for one in self.report(command)["predictions"]]
        self.assertLessEqual(sum(np.not_equal(rejected, usual)), 1)  # One is at the threshold.

    def test_a_runs_lists_read_after_it_has_moved_with_its_photos_or_without(self):
        self.write_photos("project/photos", 10)
        first = self.report(f"{TRAIN} --data project/photos --out project/run")
        shutil.copytree(self.folder / "project/run", self.folder / "alone")
        self.assertEqual(self.report(f"{TRAIN} --data alone/split.csv")["test_images"], 2)
        (self.folder / "project").rename(self.folder / "moved")
        again = self.report(f"{TRAIN} --data moved/run/split.csv")
        self.assertEqual(again["final_loss"], first["final_loss"])
        found = self.report(f"predict {GP_MODEL} moved/run/predictions.csv")
        self.assertEqual(len(found["predictions"]), 2)

    def test_resuming_notices_an_edit_that_keeps_the_size(self):
        write_ramps(self.folder)
        write_pairs_of_ramps(self.folder)
        commands = [
            "ccnn_identify --data ramps --train-on-all --size 20 --steps 2 --resume --out a",
            "ccnn_verify --data pairs.csv --folds 1 --size 20 --steps 2 --resume --out b",
        ]
        for command in commands:
            self.check_refused(f"{command} --stop-after 1", 1, "stopped")
        (self.folder / "ramps/0/0.pgm").write_bytes(self.read("ramps/0/0.pgm")[:-1] + b"!")
        for command in commands:
            self.check_refused(command, 1, "the data")

    def test_a_released_checkpoint_goes_on_with_the_split_that_it_drew(self):
        write_ramps(self.folder)
        shutil.copytree(REPOSITORY / "tests/models/version1/drawn", self.folder / "run")
        command = "ccnn_identify --data ramps --size 20 --model cnn20 --filters 4,4,4 --steps 4"
        command += " --out run --resume"
        self.check_refused(f"{command} --stop-after 3", 1, "resuming at step 2", "step 3 of 4")
        self.report(command)
        tested = [row["path"].rsplit("/")[-1] for row in self.rows("run/predictions.csv")]
        self.assertEqual(tested, ["14.pgm", "2.pgm", "1.pgm", "17.pgm"])

    def test_a_run_that_was_cut_off_as_it_replaced_a_released_one_resumes_as_itself(self):
        write_ramps(self.folder)
        shutil.copytree(REPOSITORY / "tests/models/version1/drawn", self.folder / "run")
        command = "ccnn_identify --data ramps --size 20 --model cnn20 --filters 4,4,4 --steps 4"
        self.report(f"{command} --out whole")
        shutil.copytree(self.folder / "whole", self.folder / "run/new.whole")
        self.report(f"{command} --out run --resume")
        self.assertEqual(self.read("run/split.csv"), self.read("whole/split.csv"))

    def test_a_released_checkpoint_whose_folds_share_images_is_finished_but_not_scored(self):
        write_ramps(self.folder)
        write_pairs_of_ramps(self.folder)
        shutil.copytree(REPOSITORY / "tests/models/version1/folds", self.folder / "run")
        command = "ccnn_verify --data pairs.csv --size 20 --model cnn20 --filters 4,4,4 --steps 4"
        report = self.report(f"{command} --out run --resume")
        self.assertEqual((report["train_images"], "accuracy" in report), (32, False))
        self.report("predict run/model.safetensors --pair ramps/0/0.pgm ramps/1/1.pgm")
