"""Every sample in float32 against real Paddle: values, gradients, and the ops that it counts."""

import numpy as np
import pytest

import simamp
from simamp import paddle
from tests.ops.samples import samples_for, weighted_total


def outcome(p, sample):
    inputs = [p.to_tensor(x, stop_gradient=False) for x in sample.arrays()]
    with p.amp.debugging.collect_operator_stats():
        results = sample.results(p, *inputs)
        if (
            total := weighted_total(p, results)
        ) is not None and sample.name != "dropout at inference":
            total.backward()
    return results, [x.grad for x in inputs], p.base.core.get_low_precision_op_list()


@pytest.mark.parametrize("sample", samples_for("oracle"))
def test_sample_agrees_with_paddle(real, sample):
    with simamp.simulate("cpu"):
        results, gradients, counts = outcome(paddle, sample)
    real_results, real_gradients, real_counts = outcome(real, sample)
    for ours, theirs in zip(results + gradients, real_results + real_gradients, strict=True):
        if theirs is None:
            assert ours is None or not ours.numpy().any()
            continue
        assert (ours.shape, str(ours.dtype)) == (theirs.shape, str(theirs.dtype))
        np.testing.assert_allclose(ours.numpy(), theirs.numpy(), rtol=2e-5, atol=5e-6)
    if "statistics" not in sample.without:
        assert counts == real_counts
