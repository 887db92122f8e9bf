import numpy as np
import pytest

from simamp.arithmetic.fused import fma
from simamp.arithmetic.fused_product import fused_product


@pytest.fixture(params=["numpy", pytest.param("numba", marks=pytest.mark.slow)], autouse=True)
def kernels(request, monkeypatch):
    pytest.importorskip(request.param)
    monkeypatch.setenv("SIMAMP_KERNELS", request.param)


def assert_is_the_chain(a, b, c):
    total = c
    for k in range(a.shape[-1]):
        total = fma(a[..., k, None], b[..., k, None, :], total)
    np.testing.assert_array_equal(fused_product(a, b, c).view("u4"), total.view("u4"))


@pytest.mark.parametrize("scale", [1, 2.0**-70, 2.0**63])
@pytest.mark.parametrize(
    "shape", [(1, 1, 1, 1), (2, 3, 0, 4), (3, 7, 300, 17), (1, 200, 9, 100), (2, 40, 20, 1)]
)
def test_each_entry_is_a_chain(shape, scale):
    groups, m, k, n = shape
    random = np.random.default_rng(0)
    a, b, c = (random.standard_normal((groups, *s), "f4") for s in ((m, k), (n, k), (m, n)))
    a, b = a * np.float32(scale), b.swapaxes(1, 2) * np.float32(scale)
    c *= np.float32(scale == 1)
    assert_is_the_chain(a, b, c)
    assert_is_the_chain(np.asfortranarray(a), b.copy(), c)


@pytest.mark.parametrize(
    ("size", "start"), [(2.0**-12, 1 + 2.0**-23), (2.0**-75, 2.0**-127 + 2.0**-149)]
)
def test_a_sum_just_short_of_a_tie_is_rounded_once(size, start):
    a, b, c = (np.float32([[x]]) for x in (size * (1 + 2.0**-23), size * (1 - 2.0**-23), start))
    assert (a.astype("f8") * b + c).astype("f4") != c
    assert fused_product(a, b, c) == c


@pytest.mark.parametrize("kept", [8, 12, 13])
@pytest.mark.parametrize("scale", [1, 2.0**-56, 2.0**-68, 2.0**63])
def test_short_significands_are_fused_unless_their_products_are_exact(kept, scale):
    random = np.random.default_rng(kept)
    a, b, c = random.standard_normal((3, 40, 40), "f4") * np.float32(scale)
    a, b = ((x.view("i4") & (-1 << 24 - kept)).view("f4") for x in (a, b))
    assert_is_the_chain(a, b, c * np.float32(min(scale, 1)))


def test_special_values_act_as_in_ieee_754():
    values = np.float32([0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 3e38, -1e-45])
    random = np.random.default_rng(0)
    assert_is_the_chain(*(random.choice(values, shape) for shape in ((30, 2), (2, 30), (30, 30))))
