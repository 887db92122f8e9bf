"""Batch norm by the statistics of all the ranks, which add up their totals between two kernels."""

import numpy as np

from simamp.arithmetic.formats import Array
from simamp.device import Arithmetic
from simamp.engine.op import Saved, Shaped, Spec
from simamp.ops.convolution import Image
from simamp.ops.normalization import Axes, BatchNorm, _count, _parameter_gradients, _scaled, _wide


class ChannelTotals(Image):
    """Rows for each channel's sum of `a`, its sum of `a * (x - centre)`, and its count."""

    name = "sync_batch_norm_totals"
    c_ops_name = None
    counted = False

    @property
    def kernel_name(self) -> None:
        return None

    def infer(self, a: Shaped, x: Shaped, centre: Shaped | None) -> Spec:
        return Spec((3, self.planar_shape(x.shape)[1]), _wide(x.dtype))

    def forward(self, on: Arithmetic, a: Array, x: Array, centre: Array | None) -> Array:
        channel = x.ndim - 1 if self.channels_last else 1
        axes: Axes = tuple(axis for axis in range(x.ndim) if axis != channel)
        centred = x if centre is None else x - np.expand_dims(centre, axes)
        total = on.sum(a, axes)
        count = np.full_like(total, _count(x.shape, axes))
        return np.stack([total, on.sum(a * centred, axes), count])


class SyncBatchNorm(BatchNorm):
    """Also takes all the ranks' totals of x, and for its gradient those of dy."""

    name = "sync_batch_norm"
    c_ops_name = "sync_batch_norm_"
    amp_inputs = 0

    def infer(self, *inputs: Shaped) -> tuple[Spec | None, ...]:  # type: ignore[override]
        return super().infer(*inputs[:5])

    def forward(  # type: ignore[override]
        self,
        on: Arithmetic,
        x: Array,
        scale: Array | None,
        bias: Array | None,
        running_mean: Array,
        running_variance: Array,
        totals: Array,
        gradient_totals: None,
    ) -> tuple[Array, ...]:
        _, shape = self._layout(x.ndim)
        mean, mean_square = totals[:2] / totals[2]
        variance = mean_square - mean * mean
        deviation = on.sqrt(variance + self.epsilon)
        y = (x - mean.reshape(shape)) / deviation.reshape(shape)
        y = y if scale is None else y * scale.reshape(shape)
        keep = on.constant(self.momentum)
        return (
            y if bias is None else y + bias.reshape(shape),
            keep * running_mean + (1 - keep) * mean,
            keep * running_variance + (1 - keep) * variance,
            mean,
            1 / deviation,
        )

    def backward(self, on: Arithmetic, dy: Array, saved: Saved) -> tuple[Array | None, ...]:
        """The scale's and the bias's gradients are of this rank's batch alone."""
        axes, shape = self._layout(dy.ndim)
        total, moment, count = (row.reshape(shape) for row in saved.input(6))
        r = saved.output(4).reshape(shape)
        h = (saved.x - saved.output(3).reshape(shape)) * r
        dx = _scaled(dy - total / count - h * (moment * r / count), saved, shape) * r
        return dx, *_parameter_gradients(on, dy, h, axes, saved)
