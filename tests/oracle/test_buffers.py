"""Fused buffers: each probe must see the same on simamp as on the wheel."""

import numpy as np
import pytest

import simamp
from simamp import paddle


def numbers(p, count=8):
    return p.to_tensor(np.arange(count, dtype="float32"))


def weight_in(p, buffer, start, shape):
    weight = p.create_parameter(shape, "float32")
    buffer._slice(start, start + int(np.prod(shape)))._share_buffer_to(weight)
    return weight


def overlapping_slices(p):
    buffer = numbers(p)
    left, right = buffer._slice(0, 5), buffer._slice(3, 8)
    inner = right._slice(1, 3)
    left.scale_(2)
    inner.zero_()
    buffer[7] = -1
    versions = [x.inplace_version for x in (left, right, inner)]
    place = inner._offset(), inner.data_ptr() - buffer.data_ptr(), inner._holder_size()
    return [x.tolist() for x in (buffer, left, right, inner)], versions, place


def clearing_leaves_the_neighbours(p):
    buffer = numbers(p)
    first, second = buffer._slice(0, 4), buffer._slice(2, 6)
    buffer._clear_data()
    first.scale_(-1)
    first._clear_data()
    return buffer._is_initialized(), first._is_initialized(), first.shape, second.tolist()


def new_dimensions(p):
    buffer, slice_ = numbers(p), p.base.framework.EagerParamBase(shape=[1], dtype="float32")
    before = slice_._is_initialized()
    buffer._slice(2, 8)._share_buffer_to(slice_)
    slice_.get_tensor()._set_dims([2, 3])
    return before, slice_.tolist(), buffer._is_shared_buffer_with(slice_)


def a_weight_that_returns_for_backward(p):
    x, weight = p.ones([1, 2]), weight_in(p, numbers(p), 1, [2, 2])
    x.stop_gradient = False
    y = p.matmul(x, weight)
    weight._clear_data()
    numbers(p)._slice(4, 8)._share_buffer_to(weight)
    y.sum().backward()
    return x.grad.tolist()


def gradients_in_a_buffer(p):
    buffer, weight, seen = p.zeros([4]), weight_in(p, numbers(p), 0, [2]), []
    weight._copy_gradient_from(buffer._slice(1, 3))
    for clear in (lambda: None, weight._zero_grads, weight.clear_gradient):
        clear()
        (weight * 3).sum().backward()
        seen.append((buffer.tolist(), weight.grad._is_shared_buffer_with(buffer)))
    weight.grad._clear_data()
    return seen, weight.grad


def hooks_after_a_gradient_is_used_up(p):
    weight, seen = weight_in(p, numbers(p), 0, [2]), []
    taker = weight._register_grad_hook(lambda gradient: gradient._clear_data())
    weight._register_grad_hook(lambda gradient: seen.append(gradient is None))
    weight._register_backward_hook(lambda: seen.append(weight.grad is None))
    weight.sum().backward()
    seen.append(weight._remove_grad_hook(taker))
    weight.sum().backward()
    return seen


def hooks_after_a_layer_keeps_the_gradient(p):
    class Keeps(p.autograd.PyLayer):
        forward = staticmethod(lambda ctx, x, weight: x * weight)
        backward = staticmethod(lambda ctx, dy: (dy, None))

    x, weight, seen = weight_in(p, numbers(p), 0, [2]), weight_in(p, numbers(p), 0, [2]), []
    weight._register_grad_hook(seen.append)
    weight._register_backward_hook(lambda: seen.append("reduce"))
    Keeps.apply(x, weight).sum().backward()
    return seen


def setting_from_a_dense_tensor(p):
    buffer = p.zeros([4], "float16")
    part, ones = buffer._slice(1, 3), p.ones([2], "float16")
    part.get_tensor().set(ones.get_tensor(), p.CPUPlace())
    return buffer.tolist()


def grouping_by_size(p):
    sizes = [(4, "float32"), (2, "float16"), (1, "float32"), (9, "float16"), (3, "float32")] * 2
    tensors = [p.zeros([size], dtype) for size, dtype in sizes]
    return p.base.core.eager_assign_group_by_size(tensors, [False] * 9 + [True], [16, 32])


@pytest.mark.parametrize(
    "observe",
    [
        overlapping_slices,
        clearing_leaves_the_neighbours,
        new_dimensions,
        a_weight_that_returns_for_backward,
        gradients_in_a_buffer,
        hooks_after_a_gradient_is_used_up,
        hooks_after_a_layer_keeps_the_gradient,
        setting_from_a_dense_tensor,
        grouping_by_size,
    ],
)
def test_buffers_behave_as_paddles(real, observe):
    with simamp.simulate("cpu"):
        assert observe(paddle) == observe(real)
