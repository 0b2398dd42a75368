"""The released flags, report keys and output files, which scripts rely on. Never edit a command."""

import json
import re
import shutil

import numpy as np
from safetensors.numpy import save_file

from programs.harness import REPOSITORY, PhotoTest
from programs.weights import resnet_weights

FILES = REPOSITORY / "tests/models/version1"

# The harness adds --threads and --json.
COMMON = "--backend cpu --fused"
TRAINING = (
    f"{COMMON} --skip-bad-images --size 24 --crop 0.9 --batch 8 --rate 0.001 --decay 0.01"
    " --dropout 0.1 --validation 0.2 --seed 3 --save-every 60 --stop-after 1000"
)
TRAINING_KEYS = (
    "accuracy validation_accuracy train_images test_images classes processes skipped_images"
    " parameters macs_per_image final_loss ms_per_step warnings"
)
TREE_KEYS = f"{TRAINING_KEYS} ms_per_image leaf_share"

MANIFEST = "--path-column --label-column --split-column --view-column --image-folder"
TREE = "--leaves --difference-decay --filters --train-on-all"
LATER_FLAGS = {
    "ccnn_identify": f"{TREE} {MANIFEST}",
    "ccnn_verify": f"{TREE} --test-pairs",
    "grassmann_classify": f"{MANIFEST} --train-on-all --cache-limit --prune-cache --labels"
    " --channels-last --class-token --extend --extend-bias --finetune-from",
    "grassmann_pool": "--channels-last",
    "grassmann_retrieve": f"{MANIFEST} --channels-last --label",
    "predict": f"{MANIFEST} --cache --calibrate --channels-last --reject --split --top",
}


