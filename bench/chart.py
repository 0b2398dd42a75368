"""A run's results as the manual's SVG charts."""

import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from intervals import CONFIDENCE, WIDE, Estimate
from results import Results, RowResult

STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "ccnn",  # The same results then give the same file.
    "text.parse_math": False,
    "font.family": "sans-serif",
    "font.size": 10,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e3e3e3",
    "figure.constrained_layout.h_pad": 0.08,
    "figure.constrained_layout.w_pad": 0.1,
    "figure.facecolor": "white",  # A ground of its own keeps a chart legible on a dark page.
}
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#000000", "#56b4e9"]
MARKERS = "osD^vPX"
INTERVALS = f"Whiskers are {CONFIDENCE:.0%} intervals"
SAME = Estimate(1, 1, 1)


def plain(markdown: str) -> str:
    return markdown.replace("`", "")


def whiskers(estimates: list[Estimate]) -> list[list[float]]:
    return [[e.value - e.low for e in estimates], [e.high - e.value for e in estimates]]


def grouped(rows: list[RowResult], by: str, along: str) -> dict[str | float, list[RowResult]]:
    ordered = sorted(rows, key=lambda row: row.axes[along])
    return {row.axes[by]: [r for r in ordered if r.axes[by] == row.axes[by]] for row in rows}


def plot_times(axes: Axes, rows: list[RowResult], along: str, ours: str) -> None:
    """A line for ccnn's default, and one for each peer's time as a multiple of it."""
    places = [row.axes[along] for row in rows]
    lines = {ours: [SAME] * len(rows)}
    for row in rows:
        for outcome, ratio in row.ratios(1):
            lines.setdefault(plain(outcome.peer), []).append(ratio)
    for (name, ratios), colour, marker in zip(lines.items(), COLOURS, MARKERS, strict=False):
        values = [ratio.value for ratio in ratios]
        style = {"color": colour, "marker": marker, "markersize": 5, "capsize": 2}
        axes.errorbar(places, values, whiskers(ratios), label=name, **style)
    axes.set_yscale("log")
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}×"))
    axes.yaxis.set_minor_locator(NullLocator())
    axes.grid(axis="y")


def add_legend(figure: Figure, axes: Axes, columns: int) -> None:
    handles, names = axes.get_legend_handles_labels()
    figure.legend(handles, names, loc="outside lower center", ncols=columns, frameon=False)


def speed(results: Results) -> Figure | None:
    rows = [*results.section("pooling"), *results.section("tree"), *results.section("backbones")]
    bars = [(row.name, *best) for row in rows if (best := row.fastest_rival(1))]
    if not bars:
        return None
    figure = Figure((9, 1.4 + 0.3 * len(bars)), layout="constrained")
    axes = figure.subplots()
    places, ratios = range(len(bars)), [ratio for *_, ratio in bars]
    colours = [COLOURS[0 if ratio.value >= 1 else 1] for ratio in ratios]
    values = [ratio.value for ratio in ratios]
    axes.barh(places, values, 0.65, xerr=whiskers(ratios), color=colours, capsize=2.5)
    axes.axvline(1, color="#444444", linewidth=1, linestyle="--")
    axes.set_yticks(places, [textwrap.fill(name, 30) for name, *_ in bars])
    axes.set_ylim(len(bars) - 0.5, -0.5)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}×"))
    labels = [f"{r.value:.2f}×{'†' * r.is_wide} against {plain(peer.peer)}" for _, peer, r in bars]
    right = axes.secondary_yaxis("right")
    right.set_yticks(places, labels)
    right.spines["right"].set_visible(False)
    for side in (axes, right):
        side.tick_params(axis="y", length=0)
    wide = f"; † is wider than ±{WIDE:.0%}" * any(ratio.is_wide for ratio in ratios)
    axes.set_xlabel(f"The peer's time over ccnn's. {INTERVALS}{wide}.")
    figure.suptitle("ccnn's speed against the fastest peer, on one thread", fontweight="bold")
    return figure


def solvers(results: Results) -> Figure | None:
    groups = grouped(results.section("solvers"), "maps", "rank")
    if not groups:
        return None
    figure = Figure((max(7, 1 + 2.6 * len(groups)), 6.8), layout="constrained")
    panels = figure.subplots(2, len(groups), sharex=True, sharey="row", squeeze=False)
    ranks = sorted({row.axes["rank"] for row in results.section("solvers")})
    for (title, rows), (times, errors) in zip(groups.items(), panels.T, strict=True):
        times.set_title(str(title).replace(", ", "\n", 1))
        plot_times(times, rows, "rank", "TopK")
        lines = zip(*([row.error, *(o.error for o in row.outcomes)] for row in rows), strict=True)
        for line, colour, marker in zip(lines, COLOURS, MARKERS, strict=True):
            places = [row.axes["rank"] for row in rows]
            errors.loglog(places, line, color=colour, marker=marker, markersize=5)
        errors.set_xticks(ranks, map(str, ranks))
        errors.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.0e}"))
        errors.minorticks_off()
        errors.set_xlabel("Rank")
        errors.grid(axis="y")
    panels[0, 0].set_ylabel("Time over TopK's")
    panels[1, 0].set_ylabel("Error: sine of the largest angle")
    figure.suptitle(f"Solvers, forward alone: lower is better. {INTERVALS}.", fontweight="bold")
    add_legend(figure, panels[0, 0], 4)
    return figure


def routing(results: Results) -> Figure | None:
    groups = grouped(results.section("routing"), "imbalance", "depth")
    if not groups:
        return None
    figure = Figure((max(7, 1 + 2.6 * len(groups)), 3.8), layout="constrained")
    panels = figure.subplots(1, len(groups), sharex=True, sharey=True, squeeze=False)[0]
    for (imbalance, rows), axes in zip(groups.items(), panels, strict=True):
        axes.set_title(f"{imbalance:.0%} sent to one leaf" if imbalance else "Balanced")
        plot_times(axes, rows, "depth", "fused")
        axes.set_xticks(sorted({row.axes["depth"] for row in results.section("routing")}))
        axes.set_xlabel("Depth")
    panels[0].set_ylabel("A step's time over fused's")
    figure.suptitle(f"Routing strategies: lower is better. {INTERVALS}.", fontweight="bold")
    add_legend(figure, panels[0], 3)
    return figure


CHARTS: list[Callable[[Results], Figure | None]] = [speed, solvers, routing]


def draw_all(results: Results, folder: Path) -> Iterator[Path]:
    """Those for which the run has rows."""
    with matplotlib.rc_context(STYLE):
        for draw in CHARTS:
            if figure := draw(results):
                path = folder / f"{draw.__name__}.svg"
                figure.savefig(path, metadata={"Date": None, "Creator": None})
                yield path
