"""Everything that needs a GPU, on generated data, into one Markdown report."""

import argparse
import itertools
import json
import math
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

Outcome = tuple[bool, str]

# Each tool, and the variant of the suites that it runs on.
SANITIZER_RUNS = [
    ("memcheck", "watched"),
    ("memcheck", "generic"),
    ("racecheck", "watched"),
    ("synccheck", "watched"),
]


def run(*command: str | Path, timeout: float = 150, **environment: str) -> Outcome:
    """On a timeout the whole process group is killed, so that nothing stays on the GPU."""
    with subprocess.Popen(
        command,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            output = process.communicate(timeout=timeout)[0]
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            output = f"{process.communicate()[0]}\nStopped after {timeout} s."
    return process.returncode == 0, output.strip()


def write_stripes(folder: Path) -> None:
    """Class folders of noisy stripes, in four directions."""
    draws = random.Random(0)
    side = 32
    for index in range(1200):
        angle, phase = math.pi * (index % 4) / 4, draws.uniform(0, 7)
        along = (
            x * math.cos(angle) + y * math.sin(angle) for y in range(side) for x in range(side)
        )
        pixels = bytes(int(40 + 30 * math.sin(at + phase) + draws.uniform(0, 180)) for at in along)
        path = folder / str(index % 4) / f"{index}.pgm"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(f"P5 {side} {side} 255\n".encode() + pixels)


def compare_training(program: Path, data: Path) -> Outcome:
    """Rounding makes long runs drift apart, so losses are compared early and accuracies late."""
    reports = []
    for steps, backend in itertools.product((4, 200), ("cpu", "cuda", "cuda --fused")):
        options = f"--backend {backend} --steps {steps} --threads 2 --json".split()
        succeeded, output = run(program, "--data", data, *options, timeout=25)
        if not succeeded:
            return False, output
        reports.append(json.loads(output[output.index("{") :]))
    losses = [report["final_loss"] for report in reports[:3]]
    accuracies = [report["accuracy"] for report in reports[3:]]
    passed = math.isclose(min(losses), max(losses), rel_tol=1e-2) and min(accuracies) > 0.95
    return passed, f"CPU, CUDA, fused: loss after 4 steps {losses}, accuracy after 200 {accuracies}"


def check_hidden_device(program: Path, data: Path) -> Outcome:
    succeeded, output = run(program, "--data", data, "--backend", "cuda", CUDA_VISIBLE_DEVICES="")
    return not succeeded and "no device" in output, output


def list_checks(programs: Path, data: Path) -> dict[str, Callable[[], Outcome]]:
    suites = programs / "test_cuda"
    checks: dict[str, Callable[[], Outcome]] = {
        "Suites": partial(run, suites),
        "Suites, unfused and with syevjBatched": partial(run, suites, CCNN_TEST_VARIANT="generic"),
        "No visible device": partial(check_hidden_device, programs / "ccnn_identify", data),
    }
    for program in ("ccnn_identify", "grassmann_classify"):
        checks[f"{program} against the CPU"] = partial(compare_training, programs / program, data)
    for tool, variant in SANITIZER_RUNS:
        checks[f"compute-sanitizer {tool}, {variant}"] = partial(
            run,
            *("compute-sanitizer", "--tool", tool, "--error-exitcode", "1", "--print-limit", "10"),
            *("--kernel-name", "kns=run_teams", suites, "--test-suite-exclude=large,errors"),
            CCNN_TEST_VARIANT=variant,
        )
    return checks


def benchmark(programs: Path) -> Outcome:
    if not run(sys.executable, "-c", "import torch; assert torch.cuda.is_available()")[0]:
        outcomes = [
            run(programs / f"bench_{name}_cuda", "--batch=256") for name in ("svd", "routing")
        ]
        tables = "\n".join(output for _, output in outcomes)
        return all(
            passed for passed, _ in outcomes
        ), f"There is no PyTorch with CUDA.\n\n```\n{tables}\n```"
    compare = Path(__file__).parent.parent / "bench" / "gpu_tables.py"
    return run(sys.executable, compare, programs, timeout=300)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path)
    parser.add_argument("report", type=Path)
    arguments = parser.parse_args()
    failures = []

    with arguments.report.open("w") as report, tempfile.TemporaryDirectory() as data:

        def write(text: str) -> None:
            for stream in (report, sys.stdout):
                print(text, end="\n\n", file=stream, flush=True)

        def timed(check: Callable[[], Outcome]) -> tuple[Outcome, float]:
            start = time.monotonic()
            return check(), time.monotonic() - start

        def record(title: str, outcome: Outcome, seconds: float) -> None:
            write(f"## {title}: {'passed' if outcome[0] else 'FAILED'} in {seconds:.0f} s")
            if not outcome[0]:
                failures.append(title)

        write("# GPU check")
        write(run("nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader")[1])
        write(run("nvcc", "--version")[1].splitlines()[-1])
        write_stripes(Path(data))
        checks = list_checks(arguments.programs, Path(data))
        with ThreadPoolExecutor(len(checks)) as pool:
            for title, (outcome, seconds) in zip(
                checks, pool.map(timed, checks.values()), strict=True
            ):
                record(title, outcome, seconds)
                write(f"```\n{outcome[1][-6000:]}\n```")
        outcome, seconds = timed(partial(benchmark, arguments.programs))  # With the GPU to itself.
        record("Benchmarks", outcome, seconds)
        write(outcome[1])
        write(f"Failed: {', '.join(failures)}" if failures else "All checks passed.")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
