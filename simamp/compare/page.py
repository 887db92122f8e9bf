"""The report as one page that needs nothing else. Everything from a run is escaped."""

from collections.abc import Iterable
from html import escape
from importlib import resources
from string import Template

from simamp.compare.plots import chart
from simamp.compare.report import Cause, Report, Row

_STYLES = ("first", "second")
_FLOAT16_EXPONENTS = (-24, 15, "float16 range")


def page(report: Report) -> str:
    sides = list(zip(_STYLES, report.sides, strict=True))
    every = max(report.compared_ops // max(len(report.rows), 1), 1)
    differences = [(index * every, row.difference) for index, row in enumerate(report.rows)]
    template = Template((resources.files(__package__) / "page.html").read_text(encoding="utf-8"))
    return template.substitute(
        title=escape(f"simamp compare {report.script}"),
        state="equal" if report.equal else "different",
        verdict=escape(report.verdict),
        causes="".join(map(_cause, report.causes)),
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
        shown=f"{len(report.rows)} of {report.compared_ops}",
        rows=_ops(report, report.rows),
    )


def _cause(cause: Cause) -> str:
    evidence = (
        f"<br><small><code>{escape(cause.field)}</code>, {escape(cause.evidence)}. "
        f"{escape(cause.source)}</small>"
    )
    return f"<p><b>Cause:</b> {escape(cause.text)}.{evidence if cause.field else ''}</p>"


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
    return f"<tr>{''.join(f'<td>{escape(str(value))}</td>' for value in values)}</tr>\n"


def _table(headings: Iterable[str], rows: Iterable[str]) -> str:
    head = "".join(f"<th>{escape(heading)}</th>" for heading in headings)
    return f"<table><thead><tr>{head}</tr></thead><tbody>\n{''.join(rows)}</tbody></table>"
