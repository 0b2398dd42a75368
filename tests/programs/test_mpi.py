"""The programs under mpirun, on one machine."""

import os
import signal
import time

from safetensors.numpy import save_file

from programs.harness import PhotoTest
from programs.weights import resnet_weights

TREE = "ccnn_identify --data list.csv --size 20 --batch 7"


def mpirun(count):
    return {"launcher": ["mpirun", "-n", str(count)]}


class Mpi(PhotoTest):
    def test_several_processes_report_what_one_does(self):
        self.write_pairs()
        save_file(resnet_weights(), self.folder / "w.safetensors")
        classify = "grassmann_classify --data list.csv --size 24 --batch 7"
        for command in (
            f"{TREE} --model forest",
            "ccnn_verify --data pairs.csv --size 20 --batch 7 --folds 2",
            classify,
            f"{classify} --backbone w.safetensors --layer layer1 --channels 8 --rank 2 --finetune",
        ):
            with self.subTest(command):
                shared = self.report(f"{command} --steps 6 --out run --overwrite", **mpirun(3))
                alone = self.report(f"{command} --steps 6")
                self.assertEqual((shared["processes"], alone["processes"]), (3, 1))
                for key in ("accuracy", "test_images", "final_loss"):
                    self.assertAlmostEqual(shared[key], alone[key], 3)

    def test_a_killed_process_ends_the_job_and_another_number_resumes_it(self):
        command = f"{TREE} --steps 1000 --out run"
        job = self.start(f"{command} --save-every 0", **mpirun(2))
        while not (self.folder / "run/checkpoint.safetensors").exists() and job.poll() is None:
            time.sleep(0.01)
        workers = self.shell("pgrep", "--parent", str(job.pid)).split()
        os.kill(int(workers[-1]), signal.SIGKILL)
        job.communicate(timeout=60)
        self.assertNotEqual(job.returncode, 0)
        self.assertFalse((self.folder / "run/model.safetensors").exists())
        self.check_refused(f"{command} --resume --seed 1", 1, "--seed was not given")
        self.assertGreater(self.report(f"{command} --resume", **mpirun(3))["accuracy"], 0.9)

    def test_an_error_on_one_process_ends_them_all_with_its_message(self):
        (self.folder / "taken").write_text("")
        self.check_refused(f"{TREE} --out taken", 1, "taken: cannot be created", **mpirun(3))
