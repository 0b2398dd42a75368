"""Runs trainings, each into a folder of its own, and reads their reports."""

import json
import shlex
import statistics
import subprocess
import sys
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from tables.inputs import digest_of_code, digest_of_data

Report = dict[str, Any]
Inputs = dict[str, str]
LENGTHS = {"--epochs", "--steps"}
REMEDY = "a table must not mix old rows and new ones, so choose another folder, or empty this one"


@dataclass
class Runner:
    """A finished run is not repeated, and one that was stopped resumes from its checkpoint.

    Each run records the code and the data that it began with. One with others is refused.
    """

    program: Path
    options: list[str]
    folder: Path
    seeds: int
    jobs: int
    resumes: bool = True
    code: Sequence[Path] = ()
    """What a run executes, if not just the program."""

    @cached_property
    def inputs(self) -> Inputs:
        """As they were at first."""
        return self._inputs()

    def overridden_by(self, options: list[str]) -> "Runner":
        """With these options, in place of any of the same name. Any length replaces any other."""
        names = {word.partition("=")[0] for word in options}
        names |= LENGTHS if names & LENGTHS else set()
        kept, name = [], ""
        for word in self.options:
            name = word.partition("=")[0] if word.startswith("--") else name
            if name not in names:
                kept.append(word)
        return replace(self, options=[*kept, *options])

    def reports(self, rows: dict[str, list[str]]) -> dict[str, list[Report]]:
        """Takes each row's own options. Every row gets a seed before any gets the next."""
        runs = [(name, seed) for seed in range(self.seeds) for name in rows]
        for name, seed in runs:
            require_made_from(self.inputs, self.folder / name / f"seed{seed}")
        pool = ThreadPoolExecutor(self.jobs)
        try:
            done = list(pool.map(lambda run: self._report(run[0], run[1], rows[run[0]]), runs))
        finally:
            pool.shutdown(cancel_futures=True)
        return {name: done[index :: len(rows)] for index, name in enumerate(rows)}

    def inference_times(self, rows: dict[str, list[str]], rounds: int = 7) -> dict[str, float]:
        """The least ms_per_image of each finished row, tested in turns and alone on one thread."""
        threads = [] if "--threads" in self.options else ["--threads", "1"]
        times: dict[str, float] = {}
        for name in [*rows] * rounds:
            out = self.folder / name / "seed0"
            self._run([*self.options, *rows[name], "--seed", "0", *threads], out)
            time = json.loads((out / "report.json").read_bytes())["ms_per_image"]
            times[name] = min(time, times.get(name, time))
        return times

    def _inputs(self) -> Inputs:
        return {
            "code": digest_of_code(self.code or [self.program]),
            "data": digest_of_data(self.options, self.folder),
        }

    def _run(self, options: list[str], out: Path) -> None:
        log = out / "log.txt"
        command = [str(self.program), *options, "--out", str(out), *["--resume"] * self.resumes]
        (out / "inputs.json").write_text(json.dumps(self.inputs), encoding="utf-8")
        with log.open("w") as stream:
            done = subprocess.run(command, stdout=stream, stderr=stream)
        if changed := differences(self._inputs(), self.inputs):
            (out / "inputs.json").unlink()  # It may have read some of each.
            raise SystemExit(f"error: the {changed} changed while the rows were trained; {REMEDY}")
        if done.returncode != 0:
            ending = log.read_text(errors="replace").splitlines()[-2:]
            raise SystemExit("\n".join([f"{log} ends:", *ending]))

    def _report(self, name: str, seed: int, own: list[str]) -> Report:
        out = self.folder / name / f"seed{seed}"
        options = [*self.options, *own, "--seed", str(seed)]
        command = shlex.join([self.program.name, *options])
        note, report = out / "command.txt", out / "report.json"
        if not (report.exists() and note.exists() and note.read_bytes() == encoded(command)):
            print(f"{command}\n", end="", file=sys.stderr, flush=True)  # Whole, among threads.
            out.mkdir(parents=True, exist_ok=True)
            threads = ["--threads", "1"] if self.jobs > 1 and "--threads" not in options else []
            self._run([*options, *threads], out)
            note.write_bytes(encoded(command))
        parsed: Report = json.loads(report.read_bytes())
        return parsed


def differences(first: Inputs, second: Inputs) -> str:
    return " and ".join(kind for kind in first if first[kind] != second.get(kind))


def require_made_from(inputs: Inputs, out: Path) -> None:
    """A run that failed before it saved anything binds nothing."""
    if not any([*out.rglob("*.safetensors"), *out.glob("report.json")]):
        return
    record = out / "inputs.json"
    if not record.exists():
        raise SystemExit(f"error: the code and data that made {out} are not known; {REMEDY}")
    if changed := differences(inputs, json.loads(record.read_bytes())):
        raise SystemExit(f"error: the {changed} changed since {out} was made; {REMEDY}")


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def mean_of(reports: Sequence[Report], key: str) -> float:
    return statistics.fmean(report[key] for report in reports)


def spread(values: Iterable[float], scale: float = 1, digits: int = 1) -> str:
    """The mean, and the standard deviation if there are several values."""
    scaled = [scale * value for value in values]
    deviation = f" ± {statistics.stdev(scaled):.{digits}f}" if len(scaled) > 1 else ""
    return f"{statistics.fmean(scaled):.{digits}f}{deviation}"


def accuracy(reports: Sequence[Report]) -> str:
    return spread((report["accuracy"] for report in reports), 100)


def loss(reports: Sequence[Report]) -> str:
    return spread((report["final_loss"] for report in reports), digits=2)


def markdown(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Iterable[object]) -> str:
        special = {ord(mark): f"\\{mark}" for mark in "|<"} | {ord("\n"): " "}
        return "| " + " | ".join(str(cell).translate(special) for cell in cells) + " |"

    return "\n".join([title, "", line(header), "|---" * len(header) + "|", *map(line, rows), ""])
