"""The table and manifest scripts."""

import csv
import json
import os
import statistics
import sys
import xml.etree.ElementTree as xml

from safetensors.numpy import save_file

from programs.harness import PROGRAMS, REPOSITORY, PhotoTest
from programs.weights import resnet_weights


class Scripts(PhotoTest):
    def tables(self, command):
        experiment, *rest = command.split()
        return self.shell(
            *(
                sys.executable,
                "-m",
                "tables",
                experiment,
                "--programs",
                PROGRAMS,
                "--jobs",
                "2",
                *rest,
            ),
            env=os.environ | {"PYTHONPATH": str(REPOSITORY / "scripts")},
        )

    def test_a_table_holds_the_mean_of_its_runs_and_repeats_none(self):
        options = "-- --data list.csv --size 20 --steps 4 --batch 7"
        self.tables(f"identify out --rows ccnn --seeds 1 {options}")
        first = (self.folder / "out/ccnn/seed0/report.json").stat().st_mtime_ns
        text = self.tables(f"identify out --rows ccnn,forest-paper --seeds 2 {options}")
        self.assertEqual((self.folder / "out/ccnn/seed0/report.json").stat().st_mtime_ns, first)
        scores = [
            100 * json.loads(self.read(f"out/ccnn/seed{i}/report.json"))["accuracy"] for i in (0, 1)
        ]
        self.assertIn(
            f"| c-CNN | {statistics.mean(scores):.1f} ± {statistics.stdev(scores):.1f} |", text
        )
        self.assertIn('| -5"\\< |', text)

    def test_the_papers_recipe_takes_options_of_its_own(self):
        rows = "--rows cnn20,cnn20-paper --seeds 1 --paper-options=--steps=3"
        self.tables(f"identify out {rows} -- --data list.csv --epochs 2 --size 20 --batch 1")
        self.assertIn(b"--epochs 2", self.read("out/cnn20/seed0/command.txt"))
        paper = self.read("out/cnn20-paper/seed0/command.txt")
        self.assertIn(b"list.csv --size 20 --batch 1 --steps=3", paper)

    def test_the_frontier_counts_each_width(self):
        options = "-- --data list.csv --size 20 --steps 2 --batch 7"
        text = self.tables(f"frontier out --rows plain12,tree12 --seeds 1 {options}")
        branch = 16 * 16 * 25 * 12 + 4 * 4 * 300 * 12 + 2 * 2 * 108 * 24 + 24 * 50 + 50 * 2
        self.assertRegex(text, rf"\| 12, 12, 24 \| 1 \| [\d,]+ \| {branch / 1e6:.2f} M \|")
        self.assertIn("| 12, 12, 24 | 4 |", text)
        self.assertEqual(len(xml.parse(self.folder / "out/frontier.svg").findall("{*}circle")), 4)

    def test_the_grassmann_tables_come_with_their_figure(self):
        save_file(resnet_weights(), self.folder / "w.safetensors")
        options = "--data list.csv --backbone w.safetensors --layer layer2 --size 40 --cache cache"
        text = self.tables(f"grassmann out --rows gp64,fbp,conv64 --seeds 1 -- {options} --steps 2")
        self.assertIn("| Full bilinear | 8,256 |", text)
        figure = xml.parse(self.folder / "out/accuracy_by_size.svg")
        self.assertEqual(len(figure.findall("{*}circle")), 2)

    def test_the_multi_pie_split_is_the_papers(self):
        names = ["150_01_01_110_00", "151_01_01_051_07", "151_01_01_240_07", "151_02_01_051_07"]
        for name in names:
            (self.folder / f"photos/{name}.png").touch()
        self.shell(
            sys.executable, REPOSITORY / "scripts/face_manifest.py", "multipie", "photos", "m.csv"
        )
        with (self.folder / "m.csv").open() as file:
            rows = [row[1:] for row in csv.reader(file)]
        self.assertEqual(
            rows[1:], [["150", "train", "-90"], ["151", "gallery", "0"], ["151", "test", "90"]]
        )
