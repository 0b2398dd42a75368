"""Trains and tests one of the tree paper's other systems, and writes OUT/report.json.

It reads the data through export_crops, so it sees the very pixels that ccnn's programs do.
./run tables --yardsticks runs it, and bench/README.md says how each system departs from its paper.
"""

import argparse
import json
import math
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from yardsticks import features, verification
from yardsticks.identification import identify
from yardsticks.parts import Array, Part, read_parts

FIP_FILTERS = {"fip20": (20, 20, 40), "fip40": (20, 40, 160)}
VERIFIERS = {
    "hdlbp": (features.HIGH_DIMENSIONAL_LBP, verification.joint_bayesian),
    "fisher": (features.FISHER_VECTOR, verification.joint_bayesian),
    "pem": (features.ELASTIC_PARTS, verification.machine_on_differences),
}
Report = dict[str, Any]


def by_view(right: Array, views: list[str]) -> Report:
    if not views:
        return {}
    of_each = np.array(views)
    return {"accuracy_by_view": {view: right[of_each == view].mean() for view in sorted({*views})}}


def verify(given: argparse.Namespace, parts: dict[str, Part]) -> Report:
    folds = [parts[f"fold{number}"] for number in range(1, len(parts) + 1)]
    tested = len(folds) if given.folds is None else given.folds
    if len(folds) < 3 or not 0 < tested <= len(folds):
        raise SystemExit(f"error: there are {len(folds)} folds; it needs 3, and --folds of them")
    report, right, views = verification.cross_validate(
        *VERIFIERS[given.model], folds, tested, given.seed
    )
    return report | by_view(right, views)


def name_faces(given: argparse.Namespace, parts: dict[str, Part]) -> Report:
    report: Report = {}
    train = parts["train"]
    if given.model in FIP_FILTERS:
        from yardsticks.fip import BATCH, train_fip  # PyTorch is slow to load.

        epoch = math.ceil(len(train.labels) / BATCH)
        steps = given.steps or (given.epochs * epoch if given.epochs else min(150 * epoch, 4000))
        encode, report["final_loss"] = train_fip(
            train, FIP_FILTERS[given.model], given.frontal, steps, given.rate, given.seed
        )
        found = {name: encode(part.faces) for name, part in parts.items()}
        right = identify(found, parts, given.values or 256, learns_metric=False)
    else:
        fisher = features.FISHER_VECTOR
        described = {name: fisher.describe(part.faces) for name, part in parts.items()}
        draws = np.random.default_rng(given.seed)
        encode = fisher.fit(described["train"], train.pixels.shape[1], draws)
        found = {name: features.in_portions(encode, some) for name, some in described.items()}
        right = identify(found, parts, given.values or 512, learns_metric=True)
    if "validation" in right:
        report["validation_accuracy"] = right["validation"].mean()
    return report | {"accuracy": right["test"].mean()} | by_view(right["test"], parts["test"].views)


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m yardsticks", description=__doc__)
    parser.add_argument("task", choices=("identify", "verify"))
    parser.add_argument("--model", required=True, choices=[*FIP_FILTERS, *VERIFIERS])
    parser.add_argument("--exporter", required=True, type=Path, help="the program export_crops")
    parser.add_argument("--out", required=True, type=Path)
    for option in ("--data", "--size", "--crop", "--validation"):
        parser.add_argument(option, required=option == "--data", help="as for ccnn's programs")
    parser.add_argument("--occlude", action="store_true", help="as for ccnn_verify")
    parser.add_argument("--folds", type=int, help="as for ccnn_verify")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--epochs", type=int, help="for FIP [150, but at most 4,000 steps]")
    parser.add_argument("--steps", type=int, help="for FIP, in place of --epochs")
    parser.add_argument("--rate", type=float, default=0.001, help="for FIP")
    parser.add_argument(
        "--frontal",
        default=r"\+0\+0\.|_051_07\.|\b06_07\.",
        help="for FIP, a regular expression for the names of the frontal images; by default those"
        " of Pointing'04, Multi-PIE and the simulated heads",
    )
    parser.add_argument(
        "--values", type=int, help="to identify, what PCA keeps [FIP 256; else 512]"
    )
    given = parser.parse_args()
    if given.model not in (VERIFIERS if given.task == "verify" else [*FIP_FILTERS, "fisher"]):
        parser.error(f"the paper does not {given.task} with {given.model}")
    return given


def main() -> None:
    given = options()
    export = [given.exporter, *["--pairs"] * (given.task == "verify")]
    export += ["--occlude"] * given.occlude
    for option in ("data", "size", "crop", "validation", "seed"):
        export += [f"--{option}={value}" for value in [vars(given)[option]] if value is not None]
    with tempfile.TemporaryDirectory() as folder:
        if subprocess.run([*export, "--out", folder]).returncode != 0:
            raise SystemExit(1)
        parts = read_parts(Path(folder))
    if given.threads and given.model in FIP_FILTERS:
        import torch

        torch.set_num_threads(given.threads)
    with threadpool_limits(given.threads):
        report = (verify if given.task == "verify" else name_faces)(given, parts)
    given.out.mkdir(parents=True, exist_ok=True)
    (given.out / "report.json").write_text(json.dumps(report) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
