"""Draws ratios to nats-server as groups of horizontal bars, in SVG."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape

COLOURS = ("#08519c", "#6baed6", "#a63603", "#fdae6b")
WIDTH, LEFT, RIGHT, TOP, BOTTOM = 760, 110, 50, 76, 46
BAR, GAP = 15, 18


@dataclass(frozen=True)
class Group:
    name: str
    values: Sequence[float]  # one for each series
    target: float


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(text)}</text>'


def _box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return (
        f'<rect x="{x:.1f}" y="{y:.0f}" width="{width:.1f}" height="{height:.0f}" fill="{colour}"/>'
    )


def _group(group: Group, top: float, unit: float) -> Iterator[str]:
    height = BAR * len(group.values)
    yield _text(LEFT - 10, top + height / 2 + 4, group.name, 'text-anchor="end"')
    for index, value in enumerate(group.values):
        y = top + BAR * index
        yield _box(LEFT, y, value * unit, BAR - 2, COLOURS[index])
        yield _text(LEFT + max(value, group.target) * unit + 6, y + BAR - 4, f"{value:.2f}")
    yield _box(LEFT + group.target * unit - 1, top - 4, 2, height + 6, "#000")


def draw(title: str, series: Sequence[str], groups: Sequence[Group]) -> str:
    most = math.ceil(max(value for group in groups for value in (*group.values, group.target)))
    unit = (WIDTH - LEFT - RIGHT) / most
    step = BAR * len(series) + GAP
    bottom = TOP + step * len(groups) - GAP / 2
    height = bottom + BOTTOM

    parts = [_box(0, 0, WIDTH, height, "#fff"), _text(16, 26, title, 'font-size="16"')]
    for index, name in enumerate(series):
        x = 16 + 184 * index
        parts += [_box(x, 41, 11, 11, COLOURS[index]), _text(x + 16, 51, name)]
    for tick in range(most + 1):
        x = LEFT + round(tick * unit)
        parts.append(_box(x, TOP - 8, 1, bottom - TOP + 8, "#888" if tick == 1 else "#ddd"))
        parts.append(_text(x, bottom + 14, str(tick), 'text-anchor="middle"'))
    for index, group in enumerate(groups):
        parts += _group(group, TOP + step * index, unit)
    parts.append(_text(LEFT, bottom + 34, "nats-server is 1. A black line is the target."))

    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height:.0f}" '
        f'width="{WIDTH}" font-family="sans-serif" font-size="12" fill="#222">\n'
        f"<title>{escape(title)}</title>\n" + "\n".join(parts) + "\n</svg>\n"
    )
