"""Runs trainings, each into a folder of its own, and reads their reports."""

import json
import shlex
import statistics
import subprocess
import sys
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

Report = dict[str, Any]
LENGTHS = {"--epochs", "--steps"}


@dataclass
class Runner:
    """A finished run is not repeated, and one that was stopped resumes from its checkpoint."""

    program: Path
    options: list[str]
    folder: Path
    seeds: int
    jobs: int
    resumes: bool = True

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
        pool = ThreadPoolExecutor(self.jobs)
        try:
            done = list(pool.map(lambda run: self._report(run[0], run[1], rows[run[0]]), runs))
        finally:
            pool.shutdown(cancel_futures=True)
        if len({report.get("defaults_version", 1) for report in done}) > 1:
            raise SystemExit(f"error: {self.folder} has runs with older defaults; choose another")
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

    def _run(self, options: list[str], out: Path) -> None:
        log = out / "log.txt"
        command = [str(self.program), *options, "--out", str(out), *["--resume"] * self.resumes]
        with log.open("w") as stream:
            done = subprocess.run(command, stdout=stream, stderr=stream)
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
