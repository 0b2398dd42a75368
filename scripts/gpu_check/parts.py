"""The parts of the check. Each yields its jobs' titles and outcomes, one job after another."""

import json
import math
import random
import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from gpu_check.jobs import REPOSITORY, Outcome, judged, run

Jobs = Iterator[tuple[str, Outcome]]


@dataclass
class Setting:
    programs: Path
    scratch: Path

    @cached_property
    def stripes(self) -> Path:
        """Class folders of noisy stripes, in four directions."""
        draws = random.Random(0)
        side = 32
        for index in range(1200):
            angle, phase = math.pi * (index % 4) / 4, draws.uniform(0, 7)
            along = (
                x * math.cos(angle) + y * math.sin(angle) for y in range(side) for x in range(side)
            )
            pixels = (int(40 + 30 * math.sin(at + phase) + draws.uniform(0, 180)) for at in along)
            path = self.scratch / "stripes" / str(index % 4) / f"{index}.pgm"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(f"P5 {side} {side} 255\n".encode() + bytes(pixels))
        return self.scratch / "stripes"

    def is_built_with(self, library: str) -> bool:
        return f"-DCCNN_WITH_{library}" in (self.programs.parent / "build.ninja").read_text()

    def train(self, program: str, options: str, *launcher: str, **environment: Any) -> Outcome:
        command = [self.programs / program, "--data", self.stripes, "--threads", "2", "--json"]
        return run(*launcher, *map(str, command), *options.split(), timeout=40, **environment)


def report_in(outcome: Outcome) -> Any:
    return json.JSONDecoder().raw_decode(outcome.text, outcome.text.index("{"))[0]


@cache
def has_pytorch() -> bool:
    return run(sys.executable, "-c", "import torch; assert torch.cuda.is_available()").passed


NO_PYTORCH = Outcome("skipped", f"{sys.executable} has no PyTorch with CUDA.")


def suites(setting: Setting) -> Jobs:
    cases = setting.scratch / "sweep.bin"
    written = run(sys.executable, "tests/peers/lapack_sweep.py", cases, "--rounds=8", "--side=70")
    yield "LAPACK's answers, through NumPy", written
    sweep: dict[str, Any] = {"CCNN_TEST_SWEEP": str(cases)} if written.passed else {}
    program = setting.programs / "test_cuda"
    yield "Suites, by the default route", run(program, CCNN_TEST_VARIANT="generic", **sweep)
    yield "Suites, with fused kernels", run(program, **sweep)
    small = "--test-suite-exclude=large"
    yield "Suites, with syevjBatched", run(program, small, CCNN_TEST_VARIANT="jacobi")


def sanitizer(setting: Setting) -> Jobs:
    """It watches the library's kernels only: the vendor's would take too long."""
    for tool, variant in [
        ("memcheck", "watched"),
        ("memcheck", "generic,watched"),
        ("racecheck", "watched"),
        ("racecheck", "generic,watched"),
        ("synccheck", "watched"),
    ]:
        outcome = run(
            *("compute-sanitizer", "--tool", tool, "--error-exitcode", "1", "--print-limit", "10"),
            *("--kernel-name", "kns=run_teams", setting.programs / "test_cuda"),
            "--test-suite-exclude=large,errors",
            CCNN_TEST_VARIANT=variant,
        )
        yield f"compute-sanitizer {tool}, {variant}", outcome


def compare_training(setting: Setting, program: str) -> Outcome:
    """Rounding makes long runs drift apart, so losses are compared early and accuracies late."""
    routes = ("cpu", "cuda", "cuda --fused")
    runs = [setting.train(program, f"--steps {n} --backend {r}") for n in (4, 200) for r in routes]
    if failed := [outcome for outcome in runs if not outcome.passed]:
        return failed[0]
    losses = [report_in(outcome)["final_loss"] for outcome in runs[:3]]
    accuracies = [report_in(outcome)["accuracy"] for outcome in runs[3:]]
    return judged(
        math.isclose(min(losses), max(losses), rel_tol=1e-2) and min(accuracies) > 0.95,
        f"{routes}: loss after 4 steps {losses}, accuracy after 200 {accuracies}",
    )


