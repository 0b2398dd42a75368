"""Runs the programs in a scratch folder, on data that the tests make."""

import json
import os
import resource
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np
from PIL import Image

PROGRAMS = Path(os.environ["CCNN_PROGRAMS"])
REPOSITORY = Path(__file__).parents[2]


def memory_cap(megabytes):
    """For `preexec_fn`."""
    return lambda: resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20, megabytes << 20))


class ProgramTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.random = np.random.default_rng(0)

    def start(self, command, launcher=(), **options):
        program, *arguments = command.split()
        process = subprocess.Popen(
            [*launcher, PROGRAMS / program, *arguments, "--threads", "1"],
            cwd=self.folder,
            env=os.environ | {"CUDA_VISIBLE_DEVICES": "", "XDG_CACHE_HOME": str(self.folder)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            **options,
        )
        self.addCleanup(process.terminate)
        return process

    def call(self, command, **options):
        process = self.start(command, **options)
        output = process.communicate(timeout=300)
        return subprocess.CompletedProcess(command, process.returncode, *output)

    def report(self, command, **options):
        done = self.call(command + " --json", **options)
        self.assertEqual(done.returncode, 0, done.stderr)
        return json.loads(done.stdout)

    def check_refused(self, command, status, *parts, **options):
        done = self.call(command, **options)
        self.assertEqual((done.returncode, done.stdout), (status, ""), done.stderr)
        for part in parts:
            self.assertIn(part, done.stderr)

    def shell(self, *words, **options):
        """Any other command, which must succeed. Returns its output."""
        done = subprocess.run(
            words, capture_output=True, text=True, **{"cwd": self.folder} | options
        )
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def enter_folder(self):
        self.addCleanup(os.chdir, Path.cwd())
        os.chdir(self.folder)

    def read(self, name):
        return (self.folder / name).read_bytes()


class PhotoTest(ProgramTest):
    """Has 40 images of noisy stripes, in photos/0 and photos/1 by direction, and list.csv."""

    def setUp(self):
        super().setUp()
        self.photos = []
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
            self.photos.append(name)
            rows.append(f'{name},{i % 2},{"test" if i >= 28 else "train"},"{-5 * (i % 3)}""<"')
        (self.folder / "list.csv").write_text("\n".join(rows))

    def write_pairs(self):
        rows = [
            f"{self.photos[i]},{self.photos[i + gap]},{gap % 2 == 0}"
            for gap in range(1, 5)
            for i in range(30)
        ]
        (self.folder / "pairs.csv").write_text("\n".join(["path1,path2,same", *rows]))
