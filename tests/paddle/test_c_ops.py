"""What `_C_ops` promises beyond agreeing with real Paddle on the CPU."""

import pytest

import simamp
from simamp import paddle
from simamp.engine.registry import OPS
from simamp.errors import UnsupportedError
from simamp.framework.c_ops import adaptive_optimizers, optimizers
from simamp.ops.optimizers import Update
from simamp.paddle import _C_ops, _legacy_C_ops
from tests.paddle.c_ops_calls import CALLS
from tests.support import assert_same_bits, labels, op_events

#: The optimizers' own tests run their updates.
UPDATES = {label for label, op in OPS.items() if issubclass(op.kind, Update)}


def test_every_function_has_a_call_in_the_table():
    names = {*_C_ops.__all__, *(f"legacy.{name}" for name in _legacy_C_ops.__all__)}
    assert {call.name for call in CALLS} == names - {
        *optimizers.__all__,
        *adaptive_optimizers.__all__,
        "decode_jpeg",  # It needs Pillow, and is tested with the oracle.
    }


def test_every_op_is_reached_under_the_name_that_it_declares():
    reached = {"sync_batch_norm_": {"sync_batch_norm"}}  # Only with several ranks.
    for call in CALLS:
        with simamp.simulate("a100"), op_events() as events:
            call.run(paddle)
        reached.setdefault(call.name, set()).update(labels(events))
    for label, op in OPS.items():
        if name := op.names.c_ops:
            assert name in _C_ops.__all__
            assert label in UPDATES or label in reached[name]


def test_a_new_tensor_is_made_on_the_place_given():
    with simamp.simulate("a100"), op_events() as events:
        x = _C_ops.uniform([2], paddle.float32, 0.0, 1.0, 0, paddle.CPUPlace())
        y = _C_ops.full([2], 1.0, paddle.float32, paddle.CUDAPlace(0))
        assert (x.place, y.place) == (paddle.CPUPlace(), paddle.CUDAPlace(0))
        assert _C_ops.full_(y, [2], 0.0, paddle.float32, x.place).place == x.place
        assert paddle.ones([1]).place == paddle.CUDAPlace(0)
    assert [event.device.name for event in events] == ["cpu", "a100", "cpu", "a100"]


def test_a_fixed_seed_repeats_a_mask_and_leaves_the_stream_alone():
    def dropped(seed_tensor, seed, fix_seed):
        x = paddle.ones([64])
        return _C_ops.dropout(x, seed_tensor, 0.5, False, "upscale_in_train", seed, fix_seed)

    with simamp.simulate("a100"):
        expected = dropped(None, 7, False).numpy()
    with simamp.simulate("a100"):
        fixed = dropped(None, 7, True).numpy()
        assert_same_bits(dropped(paddle.to_tensor([7]), 0, False).numpy(), fixed)
        assert_same_bits(dropped(None, 7, False).numpy(), expected)
    assert (fixed != expected).any()


def test_masked_fill_in_place_keeps_the_tape_and_spares_leaves():
    with simamp.simulate("a100"):
        x = paddle.to_tensor([1.0, 2.0], stop_gradient=False)
        mask, value = paddle.to_tensor([True, False]), paddle.to_tensor(5.0)
        with pytest.raises(ValueError, match="Leaf Var"):
            _C_ops.masked_fill_(x, mask, value)
        y = x * 3
        _C_ops.masked_fill_(y, mask, value)
        y.sum().backward()
        assert (y.tolist(), x.grad.tolist()) == ([5, 6], [0, 3])


@pytest.mark.parametrize(
    ("argument", "call"),
    [
        ("diag_num", lambda x: _C_ops.uniform_inplace_(x, 0.0, 1.0, 0, 2, 1, 1.0)),
        ("reduction", lambda x: _C_ops.kldiv_loss(x, x, "sum")),
        ("Scale_x", lambda x: _legacy_C_ops.elementwise_add(x, x, "Scale_x", 2.0)),
    ],
)
def test_an_argument_that_cannot_be_honoured_fails_by_name(argument, call):
    with simamp.simulate("a100"), pytest.raises(UnsupportedError, match=f"`{argument}`"):
        call(paddle.ones([2, 2]))
