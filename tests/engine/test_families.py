"""A device's kernel family stands in for the ops' formulas."""

from typing import get_args

import numpy as np
import pytest

import simamp
from simamp import paddle
from simamp.arithmetic.formats import FLOAT32
from simamp.arithmetic.random import Stream
from simamp.device import Arithmetic
from simamp.device.overrides import with_overrides
from simamp.device.schema import KernelFamily
from simamp.engine import families
from simamp.engine.machine import Machine, running
from simamp.kernels.cuda.families import CUDA1
from simamp.ops.softmax import LogSoftmax, Softmax
from tests.support import assert_same_bits

F = paddle.nn.functional


def on_family(name):
    with simamp.simulate("a100") as machine:
        return running(Machine(with_overrides(machine.device, {"paddle.kernels.family": name})))


def result_and_gradient(family, function, x, dtype):
    with on_family(family):
        x = paddle.to_tensor(x, dtype, stop_gradient=False)
        y = function(x)
        y.backward(paddle.randn(y.shape, y.dtype))
        return np.append(y.astype("float32").numpy(), x.grad.astype("float32").numpy())


@pytest.mark.parametrize(
    ("function", "shape", "dtype", "differs"),
    [
        (F.softmax, (8, 512), "float32", True),
        (F.softmax, (8, 513), "float32", False),
        (F.log_softmax, (8, 512), "float32", False),
        (lambda x: F.gelu(x, True), (256, 256), "float16", True),
        (lambda x: F.gelu(x, True), (255, 255), "float16", False),
        (lambda x: F.layer_norm(x, 100), (64, 100), "float32", True),
        (lambda x: x.mean(1), (64, 7), "float32", True),
    ],
)
def test_cuda_kernels_group_the_same_formula_otherwise(function, shape, dtype, differs):
    x = Stream(1, 0).normal(shape)
    cuda, generic = (result_and_gradient(f, function, x, dtype) for f in ("cuda1", "generic"))
    assert np.array_equal(cuda, generic) != differs
    tolerance = 2e-3 if dtype == "float16" else 1e-5
    np.testing.assert_allclose(cuda, generic, rtol=tolerance, atol=tolerance)


def test_every_family_that_a_descriptor_can_name_exists():
    assert set(get_args(KernelFamily)) == set(families._families)


def test_a_family_builds_on_its_base(monkeypatch):
    x = Stream(1, 0).normal((4, 9))
    with on_family("cuda1") as machine:
        on = Arithmetic(machine.device, FLOAT32)
    before = [op.run(on, (x,)) for op in (Softmax(1), LogSoftmax(0))]

    monkeypatch.setattr(families, "_families", {})
    later = families.Family("cuda1", base=CUDA1)
    later.forward(Softmax)(lambda op, on, x: x * 2 if op.axis == 0 else None)
    assert_same_bits(Softmax(0).run(on, (x,)), x * 2)
    assert_same_bits(Softmax(1).run(on, (x,)), before[0])
    assert_same_bits(LogSoftmax(0).run(on, (x,)), before[1])
