"""Draws speed-ups as an SVG bar chart with a logarithmic axis."""
from html import escape
from math import ceil, floor, log2

COLOURS = ['#56b4e9', '#0072b2', '#009e73', '#999999', '#e69f00']
WIDTH, LEFT, RIGHT, TOP, BAR, GAP = 820, 140, 50, 76, 7, 9


def text(x: float, y: float, content: str, anchor: str = 'start', size: int = 12) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" font-size="{size}">{escape(content)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" fill="{colour}"/>'


def draw_chart(title: str, labels: dict[str, str], rows: dict[str, dict[str, float]]) -> str:
    values = [row[mode] for row in rows.values() for mode in labels if mode in row]
    lowest, highest = floor(log2(min(0.9, *values))), ceil(log2(max(2, *values)))
    pitch = BAR * len(labels) + GAP
    height = TOP + pitch * len(rows) + GAP

    def place(value: float) -> float:
        return LEFT + (WIDTH - LEFT - RIGHT) * (log2(value) - lowest) / (highest - lowest)

    parts = [box(0, 0, WIDTH, height, 'white'), text(LEFT, 20, title, size=15)]
    for index, label in enumerate(labels.values()):
        left = LEFT + 120 * index
        parts += [box(left, 32, 10, 10, COLOURS[index]), text(left + 15, 41, label)]
    for tick in (2.0 ** power for power in range(lowest, highest + 1)):
        parts += [box(place(tick), TOP - 6, 1, height - TOP, '#333333' if tick == 1 else '#dddddd'),
                  text(place(tick), TOP - 11, f'{tick:g}x', 'middle')]
    by_gain = sorted(rows, key=lambda name: -max(rows[name].values()))
    for number, name in enumerate(by_gain):
        top = TOP + pitch * number
        parts.append(text(LEFT - 8, top + pitch / 2, name, 'end'))
        for index, mode in enumerate(labels):
            start, end = sorted([place(1), place(rows[name].get(mode, 1))])
            parts.append(box(start, top + BAR * index, end - start, BAR - 1, COLOURS[index]))
    return '\n'.join([f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" '
                      'font-family="sans-serif">', *parts, '</svg>\n'])
