"""The order in which Paddle's CUDA kernels sum."""

import numpy as np
import pytest

import simamp
from simamp import paddle
from simamp.arithmetic.cuda.trees import Deal
from simamp.arithmetic.fused import fma
from tests.arithmetic.conftest import kernels  # noqa: F401
from tests.device.cuda_sums import digest, through_paddle
from tests.h100_inputs import operand
from tests.support import assert_same_bits, op_events

F = paddle.nn.functional

#: The digests come from the reference models, and not from simamp.
FROM_THE_MODELS = [
    ("sum", (7, 30), [1], "float32", "a3cb1930559c"),
    ("sum", (6, 1001), [1], "float32", "013a56bc3c88"),
    ("sum", (150001,), [0], "float32", "14ec8d412a63"),
    ("sum", (5, 3, 700), [0, 2], "float32", "4a1b7f3edfda"),
    ("sum", (40000, 6), [0], "float32", "f028bc7fb1ec"),
    ("sum", (3, 100, 5), [1], "float16", "1b93e539ba58"),
    ("bias", (300, 64), (64,), "float32", "005c77fe0c8f"),
    ("mean_all", (10000,), None, "float32", "4b8ddfacb83d"),
    ("mean_all", (10000,), None, "float16", "d4d0f77cda5f"),
    ("squared_l2_norm", (9000,), None, "float32", "4af5c79c44b5"),
    ("squared_l2_norm", (100,), None, "float32", "66099df6551e"),
    ("squared_l2_norm", (9000,), None, "bfloat16", "512b89a75101"),
    ("softmax", (5, 126), -1, "float32", "4a91aaf57f03"),
    ("softmax", (9, 512), -1, "float16", "e5d324d2cace"),
    ("softmax", (2, 70, 40), 1, "float32", "86d329a15c8c"),
    ("softmax", (2, 100001), -1, "float32", "7742c886ee32"),
    ("log_softmax", (5, 197), -1, "float32", "f36a0172b4a2"),
    ("cross_entropy", (9, 100), False, "float32", "4f9487729661"),
    ("cross_entropy", (9, 100), True, "float32", "9d78fe236787"),
    ("cross_entropy", (9, 1001), False, "float32", "dae64077504b"),
    ("cross_entropy", (9, 1001), False, "float16", "d9e1b3eb60d5"),
    ("layer_norm", (5, 768), "same", "float32", "c9c03b1a83a9"),
    ("layer_norm", (70, 1024), "float32", "float16", "7b597f8f6919"),
    ("layer_norm", (9, 384), "same", "float32", "d614cb4ab2aa"),
    ("layer_norm", (300, 66), "float32", "bfloat16", "5720d1632cc3"),
    ("layer_norm", (5, 600), "bare", "float32", "6523e4b3481f"),
    ("layer_norm", (5, 100), "bare", "float16", "2721d43df33e"),
]


@pytest.mark.usefixtures("kernels")
@pytest.mark.parametrize(("kind", "shape", "option", "dtype", "expected"), FROM_THE_MODELS)
def test_an_h100_gives_the_models_bits(kind, shape, option, dtype, expected):
    with simamp.simulate("h100"):
        assert digest(through_paddle(kind, shape, option, dtype)) == expected


