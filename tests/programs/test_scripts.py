"""The table and manifest scripts."""

import csv
import json
import os
import statistics
import subprocess
import sys
import xml.etree.ElementTree as xml

from safetensors.numpy import save_file

from programs.harness import PROGRAMS, REPOSITORY, PhotoTest
from programs.weights import resnet_weights

ENVIRONMENT = os.environ | {"PYTHONPATH": str(REPOSITORY / "scripts")}


class Scripts(PhotoTest):
    def call_tables(self, command, programs=PROGRAMS):
        experiment, *rest = command.split()
        return subprocess.run(
            [sys.executable, "-m", "tables", experiment, "--programs", programs, "--jobs=2", *rest],
            cwd=self.folder,
            env=ENVIRONMENT,
            capture_output=True,
            text=True,
        )

    def tables(self, *arguments):
        done = self.call_tables(*arguments)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def check_noticed(self, cause, *arguments):
        done = self.call_tables(*arguments)
        self.assertEqual((done.returncode, done.stdout), (1, ""))
        self.assertIn(cause, done.stderr)

    def wrapped_program(self, afterwards=""):
        """Returns a folder for --programs."""
        script = self.folder / "ccnn_identify"
        script.write_text(f'#!/bin/sh\n"{PROGRAMS}/ccnn_identify" "$@" || exit\n{afterwards}\n')
        script.chmod(0o755)
        return self.folder

    def flip_a_bit(self, name):
        """The file keeps its size and its time of modification."""
        path, old = self.folder / name, self.read(name)
        status = path.stat()
        path.write_bytes(old[:-1] + bytes([old[-1] ^ 1]))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    def test_a_table_refuses_the_rows_of_other_code_or_data(self):
        def command(rows, data="photos"):
            return f"identify out --rows {rows} --seeds 1 -- --data {data} --size 20 --steps 2"

        programs = self.wrapped_program()
        self.check_noticed("log.txt ends", command("cnn20", "missing"), programs)
        table = self.tables(command("cnn20"), programs)
        self.flip_a_bit(self.photos[0])
        self.check_noticed("the data changed since", command("ccnn,cnn20"), programs)
        self.assertFalse((self.folder / "out/ccnn").exists())
        self.flip_a_bit(self.photos[0])
        self.assertEqual(self.tables(command("cnn20"), self.wrapped_program()), table)
        self.check_noticed("the code changed since", command("cnn20"), self.wrapped_program("true"))
        (self.folder / "out/cnn20/seed0/report.json").unlink()  # As if it had been stopped.
        self.check_noticed("the code changed since", command("cnn20"), programs)

    def test_a_table_refuses_a_row_whose_data_changed_as_it_ran(self):
        command = "identify out --rows cnn20 --seeds 1 -- --data list.csv --size 20 --steps 2"
        programs, before = self.wrapped_program("echo >> list.csv"), self.read("list.csv")
        self.check_noticed("the data changed while", command, programs)
        (self.folder / "list.csv").write_bytes(before)
        self.check_noticed("are not known", command, programs)

    def test_the_datas_digest_covers_each_way_to_name_a_file(self):
        def digest(options):
            script = "import sys, pathlib, tables.inputs as inputs\n"
            script += "print(inputs.digest_of_data(sys.argv[1:], pathlib.Path('out')))"
            return self.shell(sys.executable, "-c", script, *options.split(), env=ENVIRONMENT)

        self.write_pairs()
        for folder in ("lists", "lfw/Ann", "out"):
            (self.folder / folder).mkdir(parents=True)
        (self.folder / "photos/0/again").symlink_to(self.folder / "photos")
        photo, face, odd = self.photos[0], "lfw/Ann/Ann_0001.jpg", "photos/a,\xe9.png"
        for name, text in {
            face: "pixels",
            odd: "pixels",
            "weights": "numbers",
            "pairs.txt": "1\nAnn 1 2",
            "lists/absolute.csv": f"label;path\n0;{self.folder / photo}",
            "lists/above.csv": f"path\tlabel\n../{photo}\t0",
            "lists/bare.csv": "id,label\n0,0",
            "beside.csv": "path,label\n0\\0.png,0",
        }.items():
            (self.folder / name).write_text(text)
        (self.folder / "wide.csv").write_text('path,label\n"photos/a,e\u0301.png",0', "utf-16")
        for options, name in [
            ("--data photos", photo),
            ("--data=list.csv", "list.csv"),
            ("--data list.csv", self.photos[-1]),
            ("--data lists/absolute.csv", photo),
            ("--data lists/above.csv", photo),
            ("--data lists/bare.csv --image-folder photos/0", photo),
            ("--data beside.csv", photo),
            ("--data wide.csv", odd),
            ("--data pairs.csv", photo),
            ("--data pairs.txt", face),
            ("--data pairs.csv --test-pairs pairs.txt", face),
            ("--data photos --backbone weights", "weights"),
        ]:
            before = digest(options)
            for unrelated in ("out/0.png", "train.log"):
                (self.folder / unrelated).write_text(options)
            self.assertEqual(digest(options), before, options)
            self.flip_a_bit(name)
            self.assertNotEqual(digest(options), before, options)
            self.flip_a_bit(name)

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
        branch = 16 * 16 * 25 * 12 + 4 * 4 * 300 * 24 + 2 * 2 * 216 * 96 + 96 * 50 + 50 * 2
        self.assertRegex(text, rf"\| 12, 24, 96 \| 1 \| [\d,]+ \| {branch / 1e6:.2f} M \|")
        self.assertIn("| 12, 24, 96 | 4 |", text)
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
