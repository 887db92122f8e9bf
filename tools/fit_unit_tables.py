"""Turns the recorded results of an H100's special-function unit into `cuda/unit.csv`.

    python tools/fit_unit_tables.py ../shared/h100/unit-tables.npz

Each piece of a table is fitted with the parabola that `cuda/unit.py` evaluates, and must then give
every one of its recorded results.
"""

import sys

import numpy as np

from simamp.arithmetic.cuda.unit import COEFFICIENTS, GUARD_BITS, POSITION_BITS, short_square
from simamp.arithmetic.formats import Array

#: For each instruction: its recorded binades, and the number of pieces in each.
TABLES = {
    "ex2": (["ex2 1"], 64),
    "lg2": (["lg2 2"], 64),
    "rcp": (["rcp 1"], 128),
    "rsqrt": (["rsqrt 1", "rsqrt 2"], 64),
    "sqrt": (["sqrt 1", "sqrt 2"], 64),
}
#: The constant terms of one table differ by multiples of this.
CONSTANT_STEP = 1 << 15


def fit(pieces: Array) -> Array:
    """(constant, slope, curvature) for each row of result bits."""
    # The first position is left out, because rsqrt(1) is a special case.
    position = np.arange(0, 1 << POSITION_BITS, (1 << POSITION_BITS) // pieces.shape[1])[1:]
    terms, wide = np.stack([position, short_square(position)]), pieces[:, 1:] << GUARD_BITS
    design = np.column_stack([*terms, np.ones(len(position))])
    solution = np.linalg.lstsq(design, (wide - wide[:, :1]).T, rcond=None)[0]
    factors = np.rint(solution[:2].T / (2, 4)).astype(np.int64) * (2, 4)
    rest = wide - factors @ terms
    least, most = rest.max(axis=1), rest.min(axis=1) + (1 << GUARD_BITS) - 1
    # Only lg2 shows more of its constants than these bounds do, so all pieces are asked.
    constants = least + ((least % CONSTANT_STEP).max() - least) % CONSTANT_STEP
    if (constants > most).any():
        raise SystemExit("No parabola gives these results.")
    return np.column_stack([constants, factors])


def main(path: str) -> None:
    lines = ["instruction,constant,slope,curvature"]
    with np.load(path) as file:
        for instruction, (binades, count) in TABLES.items():
            for name in binades:
                results = np.cumsum(np.append(file[f"{name} first"], file[f"{name} steps"]))
                rows = fit(results.reshape(count, -1))
                lines += [f"{instruction},{a},{b},{c}" for a, b, c in rows]
    COEFFICIENTS.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
