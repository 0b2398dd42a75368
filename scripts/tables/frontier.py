"""Accuracy against arithmetic and against time, for plain networks and trees of several sizes."""

import math
import statistics
from itertools import pairwise

from tables.charts import BASELINE, METHOD, Point, Series, draw
from tables.runs import Report, Runner, accuracy, markdown, mean_of

WIDTHS = {"8": "8,16,64", "12": "12,24,96", "20": "20,40,160"}
PLAIN = {f"plain{name}": ["--model", "cnn20", "--filters", one] for name, one in WIDTHS.items()}
TREES = {f"tree{name}": ["--model", "ccnn", "--filters", WIDTHS[name]] for name in ("8", "12")}
CNN_20 = {"cnn20": ["--model", "cnn20", "--filters", "20,20,40"]}
ROWS = PLAIN | TREES | CNN_20
LABELS = {"cnn20": "CNN_20", "plain20": "CNN_40", "tree12": "c-CNN"}


def cost_to_match(score: float, plain: list[Point]) -> float | None:
    """Along straight lines between the plain networks, as the chart draws them."""
    for low, high in pairwise(sorted(plain, key=lambda point: point.cost)):
        if low.accuracy <= score < high.accuracy:
            fraction = (score - low.accuracy) / (high.accuracy - low.accuracy)
            return low.cost * math.pow(high.cost / low.cost, fraction)
    return None


def tables(runner: Runner, names: list[str]) -> list[str]:
    rows = {name: ROWS[name] for name in names}
    reports = runner.reports(rows)
    millions = {name: runs[0]["macs_per_image"] / 1e6 for name, runs in reports.items()}
    times = {name: 1000 * ms for name, ms in runner.inference_times(rows).items()}

    def points(group: dict[str, list[str]], costs: dict[str, float]) -> list[Point]:
        scores = {name: [100 * run["accuracy"] for run in reports[name]] for name in names}
        return [
            Point(LABELS.get(name, ""), costs[name], statistics.fmean(some), deviation_of(some))
            for name, some in scores.items()
            if name in group
        ]

    def to_match(runs: list[Report], name: str, costs: dict[str, float]) -> str:
        score, plain = 100 * mean_of(runs, "accuracy"), points(PLAIN, costs)
        if not plain or len(runs[0]["leaf_share"]) == 1:
            return ""
        if score >= max(point.accuracy for point in plain):
            return f"over {max(point.cost for point in plain) / costs[name]:.1f}"
        if cost := cost_to_match(score, plain):
            return f"{cost / costs[name]:.1f}"
        return f"under {min(point.cost for point in plain) / costs[name]:.1f}"

    def series(costs: dict[str, float]) -> list[Series]:
        return [
            Series(METHOD, points(TREES, costs), "trees"),
            Series(BASELINE, points(PLAIN, costs), "plain networks"),
            Series(BASELINE, points(CNN_20, costs)),
        ]

    if PLAIN.keys() & names or TREES.keys() & names:
        panels = {"millions of multiply-adds": series(millions), "µs for an image": series(times)}
        draw(runner.folder / "frontier.svg", panels, 320, 20)
    header = ["Filters", "Leaves", "Parameters", "Multiply-adds", "µs per image", "Accuracy, %"]
    return [
        markdown(
            "The frontier. A plain network needs so many times a tree's cost to be as accurate.",
            [*header, "Times the multiply-adds", "Times the time"],
            [
                [
                    rows[name][-1].replace(",", ", "),
                    len(runs[0]["leaf_share"]),
                    f"{runs[0]['parameters']:,}",
                    f"{millions[name]:.2f} M",
                    f"{times[name]:.1f}",
                    accuracy(runs),
                    to_match(runs, name, millions),
                    to_match(runs, name, times),
                ]
                for name, runs in reports.items()
            ],
        )
    ]


def deviation_of(values: list[float]) -> float:
    return statistics.stdev(values) if len(values) > 1 else 0
