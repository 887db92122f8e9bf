import tracemalloc

import numpy as np
import pytest

import simamp
from simamp.arithmetic.exact_product import exact_product
from simamp.arithmetic.formats import BFLOAT16
from simamp.arithmetic.int16_product import int16_product
from simamp.arithmetic.rounding import round_to
from simamp.arithmetic.tensor_core import tensor_core_product
from simamp.device import find_device
from tests.arithmetic import twins
from tests.support import assert_same_bits, shared_file

STORED = {"float16": np.float16, "bfloat16": BFLOAT16, "tf32": np.float32}
RECORDED = ["v100-float16"] + [
    f"{gpu}-{name}" for gpu in ("a100", "l40s", "h100", "b200") for name in STORED
]
UNITS = [
    (name, inputs)
    for name in ("v100", "t4", "a100", "h100", "mi100", "mi250", "mi300x")
    for inputs in find_device(name).hardware.matrix_unit.step
]


def test_all_results_recorded_on_real_cards(kernels):
    """Khattak and Mikaitis recorded these."""
    count = 0
    for name in RECORDED:
        data, (gpu, inputs) = np.load(shared_file(f"matrix-units/{name}.npz")), name.split("-")
        a, b = (
            data["a"].astype(STORED[inputs])[:, None, :],
            data["b"].astype(STORED[inputs])[:, :, None],
        )
        for key, accumulator in (("d32", np.float32), ("d16", np.float16)):
            if key in data:
                result = simamp.mma(
                    a, b, data["c"].astype(accumulator).reshape(-1, 1, 1), device=gpu
                )
                assert_same_bits(result.ravel(), data[key].astype(accumulator).ravel())
                count += result.size
    assert count == 45_000


@pytest.mark.parametrize("kind", twins.KINDS)
@pytest.mark.parametrize(
    ("device", "inputs"), [unit for unit in UNITS if unit[0] not in ("mi250", "mi300x")]
)
def test_units_equal_their_exact_twins(kernels, device, inputs, kind):
    unit = find_device(device).hardware.matrix_unit
    a, b, c = twins.operands(kind, 3, 37, 4, inputs)
    if unit.model == "cdna1":
        expected = twins.entrywise(twins.exact_dot, a, b, c, unit.step[inputs])
    else:
        expected = twins.entrywise(
            twins.tensor_core_dot, a, b, c, inputs, unit.step[inputs], unit.fraction_bits
        )
    assert_same_bits(
        simamp.mma(a.astype(STORED[inputs]), b.astype(STORED[inputs]), c, device=device), expected
    )


@pytest.mark.parametrize("kind", twins.KINDS)
def test_float16_accumulator_equals_its_twin(kind):
    a, b, _ = twins.operands(kind, 3, 37, 4, "float16")
    c = twins.operand("ordinary", (3, 4), "float16", 5)
    expected = twins.entrywise(twins.tensor_core_dot, a, b, c, "float16", 8, 24, "float16")
    assert_same_bits(
        simamp.mma(*(x.astype(np.float16) for x in (a, b, c)), device="a100"),
        expected.astype(np.float16),
    )


@pytest.mark.parametrize("with_addend", [True, False])
@pytest.mark.parametrize("kind", twins.KINDS)
@pytest.mark.parametrize(("device", "inputs"), UNITS)
def test_both_kernel_sets_give_the_same_bits(monkeypatch, device, inputs, kind, with_addend):
    pytest.importorskip("numba")
    a, b, c = twins.operands(kind, 70, 21, 33, inputs)
    results = []
    for choice in ("numpy", "numba"):
        monkeypatch.setenv("SIMAMP_KERNELS", choice)
        results.append(
            simamp.mma(
                a.astype(STORED[inputs]), b.astype(STORED[inputs]), c * with_addend, device=device
            )
        )
    assert_same_bits(*results)


@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
@pytest.mark.parametrize(
    ("groups", "rows", "depth", "columns"),
    [(1, 131, 531, 35), (2, 200, 259, 3), (1, 1, 300, 1), (5, 16, 16, 16), (3, 2, 1, 49)],
)
def test_compiled_panels_join_into_the_plain_chain(
    monkeypatch, groups, rows, depth, columns, orders
):
    """Shapes that end inside a band, a stretch of K, a step and a vector, in either layout."""
    pytest.importorskip("numba")
    random = np.random.default_rng(depth)

    def operand(shape, order):
        x = np.ldexp(random.standard_normal(shape, np.float32), random.integers(-20, 8, shape))
        x = round_to(x * (random.random(shape) < 0.8), np.dtype(np.float16))
        return x if order == "C" else x.swapaxes(1, 2).copy().swapaxes(1, 2)

    a, b = operand((groups, rows, depth), orders[0]), operand((groups, depth, columns), orders[1])
    c = operand((groups, rows, columns), "C")
    for step, fraction_bits in ((16, 25), (8, 24)):
        results = []
        for choice in ("numpy", "numba"):
            monkeypatch.setenv("SIMAMP_KERNELS", choice)
            results.append(
                tensor_core_product(
                    a, b, c, inputs="float16", step=step, fraction_bits=fraction_bits
                )
            )
        assert_same_bits(*results)


