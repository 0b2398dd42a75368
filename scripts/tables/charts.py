"""Charts of accuracy against a cost, as SVG."""

import math
from dataclasses import dataclass
from pathlib import Path
from xml.sax.saxutils import escape

METHOD, BASELINE = "#c4401c", "#1f6fb4"
HEIGHT = 300
MARGIN = 60


@dataclass
class Point:
    title: str
    cost: float
    accuracy: float  # In per cent.
    deviation: float = 0


@dataclass
class Series:
    colour: str
    points: list[Point]
    legend: str = ""  # With one, the points are joined.


def cost_ticks(costs: list[float]) -> list[float]:
    """Round numbers that enclose the costs, for a logarithmic axis."""
    is_wide = max(costs) > 50 * min(costs)
    powers = range(math.floor(math.log10(min(costs))), math.floor(math.log10(max(costs))) + 2)
    ticks = [step * 10.0**power for power in powers for step in ((1,) if is_wide else (1, 2, 5))]
    first = max(tick for tick in ticks if tick <= min(costs))
    last = min(tick for tick in ticks if tick > max(costs))
    return [tick for tick in ticks if first <= tick <= last]


def accuracy_ticks(points: list[Point]) -> range:
    low = min(point.accuracy - point.deviation for point in points)
    high = max(point.accuracy + point.deviation for point in points)
    step = 5 if high - low > 10 else 1
    return range(step * math.floor(low / step), step * (math.floor(high / step) + 1) + 1, step)


def panel(axis: str, all_series: list[Series], left: int, width: int) -> list[str]:
    points = [point for series in all_series for point in series.points]
    costs, scores = cost_ticks([point.cost for point in points]), accuracy_ticks(points)

    def x(cost: float) -> float:
        return round(left + width * math.log(cost / costs[0], costs[-1] / costs[0]), 1)

    def y(score: float) -> float:
        return round(HEIGHT * (scores[-1] - score) / (scores[-1] - scores[0]), 1)

    def text(across: float, down: float, words: str, attributes: str = "") -> str:
        return f'<text x="{across:g}" y="{down:g}"{attributes}>{escape(words)}</text>'

    def is_crowded(point: Point) -> bool:
        return any(
            0 < x(other.cost) - x(point.cost) < 7 * len(point.title)
            and abs(y(other.accuracy) - y(point.accuracy)) < 12
            for other in points
        )

    middle = ' text-anchor="middle"'
    parts = [text(left + width / 2, HEIGHT + 40, axis, middle)]
    for cost in costs:
        parts.append(f'<path stroke="#ddd" d="M{x(cost)} 0v{HEIGHT}"/>')
        parts.append(text(x(cost), HEIGHT + 18, f"{cost:g}", middle))
    for tick in scores:
        parts.append(f'<path stroke="#ddd" d="M{left} {y(tick)}h{width}"/>')
        parts.append(text(left - 6, y(tick) + 4, str(tick), ' text-anchor="end"'))
    for line, series in enumerate(all_series):
        colour = f' fill="{series.colour}"'
        ordered = sorted(series.points, key=lambda point: point.cost)
        if series.legend:
            corners = " ".join(f"{x(point.cost)},{y(point.accuracy)}" for point in ordered)
            parts.append(f'<polyline fill="none" stroke="{series.colour}" points="{corners}"/>')
            parts.append(text(left + 8, 18 + 16 * line, series.legend, colour))
        for point in ordered:
            across, score, deviation = x(point.cost), point.accuracy, point.deviation
            bar = f"M{across} {y(score - deviation)}V{y(score + deviation)}"
            parts.append(f'<path stroke="{series.colour}" d="{bar}"/>')
            parts.append(f'<circle cx="{across}" cy="{y(score)}" r="4"{colour}/>')
            if point.title:
                drop = 14 if series.legend else -9 if is_crowded(point) else 4
                parts.append(text(across + 7, y(score) + drop, point.title))
    return parts


def draw(path: Path, panels: dict[str, list[Series]], width: int, room_for_titles: int) -> None:
    """The panels stand side by side, each under the name of its cost."""
    whole = len(panels) * (width + MARGIN) + room_for_titles
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="-60 -20 {whole} 370" font-size="12"'
        ' font-family="sans-serif">',
        f'<rect x="-60" y="-20" width="{whole}" height="370" fill="white"/>',
        '<text transform="translate(-40 190) rotate(-90)">accuracy, %</text>',
    ]
    for index, (axis, all_series) in enumerate(panels.items()):
        parts += panel(axis, all_series, index * (width + MARGIN), width)
    path.write_text("\n".join([*parts, "</svg>\n"]), encoding="utf-8")
