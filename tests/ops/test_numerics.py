"""What the samples leave open about linear algebra, scans and top-p sampling."""

from pathlib import Path

import numpy as np
import pytest

import simamp
from simamp import paddle
from simamp.golden.recorder import Scribe
from simamp.golden.store import new_header
from simamp.paddle import _C_ops


def test_a_large_batch_of_inverses_is_as_close_as_float32_allows():
    a = np.random.default_rng(0).standard_normal((3, 40, 40)).astype("float32")
    exact = np.linalg.inv(a.astype("float64"))
    error = np.abs(_C_ops.inverse(paddle.to_tensor(a)).numpy() - exact).max((1, 2))
    assert (error < 1e-6 * np.linalg.cond(a) * np.abs(exact).max((1, 2))).all()


@pytest.mark.parametrize("triangle", "LU")
def test_both_triangles_share_the_gradient_of_eigenvectors(triangle):
    """With t on both sides of this diagonal, the first vector is (1, -t / 2) to first order."""
    x = paddle.to_tensor([[1.0, 0.0], [0.0, 3.0]], stop_gradient=False)
    _, vectors = _C_ops.eigh(x, triangle)
    (vectors[0, 0] * vectors[1, 0]).backward()
    assert x.grad.tolist() == [[0, -0.25], [-0.25, 0]]


def test_a_running_product_has_a_gradient_at_zeros():
    x = paddle.to_tensor([2.0, 0.0, 3.0, 0.0], stop_gradient=False)
    _C_ops.cumprod(x, 0).sum().backward()
    assert x.grad.tolist() == [1, 8, 0, 0]


@pytest.mark.parametrize(
    ("mode", "least", "shares"),
    [
        ("truncated", 0.0, [0, 5 / 6, 1 / 6]),
        ("non-truncated", 0.0, [0, 5 / 8, 3 / 8]),
        ("non-truncated", 0.4, [0, 1, 0]),
    ],
)
def test_top_p_sampling_draws_from_the_nucleus(mode, least, shares):
    with simamp.simulate("a100"):
        x = paddle.to_tensor([[0.2, 0.5, 0.3]] * 4000)
        mass, threshold = paddle.full([4000], 0.6), paddle.full([4000], least)
        classes = _C_ops.top_p_sampling(x, mass, threshold, None, -1, 0, mode)[1].numpy()
    assert np.bincount(classes[:, 0], minlength=3) / 4000 == pytest.approx(shares, abs=0.03)


def test_recording_warns_of_lapack_alone():
    with simamp.simulate("cpu") as machine:
        scribe = Scribe(new_header(machine.device, Path(), seed=0))
        with machine.listening(scribe.line_of):
            x = _C_ops.inverse(paddle.to_tensor([[2.0, 1.0], [1.0, 3.0]]))
            assert not list(scribe.notes())
            _C_ops.svdvals(x)
    (note,) = scribe.notes()
    assert "LAPACK, for svdvals" in note
