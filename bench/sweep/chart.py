"""Sweeps as the README's chart: a panel for each instruction set, and a dot for each row."""

import random
import textwrap
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from chart import COLOURS, STYLE
from sweep.cases import GROUPS
from sweep.results import Summary, Sweep

GROUND = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}


def plot_group(axes: Axes, place: int, summary: Summary) -> None:
    jitter = random.Random(place)
    heights = [place + jitter.uniform(-0.16, 0.16) for _ in summary.rows]
    ratios = [row.ratio for row in summary.rows]
    axes.scatter(ratios, heights, 9, COLOURS[0], alpha=0.25, linewidths=0, label="A row")
    # The two labels face away from each other, so that they never meet.
    for name, ratio, marker, colour, side in (
        ("Geometric mean", summary.geometric_mean, "D", COLOURS[5], "left"),
        ("Worst row", summary.worst.ratio, "o", COLOURS[1], "right"),
    ):
        axes.scatter(ratio, place, 36, colour, marker, edgecolors="white", label=name)
        label = f"{ratio:.{1 if ratio >= 2 else 2}f}×"
        axes.text(ratio, place - 0.2, label, color=colour, ha=side, va="bottom", bbox=GROUND)


def draw(sweeps: list[Sweep], path: Path) -> None:
    groups = [group for group in GROUPS if any(group in sweep.groups() for sweep in sweeps)]
    with matplotlib.rc_context(STYLE):
        figure = Figure((9, 1.7 + 0.55 * len(groups)), layout="constrained")
        panels = figure.subplots(1, len(sweeps), sharex=True, sharey=True, squeeze=False)[0]
        for sweep, axes in zip(sweeps, panels, strict=True):
            axes.set_xscale("log")
            axes.axvline(1, color="#444444", linewidth=1, linestyle="--")
            for group, summary in sweep.groups().items():
                plot_group(axes, groups.index(group), summary)
            axes.margins(x=0.18)
            axes.set_title(f"{sweep.instruction_set}, {len(sweep.rows):,} rows")
            axes.set_yticks(range(len(groups)), [textwrap.fill(group, 22) for group in groups])
            axes.set_ylim(len(groups) - 0.6, -0.65)
            axes.tick_params(axis="y", length=0)
            axes.xaxis.set_major_locator(LogLocator())
            axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}×"))
            axes.xaxis.set_minor_locator(NullLocator())
            axes.grid(axis="x")
        handles, names = panels[0].get_legend_handles_labels()
        figure.legend(handles[:3], names[:3], loc="outside lower center", ncols=3, frameon=False)
        title = "The fastest peer's time over ccnn's, on random work and one thread"
        figure.suptitle(title, fontweight="bold")
        figure.savefig(path, metadata={"Date": None, "Creator": None})
