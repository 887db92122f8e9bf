"""Revision 2 draws what Paddle's kernels draw on an H100."""

import hashlib
from statistics import NormalDist

import numpy as np
import pytest

import simamp
from simamp import paddle
from simamp.arithmetic.cuda.generators import minstd, philox
from simamp.device import all_devices
from simamp.paddle.tensor.random import gaussian
from tests.support import EXAMPLES, assert_same_bits, op_events

F = paddle.nn.functional
ONES = 2**64 - 1


def offset():
    return paddle.get_rng_state()[0][1]


def words(seed, start, count, thread):
    return philox(seed, start, count, np.array([thread], np.uint64))[:, 0].tolist()


def some_of_each():
    x = paddle.full([5, 7], 0.5)
    drawn = [
        paddle.nn.Linear(3, 5).weight,
        paddle.nn.Conv2D(2, 3, 3).weight,
        paddle._C_ops.truncated_gaussian_random([9], 0.0, 1.0, 0, -2.0, 2.0),
        paddle.randint(0, 100, [9]),
        paddle.randperm(9),
        F.dropout(x, 0.3),
        F.dropout(x, 0.3, axis=1),
        paddle.bernoulli(x),
        paddle.multinomial(x, 3),
        paddle.multinomial(x, 3, replacement=True),
        paddle._C_ops.poisson(x),
        paddle._C_ops.exponential_(x, 2.0),
        paddle.uniform([9], seed=3),
        paddle.randn([9], "float64"),
    ]
    return [each.numpy().tobytes() for each in drawn]


@pytest.mark.parametrize("kernels", ["numpy", "numba"])
def test_philox_gives_its_authors_known_answers(kernels, monkeypatch):
    if kernels == "numba":
        pytest.importorskip("numba")
    monkeypatch.setenv("SIMAMP_KERNELS", kernels)
    assert words(0, 0, 4, 0) == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    assert words(ONES, 4 * ONES, 4, ONES) == [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]
    digits_of_pi = words(0x299F31D0_A4093822, 4 * 0x85A308D3_243F6A88, 4, 0x03707344_13198A2E)
    assert digits_of_pi == [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1]
    assert words(5, 3, 6, 2) == words(5, 0, 12, 2)[3:9]


@pytest.mark.slow
def test_both_kernel_sets_draw_the_same_bits(monkeypatch):
    pytest.importorskip("numba")

    def drawn(kernels):
        monkeypatch.setenv("SIMAMP_KERNELS", kernels)
        paddle.seed(9)
        return some_of_each(), paddle.randn([300_000]).numpy().tobytes()

    assert drawn("numpy") == drawn("numba")


@pytest.mark.parametrize("size", [1, 256, 257])
def test_a_few_normal_values_are_the_first_of_many(size):
    def drawn(size):
        paddle.seed(9)
        return paddle.normal(0.3, 1.7, [size])

    drawn(size).zero_()
    assert_same_bits(drawn(size).numpy(), drawn(1000).numpy()[:size])


def test_minstd_gives_the_answer_in_the_cpp_standard():
    assert minstd(1, 0, 10_000)[-1] == minstd(1, 9_999, 1)[0] == 399268537
    assert minstd(7, 2**32 - 1, 3)[1:].tolist() == minstd(7, 0, 2).tolist()


def test_seed_0_gives_what_curand_is_known_to_print():
    """PyTorch shares these two kernels, and its users have published their results."""
    uniform = [0.3990, 0.5167, 0.0249, 0.9401, 0.9459, 0.7967, 0.4150, 0.8203]
    normal = [-0.9247, -0.4253, -2.6438, 0.1452, -0.1209, -0.5797, -0.6229, -0.3284]
    for draw, printed in ((paddle.rand, uniform), (paddle.randn, normal)):
        paddle.seed(0)
        np.testing.assert_allclose(draw([8]).numpy(), printed, atol=5.1e-5)


def test_more_elements_than_threads_equal_the_reference_models():
    paddle.seed(11)
    x = paddle.uniform([1_100_000], min=-0.3, max=0.7)
    drawn = (
        x,
        paddle.normal(0.1, 1.7, x.shape),
        paddle.randint(-5, 1000, x.shape),
        F.dropout(x, 0.3),
    )
    digests = [hashlib.sha256(each.numpy().tobytes()).hexdigest()[:12] for each in drawn]
    assert digests == ["2ef61dbd73e4", "7df6a3e68a04", "773118f56122", "8dbfa6fdee3e"]