class Flags(PhotoTest):
    def check(self, command, keys=""):
        report = self.report(command)
        self.assertLessEqual(set(keys.split()), set(report), command)
        return report

    def check_files(self, folder, names):
        for name in names.split():
            self.assertTrue((self.folder / folder / name).is_file(), name)

    def test_each_program_has_the_flags_that_f9d490e_added(self):
        for program, flags in LATER_FLAGS.items():
            offered = re.findall(r"^  (--[\w-]+)", self.call(f"{program} --help").stdout, re.M)
            self.assertLessEqual({"--tf32", *flags.split()}, set(offered), program)

    def test_the_list_of_options_is_what_the_programs_print(self):
        def letters(text):
            return re.sub(r"<br>|\W", "", text)

        page = (REPOSITORY / "docs/reference/options.md").read_text()
        rows = re.findall(r"^\| `(--[\w-]+).*?` \| (.*?) \| (.*) \|$", page, re.M)
        for program in LATER_FLAGS:
            printed = self.call(f"{program} --help").stdout
            own = [row for row in rows if row[1] == "all" or program.split("_")[-1] in row[1]]
            offered = re.findall(r"^ {2,10}(?:-h, *)?(--[\w-]+)", printed, re.M)
            self.assertCountEqual([row[0] for row in own], offered, "run ./run docs")
            for flag, _, meaning in own:
                self.assertRegex(meaning, "^[A-Z]", flag)
                meaning = re.sub(r"<br>default: \d+$", "", meaning)  # It stands before the help.
                self.assertIn(letters(meaning), letters(printed), f"{flag}: run ./run docs")

    def test_the_flags_that_no_other_test_gives(self):
        rows = self.read("list.csv").decode().splitlines()[1:]
        (self.folder / "own.csv").write_text("\n".join(["a,b,c,d", *rows]))
        self.check(
            "ccnn_identify --data own.csv --path-column a --label-column b --split-column c"
            " --view-column d --size 20 --steps 2 --leaves 2 --difference-decay 3 --tf32",
            "accuracy_by_view",
        )

    def test_ccnn_identify(self):
        command = f"ccnn_identify --data photos {TRAINING} --out run"
        self.check(
            f"{command} --steps 2 --resume --model forest --recipe tuned --depth 2 --beta 1"
            " --split total --shift 1 --rotate --colour rgb",
            f"{TREE_KEYS} accuracy_by_view accuracy_by_tree leaf_view_information smallest_class",
        )
        self.check_files(
            "run",
            "model.safetensors checkpoint.safetensors report.json loss.svg split.csv leaves.png",
        )
        command += " --overwrite --epochs 1 --colour grey"
        self.check(f"{command} --model gated --budget 0.3 --soft --recipe paper", "gate_share")
        self.check(f"{command} --model ccnn --split within-class")
        for model in ("cnn20", "cnn40", "tree", "cluster", "oracle --rotate"):
            self.check(f"{command} --model {model}")

    def test_ccnn_verify(self):
        self.write_pairs()
        command = f"ccnn_verify --data pairs.csv {TRAINING} --out run"
        self.check(
            f"{command} --steps 1 --resume --folds 2 --model forest --recipe tuned --depth 2"
            " --beta 1 --shift 1 --colour rgb",
            f"{TREE_KEYS} accuracy_by_fold accuracy_standard_error accuracy_by_tree roc_area",
        )
        self.check_files("run", "model.safetensors roc.svg fold2/checkpoint.safetensors")
        command += " --overwrite --folds 1"
        self.check(f"{command} --epochs 1 --model gated --budget 0.3 --soft", "gate_share")
        self.check(f"{command} --steps 1 --occlude", "accuracy_by_view")
        self.check_refused(f"{command} --split total", 2, "only for ccnn_identify")

    def test_grassmann_classify(self):
        save_file(resnet_weights(), self.folder / "w.safetensors")
        command = f"grassmann_classify --data photos {TRAINING} --out run --colour rgb"
        self.check(
            f"{command} --steps 2 --resume --backbone w.safetensors --layer layer1 --head gp"
            " --recipe tuned --channels 8 --rank 2 --scale 4 --reduction projection"
            " --projection-start pca --classifier-start centres --fixed-projection --finetune"
            " --finetune-epochs 1 --finetune-rate 1e-5 --cache cache --export maps",
            f"{TRAINING_KEYS} features head_parameters head_macs_per_image frozen_accuracy",
        )
        self.check_files("maps", "distances.npy singular_values.npy labels.npy")
        command += " --overwrite --epochs 1"
        self.check(
            f"{command} --backbone w.safetensors --layer layer1 --channels 8 --rank 2"
            " --projection-start random --classifier-start random --recipe paper"
        )
        heads = "gp --reduction conv,fc,fbp,cbp-rm --sketch 16,cbp-ts,lrbp,ibp,isqrt"
        for head in heads.split(","):
            self.check(f"{command} --backbone small --head {head}")

    def test_grassmann_pool(self):
        np.save(self.folder / "in.npy", self.random.random((2, 4, 5)))
        np.save(self.folder / "du.npy", self.random.random((2, 4, 2)))
        self.check(
            "grassmann_pool in.npy u.npy --rank 2 --grad du.npy --grad-out da.npy --repeat 2"
            " --backend reference --fused",
            "matrices ms_per_matrix status",
        )

    def test_grassmann_retrieve_and_its_store(self):
        save_file(resnet_weights(), self.folder / "w.safetensors")
        self.check(
            "grassmann_retrieve add store list.csv --model w.safetensors --size 24 --layer layer1"
            f" --rank 2 --split train --skip-bad-images {COMMON}",
            "stored added already_stored skipped_images",
        )
        self.check(
            "grassmann_retrieve query store list.csv --split test --top 2",
            "results scored_queries recall_at mean_average_precision",
        )
        shutil.copytree(FILES / "store", self.folder / "old")
        np.save(self.folder / "axis.npy", np.array([[[1], [0]]], np.float32))
        (self.folder / "label.txt").write_text("b")
        found = self.check("grassmann_retrieve query old axis.npy --labels label.txt")["results"]
        np.testing.assert_allclose(
            [one["distance"] for one in found[0]["nearest"]], [0, 0.64], atol=1e-6
        )

    def test_predict_and_its_models(self):
        shutil.copytree(FILES, self.folder / "old")
        first, second = self.photos[:2]
        for name in [*json.loads((FILES / "expected.json").read_text()), "checkpoint"]:
            command = f"predict old/{name}.safetensors {COMMON} --skip-bad-images"
            self.assertIn("cosine", self.check(f"{command} --pair {first} {second}")["pair"])
        (found,) = self.check(
            f"predict old/tree.safetensors {first} --gallery photos --embeddings e.npy"
        )["predictions"]
        self.assertLessEqual({"path", "label", "match", "cosine", "route"}, set(found))
