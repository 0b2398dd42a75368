"""What follows training: all the data, more classes, the likeliest labels, galleries, stores."""

import shutil

import numpy as np
from PIL import Image
from safetensors.numpy import save_file

from programs.harness import REPOSITORY, PhotoTest
from programs.weights import resnet_weights

MODELS = REPOSITORY / "tests/models/version1"


class InUse(PhotoTest):
    def train(self, options=""):
        save_file(resnet_weights(), self.folder / "w.safetensors")
        backbone = "--backbone w.safetensors --layer layer1 --size 24"
        return self.report(f"grassmann_classify --data list.csv {backbone} --steps 5 {options}")

    def test_train_on_all_holds_nothing_out_and_reports_no_accuracy(self):
        self.write_pairs()
        for command, count in (
            ("ccnn_identify --data list.csv", 40),
            ("grassmann_classify --data photos --size 24", 40),
            ("ccnn_verify --data pairs.csv", 120),
        ):
            report = self.report(f"{command} --train-on-all --steps 2 --out run --overwrite")
            self.assertEqual((report["train_images"], report["test_images"]), (count, 0))
            self.assertFalse([key for key in report if "accuracy" in key])
            self.report(f"predict run/model.safetensors --pair {self.photos[0]} {self.photos[1]}")
            self.check_refused(f"{command} --train-on-all --validation 0.1", 2, "--validation")
        report = self.train("--rank 2 --train-on-all --finetune --finetune-epochs 1")
        self.assertFalse([key for key in report if "accuracy" in key])

    def test_top_and_a_manifest_without_labels(self):
        shutil.copy(MODELS / "gp.safetensors", self.folder)
        (self.folder / "new.csv").write_text("\n".join(["Filename", *self.photos[:3]]))
        found = self.report("predict gp.safetensors new.csv --top 99")["predictions"]
        self.assertEqual([one["path"] for one in found], self.photos[:3])
        for one in found:
            scores = [other["score"] for other in one["top"]]
            self.assertEqual(one["top"][0], {"label": one["label"], "score": one["score"]})
            self.assertEqual(scores, sorted(scores, reverse=True))
            self.assertAlmostEqual(sum(scores), 1, 5)
        (first, *_) = self.report("predict gp.safetensors new.csv --top 1")["predictions"]
        self.assertEqual(len(first["top"]), 1)
        self.check_refused("predict gp.safetensors labels.csv", 1, "labels.csv")
        self.check_refused("predict gp.safetensors photos --split test", 2, "manifest")

    def test_a_class_is_added_from_photos(self):
        self.train("--rank 2 --out run")
        (self.folder / "photos/dots").mkdir()
        rows = self.read("list.csv").decode().splitlines()
        for i in range(6):
            dots = self.random.integers(0, 2, (24, 24, 3), np.uint8) * 255
            Image.fromarray(dots).save(self.folder / f"photos/dots/{i}.png")
            rows.append(f"photos/dots/{i}.png,dots,{'train' if i < 3 else 'test'},")
        (self.folder / "more.csv").write_text("\n".join(rows))
        command = "grassmann_classify --extend run/model.safetensors --data"
        report = self.report(f"{command} more.csv --out more")
        self.assertEqual((report["train_images"], report["test_images"]), (3, 15))
        self.assertEqual(report["files_left_out"], {"of a class that the model has": 28})
        self.assertIn("train again", " ".join(report["warnings"]))
        self.assertEqual((report["new_class_accuracy"], report["old_class_accuracy"]), (1, 1))
        shy = self.report(f"{command} more.csv --out shy --extend-bias -99")
        self.assertEqual(shy["new_class_accuracy"], 0)
        (found,) = self.report("predict more/model.safetensors photos/dots/5.png")["predictions"]
        self.assertEqual(found["label"], "dots")

        (self.folder / "twice.csv").write_text(
            "path,label\nphotos/dots/0.png,x\nphotos/dots/0.png,y"
        )
        self.check_refused(f"{command} twice.csv --out none", 1, "labelled both")
        self.check_refused(f"{command} list.csv --out none", 1, "model lacks", "train again")
        self.check_refused(f"{command} photos --out more", 1, "--overwrite")
        self.check_refused(f"{command} photos --out run --overwrite", 2, "another folder")
        self.check_refused(f"{command} photos --out none --epochs 2", 2, "--epochs")
        self.train("--head lrbp --out run --overwrite")
        self.check_refused(f"{command} photos --out none", 1, "the head gp")
        shutil.copy(MODELS / "tree.safetensors", self.folder / "run/model.safetensors")
        self.check_refused(f"{command} photos --out none", 1, "from grassmann_classify")

    def test_a_gallery_is_embedded_once_for_each_model(self):
        def matched(model, options=""):
            shutil.copy(MODELS / f"{model}.safetensors", self.folder / "model")
            report = self.report(f"predict model {self.photos[3]} --gallery photos {options}")
            return report["gallery_embedded"], report["predictions"]

        count, first = matched("tree")
        self.assertEqual((count, first[0]["match"]), (40, self.photos[3]))
        self.assertEqual(matched("tree"), (0, first))
        Image.new("L", (9, 9)).save(self.folder / self.photos[0])
        self.assertEqual(matched("tree")[0], 1)
        self.assertEqual(matched("gp")[0], 40)
        self.assertEqual(matched("tree", "--cache list.csv"), (40, first))  # It cannot be written.
        self.assertEqual(self.report("grassmann_classify --prune-cache 0")["kept_bytes"], 0)


