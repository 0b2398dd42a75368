"""Builds today's worker against the headers of another git revision."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from rows import Peer, Row

REPOSITORY = Path(__file__).resolve().parent.parent


def git(*arguments: str) -> bytes:
    return subprocess.run(["git", *arguments], cwd=REPOSITORY, capture_output=True).stdout


def build_worker(revision: str, folder: Path, jobs: int) -> Path:
    commit = git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}").decode()
    if not commit:
        raise ValueError(f"--revision: git knows no commit {revision} in {REPOSITORY}")
    folder = folder.resolve() / commit.strip()
    folder.mkdir(parents=True, exist_ok=True)
    configure = ["--preset=bench", "-B", folder, f"-DCCNN_BENCH_HEADERS={folder}/include"]
    try:
        headers = git("archive", commit.strip(), "include")
        subprocess.run(["tar", "-x", "-C", folder], input=headers, check=True)
        for arguments in (
            [*configure, f"-DCMAKE_PREFIX_PATH={REPOSITORY}/deps", "--log-level=WARNING"],
            ["--build", folder, "--target=bench_worker", f"--parallel={jobs}"],
        ):
            command = ["cmake", *map(str, arguments)]
            subprocess.run(command, cwd=REPOSITORY, stdout=sys.stderr, check=True)
    except subprocess.CalledProcessError as error:
        raise ValueError(f"--revision: the worker does not build against {revision}") from error
    return folder / "bin/bench_worker"


def add_as_peer(row: Row, revision: str, worker: Path) -> None:
    if row.section not in ("growth", "routing", "solvers"):
        # Results are not compared, since a revision may decode photos or draw weights otherwise.
        job = replace(row.ours, program=worker)
        row.peers.append(Peer(f"ccnn at `{revision}`", [job], "variant", same_result=False))
