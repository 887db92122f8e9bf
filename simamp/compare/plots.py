"""Small SVG charts. Colours come from the page's style sheet, by class."""

import math
from collections.abc import Callable, Iterable, Sequence
from html import escape

Points = Sequence[tuple[float, float]]
_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 520, 220, 62, 16, 14, 40


def chart(
    series: Sequence[tuple[str, Points]],
    x_label: str,
    y_label: str,
    *,
    y_base: int | None = None,
    band: tuple[float, float, str] | None = None,
) -> str:
    """A line for each (class, points). `y_base` makes the axis logarithmic; `band` shades a range.

    A value that is not finite is marked with a cross at the top.
    """

    def height(y: float) -> float:
        return math.log(y, y_base) if y_base else y

    drawn = [
        (style, [(x, height(y)) for x, y in points if math.isfinite(y) and (y > 0 or not y_base)])
        for style, points in series
    ]
    xs = [x for _, points in series for x, _ in points] + list(band[:2] if band else ())
    if not any(points for _, points in series):
        return '<p class="none">Nothing to show.</p>'
    x_ticks = _ticks(xs, whole=True)
    y_ticks = _ticks([y for _, points in drawn for _, y in points] or [0], whole=y_base is not None)
    across, up = _scale(x_ticks, _LEFT, _WIDTH - _RIGHT), _scale(y_ticks, _HEIGHT - _BOTTOM, _TOP)

    parts = []
    if band:
        left, right = across(band[0]), across(band[1])
        parts.append(
            f'<rect class="band" x="{left}" y="{_TOP}" width="{right - left}" '
            f'height="{_HEIGHT - _BOTTOM - _TOP}"/>'
        )
        parts.append(_text(right - 4, _TOP + 12, band[2], "end"))
    for y in y_ticks:
        label = f"{y:.4g}" if y_base is None else f"1e{y:g}" if y_base == 10 else f"{y_base}^{y:g}"
        parts.append(
            f'<path class="grid" d="M{_LEFT} '
            f'{up(y)}H{_WIDTH - _RIGHT}"/>{_text(_LEFT - 6, up(y) + 4, label, "end")}'
        )
    parts += [_text(across(x), _HEIGHT - _BOTTOM + 15, f"{x:g}", "middle") for x in x_ticks]
    parts.append(_text((_LEFT + _WIDTH - _RIGHT) / 2, _HEIGHT - 5, x_label, "middle"))
    for (style, points), (_, given) in zip(drawn, series, strict=True):
        parts.append(
            f'<polyline class="{style}" '
            f'points="{" ".join(f"{across(x)},{up(y)}" for x, y in points)}"/>'
        )
        parts += [
            f'<circle class="{style}" cx="{across(x)}" cy="{up(y)}" r="2.5"/>'
            for x, y in points
            if len(points) < 40
        ]
        parts += [
            f'<path class="{style}" d="M{across(x) - 3} {_TOP - 9}l6 6m0 -6l-6 6"/>'
            for x, y in given
            if not math.isfinite(y)
        ]
    title = escape(f"{y_label} by {x_label}")
    return (
        f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" '
        f'aria-label="{title}">{"".join(parts)}</svg>'
    )


def _ticks(values: Iterable[float], *, whole: bool) -> list[float]:
    """A few round numbers that enclose the values."""
    low, high = min(values := list(values)), max(values)
    rough = (high - low) / 5 or max(abs(high), 1) / 10
    unit = 10.0 ** math.floor(math.log10(rough))
    step = max(
        next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough), float(whole)
    )
    first = math.floor(low / step)
    return [step * index for index in range(first, max(math.ceil(high / step), first + 1) + 1)]


def _scale(ticks: list[float], start: float, stop: float) -> Callable[[float], float]:
    return lambda value: round(
        start + (value - ticks[0]) / (ticks[-1] - ticks[0]) * (stop - start), 1
    )


def _text(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>'
