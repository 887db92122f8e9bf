"""The report as one page that needs nothing else. Everything from a run is escaped."""

import math
import re
from collections.abc import Iterable
from html import escape
from importlib import resources
from string import Template

from simamp.compare.plots import chart
from simamp.compare.report import Cause, Drift, Failure, Layer, Report, Row
from simamp.compare.text import drift_table
from simamp.ops.creation import Cast

_STYLES = ("first", "second")
_PASSES = ("forward", "backward", "scaler")
_FLOAT16_EXPONENTS = (-24, 15, "float16 range")


def page(report: Report) -> str:
    sides = list(zip(_STYLES, report.sides, strict=True))
    differences = [(row.index, row.difference) for row in report.rows if _is_plotted(row)]
    initial = [layer for layer in report.layers if layer.phase == "init"]
    template = Template((resources.files(__package__) / "page.html").read_text(encoding="utf-8"))
    return template.substitute(
        title=escape(f"simamp compare {report.script}"),
        state="equal" if report.equal else "different",
        verdict=escape(report.verdict),
        failure=_failure(report.failure) if report.failure else "",
        parting=_parting(report),
        drift=_drift(report, report.drift) if report.drift else "",
        sides=_sides(report),
        legend=" ".join(
            f'<small class="{style}">&#9632; {escape(side.name)}</small>' for style, side in sides
        ),
        differences=chart([("both", differences)], "op", "relative difference", y_base=10),
        exponents=chart(
            [(style, list(side.gradient_exponents.items())) for style, side in sides],
            "binary exponent",
            "elements",
            y_base=10,
            band=_FLOAT16_EXPONENTS,
        ),
        losses=chart([(style, list(side.losses.items())) for style, side in sides], "step", "loss"),
        scales=chart(
            [(style, list(side.loss_scales.items())) for style, side in sides],
            "step",
            "loss scale",
            y_base=2,
        ),
        largest=_ops(report, report.largest_added),
        layers=_layers(report, [layer for layer in report.layers if layer.phase in _PASSES]),
        initial=_layers(report, initial),
        initial_summary=_summary(initial),
        shown=f"{len(report.rows)} of {report.compared_ops}",
        rows=_ops(report, report.rows),
    )


def _is_plotted(row: Row) -> bool:
    """A cast or an update has one tensor to itself, which may be nothing but noise."""
    is_cast = row.spot.op == Cast.name and math.isfinite(row.difference)
    return row.spot.phase in _PASSES and not is_cast


def _cause(cause: Cause) -> str:
    evidence = (
        f"<br><small><code>{escape(cause.field)}</code>, {escape(cause.evidence)}. "
        f"{escape(cause.source)}</small>"
    )
    return f"<p><b>Cause:</b> {escape(cause.text)}.{evidence if cause.field else ''}</p>"


def _failure(failure: Failure) -> str:
    return _cause(failure.cause) if failure.cause else f"<pre>{escape(failure.error)}</pre>"


def _parting(report: Report) -> str:
    causes = "".join(map(_cause, report.causes))
    if report.first_difference is None or report.parting == report.verdict:
        return causes
    return f"<h2>The first differing bit</h2><p>{escape(report.parting)}</p>{causes}"


def _drift(report: Report, drift: Drift) -> str:
    headings, *rows = drift_table(report, drift)
    table = _table(headings, (_cells(*row) for row in rows))
    return f"<h2>At the end of the run</h2>{table}<p>{escape(drift.reason)}</p>"


def _summary(layers: list[Layer]) -> str:
    worst = max((layer.difference for layer in layers), default=0.0)
    outcome = f"differ by up to {worst:.2g}" if worst else "agree"
    return f"{sum(layer.ops for layer in layers)} ops, which {outcome}"


def _layers(report: Report, layers: list[Layer]) -> str:
    added = (f"error added on {side.name}" for side in report.sides)
    rows = (
        _cells(
            each.layer or "outside any layer",
            each.phase,
            each.ops,
            *(f"{error:.2g}" for error in (each.difference, *each.added)),
        )
        for each in layers
    )
    return _table(("layer", "phase", "ops", "difference", *added), rows)


def _sides(report: Report) -> str:
    rows = [
        _cells(
            side.name,
            side.first_nonfinite or "none",
            ", ".join(map(str, side.skipped_steps)) or "none",
            f"{side.underflow:.2%}",
            " ".join(side.warnings) or "none",
        )
        for side in report.sides
    ]
    return _table(
        ("device", "first inf or NaN", "skipped steps", "gradients lost to underflow", "warnings"),
        rows,
    )


def _ops(report: Report, rows: list[Row]) -> str:
    added = (f"error added on {side.name}" for side in report.sides)
    headings = ("rank", "step", "phase", "layer", "op", "dtype", "difference", *added, "line")
    return _table(headings, (_op(row, row is report.first_difference) for row in rows))


def _op(row: Row, is_parting: bool) -> str:
    spot = row.spot
    ops, dtypes = (" / ".join(dict.fromkeys(pair)) for pair in (row.ops, row.dtypes))
    errors = (f"{error:.2g}" for error in (row.difference, *row.added))
    cells = _cells(spot.rank, spot.step, spot.phase, spot.layer, ops, dtypes, *errors, spot.source)
    return cells.replace("<tr>", '<tr class="parting">', is_parting)


def _cells(*values: object) -> str:
    return f"<tr>{''.join(f'<td>{_breakable(str(value))}</td>' for value in values)}</tr>\n"


def _breakable(text: str) -> str:
    """A long path may wrap at its separators, and a number never does."""
    return re.sub(r"(?<=[./])(?=[A-Za-z])", "<wbr>", escape(text))


def _table(headings: Iterable[str], rows: Iterable[str]) -> str:
    head = "".join(f"<th>{escape(heading)}</th>" for heading in headings)
    return f"<table><thead><tr>{head}</tr></thead><tbody>\n{''.join(rows)}</tbody></table>"
