"""Trainings that are stopped, killed and resumed."""

import os
import resource
import signal
import time

from safetensors.numpy import save_file

from programs.harness import PhotoTest
from programs.weights import resnet_weights

TREE = "ccnn_identify --data photos --size 20 --batch 6"


class Resume(PhotoTest):
    def check_same_model(self, first, second):
        self.assertTrue(
            self.read(f"{first}/model.safetensors") == self.read(f"{second}/model.safetensors")
        )

    def wait_for_a_save(self, process, out):
        checkpoint = self.folder / out / "checkpoint.safetensors"

        def version():
            return checkpoint.exists() and checkpoint.stat().st_mtime_ns

        before = version()
        while version() == before and process.poll() is None:
            time.sleep(0.001)

    def test_fifty_kills_change_no_bit(self):
        command = f"{TREE} --steps 1500"
        whole = self.report(f"{command} --out whole")
        for _ in range(50):
            process = self.start(f"{command} --out cut --resume --save-every 0")
            self.wait_for_a_save(
                process, "cut"
            )  # It saves at every step, so some kills hit a save.
            time.sleep(self.random.uniform(0, 0.01))
            process.kill()
            errors = process.communicate()[1]
            self.assertEqual(process.returncode, -signal.SIGKILL, errors)
        self.assertEqual(
            self.report(f"{command} --out cut --resume")["final_loss"], whole["final_loss"]
        )
        self.check_same_model("whole", "cut")

    def test_every_stage_of_every_recipe_resumes_to_the_bit(self):
        save_file(resnet_weights(), self.folder / "w.safetensors")
        classify = "grassmann_classify --data photos --size 24 --batch 8"
        pretrained = (
            f"{classify} --backbone w.safetensors --layer layer1 --finetune --finetune-epochs 1"
        )
        commands = [f"{TREE} --model {model}" for model in ("forest", "cluster", "tree", "gated")]
        commands += [f"{TREE} --leaves 16 --rotate", f"{TREE} --model oracle --rotate"]
        commands += [f"{TREE} --recipe paper", f"{classify} --head ibp"]
        commands += [f"{pretrained} --rank 2 --channels 8", f"{pretrained} --head ibp"]
        for index, command in enumerate(commands):
            with self.subTest(command):
                self.report(f"{command} --steps 8 --out whole{index}")
                resume = f"{command} --steps 8 --out cut{index} --resume"
                for step in (1, 2, 5, 8, 10, 12, 13):
                    done = self.call(f"{resume} --stop-after {step}")
                    self.assertTrue(
                        done.returncode == 0 or f"at step {step} " in done.stderr, done.stderr
                    )
                self.report(resume)
                self.check_same_model(f"whole{index}", f"cut{index}")

    def test_a_signal_saves_and_a_full_disk_keeps_the_checkpoint(self):
        command = f"{TREE} --steps 100000000 --out run --resume"
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            process = self.start(f"{command} --save-every 0", launcher=["env", "--default-signal"])
            self.wait_for_a_save(process, "run")
            self.check_refused(command, 1, "another run is writing")
            process.send_signal(number)
            self.assertIn("stopped and saved", process.communicate()[1])

        def fill_the_disk():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))

        before = self.read("run/checkpoint.safetensors")
        self.check_refused(
            f"{command} --save-every 0", 1, "cannot be written", preexec_fn=fill_the_disk
        )
        self.assertTrue(self.read("run/checkpoint.safetensors") == before)

    def test_a_run_goes_on_under_nohup_and_without_its_standard_error(self):
        command = f"{TREE} --steps 100 --save-every 0"
        self.report(f"{command} --out whole")
        unread = self.start(f"{command} --out unread")
        unread.stderr.close()
        closed = self.start(f"{command} --out closed", preexec_fn=lambda: os.close(2))
        nohup = self.start(f"{command} --out nohup", launcher=["nohup"])
        self.wait_for_a_save(nohup, "nohup")
        nohup.send_signal(signal.SIGHUP)
        for name, process in (("unread", unread), ("closed", closed), ("nohup", nohup)):
            self.assertEqual(process.wait(), 0, name)
            self.check_same_model("whole", name)

    def test_an_early_checkpoint_predicts_with_its_one_trained_branch(self):
        self.check_refused(f"{TREE} --steps 120 --stop-after 29 --out run", 1, "stopped")
        found = self.report(f"predict run/checkpoint.safetensors {' '.join(self.photos)}")
        for i, one in enumerate(found["predictions"]):
            self.assertEqual((one["label"], one["route"]), (str(i % 2), [0]))

    def test_another_run_is_neither_overwritten_nor_resumed_unasked(self):
        self.report(f"{TREE} --steps 2 --out run")
        before = self.read("run/model.safetensors")
        self.check_refused(f"{TREE} --steps 3 --out run", 1, "--overwrite")
        self.check_refused(f"{TREE} --steps 3 --out run --resume", 1, "--steps was 2")
        self.check_refused(f"{TREE} --out run --overwrite --model oracle", 1, "view")
        self.assertTrue(self.read("run/model.safetensors") == before)
        self.report(f"{TREE} --steps 2 --out run --resume --model ccnn")
        self.report("ccnn_identify --data run/split.csv --size 20 --steps 3 --out run --overwrite")
        self.assertIn(b"photos/0", self.read("run/split.csv"))

    def test_a_run_that_cannot_start_leaves_nothing_in_the_way(self):
        self.check_refused(f"{TREE} --out run --model oracle", 1, "view")
        self.report(f"{TREE} --steps 2 --out run")

    def test_a_run_resumes_on_data_that_moved_but_not_on_other_data(self):
        self.write_pairs()
        verify = "ccnn_verify --data pairs.csv --size 20 --folds 1 --steps 2 --out pairs --resume"
        self.report(verify)
        header, *rows = self.read("pairs.csv").splitlines()
        (self.folder / "pairs.csv").write_bytes(b"\n".join([header, *reversed(rows)]))
        self.check_refused(verify, 1, "the data was")

        self.report(f"{TREE} --steps 2 --out run")
        moved = f"{TREE} --steps 2 --out run --resume".replace("photos", "moved")
        (self.folder / "photos").rename(self.folder / "moved")
        self.report(moved)
        (self.folder / "moved/0/0.png").rename(self.folder / "moved/0/z.png")
        self.check_refused(moved, 1, "the data was")
