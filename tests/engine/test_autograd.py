import copy
import threading

import numpy as np
import pytest

import simamp
from simamp import paddle
from tests.support import op_events


def leaf(values, dtype="float32"):
    return paddle.to_tensor(values, dtype, stop_gradient=False)


def test_gradients_are_added_breadth_first_in_their_own_dtype():
    """2048 + 1 + 1 is 2048 in float16, and 1 + 1 + 2048 is 2050."""
    x = leaf([1], "float16")
    (x * 1 * 1 * 1 + x * 1 * 1 * 1 + x * 2048).backward()
    assert x.grad.item() == 2048
    x.clear_gradient()
    (x * 2048 * 1 * 1 * 1 + x * 1 + x * 1).backward()
    assert x.grad.item() == 2050


def test_gradients_accumulate_until_they_are_cleared():
    x = leaf([3])
    for _ in range(2):
        (x * x).backward()
    assert x.grad.item() == 12
    x.clear_gradient()
    assert x.grad.item() == 0
    x.clear_gradient(False)
    assert x.grad is None


def test_a_graph_is_freed_unless_it_is_retained():
    x = leaf([3])
    y = x * x
    y.backward(retain_graph=True)
    y.backward()
    with pytest.raises(SystemError, match="retain_graph"):
        y.backward()


def test_hooks_and_retained_gradients():
    x = leaf([1, 2])
    middle = x * 3
    middle.retain_grads()
    middle.register_hook(lambda gradient: gradient * 10)
    x.register_hook(lambda gradient: gradient * 0).remove()
    middle.sum().backward()
    assert (middle.grad.tolist(), x.grad.tolist()) == ([1, 1], [30, 30])


def test_grad_leaves_the_leaves_alone():
    x, unused = leaf([2]), leaf([1])
    found, missing = paddle.grad(x * x, [x, unused], allow_unused=True)
    assert (found.item(), missing, x.grad) == (4, None, None)


def test_py_layer():
    class Swap(paddle.autograd.PyLayer):
        @staticmethod
        def forward(ctx, a, b):
            ctx.save_for_backward(a)
            return b.clone(), a * a

        @staticmethod
        def backward(ctx, first, second):
            return second * 2 * ctx.saved_tensor()[0], first

    a, b = leaf([3]), leaf([5])
    Swap.apply(a, b)[1].backward()
    assert (a.grad.item(), b.grad.item()) == (6, 0)


def test_a_user_gradient_of_the_wrong_shape_is_named_when_an_op_trips_over_it():
    class Misshapen(paddle.autograd.PyLayer):
        forward = staticmethod(lambda ctx, x: x.clone())
        backward = staticmethod(lambda ctx, dy: dy.reshape([2, 2]))

    x = leaf([[1, 2, 3, 4]])
    Misshapen.apply(x.flatten()).sum().backward()
    assert x.grad.shape == [1, 4]
    with pytest.raises(ValueError, match=r"Misshapen.*\[2, 2\] for an input of shape \[1, 4\]"):
        Misshapen.apply(x.tanh()).sum().backward()


def test_views_share_writes_but_the_tape_keeps_what_it_saw(lenient):
    x, weight = paddle.ones([2, 2]), leaf([1, 1])
    product = (x[0] * weight).sum()
    x.T[1].scale_(5.0)
    assert x.tolist() == [[1, 5], [1, 5]]
    with pytest.warns(simamp.PaddleMismatchWarning, match="modified by an inplace"):
        product.backward()
    assert weight.grad.tolist() == [1, 1]


def test_a_leaf_changes_in_place_only_without_grad():
    x = leaf([1])
    with pytest.raises(ValueError, match="inplace"):
        x.add_(x)
    with paddle.no_grad():
        assert x.add_(x).item() == 2


def test_values_never_alias_the_callers_arrays():
    source = np.ones(2, np.float32)
    x = paddle.to_tensor(source)
    source[0] = x.numpy()[1] = 7
    assert x.tolist() == copy.deepcopy(x).tolist() == [1, 1]


def test_events_are_keyed_by_step_phase_and_layer():
    model = paddle.nn.Sequential(paddle.nn.Linear(2, 2))
    optimizer = paddle.optimizer.SGD(0.1, model.parameters())
    optimizer.step()
    with op_events() as events:
        model(paddle.ones([1, 2])).backward()
        optimizer.step()
    keys = {event.op.label: tuple(event.key)[1:] for event in events}
    assert keys["linear_v2"] == (1, "forward", "Sequential.0")
    assert keys["linear_v2_grad"] == (1, "backward", "Sequential.0")
    assert keys["sgd_"] == (1, "optimizer", "linear_0.b_0")


def test_machines_share_nothing():
    paddle.set_default_dtype("float16")
    paddle.nn.Linear(1, 1)
    seen = []

    def look(device):
        with simamp.simulate(device):
            weight = paddle.nn.Linear(2, 2).weight
            seen.append((weight.name, weight.dtype, weight.tolist(), paddle.is_autocast_enabled()))

    with paddle.amp.auto_cast():
        look("xpu2")
        thread = threading.Thread(target=look, args=("cpu",))
        thread.start()
        thread.join()
    assert seen[0] == seen[1]
    assert seen[0][:2] == ("linear_0.w_0", paddle.float32)