@pytest.mark.parametrize(
    ("draw", "printed"),
    [
        (lambda: paddle.rand([3]), [0.573496878, 0.947660744, 0.944611788]),
        (lambda: paddle.rand([2], "float64"), [0.38661194511725466, 0.7144868135939324]),
        (lambda: paddle.randn([2], "float64"), [0.84495415334575541, 0.39025962258771069]),
        (lambda: paddle.uniform([3], seed=77), [0.00173080061, 0.547498584, 0.304150611]),
        (lambda: gaussian([3], seed=77), [-2.92346406, 0.119343996, -0.512499869]),
    ],
)
def test_values_equal_those_of_curands_and_thrusts_own_headers(draw, printed):
    """Those of CUDA 13.0, compiled for a CPU, at an offset that is no multiple of four."""
    paddle.set_rng_state([(77, 5)])
    values = draw().numpy()
    np.testing.assert_array_max_ulp(values, np.array(printed, values.dtype), 2)


def test_a_truncated_normal_inverts_the_distribution_at_minstds_values():
    bell, n = NormalDist(0.5, 2), 500
    below, above = bell.cdf(-2), bell.cdf(3)
    paddle.set_rng_state([(77, 5)])
    values = paddle._C_ops.truncated_gaussian_random([n], 0.5, 2.0, 0, -2.0, 3.0).numpy()
    shares = minstd(77, 5 * n, n) / 2**31
    expected = [bell.inv_cdf(below + (above - below) * share) for share in shares]
    np.testing.assert_allclose(values, expected, atol=2e-6)


def test_every_device_draws_the_same_values():
    expected = some_of_each()
    names = [device.name for device in all_devices()]
    for device in (*names, EXAMPLES / "npu_plugin/simamp_npu/npu.toml"):
        with simamp.simulate(device):
            assert some_of_each() == expected, device


@pytest.mark.parametrize(
    ("draw", "moved"),
    [
        (lambda: paddle.rand([0]), 0),
        (lambda: paddle.rand([]), 4),
        (lambda: paddle.randint(0, 9, [4 * 270_336 + 1]), 8),
        (lambda: paddle.uniform([3], seed=1), 0),
        (lambda: paddle.randperm(7), 11),
        (lambda: paddle.bernoulli(paddle.ones([3])), 12),
        (lambda: paddle._C_ops.poisson(paddle.ones([3])), 20),
        (lambda: paddle._C_ops.truncated_gaussian_random([9], 0.0, 1.0, 0, -2.0, 2.0), 1),
        (lambda: F.dropout(paddle.ones([3]), 0.5), 4),
        (lambda: F.dropout(paddle.ones([3]), 1.0), 0),
        (lambda: F.dropout(paddle.ones([3]), 0.5, training=False), 0),
    ],
)
def test_the_offset_moves_as_on_the_card(draw, moved):
    draw()
    assert offset() == moved


def test_a_program_draws_what_eager_mode_does():
    def draw():
        return [paddle.randperm(5), F.dropout(paddle.rand([40]), 0.5), paddle.uniform([3], seed=2)]

    expected, moved = [x.numpy() for _ in range(2) for x in draw()], offset()
    paddle.seed(0)
    paddle.enable_static()
    fetched, executor = draw(), paddle.static.Executor()
    actual = [x for _ in range(2) for x in executor.run(fetch_list=fetched)]
    assert offset() == moved
    for pair in zip(actual, expected, strict=True):
        assert_same_bits(*pair)


def test_a_saved_state_resumes_the_stream(tmp_path):
    paddle.seed(2**40 + 5)
    paddle.randperm(7)
    paddle.save({"state": paddle.get_rng_state()}, str(tmp_path / "state"))
    expected = some_of_each()
    paddle.seed(1)
    paddle.set_rng_state(paddle.load(str(tmp_path / "state"))["state"])
    assert some_of_each() == expected


def test_each_card_of_several_has_a_state():
    def resume():
        state = paddle.get_cuda_rng_state()
        assert paddle.get_rng_state() == state
        first = paddle.rand([3]).numpy()
        for restore in (paddle.set_rng_state, paddle.set_cuda_rng_state):
            restore(state)
            assert_same_bits(paddle.rand([3]).numpy(), first)
        return len(state)

    with simamp.simulate("h100") as machine:
        machine.ranks = 2
        assert resume() == 2


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("name", ["Uniform", "Normal", "XavierUniform", "KaimingNormal"])
def test_half_precision_parameters_are_float32_ones_rounded(name, dtype):
    def parameter(dtype):
        paddle.seed(3)
        initializer = getattr(paddle.nn.initializer, name)()
        return paddle.create_parameter([30, 20], dtype, default_initializer=initializer)

    assert_same_bits(parameter(dtype).numpy(), parameter("float32").astype(dtype).numpy())


@pytest.mark.parametrize(("device", "grade"), [("h200", "published"), ("a100", "assumed")])
def test_the_stream_is_published_only_for_its_own_card(device, grade):
    with simamp.simulate(device), op_events() as events:
        paddle.randn([3])
    assert (grade, "its random stream") in events[0].grounds
