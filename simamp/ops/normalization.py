"""Normalization. Statistics are float32 whatever the half type, and the result is rounded once."""

import math

from simamp.arithmetic.formats import FLOAT32, HALVES, Array, DType
from simamp.device import Arithmetic
from simamp.engine.mismatch import paddle_rejects
from simamp.engine.op import Op, Saved, Shape, Shaped, Spec
from simamp.ops.convolution import Image
from simamp.ops.shapes import one_axis, with_length

Axes = tuple[int, ...]


def _wide(dtype: DType) -> DType:
    return FLOAT32 if dtype in HALVES else dtype


def _count(shape: Shape, axes: Axes) -> int:
    return math.prod(shape[axis] for axis in axes)


def average(on: Arithmetic, x: Array, axes: Axes) -> Array:
    return on.sum(x, axes, keepdims=True) * (1 / on.constant(_count(x.shape, axes)))


def _check_parameters(op: Op, x: Shaped, width: int, *parameters: Shaped | None) -> None:
    for parameter in filter(lambda each: each is not None, parameters):
        assert parameter is not None
        if math.prod(parameter.shape) != width:
            raise op.invalid(
                f"an input of shape {list(x.shape)} needs {width} scales, biases and statistics, "
                f"not {list(parameter.shape)}."
            )
        if parameter.dtype not in (x.dtype, _wide(x.dtype)):
            raise op.invalid(f"a {x.dtype} input cannot take a {parameter.dtype} scale or bias.")


def affine(
    centred: Array, r: Array, scale: Array | None, bias: Array | None, shape: Shape
) -> Array:
    y = (centred if scale is None else scale.reshape(shape) * centred) * r
    return y if bias is None else y + bias.reshape(shape)


def _input_gradient(on: Arithmetic, dh: Array, h: Array, r: Array, axes: Axes) -> Array:
    """From the gradient of `h`, the normalized input, through the statistics."""
    n = on.constant(_count(h.shape, axes))
    total, moment = on.sum(dh, axes, keepdims=True), on.sum(dh * h, axes, keepdims=True)
    return (n * dh - total - h * moment) * ((1 / n) * r)


def _parameter_gradients(
    on: Arithmetic, dy: Array, h: Array, axes: Axes, saved: Saved
) -> tuple[Array | None, Array | None]:
    return (
        on.sum(dy * h, axes).reshape(saved.shape(1)) if saved.wanted[1] else None,
        on.sum(dy, axes).reshape(saved.shape(2)) if saved.wanted[2] else None,
    )


def _scaled(dy: Array, saved: Saved, shape: Shape) -> Array:
    return dy if saved.inputs[1] is None else dy * saved.input(1).reshape(shape)


class LayerNorm(Op):
    """Gives the result, the mean and the variance."""

    name = "layer_norm"
    amp_inputs = 1
    first_axis: int
    epsilon: float

    def infer(self, x: Shaped, scale: Shaped | None, bias: Shaped | None) -> tuple[Spec, ...]:
        _check_parameters(self, x, math.prod(x.shape[self.first_axis :]), scale, bias)
        if not 0 <= self.epsilon <= 0.001:
            paddle_rejects(self.invalid("'epsilon' should be between 0.0 and 0.001."))
        if self.first_axis == 0:
            paddle_rejects(self.invalid("'begin_norm_axis' should be greater than zero."))
        statistic = Spec(x.shape[: self.first_axis], _wide(x.dtype))
        return Spec(x.shape, x.dtype), statistic, statistic

    def forward(
        self, on: Arithmetic, x: Array, scale: Array | None, bias: Array | None
    ) -> tuple[Array, ...]:
        rows = self.rows(x)
        mean = average(on, rows, (1,))
        centred = rows - mean
        variance = average(on, centred * centred, (1,))
        y = affine(centred, on.rsqrt(variance + self.epsilon), scale, bias, (-1,))
        return self.results(x.shape, y, mean, variance)

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array | None, ...]:
        dy, r = self.rows(dy), on.rsqrt(saved.output(2) + self.epsilon).reshape(-1, 1)
        h = (self.rows(saved.x) - saved.output(1).reshape(-1, 1)) * r
        dx = _input_gradient(on, _scaled(dy, saved, (-1,)), h, r, (1,))
        return dx.reshape(saved.shape()), *_parameter_gradients(on, dy, h, (0,), saved)

    def results(self, shape: Shape, y: Array, mean: Array, variance: Array) -> tuple[Array, ...]:
        """From rows back to the input's shape."""
        lead = shape[: self.first_axis]
        return y.reshape(shape), mean.reshape(lead), variance.reshape(lead)

    def rows(self, x: Array) -> Array:
        return x.reshape(
            math.prod(x.shape[: self.first_axis]), math.prod(x.shape[self.first_axis :])
        )


