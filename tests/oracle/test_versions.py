"""Which tensors of each sample may not change in place before the backward pass."""

from itertools import count

import pytest

import simamp
from simamp import paddle
from tests.ops.samples import samples_for, weighted_total


def watched(p, sample):
    """Their positions among the inputs and then the results."""
    found = []
    for position in count():
        inputs = [p.to_tensor(x, stop_gradient=False).clone() for x in sample.arrays()]
        results = sample.results(p, *inputs)
        # The total's own gradient reads only these copies.
        total = weighted_total(p, [y.clone() for y in results if not y.stop_gradient])
        if total is None or position == len(tensors := inputs + results):
            return found
        tensors[position]._bump_inplace_version()
        try:
            total.backward()
        except RuntimeError:
            found.append(position)


@pytest.mark.parametrize("sample", samples_for("oracle"))
def test_the_same_tensors_are_watched(real, sample):
    if sample.name == "dropout at inference":
        pytest.skip("Paddle has no gradient for it.")
    with simamp.simulate("cpu"):
        found = watched(paddle, sample)
    assert found == watched(real, sample)
