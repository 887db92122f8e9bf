"""Activations and optimizers on an H100, against the models of Paddle's CUDA kernels."""

import hashlib
import importlib
from types import SimpleNamespace

import numpy as np
import pytest

import simamp
from simamp import paddle
from simamp.arithmetic.formats import FLOAT16
from simamp.device import Arithmetic
from simamp.engine.machine import current_machine
from simamp.kernels.cuda.halves import multiply_add
from tests.h100_inputs import DTYPES
from tests.kernels import elementwise_cases as cases
from tests.kernels.elementwise_cases import ACTIVATIONS, UPDATES, F, precisions, tensor
from tests.support import assert_same_bits, labels, op_events, shared_file

pytestmark = pytest.mark.filterwarnings("ignore:Accumulating with FP16")

#: Of the models' results, as `test_the_digests_are_the_models` shows.
DIGESTS = {
    "activation": "232e1368396eb66d",
    "arithmetic": "986e119bf5c647f0",
    "update": "bb1059fe8dda7081",
}


@pytest.fixture(autouse=True)
def h100():
    with simamp.simulate("h100"), np.errstate(all="ignore"):
        yield


@pytest.fixture
def models(monkeypatch):
    monkeypatch.syspath_prepend(shared_file("h100/models"))
    return SimpleNamespace(**{n: importlib.import_module(n) for n in ("activations", "optimizers")})


def calls(sizes):
    """By group, each a function of `cases` with its arguments."""
    return {
        "activation": [(n, size, t) for n in ACTIVATIONS for size in sizes for t in DTYPES],
        "arithmetic": [(size, t) for size in sizes for t in DTYPES],
        "update": [(n, size, *p) for n in UPDATES for size in sizes[-1:] for p in precisions(n)],
    }


def digest(function, group, *first):
    results = (x for call in calls([1000, 1001])[group] for x in function(*first, *call))
    return hashlib.sha256(b"".join(x.tobytes() for x in results)).hexdigest()[:16]


@pytest.mark.parametrize("group", calls([]))
def test_results_have_the_models_digests(group):
    assert digest(getattr(cases, group), group) == DIGESTS[group]


@pytest.mark.oracle
@pytest.mark.parametrize("group", calls([]))
def test_the_digests_are_the_models(models, group):
    assert digest(getattr(cases, f"modelled_{group}"), group, models) == DIGESTS[group]


@pytest.mark.oracle
@pytest.mark.parametrize("size", [1, 8, 77, 20_000, 20_003])
@pytest.mark.parametrize("group", calls([]))
def test_every_bit_is_the_models(models, group, size):
    for call in calls([size])[group]:
        expected = getattr(cases, f"modelled_{group}")(models, *call)
        actual = getattr(cases, group)(*call)
        np.testing.assert_array_equal(
            np.array(actual).view("u4"), np.array(expected).view("u4"), str(call)
        )


@pytest.mark.slow
@pytest.mark.parametrize("device", ["h100", "a100@1"])
def test_compiled_updates_have_the_same_bits(monkeypatch, device):
    pytest.importorskip("numba")

    def results(kernels):
        monkeypatch.setenv("SIMAMP_KERNELS", kernels)
        with simamp.simulate(device):
            return [
                *(cases.update("adamw", 9001, "float32", False, amsgrad=a) for a in (False, True)),
                cases.update("momentum True 0.01 False", 9001, "float32", False),
            ]

    assert_same_bits(results("numba"), results("numpy"))


def test_amsgrad_divides_by_the_largest_second_moment():
    def last_step(amsgrad):
        p = paddle.create_parameter([1], "float32")
        optimizer = paddle.optimizer.Adam(1.0, 0.0, 0.0, 0.0, [p], amsgrad=amsgrad)
        for g in (4.0, 1.0):
            paddle.assign(paddle.zeros([1]), p)
            p.backward(paddle.to_tensor([g]))
            optimizer.step()
            optimizer.clear_grad()
        return p.item()

    assert (last_step(False), last_step(True)) == (-1, -0.25)


