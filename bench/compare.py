"""Runs ccnn's benchmarks and PyTorch on the same work, row by row, and prints Markdown tables."""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch

import torch_pooling
import torch_tree

MAPS = [(64, 196), (64, 784), (256, 49), (256, 784), (512, 784)]
REPEATS = 5
SECONDS_PER_REPEAT = 0.1
# A peer that needs more than this for one step is timed on fewer repeats.
SECONDS_PER_CELL = 2.0


@dataclass
class Place:
    """Where a row runs: `name` is "cuda" or "cpu:THREADS"."""

    programs: Path
    name: str

    @property
    def device(self) -> str:
        return self.name.partition(":")[0]

    def ours(self, program: str, kind: str, case: str) -> float:
        suffix = "_cuda" if self.device == "cuda" else ""
        command = [
            str(self.programs / f"bench_{program}{suffix}"),
            f"--benchmark_filter=^{kind}/{self.name}/{case}/",
            f"--benchmark_repetitions={REPEATS}",
            f"--benchmark_min_time={SECONDS_PER_REPEAT}",
            "--benchmark_format=json",
        ]
        rows = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        return next(
            float(r["real_time"]) for r in rows["benchmarks"] if r.get("aggregate_name") == "median"
        )

    def peer(self, step: Callable[[], object]) -> float:
        def mean_ms() -> float:
            start = time.perf_counter()
            for count in itertools.count(1):
                step()
                if self.device == "cuda":
                    torch.cuda.synchronize()
                if (elapsed := time.perf_counter() - start) >= SECONDS_PER_REPEAT:
                    return 1000 * elapsed / count
            raise AssertionError

        if self.device == "cpu":
            torch.set_num_threads(int(self.name.partition(":")[2]))
        warm_up = mean_ms()
        if warm_up > 1000 * SECONDS_PER_CELL:
            return warm_up
        repeats = min(REPEATS, int(1000 * SECONDS_PER_CELL / warm_up))
        return statistics.median(mean_ms() for _ in range(repeats))


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(title: str, *cells: str) -> None:
    print(f"\n{title}\n")
    print_row(*cells)
    print_row(*["---"] * len(cells))


def number(value: float) -> str:
    return f"{value:.3g}" if value < 100 else f"{value:,.0f}"


def against(theirs: float, ours: float) -> str:
    return f"{number(theirs)} ({number(theirs / ours)}×)"


def pooling_table(places: list[Place]) -> None:
    on_gpu = places[0].device == "cuda"
    peers = ["`torch.linalg.svd`", "PyTorch Gram + `eigh`"]
    peers += (
        ["`gesvdaStridedBatched`", "Gram + `XsyevBatched`", "the same in `double`"]
        if on_gpu
        else []
    )
    print_header("Pooling, forward + backward, ms per batch:", "Map", "Batch", "On", "ccnn", *peers)
    for (channels, positions), place in itertools.product(MAPS, places):
        for batch in [8, 64, 256, 1024] if on_gpu else [32]:
            case = f"{channels}x{positions}/batch:{batch}"
            ours = place.ours("svd", "pool", f"tuned/{case}")
            inputs = torch_pooling.make_inputs((batch, channels, positions), place.device)
            # On a GPU it loops over the batch, and 1,024 large maps would take most of a minute.
            cells = [
                against(place.peer(torch_pooling.svd_step(*inputs)), ours) if batch <= 256 else ""
            ]
            cells.append(
                against(place.peer(torch_pooling.gram_step(*inputs)), ours) if batch <= 256 else ""
            )
            if on_gpu:
                cells.append(against(place.peer(torch_pooling.svd_step(*inputs, "gesvda")), ours))
                for method in ("gram_eigen", "gram_eigen_double"):
                    cells.append(against(place.ours("svd", "pool", f"{method}/{case}"), ours))
            print_row(f"{channels}×{positions}", batch, place.name, number(ours), *cells)


def tree_table(places: list[Place]) -> None:
    columns = ["ccnn", "PyTorch, gathered", "PyTorch, masked", "ccnn, unfused", "ccnn, CNN_20"]
    print_header("A training step of the paper's tree, ms:", "Batch", "On", *columns)
    for batch, place in itertools.product([250, 1000], places):
        ours = place.ours("routing", "step", f"fused/tree/batch:{batch}")
        others = [
            min(
                place.peer(torch_tree.tree_step(batch, place.device, masked, layout))
                for layout in (torch.contiguous_format, torch.channels_last)
            )
            for masked in (False, True)
        ]
        others += [
            place.ours("routing", "step", f"{case}/batch:{batch}")
            for case in ("gather/tree", "fused/cnn20")
        ]
        print_row(batch, place.name, number(ours), *(against(other, ours) for other in others))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "programs", type=Path, help="the folder that holds bench_svd and bench_routing"
    )
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--only", choices=["pooling", "tree"], help="print just this table")
    arguments = parser.parse_args()

    if arguments.device == "cuda":
        names, hardware = ["cuda"], torch.cuda.get_device_name()
    else:
        cores = int(os.environ.setdefault("OMP_NUM_THREADS", str(torch.get_num_threads())))
        names = [f"cpu:{threads}" for threads in sorted({1, cores})]
        hardware = f"{cores} cores, {torch.backends.cpu.get_cpu_capability()}"
    print(
        f"{hardware}; PyTorch {torch.__version__}. In brackets: the time as a multiple of ccnn's."
    )
    places = [Place(arguments.programs, name) for name in names]
    if arguments.only != "tree":
        pooling_table(places)
    if arguments.only != "pooling":
        tree_table(places)


if __name__ == "__main__":
    main()
