"""What a sweep measured. The tables and the chart are made from this alone."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

from sweep.cases import GROUPS, Case


@dataclass
class Outcome:
    name: str
    peer: str
    ratio: float  # The peer's time over ccnn's.
    seconds: float
    peer_seconds: float
    error: float  # As a multiple of the bound.
    peer_error: float

    @property
    def case(self) -> Case:
        return Case.parse(self.name)


@dataclass
class Summary:
    rows: list[Outcome]  # The worst first.

    @staticmethod
    def of(rows: list[Outcome]) -> "Summary":
        return Summary(sorted(rows, key=lambda row: row.ratio))

    @property
    def geometric_mean(self) -> float:
        return statistics.geometric_mean(row.ratio for row in self.rows)

    @property
    def worst(self) -> Outcome:
        return self.rows[0]

    @property
    def slower(self) -> int:
        return sum(row.ratio < 1 for row in self.rows)


@dataclass
class Sweep:
    machine: str
    instruction_set: str
    seeds: list[int]
    rows: list[Outcome] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # Rows where ccnn is wrong, or raised.

    def groups(self) -> dict[str, Summary]:
        rows = {group: [row for row in self.rows if row.case.group == group] for group in GROUPS}
        return {group: Summary.of(some) for group, some in rows.items() if some}

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1), encoding="utf-8")


def load(path: Path) -> Sweep:
    try:
        sweep = Sweep(**json.loads(path.read_text(encoding="utf-8")))
        sweep.rows = [Outcome(**row) for row in vars(sweep)["rows"]]
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path} is not the JSON of ./run bench --sweep: {error}") from error
    return sweep


def merged(sweeps: list[Sweep]) -> list[Sweep]:
    """One for each machine and instruction set, with the rows of all its seeds."""
    joined: dict[tuple[str, str], Sweep] = {}
    for sweep in sweeps:
        key = (sweep.machine, sweep.instruction_set)
        whole = joined.setdefault(key, Sweep(*key, []))
        whole.seeds += sweep.seeds
        whole.rows += sweep.rows
        whole.failures += sweep.failures
    return list(joined.values())
