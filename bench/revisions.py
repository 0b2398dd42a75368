"""Builds another git revision's worker, from that revision's own sources and preset."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from rows import Peer, Row

REPOSITORY = Path(__file__).resolve().parent.parent


def git(*arguments: str) -> bytes:
    return subprocess.run(["git", *arguments], cwd=REPOSITORY, capture_output=True).stdout


def check_out(revision: str, folder: Path) -> Path:
    """Unpacks the revision into a folder of its own in `folder`, unless it is there already."""
    commit = git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}").decode()
    if not (commit := commit.strip()):
        raise ValueError(f"--revision: git knows no commit {revision} in {REPOSITORY}")
    if not git("ls-tree", commit, "bench/worker"):
        raise ValueError(f"--revision: {revision} has no bench/worker; choose a later commit")
    source = folder.resolve() / commit / "source"
    if not source.exists():
        partial = source.with_suffix(".partial")
        partial.mkdir(parents=True, exist_ok=True)
        subprocess.run(["tar", "-x", "-C", partial], input=git("archive", commit), check=True)
        partial.rename(source)
    return source


def build_worker(revision: str, folder: Path, jobs: int, instruction_set: str | None) -> Path:
    try:
        source = check_out(revision, folder)
        build = source.parent / "build"
        configure = ["--preset=bench", "-B", build, f"-DCMAKE_PREFIX_PATH={REPOSITORY}/deps"]
        if instruction_set:  # The revision may be older than the preset bench-avx2.
            configure += ["-DCCNN_NATIVE=OFF", "-DCMAKE_CXX_FLAGS=-march=x86-64-v3"]
        for arguments in (
            [*configure, "--log-level=WARNING"],
            ["--build", build, "--target=bench_worker", f"--parallel={jobs}"],
        ):
            command = ["cmake", *map(str, arguments)]
            subprocess.run(command, cwd=source, stdout=sys.stderr, check=True)
    except subprocess.CalledProcessError as error:
        raise ValueError(f"--revision: the worker of {revision} does not build") from error
    return build / "bin/bench_worker"


def add_as_peer(row: Row, revision: str, worker: Path) -> None:
    if row.section not in ("growth", "routing", "solvers"):
        # Results are not compared, since a revision may decode photos or draw weights otherwise.
        job = replace(row.ours, program=worker)
        row.peers.append(Peer(f"ccnn at `{revision}`", [job], "variant", same_result=False))
