"""./run bench: times ccnn and its peers row by row, and reports what it found."""

import argparse
import re
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import torch
from threadpoolctl import threadpool_limits
from torch._inductor import config as inductor

import backbone_rows
import chart
import photo_rows
import pooling_rows
import revisions
import tree_rows
from contest import Rules, measure
from options import parse_options
from parties import PartyError
from photos import list_photos
from processor import processor_name
from report import print_report
from results import Results, RowResult, merged
from rows import Row

Named = TypeVar("Named", Row, RowResult)


def matching(rows: list[Named], only: re.Pattern[str] | None) -> list[Named]:
    if only is None:
        return rows
    if chosen := [r for r in rows if only.search(r.name) or only.search(r.name.replace("×", "x"))]:
        return chosen
    raise ValueError(f"--only: no row's name matches {only.pattern}; --list names them")


def every_row(options: argparse.Namespace, scratch: Path) -> list[Row]:
    compiles = not options.no_compile
    photos = list_photos(options.photos, scratch)
    rows = [
        *pooling_rows.pooling(options.features),
        *tree_rows.tree(compiles),
        *backbone_rows.backbones(photos, compiles),
        *photo_rows.reading(photos),
        *pooling_rows.manifolds(),
        *backbone_rows.memory(),
        *pooling_rows.growth(),
        *tree_rows.growth(),
        *pooling_rows.solvers(options.shapes, options.ranks, options.spectrum, options.features),
        *tree_rows.routing(options.depths, options.imbalances),
    ]
    return matching(rows, options.only)


def describe_machine(worker: Path) -> str:
    instruction_set = subprocess.check_output([worker, "--instruction-set"], text=True).strip()
    return (
        f"{processor_name()}: ccnn with {instruction_set}, "
        f"PyTorch {torch.__version__} with {torch.backends.cpu.get_cpu_capability()}, "
        f"ONNX Runtime {version('onnxruntime')}, OpenVINO {version('openvino')} "
        f"and SciPy {version('scipy')}."
    )


def time_rows(rows: list[Row], options: argparse.Namespace, out: Path) -> Results:
    rules = Rules(options.programs / "bench_worker", options.threads, options.seconds)
    results = Results(describe_machine(rules.worker), options.threads)
    if options.revision:
        folder = options.programs.parent / "revisions"
        worker = revisions.build_worker(
            options.revision, folder, options.threads, options.instruction_set
        )
        for row in rows:
            revisions.add_as_peer(row, options.revision, worker)
    if (out / "results.json").exists():
        earlier = (out / "results.json").replace(out / "earlier-results.json")
        print(f"The last run's results are now {earlier}", file=sys.stderr)
    for index, row in enumerate(rows, 1):
        start = time.monotonic()
        try:
            results.rows.append(measure(row, rules))
        except PartyError as error:
            print(f"error: {row.name}: {error}", file=sys.stderr)
            continue
        results.save(out / "results.json")
        print(
            f"[{index}/{len(rows)}] {row.name}: {time.monotonic() - start:.0f} s", file=sys.stderr
        )
    return results


def main() -> int:
    options = parse_options()
    # The parties are forked from this process, which OpenMP survives only if it has no threads.
    torch.set_num_threads(1)
    threadpool_limits(1, "blas")
    inductor.compile_threads = 1
    out = options.out or options.programs.parent
    out.mkdir(parents=True, exist_ok=True)
    rows: list[Row] = []
    if options.saved:
        results = merged(options.saved)
        results.rows = matching(results.rows, options.only)
    else:
        with TemporaryDirectory(prefix="ccnn-bench-") as scratch:
            rows = every_row(options, Path(scratch))
            if options.list:
                print(
                    *(row.name + " (only with --only)" * row.on_request for row in rows), sep="\n"
                )
                return 0
            rows = [row for row in rows if options.only or not row.on_request]
            results = time_rows(rows, options, out)
    print_report(results)
    for path in chart.draw_all(results, out):
        print(f"The chart is {path}", file=sys.stderr)
    return 1 if len(results.rows) < len(rows) else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit("Interrupted. results.json has the rows that were finished; --from reports them.")
