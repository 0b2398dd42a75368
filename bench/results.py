"""What a run measured, trial by trial. The tables and charts are made from this alone."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from intervals import Estimate, ratio

Section = Literal[
    "pooling",
    "large",
    "tree",
    "backbones",
    "photos",
    "manifolds",
    "memory",
    "growth",
    "solvers",
    "routing",
]
# A rival is another library. A variant is ccnn, built or used in another way. The yardstick is a
# large matrix product of as many operations.
Role = Literal["rival", "variant", "yardstick"]


@dataclass
class Duel:
    """Seconds for one unit of work, round by round."""

    ours: list[float]
    theirs: list[float]

    @property
    def ratio(self) -> Estimate:
        return ratio(self.theirs, self.ours)


@dataclass
class Outcome:
    """Of one peer at one thread count."""

    peer: str
    form: str
    role: Role
    threads: int
    duel: Duel | None = None
    error: float | None = None
    agrees: bool = True
    bytes: int = 0


@dataclass
class RowResult:
    section: Section
    name: str
    axes: dict[str, str | float]
    outcomes: list[Outcome] = field(default_factory=list)
    scaling: Duel | None = None  # ccnn on all threads is "ours", and on one "theirs".
    error: float | None = None
    bytes: int = 0  # The peak in the section "memory", and elsewhere the workspace.

    def ratios(self, threads: int) -> list[tuple[Outcome, Estimate]]:
        return [(o, o.duel.ratio) for o in self.outcomes if o.duel and o.threads == threads]

    def fastest_rival(self, threads: int) -> tuple[Outcome, Estimate] | None:
        rivals = [(o, r) for o, r in self.ratios(threads) if o.role == "rival" and o.agrees]
        return min(rivals, key=lambda pair: pair[1].value, default=None)

    def milliseconds(self, threads: int) -> float:
        duels = [o.duel for o in self.outcomes if o.duel and o.threads == threads]
        return 1000 * statistics.median(time for duel in duels for time in duel.ours)


@dataclass
class Results:
    machine: str
    threads: int
    rows: list[RowResult] = field(default_factory=list)

    def section(self, name: Section) -> list[RowResult]:
        return [row for row in self.rows if row.section == name]

    def save(self, path: Path) -> None:
        partial = path.with_suffix(".partial")
        partial.write_text(json.dumps(asdict(self)), encoding="utf-8")
        partial.replace(path)


def load(path: Path) -> Results:
    try:
        results = Results(**json.loads(path.read_text(encoding="utf-8")))
        results.rows = [RowResult(**row) for row in vars(results)["rows"]]
        for row in results.rows:
            row.scaling = row.scaling and Duel(**vars(row)["scaling"])
            row.outcomes = [Outcome(**outcome) for outcome in vars(row)["outcomes"]]
            for outcome in row.outcomes:
                outcome.duel = outcome.duel and Duel(**vars(outcome)["duel"])
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path} is not a results.json of ./run bench: {error}") from error
    return results


def merged(paths: list[Path]) -> Results:
    """A row of a later file replaces the one of the same name."""
    runs = [load(path) for path in paths]
    for path, run in zip(paths, runs, strict=True):
        if (run.machine, run.threads) != (runs[0].machine, runs[0].threads):
            raise ValueError(f"{path} is from another machine or thread count than {paths[0]}")
    rows = {row.name: row for run in runs for row in run.rows}
    return Results(runs[0].machine, runs[0].threads, list(rows.values()))
