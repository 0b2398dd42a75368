"""A bar chart of how many times as fast ccnn is as its peers."""

from pathlib import Path
from xml.sax.saxutils import escape


def draw(path: Path, caption: str, bars: list[tuple[str, float]]) -> None:
    unit = 330 / max(ratio for _, ratio in bars)
    height = 22 * len(bars)
    box = f'x="-330" y="-34" width="720" height="{height + 44}"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="-330 -34 720 {height + 44}" width="720"'
        f' font-family="sans-serif" font-size="13"><rect {box} fill="white"/>',
        f'<text x="30" y="-14" text-anchor="middle" font-weight="bold">{escape(caption)}</text>',
    ]
    for index, (label, ratio) in enumerate(bars):
        top, width = 22 * index, round(unit * ratio, 1)
        parts += [
            f'<text x="-8" y="{top + 14}" text-anchor="end">{escape(label)}</text>',
            f'<rect y="{top + 2}" width="{width}" height="16" fill="#1f6fb4"/>',
            f'<text x="{max(width, unit) + 6:.1f}" y="{top + 14}">{ratio:.1f}×</text>',
        ]
    parts += [f'<path stroke="#c4401c" d="M{unit:.1f} 0v{height}"/>', "</svg>\n"]
    path.write_text("\n".join(parts), encoding="utf-8")
