"""No program loses a file: not on a full disk, not by overwriting a run, and not by writing over
its own input."""

import itertools
import os
import resource
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image
from safetensors.numpy import save_file

from programs.harness import REPOSITORY, PhotoTest
from programs.weights import resnet_weights

IDENTIFY = "ccnn_identify --data photos --size 20 --batch 6"
VERIFY = "ccnn_verify --data pairs.csv --size 20 --batch 6"
ON_MAPS = "grassmann_classify --data maps.npy --labels labels.txt --rank 2 --channels 4 --steps 2"
POOL = "grassmann_pool maps.npy u.npy --rank 2 --grad du.npy --grad-out"

Contents = dict[str, bytes]


class OutputTest(PhotoTest):
    def setUp(self) -> None:
        super().setUp()
        self.write_pairs()
        np.save(self.folder / "maps.npy", self.random.random((6, 5, 9), np.float32))
        np.save(self.folder / "du.npy", self.random.random((6, 5, 2), np.float32))
        (self.folder / "labels.txt").write_text("a\nb\n" * 3)
        (self.folder / "new.txt").write_text("c\n" * 6)
        shutil.copy(REPOSITORY / "tests/models/version1/gp.safetensors", self.folder)

    def contents(self, name: str = "") -> Contents:
        """Without a run that is aside."""
        return {
            str(path.relative_to(self.folder / name)): path.read_bytes()
            for path in (self.folder / name).rglob("*")
            if path.is_file() and "new.partial" not in path.parts
        }

    def check_same(self, found: Contents, expected: Contents) -> None:
        self.assertEqual([n for n in found | expected if found.get(n) != expected.get(n)], [])

    def check_same_run(self, found: Contents, expected: Contents) -> None:
        """Reports and checkpoints hold times."""
        self.assertEqual(set(found), set(expected))
        timed = ("report.json", "checkpoint.safetensors")
        self.check_same(found, expected | {n: found[n] for n in found if n.endswith(timed)})


