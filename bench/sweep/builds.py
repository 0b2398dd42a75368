"""Builds the checkout's code that some rows need, and no more, since each part takes minutes."""

import importlib
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

from sweep.cases import Case
from sweep.native import Library

REPOSITORY = Path(__file__).resolve().parents[2]
PREFIX = f"-DCMAKE_PREFIX_PATH={REPOSITORY}/deps"


def build(folder: Path, options: list[str], targets: list[str]) -> None:
    jobs = len(os.sched_getaffinity(0))
    for arguments in (
        ["-B", folder, PREFIX, "--log-level=WARNING", *options],
        ["--build", folder, f"--parallel={jobs}", "--target", *targets],
    ):
        command = ["cmake", *map(str, arguments)]
        if subprocess.run(command, cwd=REPOSITORY, stdout=sys.stderr).returncode:
            raise ValueError(f"{' and '.join(targets)} did not build")


def build_libraries(cases: list[Case], preset: str, folder: Path) -> dict[str, Library]:
    names = {case.subject for case in cases if case.interface not in ("python", "numpy")}
    if any(case.is_spectral or case.interface == "eigen" for case in cases):
        names.add("eigen_peers")
    if names:
        build(folder, [f"--preset={preset}"], [f"sweep_{name}" for name in sorted(names)])
    return {name: Library(folder / f"bench/sweep/libsweep_{name}.so") for name in names}


def widest_instruction_set() -> str:
    if platform.machine() != "x86_64":
        return "baseline"
    flags = Path("/proc/cpuinfo").read_text().split()
    return "avx512" if "avx512vl" in flags else "avx2" if "avx2" in flags else "baseline"


def build_package(instruction_set: str, folder: Path) -> str:
    """Imports `ccnn`, without its models, and returns the instruction set that it names."""
    nanobind = importlib.import_module("nanobind")
    options = [
        *("-Spython", "-GNinja", "-DCMAKE_BUILD_TYPE=Release", "-DCCNN_CUDA=OFF"),
        f"-DCCNN_INSTRUCTION_SETS={instruction_set}",
        f"-DPython_EXECUTABLE={sys.executable}",
        f"-Dnanobind_DIR={nanobind.cmake_dir()}",
    ]
    build(folder / "python", options, [f"{instruction_set}_mathematics", "common_processor"])
    package = folder / "site/ccnn"
    shutil.rmtree(package, ignore_errors=True)
    shutil.copytree(REPOSITORY / "python/ccnn", package)
    for modules in ("common", instruction_set):
        shutil.copytree(folder / "python" / modules, package / "_native" / modules)
    sys.path.insert(0, str(package.parent))
    return str(importlib.import_module("ccnn").instruction_set)
