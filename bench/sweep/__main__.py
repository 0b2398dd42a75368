"""The command line of ./run bench --sweep. ./run holds every library to one thread."""

import argparse
import gc
import math
import re
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from threadpoolctl import threadpool_info

from markdown_tables import number
from options import add_instruction_set, explained, within
from processor import processor_name
from sweep import builds, cases, chart, results
from sweep.cases import Case
from sweep.duels import Referee
from sweep.report import duration, peer_of, print_report
from sweep.results import Sweep

INSTRUCTION_SETS = {"avx2": "AVX2", "avx512": "AVX-512"}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "./run bench",
        description="Times the mathematics against their peers, on work that is drawn from a "
        "seed. bench/README.md gives the method.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    seed = within(int, 0, math.inf)
    add(
        "--sweep",
        dest="seed",
        type=seed,
        nargs="?",
        const=0,
        required=True,
        help="decides the rows and their data (%(const)s)",
    )
    add(
        "--rows",
        type=within(int, 1, math.inf),
        default=80 * len(cases.GROUPS),
        metavar="N",
        help="how many to draw (%(default)s)",
    )
    add("--only", type=explained(re.compile), metavar="REGEX", help="of those, the rows that match")
    add(
        "--row",
        type=explained(Case.parse),
        nargs="+",
        metavar="NAME",
        help="rows of any size in place of drawn ones: 'geometry eigen log 512x16 n1 float far'",
    )
    add("--list", action="store_true", help="print the rows' names, and time nothing")
    add_instruction_set(parser)
    add("--out", type=Path, metavar="DIR", help="for sweep-SEED.json and sweep.svg (build/sweep)")
    add(
        "--from",
        dest="saved",
        type=Path,
        nargs="+",
        metavar="JSON",
        help="remake the tables and the chart from these; one instruction set's seeds are joined",
    )
    return parser.parse_args()


def describe_machine() -> str:
    kernels = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
    return (
        f"{processor_name()}: PyTorch {torch.__version__} with "
        f"{torch.backends.cpu.get_cpu_capability()}; NumPy {np.__version__} and SciPy "
        f"{version('scipy')} with the BLAS for {' and '.join(sorted(kernels)) or 'this processor'}."
    )


def time_rows(chosen: list[Case], options: argparse.Namespace, folder: Path, out: Path) -> Sweep:
    preset = "-".join(filter(None, ["bench", options.instruction_set]))
    libraries = builds.build_libraries(chosen, preset, folder)
    sets = {libraries[name].instruction_set() for name in cases.FUNCTIONS if name in libraries}
    if any(case.interface in ("python", "numpy") for case in chosen):
        wanted = options.instruction_set or builds.widest_instruction_set()
        sets.add(builds.build_package(wanted, folder))
    named = " and ".join(sorted(INSTRUCTION_SETS.get(name, name) for name in sets))
    sweep = Sweep(describe_machine(), named, [options.seed])
    referee = Referee(options.seed, libraries)
    # Once so large a block is freed, glibc reuses smaller ones, as in any long-lived process.
    # Otherwise a row's page faults would depend on the rows before it.
    np.empty(31 << 20, np.uint8)
    np.seterr(all="ignore")  # A form that divides by zero fails its check.
    gc.freeze()
    try:
        for index, case in enumerate(chosen, 1):
            print(f"[{index}/{len(chosen)}] {case.name}: ", end="", file=sys.stderr, flush=True)
            print(time_row(case, referee, sweep), file=sys.stderr)
    finally:
        part = "-part" if options.only or options.row else ""  # The whole sweep's file stays.
        sweep.save(path := out / f"sweep-{options.seed}{part}.json")
        print(f"The results are in {path}", file=sys.stderr)
    return sweep


def time_row(case: Case, referee: Referee, sweep: Sweep) -> str:
    """Adds it to the sweep, and says how it went."""
    try:
        row = referee.measure(case)
    except (RuntimeError, ValueError) as error:
        sweep.failures.append(f"`{case.name}`: {error}")
        return f"FAILED: {error}"
    sweep.rows.append(row)
    news = f"{duration(row.seconds)}; {peer_of(row)} {duration(row.peer_seconds)}; "
    if row.error <= 1:
        return f"{news}{number(row.ratio)}×"
    sweep.failures.append(f"`{case.name}`: ccnn's error is {row.error:.3g} times the bound")
    return f"{news}{number(row.ratio)}×; FAILED: the error is {row.error:.3g} times the bound"


def main() -> int:
    options = parse_options()
    only = options.only or re.compile("")
    folder = (
        builds.REPOSITORY / "build" / "-".join(filter(None, ["sweep", options.instruction_set]))
    )
    out = options.out or folder
    out.mkdir(parents=True, exist_ok=True)
    if options.saved:
        sweeps = results.merged([results.load(path) for path in options.saved])
        for sweep in sweeps:
            sweep.rows = [row for row in sweep.rows if only.search(row.name)]
    else:
        drawn = options.row or cases.draw(options.seed, options.rows)
        if not (chosen := [case for case in drawn if only.search(case.name)]):
            raise ValueError(f"--only: no row's name matches {only.pattern!r}; --list names them")
        if options.list:
            print(*(case.name for case in chosen), sep="\n")
            return 0
        sweeps = [time_rows(chosen, options, folder, out)]
    for sweep in sweeps:
        print_report(sweep)
    if any(sweep.rows for sweep in sweeps):
        chart.draw(sweeps, out / "sweep.svg")
        print(f"The chart is {out / 'sweep.svg'}", file=sys.stderr)
    return 1 if any(sweep.failures for sweep in sweeps) else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit("Interrupted. --from reports the rows that were finished.")
