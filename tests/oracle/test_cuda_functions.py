"""CUDA's functions against the whole recording, and against the compiler's own output."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from simamp.arithmetic.cuda import unit
from simamp.arithmetic.cuda.library import RECIPES, UNRECORDED
from simamp.arithmetic.formats import canonical
from simamp.arithmetic.lanes import evaluate
from tests.h100_functions import EDGES, FUNCTIONS, SAMPLE_INPUTS
from tests.oracle import ptx

SHARED = Path(__file__).parents[3] / "shared" / "h100"
needs_recordings = pytest.mark.skipif(not SHARED.exists(), reason="needs the whole recordings")


@needs_recordings
@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_sample(name):
    with np.load(SHARED / "functions.npz") as file:
        np.testing.assert_array_equal(FUNCTIONS[name](SAMPLE_INPUTS), file[f"{name}/samples"])


@needs_recordings
@pytest.mark.parametrize(
    "table", ["ex2 1", "rcp 1", "rsqrt 1", "rsqrt 2", "sqrt 1", "sqrt 2", "lg2 2"]
)
def test_the_parabolas_give_every_entry_of_the_tables(table):
    name, start = table.split()
    x = (np.float32(start).view(np.int32) + np.arange(1 << 23, dtype=np.int32)).view(np.float32)
    with np.load(SHARED / "unit-tables.npz") as file:
        expected = np.cumsum(np.append(file[f"{table} first"], file[f"{table} steps"]))
    np.testing.assert_array_equal(evaluate(getattr(unit, name), x).view(np.int32), expected)


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.parametrize("name", [*UNRECORDED, "power"])
def test_a_recipe_equals_its_ptx(name, tmp_path):
    rng = np.random.default_rng(0)
    ordinary = rng.normal(size=1 << 16) * 2.0 ** rng.integers(-3, 7, 1 << 16)
    x = np.concatenate([SAMPLE_INPUTS.view(np.float32), np.float32(ordinary)])
    x = np.concatenate([x, np.float32(np.rint(ordinary[:9999]))])
    operands = (
        np.append(x, EDGES.repeat(EDGES.size)),
        np.append(rng.permutation(x), [EDGES] * EDGES.size),
    )
    if name == "tan":  # Huge arguments take the steps that sin's checksums cover.
        operands = [operands[0][~(np.abs(operands[0]) >= 105615)]]
    operands = operands[: 2 if name in ("power", "atan2") else 1]
    call = f"{name.replace('power', 'pow')}f({', '.join(['x[0]', 'x[1]'][: len(operands)])})"
    expected = canonical(ptx.run(ptx.compile_kernel(call, tmp_path), *operands))
    actual = evaluate(RECIPES[name], *operands)
    np.testing.assert_array_equal(actual.view(np.uint32), expected.view(np.uint32))
