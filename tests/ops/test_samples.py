"""Generic tests of every op, driven by the table of samples."""

from unittest.mock import ANY

import numpy as np
import pytest

import simamp
from simamp import paddle
from simamp.arithmetic.formats import BOOL, FLOAT32, FLOATS, HALVES
from simamp.arithmetic.rounding import widen
from simamp.device import Arithmetic
from simamp.device.kernels import known_ops
from simamp.engine.op import UNKNOWN
from simamp.ops import OPS
from tests.ops.samples import MISUSES, SAMPLES, samples_for, weighted_total
from tests.support import assert_same_bits, op_events

# These are reached through optimizers, scalers, initializers and ranks, and are tested there.
TESTED_ELSEWHERE = {
    "sync_batch_norm", "sync_batch_norm_totals",
    "all_to_all", "gather_to", "scatter_from", "p_recv", "reduce_scatter",
    "adadelta_", "adam_", "adamw_", "all_gather", "all_reduce", "broadcast",
    "check_finite_and_unscale", "full_", "momentum_", "reduce", "rmsprop_", "sgd_",
    "squared_l2_norm", "truncated_gaussian_random", "update_loss_scaling_",
    "adagrad_", "adamax_", "asgd_", "lamb_", "nadam_", "radam_", "rprop_",
}  # fmt: skip


def forward_and_backward(sample, arrays, dtype=None):
    inputs = [paddle.to_tensor(x, dtype, stop_gradient=False) for x in arrays]
    results = sample.results(paddle, *inputs)
    if (total := weighted_total(paddle, results)) is not None:
        total.backward()
    return results, [x.grad for x in inputs]


@pytest.mark.parametrize("sample", samples_for("gradient"))
def test_gradients_match_finite_differences(sample):
    arrays = sample.arrays("float64")
    results, gradients = forward_and_backward(sample, arrays)
    assert results

    def total(index, step):
        moved = [*arrays[:index], arrays[index] + step, *arrays[index + 1 :]]
        inputs = [paddle.to_tensor(np.asarray(x), stop_gradient=False) for x in moved]
        return float(weighted_total(paddle, sample.results(paddle, *inputs)))

    random = np.random.default_rng(0)
    for index, gradient in enumerate(gradients):
        for _ in range(3 if gradient is not None else 0):
            step = 1e-6 * random.standard_normal(arrays[index].shape)
            expected = (total(index, step) - total(index, -step)) / 2
            assert (gradient.numpy() * step).sum() == pytest.approx(expected, rel=1e-4, abs=1e-12)


def any_length(shape):
    """A dimension that depends on the values equals any other."""
    return tuple(ANY if n == UNKNOWN else n for n in shape)


def is_stored_as(result, dtype):
    """Whether a kernel's result needs only its one rounding, or a change of width, to be stored."""
    if result.dtype == BOOL:
        return True  # A mask can be stored as numbers.
    if dtype in FLOATS:
        return result.dtype == dtype or (result.dtype == FLOAT32 and dtype in HALVES)
    return result.dtype.kind in "iu" and dtype != BOOL


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "bfloat16"])
@pytest.mark.parametrize("sample", samples_for("shape"))
def test_kernels_give_what_the_shape_rule_says(sample, dtype):
    """An event's outputs were converted to the rule's dtypes, so each kernel is run again, bare."""
    with op_events() as events:
        try:
            forward_and_backward(sample, sample.arrays(), dtype)
        except RuntimeError as error:
            if dtype == "float32" or "is not registered" not in str(error):
                raise
    for event in events:
        op = event.op
        with np.errstate(all="ignore"):
            results = op.run(Arithmetic(event.device, event.dtype, op.kernel_name), event.inputs)
        results = results if isinstance(results, tuple) else (results,)
        for result, spec in zip(results, op.specs(event.inputs), strict=True):
            if spec is not None:
                assert np.shape(result) == any_length(spec.shape), op
                # An op without inputs may work out its constants in float64.
                assert is_stored_as(np.asarray(result), spec.dtype) or not event.inputs, op


@pytest.mark.parametrize(("misuse", "error", "paddles_error"), MISUSES)
def test_a_misuse_raises(misuse, error, paddles_error):
    inputs = [paddle.to_tensor(x) for x in misuse.arrays()]
    with pytest.raises(error) as raised:
        misuse.results(paddle, *inputs)
    # numpy's own errors are ValueErrors too, but they do not say which argument is wrong.
    assert raised.traceback[-1].statement.lines[0].lstrip().startswith("raise ")
    assert "simamp" in raised.traceback[-1].path.parts


@pytest.mark.parametrize("sample", samples_for("static"))
def test_a_program_gives_the_same_values_as_eager_mode(sample):
    arrays = sample.arrays()
    with simamp.simulate("a100"):
        eager = sample.results(paddle, *map(paddle.to_tensor, arrays))
    with simamp.simulate("a100"):
        paddle.enable_static()
        inputs = [paddle.static.data(f"x{index}", x.shape) for index, x in enumerate(arrays)]
        results = sample.results(paddle, *inputs)
        fetched = paddle.static.Executor().run(
            feed={f"x{i}": x for i, x in enumerate(arrays)}, fetch_list=results
        )
    for symbol, actual, expected in zip(results, fetched, eager, strict=True):
        assert (symbol.shape, symbol.dtype) == (expected.shape, expected.dtype)
        # A program takes the mean of a cross entropy with another kernel.
        np.testing.assert_allclose(actual, expected.numpy(), rtol=3e-7)


@pytest.mark.parametrize("sample", samples_for("layout"))
def test_results_do_not_depend_on_memory_layout(sample):
    outcomes = []
    for transposed in (False, True):
        with simamp.simulate("a100"):
            inputs = [
                paddle.to_tensor(x.T.copy()).T if transposed else paddle.to_tensor(x)
                for x in sample.arrays()
            ]
            outcomes.append([widen(x._array) for x in sample.results(paddle, *inputs)])
    for actual, expected in zip(*outcomes, strict=True):
        assert_same_bits(actual, expected)


def test_every_op_has_a_sample_and_a_row_in_the_kernel_tables():
    with op_events() as events:
        for sample in SAMPLES:
            forward_and_backward(sample, sample.arrays())
    assert OPS.keys() - {event.op.label for event in events} == TESTED_ELSEWHERE
    on_floats = {event.op.kernel_name for event in events if event.dtype == "float32"}
    assert on_floats - known_ops() == {None}
