"""The doctor's report as one page that needs nothing else. Everything from a run is escaped."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from html import escape
from importlib import resources
from itertools import islice
from operator import and_
from string import Template

from simamp.doctor import text
from simamp.doctor.diagnosis import Diagnosis
from simamp.doctor.examination import Examination
from simamp.doctor.findings import Finding
from simamp.doctor.headroom import Room

#: Each style with the count of binades that it stays below, and its name in the legend.
_SHADES = (
    ("over", 0, "overflowed"),
    ("tight", 2, "0 or 1"),
    ("near", 5, "2 to 4"),
    ("fair", 9, "5 to 8"),
    ("ample", 1 << 16, "9 or more"),
)
_MOST_COLUMNS = 32
_TIGHTEST = 10


def page(script: str, diagnoses: Sequence[Diagnosis]) -> str:
    template = Template((resources.files(__package__) / "page.html").read_text(encoding="utf-8"))
    parts = [part for diagnosis in diagnoses for part in _device(script, diagnosis)]
    return template.substitute(title=escape(f"simamp doctor {script}"), devices="\n".join(parts))


def _device(script: str, diagnosis: Diagnosis) -> Iterator[str]:
    state = "ill" if diagnosis.findings else "healthy"
    yield f'<h1 class="{state}">{escape(text.verdict(script, diagnosis))}</h1>'
    for number, finding in enumerate(diagnosis.findings, 1):
        yield from _finding(number, finding)
    yield from (f"<p>{escape(note)}</p>" for note in diagnosis.notes)
    if diagnosis.seen.headroom.rooms:
        yield from _headroom(diagnosis.seen)


def _finding(number: int, finding: Finding) -> Iterator[str]:
    yield f"<h2>{number}. {escape(text.title(finding))}</h2>"
    yield f"<p>{'<br>'.join(map(_prose, text.explanation(finding)))}</p>"
    for remedy in finding.remedies:
        yield f'<div class="remedy {"verified" * remedy.verified}">'
        yield f"<p><b>Remedy</b> {_prose(remedy.where)} ({text.standing(remedy)}):</p>"
        yield f"<pre>{escape(remedy.change)}</pre>"
        if remedy.overrides:
            yield f"<small>Or run with <code>{escape(text.options(remedy))}</code></small>"
        yield "</div>"


def _prose(sentence: str) -> str:
    return re.sub("`([^`]+)`", r"<code>\1</code>", escape(sentence))


def _headroom(seen: Examination) -> Iterator[str]:
    legend = " ".join(f'<span class="{style}">{name}</span>' for style, _, name in _SHADES)
    yield "<h2>Headroom</h2>"
    yield (
        "<p>Binades, or factors of 2, from the limits of half precision. A step shows the least "
        f'of the three, and is struck out if it was skipped.</p><p class="legend">{legend}</p>'
    )
    totals, layers = seen.headroom.by_layer(seen.skipped), list(seen.headroom.rooms)
    if len(layers) <= 2 * _TIGHTEST:
        yield from _map(seen, {layer: totals[layer] for layer in layers}, "layer")
        return
    yield from _map(seen, dict(islice(totals.items(), _TIGHTEST)), "the tightest layers")
    yield f"<details><summary>All {len(layers)} layers, in the order they run</summary>"
    yield from _map(seen, {layer: totals[layer] for layer in layers}, "layer")
    yield "</details>"


def _map(seen: Examination, totals: Mapping[str, Room], heading: str) -> Iterator[str]:
    rooms = seen.headroom.rooms
    columns = _columns(sorted({step for steps in rooms.values() for step in steps}))
    yield f'<div class="scroll"><table><thead><tr><th rowspan="2">{heading}</th>'
    yield from (f'<th rowspan="2" class="total">{name}</th>' for name in text.HEADROOM_COLUMNS)
    yield f'<th colspan="{len(columns)}">step</th></tr><tr>'
    for steps in columns:
        is_skipped = not set(steps).isdisjoint(seen.skipped)
        yield f'<th class="{"skipped" * is_skipped}">{steps[0]}</th>'
    yield "</tr></thead><tbody>"
    for layer, total in totals.items():
        cells = [_cell(count, "total") for count in total.counts]
        for steps in columns:
            room = reduce(and_, (rooms[layer].get(step, Room()) for step in steps))
            named = zip(text.HEADROOM_COLUMNS, map(text.binades, room.counts), strict=True)
            cells.append(_cell(room.least, tip=", ".join(f"{name}: {n}" for name, n in named)))
        yield f"<tr><th>{escape(layer or '(outside any layer)')}</th>{''.join(cells)}</tr>"
    yield "</tbody></table></div>"


def _columns(steps: list[int]) -> list[list[int]]:
    """A long run has several steps to a column."""
    width = -(-len(steps) // _MOST_COLUMNS)
    return [steps[start : start + width] for start in range(0, len(steps), width)]


def _cell(count: int | None, style: str = "", tip: str = "") -> str:
    if count is None:
        return "<td></td>"
    shade = next(name for name, below, _ in _SHADES if count < below)
    return f'<td class="{shade} {style}" title="{tip}">{"&times;" if count < 0 else count}</td>'
