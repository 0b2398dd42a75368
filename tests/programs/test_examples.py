"""Runs each example, and each whole program of the manual."""

import os

import numpy as np
from PIL import Image
from safetensors.numpy import save_file

from programs.harness import PROGRAMS, REPOSITORY, PhotoTest
from programs.weights import dinov2_weights, resnet_weights

WEIGHTS = "weights/resnet18.safetensors"
TRANSFORMER = "weights/dinov2-base.safetensors"


class PrintingTest(PhotoTest):
    def output_of(self, *command):
        one_thread = {"OMP_NUM_THREADS": "1", "XDG_CACHE_HOME": str(self.folder)}
        return self.shell(PROGRAMS / command[0], *command[1:], env=os.environ | one_thread)

    def figures(self, *command):
        """Each line's first word, with the rest of the last line that starts so."""
        return dict(line.split(maxsplit=1) for line in self.output_of(*command).splitlines())

    def write_weights(self):
        (self.folder / "weights").mkdir()
        save_file(resnet_weights(), self.folder / WEIGHTS)
        save_file(dinov2_weights(), self.folder / TRANSFORMER)


class Examples(PrintingTest):
    def test_each_has_a_test(self):
        for source in (REPOSITORY / "examples").glob("*.cpp"):
            self.assertTrue(hasattr(self, f"test_{source.stem}"), source.name)

    def check_trains(self, program, model):
        self.assertGreater(float(self.figures(program, "photos")["accuracy"]), 0.85)
        found = self.report(f"predict {model} {self.photos[0]} {self.photos[1]}")["predictions"]
        self.assertEqual([one["label"] for one in found], ["0", "1"])

    def test_train_tree(self):
        self.check_trains("train_tree", "tree.safetensors")

    def test_train_pooling(self):
        self.check_trains("train_pooling", "pooling.safetensors")
        self.report("grassmann_retrieve add store photos --model pooling.safetensors")
        (found,) = self.report(f"grassmann_retrieve query store {self.photos[0]}")["results"]
        nearest = found["nearest"][0]
        self.report(
            f"predict pooling.safetensors {self.photos[0]} {nearest['name']} --embeddings e.npy"
        )
        first, second = np.load(self.folder / "e.npy")
        self.assertEqual(nearest["label"], "0")
        self.assertAlmostEqual(first @ second, 1 - nearest["distance"] / 4, 4)

    def test_pretrained(self):
        self.write_weights()
        command = ("pretrained", "photos", WEIGHTS, self.photos[1], "72")
        first = self.figures(*command)
        self.assertGreater(float(first["accuracy"]), 0.85)
        self.assertEqual((first["label"], first["features"]), ("1", "256"))
        again = self.figures(*command)
        self.assertEqual(again["pretrained_run/checkpoint.safetensors:"], "resuming at step 5")
        self.assertEqual(again["probability"], first["probability"])

    def test_custom_layer(self):
        self.assertEqual(self.figures("custom_layer"), {"gradients": "agree", "sharpness": "2"})

    def test_any_backend(self):
        self.assertGreater(float(self.figures("any_backend")["accuracy"]), 0.95)

    # These two compare their results with closed forms, and fail if they differ.
    def test_geometry(self):
        self.assertTrue(self.output_of("geometry"))

    def test_image_sets(self):
        recognised, clustered, *video = self.output_of("image_sets").splitlines()
        for line in (recognised, clustered):
            self.assertGreaterEqual(int(line.split()[1]), 76, line)
        self.assertEqual([line[-1] for line in video], ["2", "6"])

    def test_optimise(self):
        self.assertTrue(self.output_of("optimise"))


class Manual(PrintingTest):
    def run_program(self, name):
        lines = (REPOSITORY / f"tests/manual/{name}.cpp").read_text().splitlines()
        return lines, self.output_of(f"manual_{name}").splitlines()

    def check_gives_the_programs_model(self, name, model, command):
        lines, output = self.run_program(name)
        self.assertLessEqual(len(lines), 15)
        report = self.report(f"{command} --out run")
        self.assertEqual(output[0], f"accuracy {report['accuracy']:.3f}")
        self.assertTrue(self.read(model) == self.read("run/model.safetensors"))

    def keep_few_photos(self):
        for photo in self.photos[6:]:
            (self.folder / photo).unlink()

    def test_photos(self):
        self.write_weights()
        self.keep_few_photos()
        command = f"grassmann_classify --data photos --backbone {TRANSFORMER} --head fc"
        self.check_gives_the_programs_model("photos", "model.safetensors", command)

    def test_in_use(self):
        self.write_weights()
        self.keep_few_photos()
        (self.folder / "new_birds/plain").mkdir(parents=True)
        for name in ("new_birds/plain/1.png", "photo.png"):
            Image.new("RGB", (9, 9), "red").save(self.folder / name)
        output = self.run_program("in_use")[1]
        command = "grassmann_classify --data"
        self.report(f"{command} photos --backbone {TRANSFORMER} --head fc --out run")
        for name in ("predictions.csv", "report.html"):
            self.assertEqual(self.read(name), self.read(f"run/{name}").replace(b'"../', b'"'))
        self.report(f"{command} new_birds --extend run/model.safetensors --out more")
        (found,) = self.report("predict more/model.safetensors photo.png --top 3")["predictions"]
        self.assertEqual(output[:3], [f"{one['label']} {one['score']:.3f}" for one in found["top"]])

    def test_tree(self):
        self.keep_few_photos()
        command = "ccnn_identify --data photos --steps 200"
        self.check_gives_the_programs_model("tree", "tree.safetensors", command)

    def test_pairs(self):
        self.write_pairs()
        report = self.report("ccnn_verify --data pairs.csv --folds 2 --steps 20 --batch 16")
        self.assertEqual(self.run_program("pairs")[1], [f"accuracy {report['accuracy']:.3f}"])

    def test_matrices(self):
        printed = "\n".join(self.run_program("matrices")[1])
        self.assertIn("least cost -57.0000, converged", printed)
        self.assertIn(printed, (REPOSITORY / "docs/guides/matrices.md").read_text())

    def test_readme(self):
        self.assertEqual(self.run_program("readme")[1], [f"{np.pi / 4:.4f}"])

    def test_choosing(self):
        distance, fused, *others = map(float, self.run_program("choosing")[1])
        self.assertLess(distance, 1e-3)
        self.assertEqual(len(others), 2)
        for other in others:
            self.assertAlmostEqual(other, fused, delta=1e-3)