class RmsNorm(Op):
    """Over the last axis. Gives the result and the reciprocal of the root mean square."""

    name = "fused_rms_norm_ext"
    epsilon: float

    def infer(self, x: Shaped, scale: Shaped) -> tuple[Spec, Spec]:
        _check_parameters(self, x, x.shape[-1], scale)
        return Spec(x.shape, x.dtype), Spec(x.shape[:-1], _wide(x.dtype))

    def forward(self, on: Arithmetic, x: Array, scale: Array) -> tuple[Array, Array]:
        r = on.rsqrt(average(on, x * x, (x.ndim - 1,)) + self.epsilon)
        return scale * (x * r), r[..., 0]

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array, Array]:
        r, dh, last = saved.output(1)[..., None], dy * saved.input(1), dy.ndim - 1
        h = saved.x * r
        return (dh - h * average(on, dh * h, (last,))) * r, on.sum(dy * h, tuple(range(last)))


class PlainRmsNorm(RmsNorm):
    """The op behind `F.rms_norm`, which AMP's lists know by another name."""

    name = "rms_norm"


class UnitNorm(Op):
    """Scales to length 1 along an axis. Gives the result and the length before."""

    name = "norm"
    axis: int
    epsilon: float

    def infer(self, x: Shaped) -> tuple[Spec, Spec]:
        axis = one_axis(self, self.axis, len(x.shape))
        return Spec(x.shape, x.dtype), Spec(with_length(x.shape, axis, 1), x.dtype)

    def forward(self, on: Arithmetic, x: Array) -> tuple[Array, Array]:
        length = on.sqrt(self._along(on, x * x) + on.constant(self.epsilon))
        return x / length, length

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> Array:
        x, length = saved.x, saved.output(1)
        return (dy - x * self._along(on, x * dy) / (length * length)) / length

    def _along(self, on: Arithmetic, x: Array) -> Array:
        return on.sum(x, (self.axis % x.ndim,), keepdims=True)


