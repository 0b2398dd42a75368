"""The example programs as a user runs them, with NumPy and Pillow as oracles."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

PROGRAMS = Path(os.environ["CCNN_PROGRAMS"])


class ProgramTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.random = np.random.default_rng(0)

    def call(self, command):
        program, *arguments = command.split()
        return subprocess.run(
            [PROGRAMS / program, *arguments, "--threads", "1"],
            cwd=self.folder,
            env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
            capture_output=True,
            text=True,
        )

    def report(self, command):
        done = self.call(command + " --json")
        self.assertEqual(done.returncode, 0, done.stderr)
        return json.loads(done.stdout)

    def check_refused(self, command, status, *parts):
        done = self.call(command)
        self.assertEqual((done.returncode, done.stdout), (status, ""), done.stderr)
        for part in parts:
            self.assertIn(part, done.stderr)


class Pooling(ProgramTest):
    def test_matches_numpy_for_every_kind_of_npy_file(self):
        maps = self.random.random((3, 7, 4, 5)).astype(np.float16)
        left = np.linalg.svd(maps.reshape(3, 7, 20).astype(float))[0][..., :2]
        kinds = [
            ("<f4", "C", 1),
            (">f4", "F", 2),
            ("<f2", "C", 3),
            (">f8", "C", 1),
            ("<f8", "F", 1),
        ]
        for kind, order, version in kinds:
            with (self.folder / "in.npy").open("wb") as file:
                np.lib.format.write_array(file, maps.astype(kind, order=order), (version, 0))
            self.assertEqual(
                self.report("grassmann_pool in.npy u.npy --rank 2")["status"], ["ok"] * 3
            )
            found = np.load(self.folder / "u.npy")
            self.assertEqual(found.dtype, np.float64 if "8" in kind else np.float32)
            np.testing.assert_allclose(abs(found), abs(left), atol=1e-12 if "8" in kind else 1e-5)

    def test_gradient_and_statuses(self):
        np.save(self.folder / "in.npy", [np.diag(d) for d in ([3.0, 2, 1], [2, 1, 1], [0, 0, 0])])
        gradient = np.zeros((3, 3, 2))
        gradient[:, 2, 0] = 1
        np.save(self.folder / "du.npy", gradient)
        for backend in ("cpu", "reference"):
            options = f"--rank 2 --grad du.npy --grad-out da.npy --backend {backend}"
            report = self.report(f"grassmann_pool in.npy u.npy {options}")
            self.assertEqual(report["status"], ["ok", "tied", "rank_deficient"])
            expected = [[0, 0, 1 / 8], [0, 0, 0], [3 / 8, 0, 0]]
            np.testing.assert_allclose(np.load(self.folder / "da.npy")[0], expected, atol=1e-14)

    def test_bad_input_is_refused_and_nothing_is_lost(self):
        maps = self.random.random((3, 4, 5), np.float32)
        np.save(self.folder / "in.npy", maps)
        np.save(self.folder / "flat.npy", maps[0])
        np.save(self.folder / "int.npy", maps.astype(int))
        maps[1, 0, 0] = np.nan
        np.save(self.folder / "nan.npy", maps)
        whole = (self.folder / "in.npy").read_bytes()
        (self.folder / "cut.npy").write_bytes(whole[:-1])
        (self.folder / "huge.npy").write_bytes(
            whole.replace(b"(3, 4, 5), }" + b" " * 11, b"(300000000000, 4, 5), }")
        )
        (self.folder / "u.npy").write_text("earlier")
        for name, cause in [
            ("absent", "No such file"),
            ("flat", "(4, 5)"),
            ("int", "float32"),
            ("nan", "sample 1"),
            ("cut", "cut short"),
            ("huge", "cut short"),
        ]:
            self.check_refused(f"grassmann_pool {name}.npy u.npy --rank 2", 1, f"{name}.npy", cause)
        pool = "grassmann_pool in.npy u.npy"
        self.check_refused(f"{pool} --rank 5", 1, "rank 5", "4 channels", "5 positions")
        self.check_refused(
            f"{pool} --rank 2 --grad in.npy --grad-out da.npy", 1, "(3, 4, 5)", "(3, 4, 2)"
        )
        self.check_refused(f"{pool} --rank 0", 2, "--rank")
        self.check_refused(f"{pool} --grad in.npy", 2, "--grad-out")
        self.check_refused(f"{pool} --rank 2 --backend cuda", 1, "CUDA")
        self.check_refused("grassmann_pool in.npy ./in.npy", 2, "overwrite")
        self.check_refused(
            "grassmann_pool in.npy absent/u.npy --rank 2", 1, "absent/u.npy", "written"
        )
        self.assertEqual((self.folder / "u.npy").read_text(), "earlier")


class Training(ProgramTest):
    def setUp(self):
        super().setUp()
        rows = ["path,label,split,view"]
        modes = [("L", "png"), ("P", "png"), ("RGBA", "png"), ("RGB", "jpg"), ("CMYK", "jpg")]
        for i in range(40):
            side = 22 + i % 7
            wave = np.sin(np.arange(side) + self.random.uniform(0, 7)) * np.ones((side, 1))
            pixels = (wave.T if i % 2 else wave) * 90 + self.random.uniform(100, 150, (side, side))
            mode, extension = modes[i % 5]
            name = f"photos/{i % 2}/{i}.{extension}"
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels.astype(np.uint8)).convert(mode).save(
                self.folder / name, progressive=i > 20
            )
            rows.append(f'{name},{i % 2},{"test" if i >= 28 else "train"},"{-5 * (i % 3)}""<"')
        (self.folder / "list.csv").write_text("\n".join(rows))

    def test_the_tree_learns_from_a_manifest(self):
        report = self.report("ccnn_identify --data list.csv --size 20 --steps 24 --batch 14")
        self.assertGreater(report["accuracy"], 0.9)
        self.assertEqual(
            (report["train_images"], report["test_images"], report["classes"]), (28, 12, 2)
        )
        self.assertEqual(list(report["accuracy_by_view"]), ['-10"<', '-5"<', '0"<'])
        self.assertEqual(len(report["leaf_share"]), 4)
        self.assertAlmostEqual(sum(report["leaf_share"]), 1)

    def test_each_model_and_recipe_runs(self):
        for options, leaves in [
            ("--model cnn20", 1),
            ("--model cnn40", 1),
            ("--recipe paper --depth 4", 8),
        ]:
            report = self.report(
                f"ccnn_identify --data photos --size 20 --steps 2 --batch 5 {options}"
            )
            self.assertEqual(len(report["leaf_share"]), leaves)

    def test_both_heads_learn_from_folders(self):
        for head in ("gp", "fc"):
            report = self.report(
                f"grassmann_classify --data photos --size 16 --epochs 6 --batch 8 --head {head}"
            )
            self.assertGreater(report["accuracy"], 0.85)

    def test_exif_orientations_give_the_upright_picture(self):
        command = "ccnn_identify --size 32 --steps 1 --dropout 0 --model cnn20 --data"
        for orientation in range(1, 9):
            blocks = self.random.integers(
                0, 256, (4, 5), np.uint8
            )  # Flat 8×8 blocks decode exactly.
            exif = Image.Exif()
            exif[0x112] = orientation
            for kind in ("tagged", "upright"):
                (self.folder / kind / str(orientation % 2)).mkdir(parents=True, exist_ok=True)
            name = f"{orientation % 2}/{orientation}"
            tagged = self.folder / f"tagged/{name}.jpg"
            Image.fromarray(blocks.repeat(8, 0).repeat(8, 1)).save(tagged, exif=exif, quality=100)
            with Image.open(tagged) as image:
                ImageOps.exif_transpose(image).save(self.folder / f"upright/{name}.png")
        for seed in range(3):  # Each seed holds out other images.
            losses = [
                self.report(f"{command} {kind} --seed {seed}")["final_loss"]
                for kind in ("tagged", "upright")
            ]
            self.assertEqual(*losses)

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
            "grassmann_classify --data photos --rank 40", 2, "rank 40", "32 channels"
        )
        self.check_refused(
            "grassmann_classify --data photos --size 8 --rank 5", 1, "rank 5", "4 positions"
        )
        for name in ("photos/1/3.jpg", "photos/0/0.png"):
            whole = (self.folder / name).read_bytes()
            (self.folder / name).write_bytes(whole[:-60])
            self.check_refused(tree, 1, name, "cannot be decoded")


if __name__ == "__main__":
    unittest.main()
