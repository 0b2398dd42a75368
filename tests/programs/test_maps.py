"""Heads on npy files of feature maps and tokens, in either layout."""

import numpy as np
from safetensors.numpy import load_file

from programs.harness import ProgramTest

TRAIN = "grassmann_classify --labels labels.txt --rank 2 --channels 8 --steps 20"


class Maps(ProgramTest):
    """Each of five classes has a plane of its own among 12 channels."""

    def setUp(self):
        super().setUp()
        self.labels = np.arange(100) % 5
        planes = self.random.standard_normal((5, 2, 12))
        self.tokens = self.random.standard_normal((100, 50, 2)) @ planes[self.labels]
        self.tokens = (self.tokens + self.random.normal(0, 0.3, (100, 50, 12))).astype("f")
        self.save("tokens", self.tokens)
        self.write_labels("labels.txt", self.labels)

    def save(self, name, array):
        np.save(self.folder / f"{name}.npy", array)

    def write_labels(self, name, lines):
        (self.folder / name).write_text("".join(f"{line}\n" for line in lines))

    def predicted(self, command):
        return [one["label"] for one in self.report(f"predict {command}")["predictions"]]

    def test_every_layout_gives_the_same_model(self):
        first = self.tokens.transpose(0, 2, 1)
        self.save("first", np.ascontiguousarray(first))
        self.save("grid", self.tokens.reshape(100, 5, 10, 12).astype(float))
        self.save("fortran", np.asfortranarray(first.reshape(100, 12, 10, 5)))
        models = set()
        for name in ("tokens", "first", "grid", "fortran"):
            data = f"{name}.npy" + " --channels-last" * (name in ("tokens", "grid"))
            self.assertEqual(self.report(f"{TRAIN} --data {data} --out {name}")["accuracy"], 1)
            tensors = load_file(self.folder / f"{name}/model.safetensors")
            models.add(b"".join(tensors[key].tobytes() for key in sorted(tensors)))
            found = self.predicted(f"tokens/model.safetensors {data}")
            self.assertEqual(found, [str(label) for label in self.labels])
        self.assertEqual(len(models), 1)
        for data in ("tokens.npy", "first.npy"):
            self.assertEqual(self.predicted(f"first/model.safetensors {data}"), found)
        wrong = "predict tokens/model.safetensors tokens.npy --channels-first"
        self.check_refused(wrong, 1, "--channels-last")
        self.check_refused("predict tokens/model.safetensors a.jpg", 1, "feature maps")

    def test_the_order_is_asked_for_where_the_shape_leaves_it_in_doubt(self):
        for command in (
            f"{TRAIN} --data tokens.npy",
            "grassmann_pool tokens.npy u.npy --rank 2",
            "grassmann_retrieve add store tokens.npy --rank 2",
        ):
            self.check_refused(command, 1, "--channels-last", "--channels-first")
            errors = self.call(f"{command} --channels-first").stderr
            self.assertIn("100 maps of 50 channels at 12 positions", errors)
            errors = self.call(f"{command.replace('store', 'other')} --channels-last").stderr
            self.assertIn("100 maps of 12 channels at 50 positions", errors)
        doubtful = [(197, 768), (256, 384), (257, 1024), (256, 1024), (64, 64), (7, 7, 96)]
        doubtful += [(201, 768), (77, 512), (128, 768), (14, 20, 256)]
        for shape in [*doubtful, (64, 196), (512, 49), (64, 30), (96, 7, 7), (3, 20)]:
            self.save("maps", np.ones((1, *shape), "f"))
            done = self.call("grassmann_pool maps.npy u.npy --rank 1")
            self.assertEqual(done.returncode, int(shape in doubtful), shape)

    def test_a_model_knows_its_order_when_the_shape_cannot_tell(self):
        self.save("last", self.tokens[:, :12])
        self.save("first", self.tokens[:, :12].transpose(0, 2, 1))
        self.report(f"{TRAIN} --data last.npy --channels-last --out run")
        for data in ("last.npy", "first.npy --channels-first"):
            found = self.predicted(f"run/model.safetensors {data}")
            self.assertEqual(found, [str(label) for label in self.labels])

    def test_pooling_channels_last_gives_the_gradient_in_that_layout(self):
        self.save("first", np.ascontiguousarray(self.tokens.transpose(0, 2, 1)))
        self.save("du", self.random.standard_normal((100, 12, 2)))
        for name, layout in (("first", ""), ("tokens", "--channels-last")):
            options = f"--rank 2 --grad du.npy --grad-out d{name}.npy {layout}"
            self.report(f"grassmann_pool {name}.npy u{name}.npy {options}")
        self.assertEqual(self.read("ufirst.npy"), self.read("utokens.npy"))
        first, last = (np.load(self.folder / f"d{name}.npy") for name in ("first", "tokens"))
        np.testing.assert_array_equal(first.transpose(0, 2, 1), last)

    def test_a_table_of_labels_gives_the_splits_and_a_drawn_split_reads_back(self):
        command = f"{TRAIN} --data tokens.npy --channels-last"
        self.report(f"{command} --out drawn")
        self.report(f"{command.replace('labels.txt', 'drawn/split.csv')} --out given --seed 0")
        self.assertEqual(self.read("drawn/model.safetensors"), self.read("given/model.safetensors"))
        again = command.replace("labels.txt", "drawn/split.csv")
        self.report(f"{again} --out drawn --overwrite")
        self.assertTrue((self.folder / "drawn/split.csv").exists())
        rows = [
            f"{n};{label};{'Test' if n < 7 else 'train'}" for n, label in enumerate(self.labels)
        ]
        self.write_labels("labels.txt", ["id;Label;split", *rows])
        self.assertEqual(self.report(command)["test_images"], 7)

    def test_labels_as_people_save_them(self):
        command = "grassmann_classify --data tokens.npy --channels-last --head fc --steps 1"
        names = [("target", "a, b")[n % 2] for n in range(100)]
        quoted = [f'"{name}"' for name in names[1:]]
        for name, lines in (
            ("plain.txt", names),
            ("bare.csv", ['"a, b"', *quoted]),
            ("titled.csv", ["My birds", "", "label", '"a, b"', *quoted]),
        ):
            self.write_labels(name, lines)
            self.report(f"{command} --labels {name} --out run --overwrite")
            (found, *_) = self.report(
                "predict run/model.safetensors tokens.npy --channels-last --top 9"
            )["predictions"]
            self.assertEqual({one["label"] for one in found["top"]}, set(names), name)
        self.write_labels("two.txt", [f"{label}\ttrain" for label in self.labels])
        self.check_refused(f"{command} --labels two.txt", 1, "no header")

    def test_the_class_token_is_centred_and_the_patches_are_weighed_by_it(self):
        command = "grassmann_classify --data tokens.npy --channels-last --labels labels.txt"
        command += " --class-token --train-on-all --steps 1"
        self.report(f"{command} --head fc --out fc")
        self.report(f"{command} --rank 2 --out gp")
        first = self.tokens[:, 0]
        shift = load_file(self.folder / "fc/model.safetensors")["pooling.centre.shift"]
        np.testing.assert_allclose(shift, -first.mean(0), atol=1e-5)

        self.report("predict gp/model.safetensors tokens.npy --channels-last --embeddings e.npy")
        units = self.tokens / np.linalg.norm(self.tokens, axis=2, keepdims=True)
        weights = (units @ units[:, 0, :, None]) ** 2
        weights[:, 0] = 8
        bases = np.linalg.svd(weights * self.tokens)[2][:, :2]
        expected = ((bases[0] @ bases.transpose(0, 2, 1)) ** 2).sum((1, 2)) / 2
        embeddings = np.load(self.folder / "e.npy")
        np.testing.assert_allclose(embeddings @ embeddings[0], expected, atol=1e-3)

    def test_classes_are_added_one_after_another_and_the_old_weights_stay(self):
        vectors = self.random.standard_normal((5, 12))[self.labels] + self.tokens[:, 0] / 9 + 3
        for head, data in (("gp --rank 2", self.tokens), ("fc", vectors)):
            self.save("all", data)
            self.save("old", data[self.labels < 3])
            self.write_labels("old.txt", self.labels[self.labels < 3])
            options = "--channels-last --overwrite --out"
            self.report(
                f"grassmann_classify --data old.npy --labels old.txt --head {head} {options} 2"
            )
            for label in (3, 4):
                self.save("new", data[self.labels == label][:3])
                self.write_labels("new.txt", [label] * 3)
                command = f"grassmann_classify --extend {label - 1}/model.safetensors"
                command += f" --data new.npy --labels new.txt {options} {label}"
                self.assertEqual(self.report(command)["added_classes"], [str(label)])
            found = self.predicted("4/model.safetensors all.npy --channels-last")
            self.assertGreater(np.mean(np.array(found, int) == self.labels), 0.95, head)
            old, new = (load_file(self.folder / f"{n}/model.safetensors") for n in (2, 4))
            np.testing.assert_array_equal(new["classify.weight"][:3], old["classify.weight"])

    def test_rejection_passes_about_the_fraction_of_known_maps_and_no_strange_one(self):
        self.report(f"{TRAIN} --data tokens.npy --channels-last --out run")
        self.report(f"{TRAIN} --data tokens.npy --channels-last --out all --train-on-all")
        self.save("strange", self.random.standard_normal((20, 9, 12)))
        model, options = "run/model.safetensors", "--channels-last --reject"
        self.assertEqual(set(self.predicted(f"{model} strange.npy {options} 0.05")), {None})
        self.assertTrue(25 < self.predicted(f"{model} tokens.npy {options} 0.5").count(None) < 75)
        command = f"all/model.safetensors tokens.npy {options} 0.3"
        self.check_refused(f"predict {command}", 1, "--calibrate")
        self.check_refused(f"predict {command} --calibrate tokens.npy", 1, "trained on this")
        self.save("new", self.tokens + 0.01)
        command = f"all/model.safetensors new.npy {options} 0.3 --calibrate new.npy"
        self.assertEqual(self.predicted(command).count(None), 29)

    def test_bad_input_is_refused_by_its_cause(self):
        command = f"{TRAIN} --data tokens.npy --channels-last"
        self.check_refused("grassmann_classify --data tokens.npy", 2, "--labels")
        self.check_refused(f"{command} --size 30", 2, "--size", "only for images")
        self.write_labels("labels.txt", self.labels[1:])
        self.check_refused(command, 1, "99 labels for the 100 maps")
        self.write_labels("short.csv", ["label", *self.labels[1:]])
        add = "grassmann_retrieve add store tokens.npy --channels-last --labels short.csv"
        self.check_refused(add, 1, "99 labels for the 100 maps")
        self.tokens[42, 3, 1] = np.nan
        self.save("tokens", self.tokens)
        self.check_refused(command, 1, "sample 42", "NaN")
