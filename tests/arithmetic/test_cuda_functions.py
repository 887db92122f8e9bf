"""CUDA's functions against an H100. `tests/oracle` names the inputs that differ."""

import csv
import hashlib
from pathlib import Path

import numpy as np
import pytest

from simamp.arithmetic import elementary, fused
from simamp.arithmetic.cuda.library import RECIPES, UNRECORDED
from simamp.arithmetic.lanes import evaluate
from simamp.device import Arithmetic, find_device
from tests.h100_functions import EDGES, FUNCTIONS, SAMPLE_INPUTS, checksum

with (Path(__file__).parents[1] / "data" / "h100" / "functions.csv").open() as file:
    CARD = {row["function"]: row for row in csv.DictReader(file)}

X = np.append(SAMPLE_INPUTS.view(np.float32), EDGES)


def steps_apart(a, b):
    return np.abs(a.view(np.int32).astype(np.int64) - b.view(np.int32))


@pytest.mark.parametrize("name", CARD)
def test_every_sample_is_the_cards(name, kernels):
    results = FUNCTIONS[name](SAMPLE_INPUTS).astype("<u4")
    assert hashlib.sha256(results).hexdigest() == CARD[name]["sha256 of the samples"]


@pytest.mark.parametrize("name", CARD)
def test_a_million_neighbouring_inputs_give_the_cards_checksum(name, kernels):
    block = 1015 if kernels == "numpy" else 3080  # Up to 1, and down from -4.
    assert checksum(name, block) == int(CARD[name][f"checksum {block}"])


@pytest.mark.parametrize(
    ("name", "x", "y"), [("cosf", 0x6CEA124E, 0xBDC10E7D), ("sinf", 0x6D6A124E, 0x3E403269)]
)
def test_a_huge_angle_whose_remainder_is_all_but_a_tie(name, x, y, kernels):
    """The card's checksums of these inputs' blocks match only with these results."""
    assert FUNCTIONS[name](np.uint32([x]))[0] == y


@pytest.mark.parametrize("name", UNRECORDED)
def test_the_other_functions_are_near_the_true_value(name, kernels):
    operands = (X, np.random.default_rng(0).permutation(X)) if name == "atan2" else (X,)
    exact = getattr(elementary, name)(*operands)
    assert steps_apart(evaluate(RECIPES[name], *operands), exact).max() <= 3


@pytest.mark.parametrize("name", sorted(set(RECIPES) - {"exp2", "normal_cdf"}))
def test_zeros_infinities_and_nan_are_as_in_c(name, kernels):
    operands = (EDGES[:, None], EDGES) if name in ("power", "atan2") else (EDGES,)
    actual, exact = evaluate(RECIPES[name], *operands), getattr(elementary, name)(*operands)
    special = ~np.isfinite(exact) | (exact == 0)
    assert not steps_apart(actual, exact)[special].any()
    assert steps_apart(actual, exact).max() <= 3


@pytest.mark.parametrize(
    "shapes",
    [
        [(), (), ()],
        [(0, 3), (3,), ()],
        [(), (1, 1), (15,)],
        [(17,), (), (17,)],
        [(3, 1), (1, 7), (2, 1, 1)],
        [(1,), (1,), (9001,)],
    ],
)
def test_operands_of_any_size_and_layout_broadcast(shapes, kernels):
    rng = np.random.default_rng(0)
    a, b, c = (np.asarray(rng.integers(-99, 99, shape[::-1]), np.float32).T for shape in shapes)
    np.testing.assert_array_equal(fused.fma(a, b, c), np.asarray(a * b + c), strict=True)


@pytest.mark.parametrize(
    ("device", "dtype", "function", "grade"),
    [
        ("h100", "float32", "tanh", "measured"),
        ("h100", "float32", "tan", "published"),
        ("h100", "float64", "tanh", "assumed"),
        ("a100", "float32", "tanh", "assumed"),
    ],
)
def test_a_function_says_what_it_rests_on(device, dtype, function, grade):
    on = Arithmetic(find_device(device), np.dtype(dtype), grounds=set())
    getattr(on, function)(np.ones(2, dtype))
    assert {ground.grade for ground in on.grounds} == {grade}


@pytest.mark.parametrize("device", ["h100", "a100", "h100@1", "mi250", "xpu2", "cpu"])
def test_only_nvidia_cards_from_revision_2_on_take_them(device):
    x = np.linspace(-3, 3, 100, dtype=np.float32)
    cuda, exact = evaluate(RECIPES["exp"], x), elementary.exp(x)
    assert (cuda != exact).any()
    result = Arithmetic(find_device(device), x.dtype).exp(x)
    np.testing.assert_array_equal(result, cuda if device in ("h100", "a100") else exact)
