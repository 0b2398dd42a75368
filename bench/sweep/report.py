"""A sweep as Markdown tables."""

from markdown_tables import number, print_header, print_row
from sweep.cases import FUNCTIONS
from sweep.results import Outcome, Summary, Sweep

WORST_ROWS = 10


def duration(seconds: float) -> str:
    return f"{number(seconds * 1e6)} µs" if seconds < 1e-3 else f"{number(seconds * 1e3)} ms"


def peer_of(row: Outcome) -> str:
    return row.peer + " ‡" * (row.peer_error > 1)


def print_functions(sweep: Sweep, subject: str) -> None:
    cells: dict[str, dict[str, list[Outcome]]] = {}
    for row in sweep.rows:
        if (case := row.case).subject == subject:
            cells.setdefault(case.function, {}).setdefault(case.interface, []).append(row)
    if not cells:
        return
    interfaces = sorted({interface for found in cells.values() for interface in found})
    title = f"Geometric means of {subject}, with the worst row in brackets:"
    print_header(title, "Function", *interfaces)
    for function, found in sorted(cells.items()):
        summaries = (Summary.of(found.get(interface, [])) for interface in interfaces)
        print_row(
            f"`{function}`",
            *(
                f"{number(one.geometric_mean)} ({number(one.worst.ratio)})" if one.rows else ""
                for one in summaries
            ),
        )


def print_report(sweep: Sweep) -> None:
    seeds = ", ".join(map(str, sweep.seeds))
    print(f"**{sweep.instruction_set}**, one thread, seed {seeds}. {sweep.machine}")
    groups = sweep.groups()
    title = "The fastest valid peer's time over ccnn's:"
    print_header(title, "Group", "Rows", "Geometric mean", "Worst", "Under 1×", "The worst row")
    for group, one in groups.items():
        ratios = number(one.geometric_mean), number(one.worst.ratio)
        print_row(group, len(one.rows), *ratios, one.slower, f"`{one.worst.name}`")
    for subject in FUNCTIONS:
        print_functions(sweep, subject)
    for group, one in groups.items():
        print_header(f"{group}, the worst rows:", "Row", "ccnn", "Peer", "Its time", "Ratio")
        for row in one.rows[:WORST_ROWS]:
            peer = peer_of(row), duration(row.peer_seconds)
            print_row(f"`{row.name}`", duration(row.seconds), *peer, number(row.ratio))
    if any(row.peer_error > 1 for one in groups.values() for row in one.rows[:WORST_ROWS]):
        print("\n‡ No peer was within the bound, and this one came closest.")
    print()
    for failure in sweep.failures:
        print(f"**FAILED**: {failure}\n")
