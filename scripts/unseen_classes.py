"""Measures how well classes are added to a model, or how well strangers are rejected.

MANIFEST is a CSV file with the columns path, label and split, whose paths are absolute, or the
folder of CUB-200-2011. Each seed draws the classes that training does not see. Options after -- go
to the training, as in:
  python3 scripts/unseen_classes.py add CUB OUT -- --backbone dinov2-small.safetensors --head fc
"""

import argparse
import bisect
import csv
import json
import random
import subprocess
import sys
import time
from dataclasses import astuple, dataclass
from pathlib import Path

from tables.runs import Report, spread

ADDED_CLASSES = 5
PHOTOS_OF_EACH = 5
STRANGE_CLASSES = 10


@dataclass
class Photo:
    path: str
    label: str
    split: str


def read_photos(data: Path) -> list[Photo]:
    if data.is_file():
        with data.open(encoding="utf-8", newline="") as file:
            return [Photo(row["path"], row["label"], row["split"]) for row in csv.DictReader(file)]
    names, trains = (
        dict(line.split() for line in (data / name).read_text(encoding="utf-8").splitlines())
        for name in ("images.txt", "train_test_split.txt")
    )
    splits = {"0": "test", "1": "train"}
    return [
        Photo(str(data.resolve() / "images" / name), name.split("/")[0], splits[trains[key]])
        for key, name in names.items()
    ]


@dataclass
class Trial:
    programs: Path
    folder: Path
    photos: list[Photo]
    options: list[str]
    seed: int

    def manifest(self, name: str, photos: list[Photo]) -> Path:
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("path", "label", "split"), *map(astuple, photos)])
        return self.folder / name

    def report(self, program: str, *words: str | Path) -> Report:
        done = subprocess.run([self.programs / program, *words, "--json"], capture_output=True)
        if done.returncode != 0:
            raise SystemExit(done.stderr.decode(errors="replace"))
        parsed: Report = json.loads(done.stdout)
        return parsed

    def classify(self, name: str, photos: list[Photo], *words: str | Path) -> Report:
        data = self.manifest(f"{name}.csv", photos)
        out = self.folder / name
        return self.report(
            "grassmann_classify", "--data", data, "--out", out, "--overwrite", *words
        )

    def train_without(self, count: int) -> list[str]:
        """Returns the classes that it left out."""
        labels = sorted({photo.label for photo in self.photos})
        unseen = random.Random(self.seed).sample(labels, count)
        known = [photo for photo in self.photos if photo.label not in unseen]
        self.classify("known", known, "--seed", str(self.seed), *self.options)
        return unseen

    def add(self) -> dict[str, float]:
        few: list[Photo] = []
        for label in self.train_without(ADDED_CLASSES):
            own = [one for one in self.photos if (one.label, one.split) == (label, "train")]
            few += random.Random(self.seed).sample(own, PHOTOS_OF_EACH)
        extend = ("--extend", str(self.folder / "known/model.safetensors"))
        start = time.monotonic()
        self.classify("added", few, *extend)
        seconds = time.monotonic() - start
        tests = [photo for photo in self.photos if photo.split == "test"]
        report = self.classify("tested", few + tests, *extend)
        lost = report["old_class_accuracy_before"] - report["old_class_accuracy"]
        return {
            "old classes before, %": 100 * report["old_class_accuracy_before"],
            "points that they lose": 100 * lost,
            "new classes, %": 100 * report["new_class_accuracy"],
            "seconds to add": seconds,
        }

    def reject(self) -> dict[str, float]:
        unseen = self.train_without(STRANGE_CLASSES)
        tests = [photo for photo in self.photos if photo.split == "test"]
        model, data = self.folder / "known/model.safetensors", self.manifest("tests.csv", tests)
        found = self.report("predict", model, data, "--reject", "0.05")["predictions"]
        both = list(zip(tests, found, strict=True))
        known = sorted(one["typicality"] for photo, one in both if photo.label not in unseen)
        strange = [one for photo, one in both if photo.label in unseen]
        in_order = sum(len(known) - bisect.bisect(known, one["typicality"]) for one in strange)
        caught = sum(one["label"] is None for one in strange)
        return {
            "area under the ROC curve, %": 100 * in_order / (len(known) * len(strange)),
            "strangers caught by --reject 0.05, %": 100 * caught / len(strange),
        }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("experiment", choices=("add", "reject"))
    parser.add_argument("manifest", type=Path)
    parser.add_argument("out", type=Path, help="a folder for the runs")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--programs", type=Path, default=Path(__file__).parents[1] / "build/bin")
    cut = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    arguments = parser.parse_args(sys.argv[1:cut])
    if arguments.seeds < 1:
        parser.error("--seeds must be at least 1")
    photos = read_photos(arguments.manifest)
    figures = []
    for seed in range(arguments.seeds):
        folder = arguments.out / f"seed{seed}"
        trial = Trial(arguments.programs, folder, photos, sys.argv[cut + 1 :], seed)
        figures.append(trial.add() if arguments.experiment == "add" else trial.reject())
        print(f"seed {seed}: {figures[-1]}", file=sys.stderr)
    for name in figures[0]:
        print(f"{name}: {spread(one[name] for one in figures)}")


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        raise SystemExit(f"error: {error}") from None