@pytest.mark.parametrize("exponent", [-104, -90, -78, -77, -76, -75, -60, 58, 60, 61])
def test_steps_that_cancel_at_the_edges_of_32_bit_lanes(kernels, exponent):
    """The first step leaves a last bit of `c`, and the second has no product to align it to."""
    a, b = np.zeros((3, 48), np.float32), np.zeros((48, 1), np.float32)
    a[:, :2], a[2, 40] = [1.5, -1.5], -1.25
    b[:2], b[40] = 2.0**exponent, 2.0**exponent
    c = np.float32([[1.75], [-3.5], [1]]) * np.float32(2.0 ** (exponent - 25))
    expected = twins.entrywise(twins.tensor_core_dot, a, b, c, "bfloat16", 16, 25)
    result = tensor_core_product(a, b, c, inputs="bfloat16", step=16, fraction_bits=25)
    assert_same_bits(result, expected)


def test_a_step_whose_sum_outgrows_32_bits(kernels):
    largest = np.full((2, 16), 2 - 2**-10, np.float32) * np.float32([[1], [-1]])
    c = np.float32([[1.75, -1.75], [-1.75, 1.75]])
    expected = twins.entrywise(twins.tensor_core_dot, largest, largest.T, c, "float16", 16, 25)
    a = largest.astype(np.float16)
    assert_same_bits(simamp.mma(a, a.T, c, device="h100"), expected)


@pytest.mark.parametrize("kind", twins.KINDS)
@pytest.mark.parametrize("shape", [(4, 50, 5), (20, 9, 20)])
def test_exact_product_equals_its_twin(kind, shape):
    a, b, c = twins.operands(kind, *shape, "float32")
    assert_same_bits(exact_product(a, b, c), twins.entrywise(twins.exact_dot, a, b, c))


def test_int16_product_equals_its_twin():
    a, b, _ = twins.operands("ordinary", 5, 40, 6, "float32")
    assert_same_bits(int16_product(a, b), twins.int16_product(a, b))


def test_int16_product_keeps_zeros_and_lets_overflow_through():
    ones = np.ones((2, 2), np.float32)
    assert_same_bits(int16_product(0 * ones, ones), 0 * ones)
    spoilt = np.array([[np.inf, 1], [1, 1]], np.float32)
    assert int16_product(spoilt, ones).tolist() == [[np.inf, np.inf], [2, 2]]


def test_mma_broadcasts_like_matmul(kernels):
    a = twins.operand("ordinary", (2, 1, 3, 20), "float16", 1).astype(np.float16)
    b = twins.operand("ordinary", (4, 20, 5), "float16", 2).astype(np.float16)
    one_by_one = [[simamp.mma(x[0], y, device="h100") for y in b] for x in a]
    assert_same_bits(simamp.mma(a, b, device="h100"), np.array(one_by_one))


@pytest.mark.parametrize("device", ["h100", "mi100", "mi250", "mi300x", "xpu2", "xpu3"])
@pytest.mark.parametrize("shape", [(0, 3, 2), (2, 0, 2)])
def test_empty_products(kernels, device, shape):
    rows, depth, columns = shape
    a, b = np.ones((rows, depth), np.float16), np.ones((depth, columns), np.float16)
    assert_same_bits(simamp.mma(a, b, device=device), np.zeros((rows, columns), np.float32))


def test_threads_change_no_bit(kernels, monkeypatch):
    a = twins.operand("ordinary", (30, 64), "float16", 1).astype(np.float16)
    a, results = np.tile(a, (10, 1)), []
    for threads in "13":
        monkeypatch.setenv("SIMAMP_THREADS", threads)
        results.append(simamp.mma(a, a.T, device="a100"))
    assert_same_bits(*results)


def test_memory_grows_with_the_operands_and_not_with_the_work(monkeypatch):
    monkeypatch.setenv("SIMAMP_KERNELS", "numpy")
    a = np.ones((256, 512), np.float16)
    tracemalloc.start()
    simamp.mma(a, a.T, device="h100")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 256 * 512 * 256


@pytest.mark.parametrize(
    ("dtypes", "device", "message"),
    [
        ((np.float16, np.float32), "a100", "a is float16 and b is float32"),
        ((BFLOAT16, BFLOAT16), "v100", "takes float16, not bfloat16"),
    ],
)
def test_mma_refuses_what_the_unit_cannot_take(dtypes, device, message):
    with pytest.raises((simamp.InputError, simamp.UnsupportedError), match=message):
        simamp.mma(*(np.ones((2, 2), dtype) for dtype in dtypes), device=device)