def test_a_float16_multiply_add_rounds_once():
    # The product is a tie, which an addend too small for float32 to keep has to break.
    a, b = np.float32([3 * 16]), np.float32([683])
    on = Arithmetic(current_machine().device, FLOAT16)
    rounded = [multiply_add(on, a, b, np.float32([c]))[0] for c in (-(2.0**-24), 2.0**-24)]
    assert rounded == [32768, 32800]


@pytest.mark.parametrize(
    ("function", "x", "dy", "y", "dx"),
    [
        (paddle.log1p, 1e-8, 1, 0, 1),
        (F.elu, -1e-9, 1, 0, 1),
        (F.hardshrink, 0.5, 1, 0, 0),
        (F.hardsigmoid, np.nan, 1, 0, 0),
        (paddle.abs, np.inf, 1, np.inf, np.nan),
        (lambda x: paddle.clip(x, 0, 1), -0.0, 1, -0.0, 1),
        (lambda x: paddle.maximum(x, paddle.zeros([1])), 1, np.inf, 1, np.nan),
        (lambda x: x.astype("float16") ** -2, 300, 0, 0, -0.0),
    ],
)
def test_edges_are_those_of_paddles_functors(function, x, dy, y, dx):
    x = tensor(np.float32([x]), trainable=True)
    result = function(x).astype("float32")
    (gradient,) = paddle.grad(result, x, tensor(np.float32([dy])))
    assert_same_bits(np.concatenate([result.numpy(), gradient.numpy()]), np.float32([y, dx]))


_RARER = {
    **{name: getattr(F, name) for name in (
        "elu", "selu", "mish", "swish", "hardsigmoid", "hardshrink", "log_sigmoid", "relu6",
    )},
    **{name: getattr(paddle, name) for name in (
        "tan", "asin", "acos", "atan", "asinh", "atanh", "expm1", "log1p", "abs", "stanh",
    )},
    **{f"pow {c}": lambda x, c=c: (x + 1) ** c for c in (-2, -1, 0, 0.5, 1, 1.5, 2, 4)},
    "acosh": lambda x: paddle.acosh(x + 3),
    "log2": lambda x: paddle.log2(x + 1),
    "log10": lambda x: paddle.log10(x + 1),
    "negative elu": lambda x: F.elu(x, -0.5),
    "swiglu": lambda x: paddle._C_ops.swiglu(x, x * x),
    "maximum": lambda x: paddle.maximum(x, paddle.zeros([], x.dtype)),
    "minimum": lambda x: paddle.minimum(paddle.zeros([], x.dtype), x),
}  # fmt: skip


@pytest.mark.parametrize("name", _RARER)
def test_a_kernel_without_a_model_is_its_formula_but_for_rounding(name):
    for x in np.linspace(-0.75, 0.75, 33), np.array(0.3), np.empty((0, 2)):
        for dtype, tolerance in (np.float32, 2e-6), (np.float16, 4e-3):
            arguments = _RARER[name], (1 - x).astype(dtype), x.astype(dtype)
            with simamp.simulate("h100@1"):
                expected = cases.with_gradients(*arguments)
            actual = cases.with_gradients(*arguments)
            np.testing.assert_allclose(actual, expected, tolerance, tolerance)


def test_an_ordinary_step_assumes_no_elementwise_kernel():
    p = paddle.create_parameter([1, 1, 4, 4], "float32")
    optimizer, scaler = paddle.optimizer.AdamW(parameters=[p]), paddle.amp.GradScaler()
    with op_events() as events, paddle.amp.auto_cast():
        y = F.gelu(p) / (F.sigmoid(p) + 1) * F.relu6(p) ** 2
        F.max_pool2d(y.detach(), 2)
        scaler.scale(paddle.where(p > 0, y, y * 2)[0, 0, 0, 0]).backward()
        scaler.step(optimizer)
    assert {"check_finite_and_unscale", "adamw_"} <= set(labels(events))
    assumed = {
        event.op.label
        for event in events
        if any(ground.grade == "assumed" for ground in event.grounds)
        and not getattr(event.op, "of", event.op).moves_data
        and event.dtype.kind == "f"
    }
    assert not assumed
