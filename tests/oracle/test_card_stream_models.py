"""The H100's random stream, against the reference models of Paddle's kernels."""

import importlib
import sys

import pytest

from simamp import paddle
from simamp.arithmetic.formats import BY_NAME
from tests.support import assert_same_bits, shared_file

pytestmark = pytest.mark.oracle
THREADS = 132 * 2048
SEED = 2**45 + 12345


@pytest.fixture(scope="module")
def streams():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(shared_file("h100/models"))
        patch.setattr(sys, "dont_write_bytecode", True)
        yield importlib.import_module("streams")


def offset():
    return paddle.get_rng_state()[0][1]


@pytest.mark.parametrize(
    ("n", "name"),
    [
        *((n, name) for n in (1, 3, 257, 70_001) for name in ("float32", "float16", "bfloat16")),
        *((n, "float32") for n in (THREADS, THREADS + 1, 2 * THREADS + 9, 5 * THREADS + 2)),
    ],
)
def test_values_and_offsets(streams, n, name):
    dtype = BY_NAME[name]

    def check(draw, model, *settings):
        start = offset()
        expected, moved = model(SEED, start, *settings)
        actual = draw()
        assert offset() == start + moved
        pairs = (
            zip(actual, expected, strict=False) if type(actual) is tuple else [(actual, expected)]
        )
        for ours, theirs in pairs:
            assert_same_bits(ours._array, theirs)
        return actual

    def dropped():
        y = paddle.nn.functional.dropout(x, 0.3)
        return y, *paddle.grad(y, x, dy)

    def without_mask(*arguments):
        (y, _, dx), moved = streams.dropout(*arguments)
        return (y, dx), moved

    paddle.seed(SEED)
    gaussian = paddle.tensor.random.gaussian
    x = check(lambda: paddle.uniform([n], name, -0.3, 0.7), streams.uniform, n, dtype, -0.3, 0.7)
    dy = check(lambda: gaussian([n], 0.1, 1.7, 0, name), streams.gaussian, n, dtype, 0.1, 1.7)
    check(lambda: paddle.randint(-5, 1000, [n]), streams.randint, n, -5, 1000)
    x.stop_gradient = False
    check(dropped, without_mask, x._array, dy._array, 0.3)
