"""Half-precision kernels against Paddle's formulas, worked through on fractions."""

from fractions import Fraction

import numpy as np
import pytest

import simamp
from simamp import paddle
from tests.arithmetic.twins import rounded

F = paddle.nn.functional
#: From R, dy, x and y to the gradient of x, before its last rounding.
GRADIENTS = {
    "sigmoid": lambda R, dy, x, y: R(dy * R(1 - y)) * y,
    "tanh": lambda R, dy, x, y: dy * R(1 - R(y * y)),
    "sqrt": lambda R, dy, x, y: dy / R(2 * y),
    "square": lambda R, dy, x, y: R(2 * dy) * x,
    "exp": lambda R, dy, x, y: dy * y,
    "log": lambda R, dy, x, y: dy / x,
}


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("name", GRADIENTS)
def test_activation_gradients(name, dtype):
    def R(value):
        return Fraction(rounded(Fraction(rounded(value, "float32")), dtype))

    x, dy = paddle.uniform([200], dtype, 0.1, 3), paddle.randn([200], dtype)
    x.stop_gradient = False
    y = getattr(paddle, name)(x)
    y.backward(dy)
    rows = zip(
        *(map(Fraction, tensor.astype("float32").tolist()) for tensor in (dy, x, y)), strict=True
    )
    assert x.grad.astype("float32").tolist() == [R(GRADIENTS[name](R, *row)) for row in rows]


@pytest.mark.parametrize(("device", "expected"), [("a100", 16384), ("cpu", np.inf)])
def test_a_number_is_rounded_to_the_tensors_dtype_only_on_the_cpu(device, expected):
    with simamp.simulate(device):
        assert (paddle.to_tensor(0.25, "float16") * 65536.0).item() == expected


def test_embedding_gradients_are_added_in_the_tables_dtype():
    table = paddle.zeros([1, 1], "float16")
    table.stop_gradient = False
    F.embedding(paddle.zeros([5000], "int64"), table).backward()
    assert table.grad.item() == 2048


def test_sums_are_kept_in_float32():
    assert paddle.ones([5000], "bfloat16").sum().item() == 4992


@pytest.mark.parametrize(("device", "variance"), [("a100", 2), ("cpu", 1)])
def test_which_variance_batch_norm_tracks(device, variance):
    with simamp.simulate(device):
        running = paddle.zeros([1])
        F.batch_norm(
            paddle.to_tensor([[1.0], [-1.0]]),
            paddle.zeros([1]),
            running,
            training=True,
            momentum=0.0,
        )
    assert running.item() == variance


def test_layer_norm_takes_the_variance_in_one_pass_except_at_some_widths():
    def spread(width):
        x = paddle.tile(paddle.to_tensor([10000.0, 10001.0]), [1, width // 2])
        return F.layer_norm(x, width, paddle.ones([width]), paddle.zeros([width])).max().item()

    assert spread(1024) == pytest.approx(1, abs=1e-4)
    assert spread(512) != pytest.approx(1, abs=0.5)


@pytest.mark.parametrize("device", ["h100", "xpu2", "mi250"])
def test_convolution_is_the_devices_product_along_channel_row_column(device):
    with simamp.simulate(device):
        x, weight = paddle.randn([1, 5, 3, 3], "float16"), paddle.randn([4, 5, 3, 3], "float16")
        result = F.conv2d(x, weight).numpy()
    expected = simamp.mma(weight.numpy().reshape(4, -1), x.numpy().reshape(-1, 1), device=device)
    assert result.tobytes() == expected.astype(np.float16).tobytes()