class BatchNorm(Image):
    """Gives the result, the new running mean and variance, and the batch's mean and 1 / std."""

    name = "batch_norm"
    differentiable = 3
    amp_inputs = 1
    #: Normalize by the batch's own statistics, and not by the running ones.
    training: bool
    momentum: float
    epsilon: float

    @property
    def pir_name(self) -> str:
        return self.names.phi + "_" * self.training

    def infer(
        self, x: Shaped, scale: Shaped | None, bias: Shaped | None, mean: Shaped, variance: Shaped
    ) -> tuple[Spec | None, ...]:
        if not 2 <= len(x.shape) <= 5:
            raise self.invalid(f"the input needs 2 to 5 dimensions, not {len(x.shape)}.")
        channels = self.planar_shape(x.shape)[1]
        _check_parameters(self, x, channels, scale, bias, mean, variance)
        for parameter in (scale, bias, mean, variance):
            if parameter is not None and parameter.dtype in HALVES:
                raise self.invalid(
                    f"scale, bias and statistics must be float32, not {parameter.dtype}."
                )
        statistic = Spec((channels,), _wide(x.dtype)) if self.training else None
        return Spec(x.shape, x.dtype), *[statistic] * 4

    def forward(
        self,
        on: Arithmetic,
        x: Array,
        scale: Array | None,
        bias: Array | None,
        running_mean: Array,
        running_variance: Array,
    ) -> tuple[Array | None, ...]:
        axes, shape = self._layout(x.ndim)
        if not self.training:
            r = on.rsqrt(running_variance + self.epsilon).reshape(shape)
            return affine(x - running_mean.reshape(shape), r, scale, bias, shape), *[None] * 4
        mean = average(on, x, axes)
        centred = x - mean
        variance = average(on, centred * centred, axes)
        r = on.rsqrt(variance + self.epsilon)
        n = _count(x.shape, axes)
        if on.variants.running_variance == "unbiased" and n > 1:
            variance = variance * (on.constant(n) / on.constant(n - 1))
        keep = on.constant(self.momentum)
        return (
            affine(centred, r, scale, bias, shape),
            keep * running_mean + (1 - keep) * mean.reshape(-1),
            keep * running_variance + (1 - keep) * variance.reshape(-1),
            mean.reshape(-1),
            r.reshape(-1),
        )

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array | None, ...]:
        axes, shape = self._layout(dy.ndim)
        if self.training:
            mean, r = saved.output(3), saved.output(4).reshape(shape)
        else:
            mean, r = saved.input(3), on.rsqrt(saved.input(4) + self.epsilon).reshape(shape)
        h, dh = (saved.x - mean.reshape(shape)) * r, _scaled(dy, saved, shape)
        dx = _input_gradient(on, dh, h, r, axes) if self.training else dh * r
        return dx, *_parameter_gradients(on, dy, h, axes, saved)

    def _layout(self, rank: int) -> tuple[Axes, Shape]:
        """The axes to reduce, and the shape in which a channel's values broadcast."""
        channel = rank - 1 if self.channels_last else 1
        axes = tuple(axis for axis in range(rank) if axis != channel)
        return axes, tuple(-1 if axis == channel else 1 for axis in range(rank))


class GroupNorm(Image):
    """Gives the result, and each group's mean and 1 / std."""

    name = "group_norm"
    groups: int
    epsilon: float

    def infer(self, x: Shaped, scale: Shaped | None, bias: Shaped | None) -> tuple[Spec, ...]:
        batch, channels, *_ = self.planar_shape(x.shape)
        if channels % self.groups:
            raise self.invalid(f"{channels} channels cannot form {self.groups} groups.")
        _check_parameters(self, x, channels, scale, bias)
        statistic = Spec((batch, self.groups), _wide(x.dtype))
        return Spec(x.shape, x.dtype), statistic, statistic

    def forward(
        self, on: Arithmetic, x: Array, scale: Array | None, bias: Array | None
    ) -> tuple[Array, ...]:
        grouped = self._grouped(x)
        mean = average(on, grouped, (2, 3))
        centred = grouped - mean
        r = on.rsqrt(average(on, centred * centred, (2, 3)) + self.epsilon)
        y = affine(centred, r, scale, bias, (self.groups, -1, 1))
        return self._ungrouped(y, x.shape), mean[:, :, 0, 0], r[:, :, 0, 0]

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array | None, ...]:
        dy, r = self._grouped(dy), saved.output(2)[:, :, None, None]
        h = (self._grouped(saved.x) - saved.output(1)[:, :, None, None]) * r
        dx = _input_gradient(on, _scaled(dy, saved, (self.groups, -1, 1)), h, r, (2, 3))
        return self._ungrouped(dx, saved.shape()), *_parameter_gradients(on, dy, h, (0, 3), saved)

    def _grouped(self, x: Array) -> Array:
        """(batch, group, channel, position)."""
        x = self.planar(x)
        return x.reshape(len(x), self.groups, x.shape[1] // self.groups, math.prod(x.shape[2:]))

    def _ungrouped(self, x: Array, shape: Shape) -> Array:
        return self.as_given(x.reshape(self.planar_shape(shape)))


class InstanceNorm(GroupNorm):
    """A group for each channel."""

    name = "instance_norm"

    @property
    def old_ir_amp_inputs(self) -> int:
        return 1
