"""The parts of Paddle's C++ that its CPU wheel cannot show: cards, and what simamp refuses."""

import numpy as np
import pytest

import simamp
from simamp import paddle
from simamp.errors import UnsupportedError


def test_a_pinned_tensor_says_so_and_computes_on_the_card():
    with simamp.simulate("a100"):
        pinned = paddle.ones([2]).pin_memory()
        assert pinned.place.is_cuda_pinned_place()
        assert pinned.pin_memory() is pinned
        assert paddle.to_tensor([1], place=paddle.CUDAPinnedPlace()).place == pinned.place
        assert (pinned + 1).place == pinned.cuda().place == paddle.CUDAPlace(0)
        assert pinned.cpu().place == paddle.CPUPlace()


def test_only_a_gpu_has_cuda_pinned_memory():
    with simamp.simulate("xpu2"), pytest.raises(ValueError, match="not compiled with CUDA"):
        paddle.CUDAPinnedPlace()


def test_the_build_follows_the_device():
    def build():
        cards = paddle.base.core.get_available_device()
        return cards, paddle.get_cudnn_version(), paddle.version.cudnn_version

    with simamp.simulate("a100"):
        assert build() == (["gpu:0"], 8906, "8.9.6")
    with simamp.simulate("xpu2"):
        assert build() == (["xpu:0"], None, "False")


@pytest.mark.parametrize("name", ["complex64", "float8_e4m3fn", "uint32"])
def test_a_dtype_without_arithmetic_compares_but_makes_no_tensor(name):
    dtype = getattr(paddle, name)
    assert paddle.ones([1]).dtype != dtype
    for given in (dtype, name):
        with pytest.raises(UnsupportedError, match=f"the dtype {name}"):
            paddle.zeros([1], given)


@pytest.mark.parametrize("use", [lambda x: x + 1, paddle.exp, paddle.sum, np.array, lambda x: x.T])
def test_a_cleared_tensor_has_no_values(use):
    x = paddle.ones([2, 2])
    x._clear_data()
    with pytest.raises(RuntimeError, match="holds no memory"):
        use(x)


def test_the_mode_and_the_names_are_each_machines_own():
    framework = paddle.base.framework
    with simamp.simulate("a100"):
        framework.global_var._dygraph_tracer_ = None
        framework._set_expected_place(paddle.CPUPlace())
        assert (paddle.in_dynamic_mode(), paddle.get_device()) == (False, "cpu")
        assert paddle.base.unique_name.generator("x") == "x_0"
    with simamp.simulate("a100"):
        assert (paddle.in_dynamic_mode(), paddle.get_device()) == (True, "gpu:0")
        assert paddle.base.unique_name.generator("x") == "x_0"
