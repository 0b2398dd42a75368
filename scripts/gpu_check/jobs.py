"""Commands with a time limit, and what came of them."""

import os
import signal
import subprocess
from pathlib import Path
from typing import Literal, NamedTuple

REPOSITORY = Path(__file__).parents[2]


class Outcome(NamedTuple):
    verdict: Literal["passed", "FAILED", "skipped"]
    text: str
    is_markdown: bool = False

    @property
    def passed(self) -> bool:
        return self.verdict == "passed"


def judged(passed: bool, text: str) -> Outcome:
    return Outcome("passed" if passed else "FAILED", text)


def run(
    *command: str | Path, timeout: float = 120, folder: Path = REPOSITORY, **environment: str
) -> Outcome:
    """On a timeout the whole process group is killed, so that nothing stays on the GPU."""
    with subprocess.Popen(
        command,
        cwd=folder,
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
    return judged(process.returncode == 0, output.strip())