class FullDisk(OutputTest):
    library: Path

    @classmethod
    def setUpClass(cls) -> None:
        scratch = tempfile.TemporaryDirectory()
        cls.addClassCleanup(scratch.cleanup)
        cls.library = Path(scratch.name) / "full_disk.so"
        source = Path(__file__).with_name("full_disk.cpp")
        compiler = [os.environ.get("CXX", "c++"), "-std=c++20", "-shared", "-fPIC"]
        subprocess.run([*compiler, source, "-o", cls.library, "-ldl"], check=True)

    def fail_each_write(self, command: str, out: str, check: Callable[[Contents], None]) -> None:
        """Runs the command once for each of its writes, which fails, and then calls check() with
        what the folder `out` held at the start. It leaves what an unbroken run does."""
        before = self.contents(out)
        for failing in itertools.count():
            launcher = ["env", f"LD_PRELOAD={self.library}", f"CCNN_FAILING_WRITE={failing}"]
            done = self.call(command, launcher=launcher)
            if "[the disk is full]" not in done.stderr:
                self.assertEqual((done.returncode, failing > 2), (0, True), done.stderr)
                return
            with self.subTest(command, failing=failing, errors=done.stderr):
                self.assertEqual(done.returncode, 1)
                self.assertRegex(done.stderr, "error: .*No space left on device")
                self.assertEqual([name for name in self.contents() if ".partial" in name], [])
                check(before)
            shutil.rmtree(self.folder / out, ignore_errors=True)
            for name, data in before.items():
                (self.folder / out / name).parent.mkdir(parents=True, exist_ok=True)
                (self.folder / out / name).write_bytes(data)

    def check_nothing_changes(self, command: str, out: str) -> None:
        self.fail_each_write(command, out, lambda old: self.check_same(self.contents(out), old))

    def check_overwriting(self, command: str) -> None:
        self.report(f"{command} --out whole")

        def check(before: Contents) -> None:
            if not (self.folder / "run/new.whole").exists():
                return self.check_same(self.contents("run"), before)
            self.check_refused(f"{command} --out run", 1, "another run")  # It moves the rest in.
            return self.check_same_run(self.contents("run"), self.contents("whole"))

        self.fail_each_write(f"{command} --out run --overwrite", "run", check)
        self.check_same_run(self.contents("run"), self.contents("whole"))

    def test_a_run_that_replaces_one_with_folds(self) -> None:
        self.report(f"{VERIFY} --steps 1 --folds 1 --out run")
        self.check_overwriting(f"{IDENTIFY} --steps 2 --leaves 2")

    def test_a_run_with_folds_that_replaces_another(self) -> None:
        self.report(f"{ON_MAPS} --out run")
        self.check_overwriting(f"{VERIFY} --steps 1 --folds 2 --leaves 2")

    def test_adding_classes(self) -> None:
        self.report(f"{ON_MAPS} --out run")
        shutil.copy(self.folder / "run/model.safetensors", self.folder)
        extend = "grassmann_classify --extend model.safetensors --data maps.npy --labels new.txt"
        self.check_overwriting(extend)

    def test_a_run_goes_on_from_its_checkpoint_and_its_cache(self) -> None:
        command = f"{ON_MAPS} --fixed-projection --cache run/cache --out run --resume"
        self.report(command)
        whole = self.contents("run")
        shutil.rmtree(self.folder / "run")
        self.check_refused(f"{command} --stop-after 1", 1, "stopped")
        shutil.rmtree(self.folder / "run/cache")

        def check(_: Contents) -> None:
            self.assertIn("resuming", self.call(command).stderr)
            self.check_same_run(self.contents("run"), whole)

        self.fail_each_write(command, "run", check)

    def test_arrays_are_written_all_or_none(self) -> None:
        (self.folder / "out").mkdir()
        for name in ("u", "da", "rows", "distances", "labels"):
            (self.folder / f"out/{name}.npy").write_text("earlier")
        self.check_nothing_changes(f"{POOL} out/da.npy".replace(" u.", " out/u."), "out")
        self.check_nothing_changes("predict gp.safetensors photos --embeddings out/rows.npy", "out")
        self.check_nothing_changes(f"{ON_MAPS} --export out", "out")

    def test_a_store_loses_no_item(self) -> None:
        def names() -> set[str]:
            found = self.report("grassmann_retrieve query store photos/1/1.png --top 99")
            return {Path(one["name"]).name for one in found["results"][0]["nearest"]}

        def check_command(action: str, inputs: str) -> None:
            command = f"grassmann_retrieve {action} store {inputs}"
            earlier = names() if (self.folder / "store").exists() else set()
            outcomes = []

            def check(_: Contents) -> None:
                left = names() if earlier else set()
                outcomes.append((left, self.report(command)["stored"], names()))

            self.fail_each_write(command, "store", check)
            whole = names()
            for left, stored, repeated in outcomes:
                self.assertLessEqual(earlier & whole, left)
                self.assertEqual((stored, repeated), (len(whole), whole))

        check_command("add", "photos/0 --model gp.safetensors")
        for action, (edited, moved) in (("add", (0, 2)), ("replace", (4, 6))):
            Image.new("L", (9, 9), edited).save(self.folder / self.photos[edited])
            (self.folder / self.photos[moved]).rename(self.folder / f"photos/0/{action}.png")
            check_command(action, "photos/0")
        check_command("remove", " ".join(self.photos[0:10:4]))

    def test_standard_output_and_a_limit_on_the_size_of_files(self) -> None:
        def to_a_full_disk() -> None:
            os.dup2(os.open("/dev/full", os.O_WRONLY), 1)

        for command in (
            f"{IDENTIFY} --steps 1",
            f"{VERIFY} --steps 1 --folds 1",
            ON_MAPS,
            f"{POOL} da.npy",
            f"predict gp.safetensors {'photos ' * 9}",
            "grassmann_retrieve add store maps.npy --rank 2",
            "grassmann_retrieve query store maps.npy --json",
            "predict --help",
        ):
            self.check_refused(command, 1, "output", "No space left", preexec_fn=to_a_full_disk)
        self.check_refused(
            f"{POOL} da.npy",
            1,
            "File too large",
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99)),
        )


