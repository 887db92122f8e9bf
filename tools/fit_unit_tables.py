"""Turns the recorded results of an H100's special-function unit into `cuda/unit.csv`.

    python -m tools.fit_unit_tables ../shared/h100

Each piece of a table is fitted with the parabola that `cuda/unit.py` evaluates, and must then give
every one of its recorded results. No table of tanh was recorded: its samples leave a few parabolas
for each piece, and a checksum picks among them.
"""

import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np

from simamp.arithmetic.cuda.unit import (
    COEFFICIENTS,
    GUARD_BITS,
    POSITION_BITS,
    TANH_PIECE_BITS,
    cut_to_float,
    short_square,
)
from simamp.arithmetic.formats import Array
from tests.h100_functions import SAMPLE_INPUTS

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


def terms_of(inputs: Array, piece_bits: int) -> Array:
    position = (inputs << piece_bits >> 23 - POSITION_BITS) % (1 << POSITION_BITS)
    return np.stack([np.ones_like(position), position, short_square(position)])


def candidates(terms: Array, results: Array) -> Array:
    """The parabolas on tanh's grid that give these results, which are in a parabola's units."""
    grid = np.array([1 << GUARD_BITS, 2, 8])
    nearest = np.rint(np.linalg.lstsq(terms.T, results, rcond=None)[0] / grid).astype(np.int64)
    near = (nearest + list(product(range(-8, 9), repeat=3))) * grid
    return near[(cut_to_float(near @ terms) == results).all(axis=1)]


def fit_tanh(samples: Array, checksums: Array) -> Iterator[Array]:
    inputs, results = (SAMPLE_INPUTS % 2**31).astype(np.int64), np.abs(samples.view(np.float32))
    for exponent, piece_bits in enumerate(TANH_PIECE_BITS.tolist(), start=-8):
        unit, length = 2.0 ** (min(exponent, -1) - 23 - GUARD_BITS), 1 << 23 - piece_bits
        # The pieces that share a checksum, or one piece and the first of its checksums.
        for start in range(exponent + 127 << 23, exponent + 128 << 23, max(length, 1 << 20)):
            choices = []
            for i in np.arange(1 << 20).reshape(-1, min(length, 1 << 20)):
                inside = inputs // length == (start + i[0]) // length
                rows = candidates(terms_of(inputs[inside], piece_bits), results[inside] / unit)
                run = 1 << 23 - POSITION_BITS - piece_bits  # Of inputs that share a result.
                terms, weights = (
                    terms_of(start + i[::run], piece_bits),
                    (2 * i + 1).reshape(-1, run).sum(axis=1),
                )
                values = (cut_to_float(row @ terms) * unit for row in rows)
                shares = [int(y.view(np.int32) @ weights) for y in values]
                choices.append(zip(shares, rows, strict=True))
            (match,) = (
                choice
                for choice in product(*choices)
                if sum(share for share, _ in choice) % 2**64 == int(checksums[start >> 20])
            )
            yield from (row for _, row in match)


def main(folder: str) -> None:
    lines = ["instruction,constant,slope,curvature"]
    with np.load(Path(folder, "unit-tables.npz")) as file:
        for instruction, (binades, count) in TABLES.items():
            for name in binades:
                results = np.cumsum(np.append(file[f"{name} first"], file[f"{name} steps"]))
                rows = fit(results.reshape(count, -1))
                lines += [f"{instruction},{a},{b},{c}" for a, b, c in rows]
    with np.load(Path(folder, "functions.npz")) as file:
        rows = fit_tanh(file["tanh.approx/samples"], file["tanh.approx/checksums"])
        lines += [f"tanh,{a},{b},{c}" for a, b, c in rows]
    COEFFICIENTS.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