@pytest.mark.usefixtures("kernels")
@pytest.mark.parametrize("layout", ["C", "F"])
@pytest.mark.parametrize("factors", [(3, 45), (3, 1), (45,), ()])
def test_a_fused_chain_takes_each_lanes_elements_in_order(layout, factors):
    a = np.asarray(operand(1, (3, 45), "float32"), order=layout)
    b = operand(2, factors, "float32")
    expected = np.zeros((3, 4), np.float32)
    for i in range(45):
        lane = expected[:, i // 2 % 4]
        lane[...] = fma(a[:, i], np.broadcast_to(b, a.shape)[:, i], lane)
    assert_same_bits(Deal(4, 2).fused_chain(a, b), expected)


@pytest.mark.parametrize(("device", "total"), [("h100", 0), ("h100@1", 2), ("mi250", 2)])
def test_only_nvidia_cards_add_neighbours_first(device, total):
    with simamp.simulate(device):
        assert paddle.to_tensor([1e8, 1, -1e8, 1]).sum().item() == total


def test_a_long_sum_depends_on_the_size_of_the_card():
    x = operand(1, (8, 140_000), "float32")
    results = set()
    for device in ("t4", "h100", "h200"):
        with simamp.simulate(device):
            results.add(paddle.to_tensor(x).sum(1).numpy().tobytes())
    assert len(results) == 2


def test_clipping_by_the_global_norm_takes_the_kernels_sum():
    with simamp.simulate("h100"), op_events() as events:
        weight = paddle.create_parameter([9000], "float32")
        gradient = paddle.to_tensor(operand(1, (9000,), "float32"))
        paddle.nn.ClipGradByGlobalNorm(1.0)([(weight, gradient)])
    (norm,) = (event.outputs for event in events if event.op.name == "squared_l2_norm")
    assert ("squared_l2_norm", (9000,), None, "float32", digest(norm)) in FROM_THE_MODELS


def normalized(norm, shape, roles, dtype):
    """`roles` has a letter for the input, weight and bias: trained, frozen or absent."""
    shapes = shape, shape[1:], shape[1:]
    tensors = [
        None if role == "a" else paddle.to_tensor(x, dtype, stop_gradient=role == "f")
        for seed, role in enumerate(roles)
        for x in [operand(seed, shapes[seed], "float16")]
    ]
    y = norm(tensors[0], [shape[1]], *tensors[1:])
    y = y[0] if isinstance(y, tuple) else y
    y.backward(paddle.to_tensor(operand(7, shape, "float16"), dtype))
    trained = [x.grad for x, role in zip(tensors, roles, strict=True) if role == "t"]
    return [x.astype("float64").numpy() for x in (y, *trained)]


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-6), ("float16", 2e-3)])
@pytest.mark.parametrize(
    ("norm", "shape", "roles"),
    [
        *((F.layer_norm, (3, n), "ttt") for n in (1280, 2047, 2048, 2051, 4096)),
        *((F.layer_norm, (1, 600), roles) for roles in ("ttt", "taa", "fta")),
        *((F.layer_norm, (520, 9), roles) for roles in ("ftt", "tta", "tat", "tff", "tft", "fft")),
        *((F.rms_norm, shape, "tt") for shape in [(2, 1200), (70, 8), (130, 7), (600, 12)]),
    ],
)
def test_kernels_without_a_model_are_close_to_float64(norm, shape, roles, dtype, tolerance):
    exact = normalized(norm, shape, roles, "float64")
    for actual, expected in zip(normalized(norm, shape, roles, dtype), exact, strict=True):
        np.testing.assert_allclose(actual, expected, atol=tolerance * np.abs(expected).max())


def test_a_single_rows_gradient_leaves_out_a_frozen_weight():
    frozen, bare = (normalized(F.layer_norm, (1, 8), roles, "float32") for roles in ("tff", "taa"))
    np.testing.assert_array_equal(frozen[1], bare[1])


def test_a_variance_that_is_nan_becomes_zero():
    y = F.layer_norm(paddle.to_tensor([[np.inf, 1, 2]]), 3)
    np.testing.assert_array_equal(y.numpy(), [[np.nan, -np.inf, -np.inf]])


@pytest.mark.parametrize(
    ("call", "grades"),
    [
        (lambda x: x.sum(0), {"published"}),
        (lambda x: F.layer_norm(x.reshape([-1, 8]), 8), {"published"}),
        (lambda x: F.layer_norm(x, 2000), {"published", "guessed"}),
        (lambda x: F.softmax_with_cross_entropy(x, x, soft_label=True), {"published", "assumed"}),
    ],
)
def test_what_the_rules_leave_out_has_a_lower_grade(call, grades):
    with simamp.simulate("h100"), op_events() as events:
        call(paddle.ones([2, 2000]))
    assert {ground.grade for ground in events[-1].grounds} - {"measured"} == grades
