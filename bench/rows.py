"""How a row of the benchmark is described: one work, as ccnn and as each peer does it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file

from results import Role, Section

Arrays = dict[str, torch.Tensor]
Result = NDArray[np.float32]


@dataclass
class Inputs:
    """`given` is what the row made for everyone, and `record` what ccnn's worker wrote."""

    given_file: Path
    record_file: Path

    def given(self) -> Arrays:
        return dict(load_file(self.given_file))

    def record(self) -> Arrays:
        return dict(load_file(self.record_file))


@dataclass
class Ready:
    """A step to repeat, and its result in ccnn's layout."""

    step: Callable[[], object]
    result: torch.Tensor | None


@dataclass
class Job:
    """Work for bench_worker; worker/job.hpp lists the settings. A step does `units` of the work."""

    settings: Mapping[str, object]
    units: float = 1
    name: str = ""
    program: Path | None = None  # Another revision's worker.


@dataclass
class Script:
    """Work in Python, set up in a process of its own. A step does `units` of the work."""

    name: str
    prepare: Callable[[Inputs], Ready]
    units: float = 1
    needs_threads: bool = False


Form = Job | Script


@dataclass
class Peer:
    """Its fastest form is timed. It starts from the record of `twin`, by default the row's own job,
    and its result is compared with that one's."""

    name: str
    forms: Sequence[Form]
    role: Role = "rival"
    twin: Job | None = None
    same_result: bool = True


@dataclass
class Row:
    section: Section
    name: str
    ours: Job
    peers: list[Peer]
    give: Callable[[], Arrays] = dict
    threaded: bool = True
    on_request: bool = False  # Too slow for the default run.
    patience: float = 1  # A multiple of the usual time for each ratio.
    tolerance: float = 1e-3
    # In place of the comparison with ccnn: from the given arrays, what gives a result's error.
    judge: Callable[[Arrays], Callable[[Result], float]] | None = None
    axes: dict[str, str | float] = field(default_factory=dict)  # Its place in a chart.
