from math import inf, nan

import numpy as np
import pytest

from simamp import InputError, paddle
from simamp.golden.diff import Tolerance, compare
from simamp.golden.tensors import tensors_path
from tests.golden.training import training

WIDEST = Tolerance(ulps=2**70, rtol=1e308, atol=1e308)


@pytest.fixture
def pair(record):
    """Two recordings of one tensor each, padded so that it is listed or else stored."""

    def pair(old, new, dtype="float16", padding=0):
        return [
            record(name, lambda x=x: paddle.to_tensor(np.array([x] + [1] * padding), dtype), True)
            for name, x in (("old", old), ("new", new))
        ]

    return pair


@pytest.mark.parametrize("padding", [0, 7])
@pytest.mark.parametrize(
    ("old", "new", "tolerance", "passes"),
    [
        (100.0, 101.0, Tolerance(rtol=0.01), True),
        (100.0, 101.0, Tolerance(rtol=0.00995), False),
        (101.0, 100.0, Tolerance(rtol=0.00995), True),
        (0.0, 0.5, Tolerance(rtol=9), False),
        (0.0, 0.5, Tolerance(atol=0.5), True),
        (100.0, 101.0, Tolerance(rtol=0.005, atol=0.5), True),
        (100.0, 101.0, Tolerance(ulps=16, atol=1e-9), True),
        (100.0, 101.0, Tolerance(ulps=15, atol=1e-9), False),
        (0.0, -0.0, Tolerance(atol=1e-30), True),
        (0.0, -0.0, Tolerance(), False),
    ],
)
def test_bounds(pair, old, new, tolerance, passes, padding):
    assert (compare(*pair(old, new, padding=padding), tolerance) is None) == passes


@pytest.mark.parametrize("padding", [0, 7])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
def test_no_tolerance_excuses_an_infinity_or_a_nan(pair, dtype, padding):
    for old, new in [(65504.0, inf), (-inf, -65504.0), (1.0, nan), (inf, -inf), (nan, inf)]:
        paths = pair(old, new, dtype, padding)
        assert "inf or NaN" in compare(*paths, WIDEST).first.change
        if not padding or np.isfinite([old, new]).any():
            assert "inf or NaN" in compare(*paths, Tolerance(dtypes_only=True)).first.change


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_values_beside_an_unchanged_infinity_or_nan_may_move(record, dtype):
    old, new = (
        record(str(x), lambda x=x: paddle.to_tensor([-inf, nan, -0.0, x], dtype))
        for x in (1.1, 1.2)
    )
    assert compare(old, new, Tolerance(atol=0.2)) is None
    assert compare(old, new, Tolerance(dtypes_only=True)) is None


def test_no_tolerance_excuses_integers(pair):
    assert compare(*pair(2**60, 2**60 + 1, "int64"), WIDEST).first.change.endswith("1 of 1 differ")


def test_missing_or_stale_values_fail(pair):
    old, new = pair(1.0, 2.0, padding=7)
    stored = tensors_path(old)
    stored.write_bytes(stored.read_bytes()[:-16] + tensors_path(new).read_bytes()[-16:])
    assert "missing or stale" in compare(old, new, WIDEST).first.change
    stored.unlink()
    assert "missing or stale" in compare(old, new, WIDEST).first.change

    old, new = pair(1.0, 2.0)
    old.write_text(old.read_text().replace("[1.0]", "[2.0]"))
    assert compare(old, new, Tolerance(ulps=1)) is not None


def test_the_loss_scale_is_exact_unless_only_dtypes_count(record):
    old, new, skipping = (record(str(x), training(scale=x), True) for x in (128.0, 64.0, 2.0**30))
    assert compare(old, new, WIDEST).first.change == "the loss scale"
    assert compare(old, new, Tolerance(dtypes_only=True)) is None
    assert "newly skipped" in compare(old, skipping, Tolerance(dtypes_only=True)).summary


def test_dtypes_only_sees_a_skip_that_changes_no_op(record):
    """As in a static program, whose optimizer runs either way."""
    old = record("old", training(steps=1))
    new = old.with_name("new.jsonl")
    start, check, rest = old.read_text().partition('"op":"check_finite_and_unscale"')
    new.write_text(start + check + rest.replace('","values":[false]', '0","values":[true]', 1))
    assert compare(old, new, Tolerance(dtypes_only=True)).first.change == "the step is now skipped"


@pytest.mark.parametrize(
    "bounds", [{"ulps": -1}, {"ulps": 1.5}, {"rtol": inf}, {"atol": nan}, {"atol": "1"}]
)
def test_senseless_bounds_are_refused(bounds):
    with pytest.raises(InputError, match="tolerance"):
        Tolerance(**bounds)
