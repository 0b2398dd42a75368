"""Times ccnn's benchmark programs and PyTorch on a GPU, in the same way."""

import json
import statistics
import subprocess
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
    """Where a row runs: `name` is "cuda", "cublas" or "tf32"."""

    programs: Path
    name: str

    def rows(self, program: str, case: str, *options: str) -> dict[str, dict[str, Any]]:
        """By name. `case` is a pattern for the names, and neither has the place in it."""
        kind, _, rest = case.partition("/")
        command = [
            str(self.programs / f"bench_{program}_cuda"),
            f"--benchmark_filter=^{kind}/{self.name}/{rest}/",
            f"--benchmark_min_time={SECONDS}",
            "--benchmark_format=json",
            *options,
        ]
        done = subprocess.run(command, check=True, stdout=subprocess.PIPE)
        output = json.loads(done.stdout)
        return {
            row["name"].replace(f"/{self.name}/", "/").removesuffix("/real_time"): output["context"]
            | row
            for row in output["benchmarks"]
        }

    def peer(self, step: Step) -> float:
        """The median ms of steps that fill SECONDS, after one that warms up."""
        times: list[float] = []
        while sum(times[1:]) < SECONDS:
            start = time.perf_counter()
            step()
            torch.cuda.synchronize()
            times.append(time.perf_counter() - start)
        return 1000 * statistics.median(times[1:])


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
