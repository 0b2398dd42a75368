"""Times ccnn's benchmark programs and Python's peers in the same way, and prints Markdown."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

SECONDS = 0.3

Step = Callable[[], object]


@dataclass
class Place:
    """Where a row runs: `name` is "cpu:THREADS", "cuda", "cublas" or "tf32"."""

    programs: Path
    name: str

    @property
    def device(self) -> str:
        return "cpu" if self.name.startswith("cpu") else "cuda"

    @property
    def threads(self) -> int:
        return int(self.name.partition(":")[2])

    def rows(self, program: str, case: str, *options: str) -> dict[str, dict[str, Any]]:
        """By name. `case` is a pattern for the names, and neither has the place in it."""
        kind, _, rest = case.partition("/")
        command = [
            str(self.programs / f"bench_{program}{'_cuda' if self.device == 'cuda' else ''}"),
            f"--benchmark_filter=^{kind}/{self.name}/{rest}/",
            f"--benchmark_min_time={SECONDS}",
            "--benchmark_format=json",
            *options,
        ]
        threads = {"OMP_NUM_THREADS": str(self.threads)} if self.device == "cpu" else {}
        done = subprocess.run(command, check=True, stdout=subprocess.PIPE, env=os.environ | threads)
        output = json.loads(done.stdout)
        return {
            row["name"].replace(f"/{self.name}/", "/").removesuffix("/real_time"): output["context"]
            | row
            for row in output["benchmarks"]
        }

    def row(self, program: str, case: str, *options: str) -> dict[str, Any]:
        return next(iter(self.rows(program, case, *options).values()))

    def ours(self, program: str, case: str, *options: str) -> float:
        return float(self.row(program, case, *options)["median_ms"])

    def peer(self, step: Step) -> float:
        """The median ms of steps that fill SECONDS, after one that warms up."""
        if self.device == "cpu":
            torch.set_num_threads(self.threads)
        times: list[float] = []
        while sum(times[1:]) < SECONDS:
            start = time.perf_counter()
            step()
            if self.device == "cuda":
                torch.cuda.synchronize()
            times.append(time.perf_counter() - start)
        return 1000 * statistics.median(times[1:])

    def compiled_peer(self, make_step: Callable[[], Step]) -> float:
        """For a step that uses torch.compile, which does not work everywhere."""
        torch.compiler.reset()
        try:
            return self.peer(make_step())
        except RuntimeError as error:
            print(f"torch.compile failed: {str(error)[:200]}", file=sys.stderr)
            return float("inf")


def as_graph(step: Callable[[], torch.Tensor]) -> Callable[[], torch.Tensor]:
    """The step captured as a CUDA graph, which takes Python and the launches out of its time."""
    cuda: Any = torch.cuda
    cuda.synchronize()  # The inputs were made on another stream.
    with cuda.stream(cuda.Stream()):
        for _ in range(3):
            step()
    cuda.synchronize()
    graph = cuda.CUDAGraph()
    with cuda.graph(graph):
        result = step()

    def replay(_keeps_its_tensors_alive: Step = step) -> torch.Tensor:
        graph.replay()
        return result

    return replay


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(title: str, *cells: str) -> None:
    print(f"\n{title}\n")
    print_row(*cells)
    print("|---" * len(cells) + "|")


def number(value: float) -> str:
    return f"{value:.3g}" if value < 100 else f"{value:,.0f}"
