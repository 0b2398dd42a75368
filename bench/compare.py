"""Runs ccnn's benchmarks and its peers on the same work, row by row, and prints Markdown tables."""

import argparse
import itertools
import re
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch

import chart
import works
from timing import Place, number, print_header, print_row

CHARTED_PEERS = (
    "Gram + `eigh`",
    "`torch.linalg.svd`",
    "PyTorch",
    "PyTorch QR",
    "one large product",
)


def gigaflops(place: Place, kind: str) -> float:
    rows = (place.row("models", f"machine/{kind}") for _ in range(3))
    return max(float(2 * row["multiply_adds"] / row["median_ms"] / 1e6) for row in rows)


def measure(work: works.Work, place: Place) -> tuple[list[float], dict[str, Any]]:
    """The times of ccnn and then of each peer, and ccnn's row. They take turns, and each keeps its
    best round, so that a slow spell of a shared machine does not fall on one of them alone."""
    rounds: list[list[float]] = []
    start = time.monotonic()
    while len(rounds) < 3 and time.monotonic() - start < 8:
        row = place.row(work.program, work.case, *work.options)
        rounds.append([row["median_ms"], *(peer.time(place) for peer in work.peers)])
    return [min(times) for times in zip(*rounds, strict=True)], row


def print_times(places: list[Place], chosen: Iterable[works.Work], picture: Path) -> None:
    def each(values: Iterable[float]) -> str:
        return " / ".join(map(number, values))

    peaks = [gigaflops(place, "peak") for place in places]
    instruction_set = places[0].row("models", "machine/peak")["instruction_set"]
    print_header(
        f"ccnn with {instruction_set}; PyTorch {torch.__version__} with "
        f"{torch.backends.cpu.get_cpu_capability()}. Each cell is for "
        f"{each(place.threads for place in places)} threads. The peak is {each(peaks)} GFLOP/s, "
        f"and ccnn's large matrix product runs at {each(gigaflops(p, 'product') for p in places)}.",
        *("Work", "ccnn, ms", "% of peak", "Gain from threads", "Peer", "Peer's time / ccnn's"),
    )
    bars = []
    for work in chosen:
        times, rows = zip(*(measure(work, place) for place in places), strict=True)
        ours = [one[0] for one in times]
        flops = work.flops or work.flops_per_multiply_add * rows[0]["multiply_adds"]
        percents = (round(flops / ms / peak / 1e4) for ms, peak in zip(ours, peaks, strict=True))
        cells = [work.name, each(ours), each(percents), f"{ours[0] / ours[-1]:.2f}"]
        for index, peer in enumerate(work.peers, 1):
            best = itertools.accumulate((one[index] for one in times), min)  # Threads may not help.
            ratios = [theirs / ms for theirs, ms in zip(best, ours, strict=True)]
            print_row(*cells, peer.name, each(ratios))
            cells = [""] * len(cells)
            if peer.name in CHARTED_PEERS and not work.options:
                bars.append((f"{work.name}, against {peer.name.replace('`', '')}", ratios[0]))
    if bars:
        chart.draw(picture, "Speed relative to PyTorch, on one thread", bars)
        print(f"\nThe chart is {picture}")


def print_growth(place: Place) -> None:
    def pooling(positions: int, batch: int) -> list[str]:
        shape = f"256x{positions}"
        return ["svd", f"pool/tuned/{shape}/batch:{batch}", "--shape", shape, f"--batch={batch}"]

    def tree(batch: int) -> list[str]:
        return ["routing", f"step/fused/tree/batch:{batch}", f"--batch={batch}"]

    print_header("Ten times the job, on one thread:", "Work", "Time", "Workspace")
    for name, *cases in [
        ("Pooling 256×784, batch 16 to 160", pooling(784, 16), pooling(784, 160)),
        ("Pooling 256×784 to 256×7,840", pooling(784, 16), pooling(7840, 16)),
        ("Tree step, batch 250 to 2,500", tree(250), tree(2500)),
    ]:
        small, large = (place.row(*case) for case in cases)
        print_row(
            name, *(f"{large[key] / small[key]:.1f}×" for key in ("median_ms", "workspace_bytes"))
        )


def main() -> None:
    parser = argparse.ArgumentParser("./run bench", description=__doc__)
    parser.add_argument("programs", type=Path, help=argparse.SUPPRESS)
    parser.add_argument(
        "--only", type=re.compile, help="a pattern for the names of the rows to time"
    )
    parser.add_argument(
        "--features", type=Path, nargs="+", default=[], help="npy files of real maps"
    )
    parser.add_argument("--no-compile", action="store_true", help="do not try torch.compile")
    arguments = parser.parse_args()

    places = [Place(arguments.programs, f"cpu:{n}") for n in sorted({1, torch.get_num_threads()})]
    compiles = not arguments.no_compile
    every = itertools.chain(
        works.pooling(arguments.features),
        works.tree(compiles),
        works.backbones(compiles),
        works.manifolds(),
    )
    chosen = (work for work in every if not arguments.only or arguments.only.search(work.name))
    print_times(places, chosen, arguments.programs.parent / "speed.svg")
    if not arguments.only:
        print_growth(places[0])


if __name__ == "__main__":
    main()
