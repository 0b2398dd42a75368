"""Trains every row of a paper's tables, and prints them as Markdown.

Options after -- go to each training, as in:
  ./run tables grassmann OUT -- --data CUB_200_2011 --backbone resnet18.safetensors
  ./run tables identify OUT -- --rotate
  ./run tables verify OUT -- --data lfw --occlude
  ./run tables frontier OUT -- --rotate
Run it again to go on from where it was stopped. If the programs or the data have changed since,
it refuses, and needs another OUT.
"""

import argparse
import shlex
import sys
from dataclasses import replace
from pathlib import Path

from tables import conditional, frontier, grassmann
from tables.runs import Runner

REPOSITORY = Path(__file__).parents[2]
PROGRAMS = {
    "grassmann": "grassmann_classify",
    "identify": "ccnn_identify",
    "verify": "ccnn_verify",
    "frontier": "ccnn_identify",
}


def known_rows(experiment: str, with_yardsticks: bool) -> list[str]:
    if experiment in ("grassmann", "frontier"):
        return list(grassmann.ROWS if experiment == "grassmann" else frontier.ROWS)
    return conditional.yardsticks_for(experiment == "verify") * with_yardsticks + conditional.ROWS


def tables(experiment: str, runner: Runner, names: list[str], for_paper: list[str]) -> list[str]:
    if experiment in ("grassmann", "frontier"):
        return (grassmann.tables if experiment == "grassmann" else frontier.tables)(runner, names)
    exporter = REPOSITORY / "build/bench/bin/export_crops"
    module = ["-m", "yardsticks", experiment, "--exporter", str(exporter), *runner.options]
    python = REPOSITORY / ".venv/bin/python"
    code = [exporter, *sorted((REPOSITORY / "bench/yardsticks").glob("*.py"))]
    yardsticks = replace(runner, program=python, options=module, resumes=False, code=code)
    return conditional.tables(runner, names, yardsticks, for_paper)


def main() -> None:
    parser = argparse.ArgumentParser(
        "./run tables", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("experiment", choices=PROGRAMS)
    parser.add_argument("out", type=Path, help="a folder for the runs and for tables.md")
    parser.add_argument("--seeds", type=int, help="runs for each row [3; verify 1]")
    parser.add_argument("--rows", help="only these, with commas between")
    parser.add_argument("--jobs", type=int, default=1, help="runs at once, on a thread each")
    parser.add_argument("--programs", type=Path, default=REPOSITORY / "build/bin")
    parser.add_argument(
        "--yardsticks",
        action="store_true",
        help="to identify and verify, add the tree paper's other systems, which need PyTorch,"
        " OpenCV, scikit-image and scikit-learn",
    )
    parser.add_argument(
        "--paper-options",
        type=shlex.split,
        default=[],
        help="to identify and verify, options for the rows of the paper's recipe alone, as in"
        " --paper-options='--steps 6000'",
    )
    cut = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    arguments = parser.parse_args(sys.argv[1:cut])
    options = sys.argv[cut + 1 :]

    for_paper = arguments.paper_options
    if (arguments.yardsticks or for_paper) and arguments.experiment not in ("identify", "verify"):
        parser.error("--yardsticks and --paper-options are only for identify and verify")
    known = known_rows(arguments.experiment, arguments.yardsticks)
    own = ["--filters", "--leaves"] * (arguments.experiment == "frontier")
    for option in ("--seed", "--out", "--model", "--head", "--recipe", *own):
        if option in options + for_paper:
            parser.error(f"{option} is set for each run; leave it out")
    on_request = {"mirrored"} if "--rotate" in options else {"mirrored", "oracle"}
    usual = [name for name in known if name not in on_request]
    names = arguments.rows.split(",") if arguments.rows else usual
    if not set(names) <= set(known):
        parser.error(f"--rows takes some of {','.join(known)}; see also --yardsticks")
    usual_seeds = 1 if arguments.experiment == "verify" else 3
    seeds = usual_seeds if arguments.seeds is None else arguments.seeds
    if min(seeds, arguments.jobs) < 1:
        parser.error("--seeds and --jobs must be at least 1")

    program = arguments.programs / PROGRAMS[arguments.experiment]
    runner = Runner(program, options, arguments.out, seeds, arguments.jobs)
    text = "\n".join(tables(arguments.experiment, runner, names, for_paper))
    (arguments.out / "tables.md").write_text(text, encoding="utf-8")
    print(text)


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        raise SystemExit(f"error: {error}") from None
    except KeyboardInterrupt:
        raise SystemExit("Stopped; run it again to go on.") from None
