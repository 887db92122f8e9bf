"""The functions that were recorded on an H100, by their names in the recording."""

import numpy as np

from simamp.arithmetic.cuda import unit
from simamp.arithmetic.cuda.library import RECORDED
from simamp.arithmetic.lanes import evaluate

SAMPLE_INPUTS = np.arange(1 << 15, dtype=np.uint32) * 131071 + 12345
_EDGES = [0, 1e-45, 1e-39, 2.0**-126, 0.5, 1, 2, 3, 2**24 - 1, 2**24, 3e38, np.inf]
EDGES = np.float32([*_EDGES, *np.negative(_EDGES), np.nan])


def _on_bits(recipe, before=(), after=()):
    """From the inputs' bits to the results', with the card's pattern for NaN."""

    def function(bits):
        y = evaluate(recipe, *np.float32(before), bits.view(np.float32), *np.float32(after))
        y.view(np.uint32)[np.isnan(y)] = 0x7FFF_FFFF
        return y.view(np.uint32)

    return function


FUNCTIONS = {
    **{
        f"{name.replace('normal_cdf', 'normcdf')}f": _on_bits(recipe)
        for name, recipe in RECORDED.items()
        if name != "power"
    },
    **{f"pow_{y}": _on_bits(RECORDED["power"], after=[y]) for y in (-0.75, 0.5, 2, 3)},
    "10000_pow": _on_bits(RECORDED["power"], before=[10000]),
    **{
        f"{name}.approx": _on_bits(getattr(unit, name))
        for name in ("ex2", "rcp", "rsqrt", "sqrt", "lg2", "tanh")
    },
}


def checksum(name, block):
    """The sum of `bits * (2 * i + 1)`, modulo 2**64, over the inputs `block * 2**20 + i`."""
    total = 0
    for i, weights in _PARTS:
        total += int(FUNCTIONS[name](i + np.uint32(block << 20)).astype(np.uint64) @ weights)
    return total % 2**64


_PARTS = [
    (i, 2 * i.astype(np.uint64) + 1) for i in np.arange(2**20, dtype=np.uint32).reshape(16, -1)
]
