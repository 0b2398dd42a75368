"""A run's results as Markdown tables."""

from collections.abc import Callable

from intervals import CONFIDENCE, WIDE, Estimate
from markdown_tables import number, print_header, print_row
from results import Outcome, Results, RowResult, Section

TITLES: dict[Section, str] = {
    "pooling": "Pooling, forward and backward, at rank 16:",
    "large": "One large matrix:",
    "tree": "The tree:",
    "backbones": "Backbones, for each image:",
    "photos": "Reading photos, for each image:",
    "manifolds": "Manifolds:",
}


def with_interval(estimate: Estimate, scale: float = 1) -> str:
    digits = 2 if estimate.value * scale < 10 else 1 if scale == 1 else 0
    value, low, high = (
        f"{scale * x:.{digits}f}" for x in (estimate.value, estimate.low, estimate.high)
    )
    return f"{value} ({low}–{high})" + " †" * estimate.is_wide


def disagreement(outcome: Outcome) -> str:
    if outcome.agrees:
        return ""
    return " ‡ NaN" if outcome.error is None else f" ‡ {outcome.error:.0e}"


def against(outcome: Outcome) -> str:
    return with_interval(outcome.duel.ratio) + disagreement(outcome) if outcome.duel else ""


def on(threads: int) -> str:
    return "1 thread" if threads == 1 else f"{threads} threads"


def thread_counts(rows: list[RowResult]) -> list[int]:
    return sorted({outcome.threads for row in rows for outcome in row.outcomes})


def print_peers(title: str, rows: list[RowResult]) -> None:
    counts = thread_counts(rows)
    ratios = [f"Peer's time / ccnn's, {on(threads)}" for threads in counts]
    print_header(title, "Work", "Peer", "Its best form", *ratios)
    for row in rows:
        name = row.name
        for peer in dict.fromkeys(o.peer for o in row.outcomes if o.role != "yardstick"):
            outcomes = {o.threads: o for o in row.outcomes if o.peer == peer}
            forms = dict.fromkeys(outcome.form or "plain" for outcome in outcomes.values())
            cells = [against(outcomes[n]) if n in outcomes else "" for n in counts]
            print_row(name, peer, "" if list(forms) == ["plain"] else " / ".join(forms), *cells)
            name = ""


def print_summary(title: str, rows: list[RowResult]) -> None:
    def fastest(row: RowResult, describe: Callable[[Outcome], str]) -> str:
        best = row.fastest_rival(1)
        return describe(best[0]) if best else ""

    def share(row: RowResult) -> str:
        return "".join(with_interval(r, 100) for o, r in row.ratios(1) if o.role == "yardstick")

    columns = {
        "Work": [row.name for row in rows],
        "ccnn, ms": [number(row.milliseconds(1)) for row in rows],
        "Fastest peer": [fastest(row, lambda outcome: outcome.peer) for row in rows],
        "Its time / ccnn's": [fastest(row, against) for row in rows],
        "% of the large product's rate": [share(row) for row in rows],
        f"Gain from {on(thread_counts(rows)[-1])}": [
            with_interval(row.scaling.ratio) if row.scaling else "" for row in rows
        ],
    }
    filled = {heading: cells for heading, cells in columns.items() if any(cells)}
    print_header(title, *filled)
    for cells in zip(*filled.values(), strict=True):
        print_row(*cells)


def print_memory(rows: list[RowResult]) -> None:
    print_header("Peak memory:", "Work", "ccnn, GB", "Peer", "Peer, GB", "ccnn's / peer's")
    for row in rows:
        cells = [row.name, number(row.bytes / 1e9)]
        for outcome in row.outcomes:
            share = f"{row.bytes / outcome.bytes:.2f}{disagreement(outcome)}"
            peer = ", ".join(filter(None, [outcome.peer, outcome.form]))
            print_row(*cells, peer, number(outcome.bytes / 1e9), share)
            cells = ["", ""]


def print_growth(rows: list[RowResult]) -> None:
    print_header("Ten times the job, as a multiple, on one thread:", "Work", "Time", "Workspace")
    for row in rows:
        tenfold = row.outcomes[0]
        print_row(
            row.name, against(tenfold), f"{tenfold.bytes / row.bytes:.1f}" if row.bytes else ""
        )


def place(row: RowResult) -> list[str]:
    return [value if isinstance(value, str) else f"{value:g}" for value in row.axes.values()]


def print_solvers(rows: list[RowResult]) -> None:
    peers = [outcome.peer for outcome in rows[0].outcomes]
    title = "Solvers, forward alone, on one thread. A peer's time is a multiple of `TopK`'s:"
    print_header(title, "Maps", "Rank", "`TopK`, ms for each map", *peers)
    for row in rows:
        print_row(*place(row), number(row.milliseconds(1)), *map(against, row.outcomes))
    print_header("The solvers' errors:", "Maps", "Rank", "`TopK`", *peers)
    for row in rows:
        errors = [row.error, *(outcome.error for outcome in row.outcomes)]
        print_row(*place(row), *(f"{error:.0e}" for error in errors))


def print_routing(rows: list[RowResult]) -> None:
    title = "Routing strategies, on one thread. The others' times are multiples of `fused`'s:"
    peers = [outcome.peer for outcome in rows[0].outcomes]
    print_header(title, "Depth", "Imbalance", "`fused`, ms", *peers)
    for row in rows:
        print_row(*place(row), number(row.milliseconds(1)), *map(against, row.outcomes))


def print_report(results: Results) -> None:
    print(f"{results.machine}\n")
    print(
        f"Brackets hold {CONFIDENCE:.0%} intervals, and † marks one wider than ±{WIDE:.0%}.",
        "A figure is for one thread unless its column says otherwise.",
    )
    if not all(outcome.agrees for row in results.rows for outcome in row.outcomes):
        print("‡ gives the relative difference of a result that is not the same as ccnn's.")
    for section, title in TITLES.items():
        if rows := results.section(section):
            print_summary(title, rows)
            print_peers("Against each peer:", rows)
    printers: dict[Section, Callable[[list[RowResult]], None]] = {
        "memory": print_memory,
        "growth": print_growth,
        "solvers": print_solvers,
        "routing": print_routing,
    }
    for section, print_section in printers.items():
        if rows := results.section(section):
            print_section(rows)
