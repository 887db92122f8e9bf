"""cuDNN's kernels against an H200's recordings, and Paddle's depthwise ones against their loops."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

import simamp
from simamp import paddle
from simamp.ops import ordered_convolution
from tests.arithmetic.conftest import kernels  # noqa: F401
from tests.arithmetic.twins import rounded
from tests.h100_cudnn import leaf, outcomes, recorded
from tests.h100_inputs import operand, words
from tests.h100_products import tensor

F = paddle.nn.functional
RECORDED = {case["id"]: case for case in recorded()}


@pytest.mark.parametrize(
    "name",
    [
        "conv3-float16-forward-cancelling",  # A fused chain.
        "conv18-float16-forward-cancelling",  # A block that is filled with zeros.
        "conv19-bfloat16-forward-cancelling",  # A whole block, and a part of one.
        "conv3-float32-forward",  # No TF32.
        "conv4-float32-forward",  # TF32, with too few channels for a step.
        "conv12-float32-forward",  # TF32 with ties to even.
        "conv19-float32-forward",
        "conv4-float16-input_grad-cancelling",  # Strided.
        "conv6-float16-input_grad-cancelling",  # Strided, and reversed.
        "conv18-bfloat16-input_grad-cancelling",
        "conv16-bfloat16-input_grad-cancelling",  # A fused chain.
        "conv1-float32-input_grad-cancelling",  # A chain for each tap.
        "conv1-float16-weight_grad-cancelling",  # Lanes.
        "conv19-float16-weight_grad-cancelling",
        "conv7-float32-weight_grad",
        "batch_norm1-float16",
        "batch_norm7-bfloat16",
        "batch_norm3-float32",
        "softmax0-float16",
        "softmax4-bfloat16",
        "softmax1-float32",
    ],
)
def test_one_case_of_each_order_is_the_cards(name):
    with simamp.simulate("h100"):
        assert all(outcomes(RECORDED[name]).values())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("part", "at_least"), [("forward", 51), ("input_grad", 48), ("weight_grad", 50)]
)
def test_how_many_half_precision_convolutions_are_the_cards(part, at_least):
    cases = [c for c in RECORDED.values() if c.get("part") == part and c["dtype"] != "float32"]
    with simamp.simulate("h100"):
        assert sum(outcomes(case)[part] for case in cases) >= at_least


def passes(function, x, w, make_dy=operand, **settings):
    dtype, x, w = x.dtype.name, leaf(x), leaf(w)
    y = function(x, w, **settings)
    y.backward(tensor(make_dy(3, y.shape, dtype)))
    return [result.astype("float32").numpy() for result in (y, x.grad, w.grad)]


def whole_numbers(seed, shape, dtype):
    return (words(seed, math.prod(shape)) % 5).reshape(shape).astype(dtype) - 2


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize(
    ("function", "x", "w", "settings"),
    [
        ("conv2d", (2, 70, 7, 6), (130, 70, 3, 2), {"stride": (3, 2), "padding": [0, 2, 3, 1]}),
        ("conv2d", (2, 34, 9, 9), (80, 17, 3, 3), {"stride": 2, "dilation": (2, 3), "groups": 2}),
        ("conv2d", (2, 7, 8, 20), (40, 20, 1, 2), {"stride": 4, "data_format": "NHWC"}),
        ("conv2d", (2, 3, 9, 8), (6, 1, 3, 4), {"stride": 2, "padding": "SAME", "groups": 3}),
        ("conv2d", (1, 2, 2, 1), (2, 1, 3, 3), {"stride": 3, "padding": 4, "groups": 2}),
        ("conv1d", (3, 20, 11), (36, 20, 4), {"stride": 2, "padding": 1}),
        ("conv3d", (2, 17, 4, 5, 3), (33, 17, 2, 3, 2), {"stride": (1, 2, 2), "padding": 1}),
        ("conv2d_transpose", (2, 40, 4, 3), (40, 18, 3, 3), {"stride": 2, "output_padding": 1}),
        ("conv2d_transpose", (2, 4, 4, 3), (4, 1, 4, 3), {"stride": 2, "groups": 4}),
    ],
)
def test_every_order_adds_the_terms_of_the_plain_one(function, x, w, settings, dtype, monkeypatch):
    """Sums of small whole numbers are exact in any order. Patches are held a little at a time."""
    if function == "conv2d_transpose" and "groups" in settings:
        dtype = "float32"  # A depthwise one has no other kernel.
    monkeypatch.setattr(ordered_convolution, "_HELD", 1000)
    operands = whole_numbers(1, x, dtype), whole_numbers(2, w, dtype), whole_numbers
    ours = passes(getattr(F, function), *operands, **settings)
    with simamp.simulate("a100@1"):
        np.testing.assert_equal(ours, passes(getattr(F, function), *operands, **settings))


def thread(terms, dtype):
    """`total += a * b`, as nvcc compiles it for the dtype."""
    total = 0.0
    for a, b in terms:
        product = Fraction(float(a)) * Fraction(float(b))
        product = Fraction(rounded(product, dtype)) if dtype == "bfloat16" else product
        total = rounded(product + Fraction(total), dtype)
    return total


def warp(totals, dtype):
    totals = [*totals, *[0.0] * (32 - len(totals))]
    for half in (16, 8, 4, 2, 1):
        totals = [
            rounded(Fraction(totals[i]) + Fraction(totals[i + half]), dtype) for i in range(half)
        ]
    return totals[0]


@pytest.mark.usefixtures("kernels")
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize(("taps", "stride", "unrolled"), [(3, 1, True), (4, 2, False)])
def test_depthwise_convolution_is_the_loops_of_paddles_kernels(dtype, taps, stride, unrolled):
    x, w = operand(1, (2, 2, 6, 6), dtype, -3), operand(2, (4, 1, taps, taps), dtype, -8)
    y, dx, dw = passes(F.conv2d, x, w, stride=stride, padding=1, groups=2)
    dy, kernel = operand(3, y.shape, dtype), list(np.ndindex(taps, taps))
    # The second channel, and its two filters: each window and tap, and the element they meet.
    meets = {
        (window, tap): at
        for window, tap in itertools.product(np.ndindex(y.shape[2:]), kernel)
        if 0 <= min(at := tuple(np.multiply(window, stride) + tap - 1)) <= max(at) < 6
    }

    for window in np.ndindex(y.shape[2:]):
        terms = [(x[1, 1][meets[window, t]], w[3, 0][t]) for t in kernel if (window, t) in meets]
        assert y[1, 3][window] == thread(terms, dtype)

    for at in np.ndindex(6, 6):
        met = sorted((tap, window) for (window, tap), where in meets.items() if where == at)
        met = met[::-1] if unrolled else met
        terms = [(dy[1, f][window], w[f, 0][tap]) for f in (2, 3) for tap, window in met]
        assert dx[1, 1][at] == thread(terms, dtype)

    for tap in kernel:
        threads = [
            [(dy[n, 3][window], x[n, 1][meets[window, tap]]) for n in (0, 1)]
            if (window, tap) in meets
            else [(0, 0)] * 2
            for window in np.ndindex(y.shape[2:])
        ]
        if len(threads) < 32:  # A small plane has a thread for each window of the batch.
            threads = [[terms[n]] for n in (0, 1) for terms in threads]
        totals = [thread(terms, dtype) for terms in threads]
        assert dw[3, 0][tap] == warp([warp(totals[:32], dtype), warp(totals[32:], dtype)], dtype)


@pytest.mark.usefixtures("kernels")
@pytest.mark.parametrize(("channels", "expected"), [(2, math.inf), (32, 40_000)])
def test_a_depthwise_total_overflows_unless_paddle_calls_cudnn(channels, expected):
    x = paddle.full([1, channels, 3, 3], 200, "float16")
    w = tensor(np.tile(np.float16([[200, 200, -200], [0] * 3, [0] * 3]), (channels, 1, 1, 1)))
    assert F.conv2d(x, w, groups=channels).numpy().ravel().tolist() == [expected] * channels


@pytest.mark.usefixtures("kernels")
def test_a_depthwise_tap_in_the_padding_is_skipped():
    w = np.ones((2, 1, 3, 3), "float32")
    w[:, :, 0, 0] = math.inf
    y = F.conv2d(paddle.ones([1, 2, 2, 2]), tensor(w), padding=1, groups=2)
    assert y.numpy()[0, 0].tolist() == [[4, 4], [4, math.inf]]