class Stores(PhotoTest):
    def names(self, query):
        found = self.report(f"grassmann_retrieve query store {query} --top 999")["results"]
        return {one["name"].removeprefix(f"{self.folder}/") for one in found[0]["nearest"]}

    def test_photos_are_replaced_and_removed(self):
        shutil.copy(MODELS / "gp.safetensors", self.folder)
        shutil.copy(self.folder / self.photos[0], self.folder / "query.png")
        self.report("grassmann_retrieve add store photos --model gp.safetensors")
        Image.new("L", (9, 9)).save(self.folder / self.photos[2])
        report = self.report("grassmann_retrieve replace store photos")
        self.assertEqual([report[key] for key in ("added", "removed", "stored")], [1, 1, 40])
        (self.folder / "links").mkdir()
        (self.folder / "links/a.png").symlink_to(self.folder / self.photos[2])
        self.assertEqual(self.report("grassmann_retrieve remove store links")["removed"], 1)
        (self.folder / self.photos[1]).unlink()
        report = self.report(f"grassmann_retrieve remove store {self.photos[1]} photos/0/ phot")
        self.assertEqual((report["removed"], len(report["warnings"])), (20, 1))
        self.assertEqual(self.names("query.png"), set(self.photos[3::2]))
        self.check_refused("grassmann_retrieve remove store", 2, "--label")
        self.assertEqual(self.report("grassmann_retrieve remove store --label 1")["stored"], 0)
        self.assertEqual(self.report("grassmann_retrieve add store query.png")["stored"], 1)

    def test_replacing_keeps_labels_and_drops_what_has_gone_from_the_path(self):
        for name, count in (("a", 3), ("q", 1)):
            np.save(self.folder / f"{name}.npy", self.random.random((count, 4, 5)))
        (self.folder / "labels.csv").write_text("id,label\n0,x\n1,y\n2,z")
        self.report("grassmann_retrieve add store a.npy --rank 2 --labels labels.csv")
        np.save(self.folder / "a.npy", self.random.random((2, 4, 5)))
        self.assertEqual(self.report("grassmann_retrieve replace store a.npy")["removed"], 3)
        (found,) = self.report("grassmann_retrieve query store q.npy")["results"]
        self.assertEqual(sorted(one["label"] for one in found["nearest"]), ["x", "y"])

    def test_a_store_opens_with_a_file_in_its_middle_emptied(self):
        for name in "abcq":
            np.save(self.folder / f"{name}.npy", self.random.random((2, 4, 5)))
        for name in "abc":
            self.report(f"grassmann_retrieve add store {name}.npy --rank 2")
        self.assertEqual(self.report("grassmann_retrieve remove store b.npy c.npy#0")["removed"], 3)
        self.assertEqual(self.names("q.npy"), {"a.npy#0", "a.npy#1", "c.npy#1"})
        report = self.report("grassmann_retrieve add store c.npy")
        self.assertEqual((report["added"], report["stored"]), (1, 4))
