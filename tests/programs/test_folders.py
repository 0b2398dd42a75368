"""One run never harms another's files."""

import shutil

from programs.harness import PhotoTest

IDENTIFY = "ccnn_identify --data photos --size 20 --steps 1"
CLASSIFY = "grassmann_classify --data photos --size 16 --steps 1"
VERIFY = "ccnn_verify --data pairs.csv --size 20 --steps 1 --folds 2"


class Folders(PhotoTest):
    def setUp(self):
        super().setUp()
        self.write_pairs()

    def contents(self, name):
        files = (path for path in (self.folder / name).rglob("*") if path.is_file())
        return {path: hash(path.read_bytes()) for path in files}

    def test_overwriting_spares_the_runs_in_folders_below(self):
        self.report(f"{VERIFY} --out runs")
        self.report(f"{IDENTIFY} --out runs/folded_lr")
        self.report(f"{IDENTIFY} --out runs/fold3")
        self.report(f"{VERIFY} --out runs/fold4")
        others = ("runs/folded_lr", "runs/fold3", "runs/fold4")
        before = [self.contents(name) for name in others]
        self.check_refused(f"{VERIFY} --out runs --overwrite", 1, "runs/fold", "another run")
        self.report(f"{IDENTIFY} --out runs --overwrite")
        self.assertEqual([self.contents(name) for name in others], before)
        self.assertEqual(self.contents("runs/fold1"), {})

    def test_a_folder_that_holds_only_other_runs_folders_is_free(self):
        self.report(f"{IDENTIFY} --out runs/folded_lr")
        self.report(f"{VERIFY} --out runs")

    def test_no_program_resumes_the_run_of_another(self):
        commands = (IDENTIFY, CLASSIFY, VERIFY)
        for first in commands:
            self.report(f"{first} --out run")
            before = self.contents("run")
            for second in set(commands) - {first}:
                self.check_refused(f"{second} --out run --resume", 1, "resume")
                self.assertEqual(self.contents("run"), before)
            self.report(f"{first} --out run --resume")
            shutil.rmtree(self.folder / "run")

    def test_unfinished_folds_are_another_programs_run_too(self):
        longer = VERIFY.replace("--steps 1", "--steps 3")
        self.check_refused(f"{longer} --stop-after 1 --out run", 1, "stopped")
        self.check_refused(f"{IDENTIFY} --out run --resume", 1, "ccnn_verify")
