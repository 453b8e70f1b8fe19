"""The throughput ratios as an SVG: a bar for each median, a line for its range, and a tick for its target."""

from html import escape
from math import ceil
from statistics import median

from .targets import TARGETS, Rounds, figure

LEFT, PLOT, RIGHT, TOP, ROW = 290, 440, 60, 56, 28
INK, BAR, GOAL, GRID = "#1f2933", "#7fb2d9", "#c2410c", "#e1e5ea"


def chart(rounds: Rounds) -> str:
    shown = [(it, values) for it in TARGETS if it.is_a_floor and (values := it.values(rounds))]
    most = ceil(max((max(*values, it.goal) for it, values in shown), default=1))
    width, bottom = LEFT + PLOT + RIGHT, TOP + ROW * len(shown)

    def x(ratio: float) -> float:
        return round(LEFT + PLOT * ratio / most, 1)

    def text(left: float, top: float, words: str, more: str = "") -> str:
        return f'<text x="{left}" y="{top}" {more}>{escape(words)}</text>'

    parts = [
        f'<rect width="{width}" height="{bottom + 30}" fill="#fff"/>',
        text(12, 22, "Throughput as a ratio, with every tuple acked or checkpointed", 'font-weight="bold"'),
        text(12, 40, "The bar is the median, the line the range, and the orange tick the target."),
    ]
    for ratio in range(most + 1):
        parts.append(f'<path d="M{x(ratio)} {TOP}V{bottom}" stroke="{GRID}"/>')
        parts.append(text(x(ratio), bottom + 18, f"{ratio}×", 'text-anchor="middle"'))
    for row, (target, values) in enumerate(shown):
        y = TOP + ROW * row + ROW // 2
        parts += [
            text(LEFT - 10, y + 4, target.title, 'text-anchor="end"'),
            f'<path d="M{LEFT} {y}H{x(median(values))}" stroke="{BAR}" stroke-width="16"/>',
            f'<path d="M{x(min(values))} {y}H{x(max(values))}" stroke="{INK}" stroke-width="1.5"/>',
            f'<path d="M{x(target.goal)} {y - 11}v22" stroke="{GOAL}" stroke-width="3"/>',
            text(x(max(*values, target.goal)) + 8, y + 4, f"{figure(median(values))}×"),
        ]
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 30}" width="{width}"'
    return "\n".join([f'{opening} font-family="sans-serif" font-size="13" fill="{INK}">', *parts, "</svg>\n"])
