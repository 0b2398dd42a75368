"""The programs that train, as a user runs them."""

import csv
import json
import os
import xml.etree.ElementTree as xml

from PIL import Image

from programs.harness import PhotoTest


class Training(PhotoTest):
    def test_the_tree_learns_from_a_manifest(self):
        report = self.report("ccnn_identify --data list.csv --size 20 --steps 24 --batch 14")
        self.assertGreater(report["accuracy"], 0.9)
        self.assertEqual(
            (report["train_images"], report["test_images"], report["classes"]), (28, 12, 2)
        )
        self.assertEqual(list(report["accuracy_by_view"]), ['-10"<', '-5"<', '0"<'])
        self.assertEqual(len(report["leaf_share"]), 4)
        self.assertAlmostEqual(sum(report["leaf_share"]), 1)

    def test_each_model_and_recipe_learns(self):
        for options, leaves in [
            ("--model cnn20", 1),
            ("--model cnn40", 1),
            ("--depth 4", 8),
            ("--leaves 8 --filters 8,8,16", 8),
            ("--model tree", 4),
            ("--model cluster --depth 2", 2),
            ("--model forest", 4),
            ("--model gated", 1),
            ("--model gated --soft", 1),
            ("--model oracle", 4),
            ("--recipe paper --rate 0.02 --dropout 0.1", 4),
            ("--recipe paper --rate 0.02 --dropout 0.1 --model forest", 4),
        ]:
            with self.subTest(options):
                report = self.report(
                    f"ccnn_identify --data list.csv --size 20 --steps 60 --batch 14 {options}"
                )
                self.assertGreater(report["accuracy"], 0.9)  # Chance is 0.5.
                self.assertEqual(len(report["leaf_share"]), leaves)

    def test_every_head_learns_from_folders(self):
        for head in (
            "gp",
            "gp --recipe paper",
            "fc",
            "fbp",
            "cbp-rm",
            "cbp-ts",
            "lrbp",
            "ibp",
            "isqrt",
        ):
            report = self.report(
                f"grassmann_classify --data photos --size 16 --epochs 15 --batch 8 --head {head}"
            )
            self.assertGreater(report["accuracy"], 0.85)

    def test_failures_name_their_cause(self):
        tree = "ccnn_identify --data photos --size 20"
        self.check_refused(
            f"{tree} --recipe paper --rate 1e20 --steps 9", 1, "NaN", "learning rate"
        )
        self.check_refused(f"{tree} --backend cuda", 1, "CUDA")
        self.check_refused(f"{tree} --rate nan", 2, "--rate")
        self.check_refused("ccnn_identify --data photos --size 8", 2, "--size", "20")
        self.check_refused("ccnn_identify --data absent", 1, "absent", "No such file")
        self.check_refused(
            "grassmann_classify --data photos --rank 40", 1, "rank 40", "32 channels"
        )
        self.check_refused(
            "grassmann_classify --data photos --size 8 --rank 5", 1, "rank 5", "4 positions"
        )
        for name in ("photos/1/3.jpg", "photos/0/0.png"):
            whole = (self.folder / name).read_bytes()
            (self.folder / name).write_bytes(whole[:-60])
            self.check_refused(tree, 1, name, "cannot be decoded")

    def test_bad_images_are_skipped_and_counted_only_when_asked(self):
        (self.folder / "photos/1/3.jpg").write_bytes(b"")
        command = "ccnn_identify --data photos --size 20 --steps 1"
        self.check_refused(command, 1, "3.jpg", "empty")
        report = self.report(f"{command} --skip-bad-images")
        self.assertEqual(report["skipped_images"], 1)
        self.assertEqual(report["train_images"] + report["test_images"], 39)

    def test_unseen_people_are_matched_to_a_gallery(self):
        rows = ["path,label,split"]
        for i, path in enumerate(self.photos):
            split = "train" if i < 30 else "gallery" if i < 32 else "test"
            rows.append(f"{path},{'seen' if i < 30 else 'unseen'}{i % 2},{split}")
        (self.folder / "people.csv").write_text("\n".join(rows))
        report = self.report("ccnn_identify --data people.csv --size 20 --steps 30 --batch 15")
        self.assertEqual((report["gallery_images"], report["test_images"]), (2, 8))
        self.assertGreater(report["accuracy"], 0.85)

    def test_verification_reports_each_fold_and_draws_its_pictures(self):
        self.write_pairs()
        command = "ccnn_verify --data pairs.csv --size 20 --crop 1 --batch 16 --folds 2"
        report = self.report(f"{command} --steps 60 --out plain")
        self.assertEqual(len(report["accuracy_by_fold"]), 2)
        self.assertGreater(report["accuracy"], 0.85)
        occluded = self.report(f"{command} --steps 2 --occlude")
        self.assertEqual(occluded["test_images"], 8 * report["test_images"])
        with Image.open(self.folder / "plain/leaves.png") as mosaic:
            self.assertGreater(mosaic.width, 4 * 6 * 20)
        for chart in ("roc.svg", "loss.svg"):
            self.assertTrue(xml.parse(self.folder / "plain" / chart).getroot().tag.endswith("svg"))

    def test_awkward_names_stay_text(self):
        names = ['=SUM(1,2) "a" <b>', os.fsdecode(b"caf\xe9")]
        for old, new in enumerate(names):
            (self.folder / f"photos/{old}").rename(self.folder / "photos" / new)
        command = "ccnn_identify --size 20 --steps 24 --batch 14"
        first = self.report(f"{command} --data photos --out run")
        with (self.folder / "run/split.csv").open() as file:
            self.assertEqual(
                {row["label"] for row in csv.DictReader(file)}, {"'" + names[0], r"b'caf\xe9'"}
            )
        again = self.report(f"{command} --data run/split.csv")
        self.assertEqual(first["final_loss"], again["final_loss"])
        json.loads((self.folder / "run/report.json").read_bytes())
        found = self.report("predict run/model.safetensors photos")["predictions"]
        self.assertEqual({one["label"] for one in found}, {names[0], "caf\ufffd"})