class Overwriting(OutputTest):
    def test_the_earlier_run_stays_until_a_stopped_one_has_resumed_to_its_end(self) -> None:
        self.report(f"{VERIFY} --steps 1 --folds 3 --out run")
        for index, command in enumerate((f"{VERIFY} --steps 4 --folds 2", f"{IDENTIFY} --steps 4")):
            before = self.contents("run")
            self.check_refused(f"{command} --out run --overwrite --stop-after 1", 1, "stopped")
            self.check_refused(f"{command} --out run", 1, "another run")
            self.check_refused(f"{command} --out run --resume --seed 1", 1, "new.partial")
            self.check_refused(f"{command} --out run --resume --stop-after 2", 1, "at step 1")
            self.check_same(self.contents("run"), before)
            self.report(f"{command} --out run --resume")
            self.report(f"{command} --out whole{index}")
            self.check_same_run(self.contents("run"), self.contents(f"whole{index}"))
            self.assertEqual(list((self.folder / "run").glob("new.*")), [])

    def test_an_export_within_the_run_is_part_of_it(self) -> None:
        command = f"{ON_MAPS} --out run --export run/export --overwrite"
        self.report(command)
        before = self.contents("run")
        (self.folder / "run/report.json").unlink()
        (self.folder / "run/report.json").mkdir()
        self.check_refused(f"{command} --seed 1", 1, "report.json", "not a plain file")
        self.assertEqual(
            self.read("run/export/singular_values.npy"), before["export/singular_values.npy"]
        )
        (self.folder / "run/report.json").rmdir()
        self.report(f"{command} --seed 1")
        self.assertNotEqual(
            self.read("run/export/singular_values.npy"), before["export/singular_values.npy"]
        )

    def test_classes_are_added_with_a_cache_of_ones_own(self) -> None:
        save_file(resnet_weights(), self.folder / "w.safetensors")
        backbone = "--backbone w.safetensors --layer layer1 --size 24 --rank 2"
        self.report(f"grassmann_classify --data list.csv {backbone} --steps 1 --out run")
        rows = [f"{self.photos[30 + i]},new,{'test' if i else 'train'}" for i in range(3)]
        (self.folder / "new.csv").write_text("\n".join(["path,label,split", *rows]))
        extend = "grassmann_classify --extend run/model.safetensors --data new.csv"
        self.assertEqual(self.report(f"{extend} --out more --cache mine")["added_classes"], ["new"])
        self.assertTrue(self.contents("mine"))


class Inputs(OutputTest):
    def check_spared(self, command: str, **options: object) -> None:
        before = self.contents()
        self.check_refused(command, 2, "would overwrite", **options)
        self.check_same(self.contents(), before)

    def test_an_array_is_not_written_over_an_input_by_any_path_or_link(self) -> None:
        self.report(f"{ON_MAPS} --out run")
        (self.folder / "here").symlink_to(".")
        (self.folder / "soft.npy").symlink_to("maps.npy")
        (self.folder / "ahead.npy").symlink_to("u.npy")
        (self.folder / "hard.npy").hardlink_to(self.folder / "maps.npy")
        predict = "predict run/model.safetensors"
        for name in ("maps", "here/maps", "absent/../maps", f"{self.folder}/maps", "soft", "hard"):
            self.check_spared(f"{POOL} {name}.npy")
            self.check_spared(f"{predict} maps.npy --embeddings {name}.npy")
        for name in ("du", "here/u", "ahead"):
            self.check_spared(f"{POOL} {name}.npy")
        self.check_spared(
            f"{predict} du.npy --reject .5 --calibrate maps.npy --embeddings soft.npy"
        )
        (self.folder / "photo.npy").symlink_to(self.photos[5])
        self.check_spared("predict gp.safetensors list.csv --embeddings photo.npy")
        shutil.copy(self.folder / "maps.npy", self.folder / "labels.npy")
        self.check_spared(f"{ON_MAPS} --export here".replace("maps.npy", "labels.npy"))
        shutil.copy(self.folder / "maps.npy", self.folder / "u.npy.partial")
        self.check_spared("grassmann_pool u.npy.partial u.npy --rank 2")
        self.check_spared(
            f"{predict} maps.npy",
            preexec_fn=lambda: os.dup2(os.open(self.folder / "maps.npy", os.O_WRONLY), 1),
        )

    def test_an_input_is_not_lost_in_a_run_or_a_store(self) -> None:
        self.report(f"{IDENTIFY} --steps 1 --out run")
        (self.folder / "more.csv").write_text(
            self.read("list.csv").decode() + "\nrun/leaves.png,0,train,"
        )
        for way in ("--overwrite", "--resume"):
            self.check_spared(f"ccnn_identify --data run/predictions.csv --out run {way}")
            self.check_spared(f"ccnn_identify --data more.csv --out run {way}")
        self.check_spared(
            "ccnn_identify --data run/split.csv --validation .2 --out run --overwrite"
        )
        self.check_spared(f"{IDENTIFY} --out photos")
        self.check_spared(f"{ON_MAPS} --out run --overwrite --export run/loss.svg")
        save_file(resnet_weights(), self.folder / "run/model.safetensors")
        classify = "grassmann_classify --data photos --backbone run/model.safetensors"
        self.check_spared(f"{classify} --out run --overwrite")
        self.check_spared(f"{classify} --cache photos")
        (self.folder / "run/report.html").unlink()
        (self.folder / "run/report.html").symlink_to("../pairs.csv")
        self.check_spared(f"{VERIFY} --out run --overwrite")
        shutil.copy(self.folder / "gp.safetensors", self.folder / "extractor.safetensors")
        self.check_spared("grassmann_retrieve add . photos --model extractor.safetensors")
