"""numpy 2's promotion inside kernels, and the user's own outside. It matters on numpy 1."""

import numpy as np
import pytest

from simamp import paddle
from simamp.arithmetic.formats import quietly
from simamp.arithmetic.promotion import promoting
from simamp.arithmetic.rounding import round_to


@pytest.mark.parametrize("shape", [(), (3,)])
@pytest.mark.parametrize(
    ("formula", "dtype"),
    [
        (lambda x: 1 / (1 + x * 0.1), "float32"),
        (lambda x: x * np.float64(0.1), "float64"),
        (lambda x: np.where(x > 0, x, 0) * 0.1, "float32"),
        (lambda x: x.reshape(-1)[0] * 0.1, "float32"),
        (lambda x: x.max() * 0.1, "float32"),
        (lambda x: round_to(x, np.dtype("float16")) * 0.1, "float32"),
        (lambda x: x.astype("int8") + 1, "int8"),
        (lambda x: x.astype("int8") * 0.5, "float64"),
    ],
)
def test_only_dtypes_decide_a_formulas_dtype(formula, dtype, shape):
    assert formula(promoting(np.ones(shape, "float32"))).dtype == dtype


def test_the_users_numpy_is_left_as_it_was():
    def state():
        return np.geterr(), (np.float32(1) * 0.1).dtype

    before = state()
    result = paddle.nn.functional.gelu(paddle.to_tensor(0.3)).astype("float16") / 0
    assert type(result._array) is type(result.numpy()) is np.ndarray
    assert state() == before


def test_quiet_functions_nest():
    with np.errstate(all="raise"):
        assert quietly(quietly(lambda: np.float32(1) / np.float32(0)))() == np.inf
        assert set(np.geterr().values()) == {"raise"}
