"""The report for a terminal, with what matters most first."""

from simamp.compare.report import Drift, Report, Side


def text(report: Report) -> str:
    head, sections = [report.verdict], []
    if failure := report.failure:
        head.append(f"Cause: {failure.cause}" if failure.cause else f"  {failure.error}")
        if failure.cause and failure.cause.source:
            head.append(f"Evidence: {failure.cause.source}")
    if report.failure and report.one_sided:
        sections.append([str(report.one_sided)])
    if report.drift:
        sections.append(_drift(report, report.drift))
    if report.parting == report.verdict:
        head += _parting(report)
    elif report.first_difference:
        sections.append([f"The first differing bit: {report.parting}", *_parting(report)])
    if report.largest_added and not report.equal:
        sections.append(_largest(report))
    sections += map(_side, report.sides)
    return "\n\n".join("\n".join(lines) for lines in (head, *sections))


def drift_table(report: Report, drift: Drift) -> list[list[str]]:
    """The headings, and then the rows."""
    is_measured = any(distance.from_float32 for distance in drift.distances.values())
    headings = ["", "between the sides"]
    headings += [f"{side.name} from float32" for side in report.sides if is_measured]
    rows = [
        [name, *(f"{x:.2g}" for x in (distance.between, *(distance.from_float32 or ())))]
        for name, distance in drift.distances.items()
    ]
    return [headings, *(row + [""] * (len(headings) - len(row)) for row in rows)]


def _drift(report: Report, drift: Drift) -> list[str]:
    table = drift_table(report, drift)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = [f"  {'  '.join(map(str.ljust, row, widths))}".rstrip() for row in table]
    return ["Relative distances at the end of the run:", *lines, *filter(None, [drift.reason])]


def _parting(report: Report) -> list[str]:
    first = report.first_difference
    assert first is not None
    results = zip(report.sides, first.ops, first.dtypes, strict=True)
    return [
        *(f"  {side.name}: {op} gives {dtype}" for side, op, dtype in results),
        f"  The results differ by {first.difference:.2g}, relative to their size.",
        *(f"Cause: {cause}" for cause in report.causes),
    ]


def _largest(report: Report) -> list[str]:
    return [
        f"The ops that add the most error ({', '.join(side.name for side in report.sides)}):",
        *(f"  {row.added[0]:8.2g} {row.added[1]:8.2g}  {row.spot}" for row in report.largest_added),
    ]


def _side(side: Side) -> list[str]:
    return [
        f"On {side.name}:",
        f"  first inf or NaN: {side.first_nonfinite or 'none'}",
        f"  skipped steps: {', '.join(map(str, side.skipped_steps)) or 'none'}",
        f"  gradients lost to underflow: {side.underflow:.2%}",
        *(f"  warning: {warning}" for warning in side.warnings),
    ]
