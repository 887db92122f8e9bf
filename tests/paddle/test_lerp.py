import numpy as np
import pytest

import simamp
from simamp import paddle


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_a_python_weight_on_a_gpu_counts_in_the_datas_dtype(dtype):
    def results(weight):
        x, y = (paddle.to_tensor(v, dtype, stop_gradient=False) for v in ([1, 2.5], [7, -300]))
        z = paddle.lerp(x, y, weight)
        assert z.dtype == x.dtype
        return [each.astype("float64").tolist() for each in (z, *paddle.grad(z.sum(), [x, y]))]

    assert results(0.3) == results(paddle.full([], 0.3, dtype))
    np.testing.assert_equal(
        results(0.5), [[4, -148.75 if dtype != "bfloat16" else -149]] + [[0.5, 0.5]] * 2
    )


def test_the_cpu_takes_no_wider_weight():
    with simamp.simulate("cpu"), pytest.raises(ValueError, match="float32 and float64"):
        paddle.lerp(paddle.ones([2]), paddle.ones([2]), paddle.full([], 0.5, "float64"))
