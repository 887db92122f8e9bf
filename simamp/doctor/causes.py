"""Why one op gave an inf or a NaN, judged by running it again in float64."""

import numpy as np

from simamp.arithmetic.formats import LIMITS, Array, quietly
from simamp.arithmetic.rounding import widen
from simamp.compare.exact import exact_results, wide
from simamp.compare.measures import is_finite
from simamp.doctor.findings import Finding, Operand
from simamp.doctor.marks import floats_in
from simamp.engine.events import OpEvent

#: The cause of an overflow that a lower loss scale prevents.
SCALED = "loss-scale"
#: That of an inf or a NaN which is no overflow: more bits would give it too.
UNDEFINED = "undefined"
#: That of one which came with the data, or from another rank.
INPUT = "input"
_SCALED_PHASES = ("backward", "scaler", "optimizer")
_MOST_OPERANDS = 4


def is_out_of_range(finding: Finding) -> bool:
    """The true result is finite, and only the format is too narrow."""
    return finding.magnitude is not None


def depends_on_scale(finding: Finding) -> bool:
    return finding.phase in _SCALED_PHASES and finding.cause != UNDEFINED


@quietly
def described(event: OpEvent, line: str) -> Finding:
    rank, step, phase, layer = event.key
    operands = floats_in(event.inputs)
    finding = Finding(
        kind="overflow",
        cause=UNDEFINED,
        op=event.op.label,
        layer=layer,
        line=line,
        rank=rank,
        step=step,
        phase=phase,
        summary="",
        operands=[_operand(x) for x in operands[:_MOST_OPERANDS]],
    )
    spoiled = [(y, exact) for y, exact in exact_results(event) if not is_finite(y)]
    overflowed = [
        (y.dtype, sizes)
        for y, exact in spoiled
        if (sizes := np.abs(wide(exact))[~np.isfinite(widen(y)) & np.isfinite(wide(exact))]).size
    ]
    if overflowed:
        dtype, sizes = overflowed[0]
        finding.magnitude, finding.limit = float(sizes.max()), LIMITS[dtype][0]
        most = f"{dtype.name} holds at most {finding.limit:.5g}"
        if finding.magnitude > finding.limit:
            finding.cause = "backward" if phase in _SCALED_PHASES else "forward"
            digits = 5 if finding.magnitude < 1.1 * finding.limit else 3
            finding.summary = f"The true result reaches {finding.magnitude:.{digits}g}, and {most}."
        else:
            finding.cause = "partial-sum"
            finding.summary = (
                f"The true result is at most {finding.magnitude:.3g}, but a partial sum or another "
                f"intermediate value overflows: {most}."
            )
    elif spoiled and all(map(is_finite, operands)):
        finding.summary = "It has no finite result for these operands, as with 0 / 0 or log(0)."
    else:
        finding.cause = INPUT
        finding.summary = "An operand already held an inf or a NaN, from the data or another rank."
    return finding


def _operand(x: Array) -> Operand:
    finite = (values := widen(x))[np.isfinite(values)]
    ends = (float(finite.min()), float(finite.max())) if finite.size else None
    return Operand(f"{x.dtype.name}{list(x.shape)}", ends)