def programs(setting: Setting) -> Jobs:
    hidden = setting.train("ccnn_identify", "--backend cuda", CUDA_VISIBLE_DEVICES="")
    yield "No visible device", judged(not hidden.passed and "no device" in hidden.text, hidden.text)
    for program in ("ccnn_identify", "grassmann_classify"):
        yield f"{program} against the CPU", compare_training(setting, program)
    pooled = run(setting.programs / "pool_thrust")
    yield "The Thrust example", judged("has 16.0 dimensions" in pooled.text, pooled.text)


def compare_processes(setting: Setting, devices: str, by_nccl: bool) -> Outcome:
    options = "--backend cuda --steps 4"
    mpirun = ("mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2")
    alone = setting.train("ccnn_identify", options)
    shared = setting.train(
        "ccnn_identify", options, *mpirun, CUDA_VISIBLE_DEVICES=devices, NCCL_DEBUG="VERSION"
    )
    if not (alone.passed and shared.passed):
        return shared if alone.passed else alone
    losses = [report_in(outcome)["final_loss"] for outcome in (alone, shared)]
    used_nccl = "NCCL version" in shared.text
    return judged(
        report_in(shared)["processes"] == 2
        and math.isclose(losses[0], losses[1], rel_tol=1e-3)
        and used_nccl == by_nccl,
        f"Loss of one process and of two: {losses}. NCCL was used: {used_nccl}.",
    )


def processes(setting: Setting) -> Jobs:
    count = len(run("nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader").text.split())
    for title, devices in [("Two processes on one GPU", "0"), ("NCCL on two GPUs", "0,1")]:
        by_nccl = "," in devices
        if by_nccl and count < 2:
            yield title, Outcome("skipped", "There is one GPU.")
        elif not (shutil.which("mpirun") and setting.is_built_with("MPI")):
            yield title, Outcome("skipped", "MPI's headers or mpirun are missing.")
        elif by_nccl and not setting.is_built_with("NCCL"):
            yield title, Outcome("skipped", "The build did not find NCCL.")
        else:
            yield title, compare_processes(setting, devices, by_nccl)


def pytorch(setting: Setting) -> Jobs:
    title = "The PyTorch operator, and the backbones against cuDNN"
    if not has_pytorch():
        yield title, NO_PYTORCH
        return
    if not run(sys.executable, "-c", "import PIL, safetensors").passed:
        yield title, Outcome("skipped", f"{sys.executable} lacks Pillow or safetensors.")
        return
    outcome = run(
        *(sys.executable, "-m", "unittest", "--verbose", "peers.test_on_gpu"),
        folder=REPOSITORY / "tests",
        timeout=240,
        CCNN_PROGRAMS=str(setting.programs),
        CMAKE_PREFIX_PATH=str(REPOSITORY / "deps"),
    )
    yield title, outcome


def benchmarks(setting: Setting) -> Jobs:
    if has_pytorch():
        tables = run(sys.executable, "bench/gpu_tables.py", setting.programs, timeout=240)
        yield "Benchmarks", tables._replace(is_markdown=tables.passed)
        return
    yield "Benchmarks beside PyTorch", NO_PYTORCH
    for name, rows in [
        ("svd", "^pool/cuda/(default|top_k)/.*batch:256"),
        ("routing", "^step/.*/fused/"),
        ("models", "resnet50/batch"),
    ]:
        program = setting.programs / f"bench_{name}_cuda"
        yield program.name, run(program, f"--benchmark_filter={rows}")


# Each part, and the programs that it needs.
PARTS: dict[str, tuple[Callable[[Setting], Jobs], list[str]]] = {
    "suites": (suites, ["test_cuda"]),
    "programs": (programs, ["ccnn_identify", "grassmann_classify", "pool_thrust"]),
    "processes": (processes, ["ccnn_identify"]),
    "pytorch": (pytorch, ["probe_cuda"]),
    "benchmarks": (benchmarks, [f"bench_{name}_cuda" for name in ("svd", "routing", "models")]),
    "sanitizer": (sanitizer, ["test_cuda"]),
}
