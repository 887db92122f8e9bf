"""Normalization."""

from collections.abc import Callable

from simamp.framework.arguments import IntArray, integers, is_channels_last
from simamp.framework.c_ops.creation import full
from simamp.framework.lacking import lacks
from simamp.framework.runtime import composition, current_machine
from simamp.framework.sync_batch_norm import normalize_across_ranks
from simamp.framework.tensor import Tensor, run
from simamp.ops import normalization as ops
from simamp.ops.spectral_norm import SpectralNorm
from simamp.ops.sync_batch_norm import SyncBatchNorm

__all__ = [
    "batch_norm", "batch_norm_", "fused_rms_norm_ext", "group_norm", "instance_norm", "layer_norm",
    "norm", "rms_norm", "spectral_norm", "sync_batch_norm_",
]  # fmt: skip

Results = tuple[Tensor, Tensor, Tensor, Tensor | None, Tensor | None, None]


def _batch_norm(name: str, *, in_place: bool) -> Callable[..., Results]:
    def function(
        x: Tensor,
        mean: Tensor,
        variance: Tensor,
        scale: Tensor | None,
        bias: Tensor | None,
        is_test: bool,
        momentum: float,
        epsilon: float,
        data_format: str,
        use_global_stats: bool,
        trainable_statistics: bool,
    ) -> Results:
        """Gives the result, the running statistics, the batch's own, and no workspace."""
        by_batch = not use_global_stats and (trainable_statistics or not is_test)
        op = ops.BatchNorm(by_batch, momentum, epsilon, channels_last=is_channels_last(data_format))
        y, new_mean, new_variance, batch_mean, batch_inverse = run.outputs(
            op, x, scale, bias, mean, variance, in_place=in_place
        )
        if by_batch:
            mean._write(new_mean._array)
            variance._write(new_variance._array)
        return y, mean, variance, batch_mean, batch_inverse, None

    function.__name__ = function.__qualname__ = name
    return function


batch_norm = _batch_norm("batch_norm", in_place=False)
#: Both update the running statistics, but AMP passes over this one, as over all in-place ops.
batch_norm_ = _batch_norm("batch_norm_", in_place=True)


def sync_batch_norm_(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    scale: Tensor | None,
    bias: Tensor | None,
    is_test: bool,
    momentum: float,
    epsilon: float,
    data_format: str,
    use_global_stats: bool,
    trainable_statistics: bool,
) -> Results:
    """On one card, this is a plain batch norm."""
    if (trainable_statistics or not is_test) and current_machine().ranks > 1:
        op = SyncBatchNorm(True, momentum, epsilon, channels_last=is_channels_last(data_format))
        results = normalize_across_ranks(op, x, scale, bias, mean, variance)
        y, new_mean, new_variance, batch_mean, batch_inverse = results
        mean._write(new_mean._array)
        variance._write(new_variance._array)
        return y, mean, variance, batch_mean, batch_inverse, None
    settings = is_test, momentum, epsilon, data_format, use_global_stats, trainable_statistics
    return batch_norm(x, mean, variance, scale, bias, *settings)


def spectral_norm(
    weight: Tensor, u: Tensor, v: Tensor, dim: int = 0, power_iters: int = 1, eps: float = 1e-12
) -> Tensor:
    return run(SpectralNorm(dim, power_iters, eps), weight, u, v)


def layer_norm(
    x: Tensor,
    scale: Tensor | None,
    bias: Tensor | None,
    epsilon: float = 1e-05,
    begin_norm_axis: int = 1,
) -> Tensor:
    return run(ops.LayerNorm(begin_norm_axis, epsilon), x, scale, bias)


def group_norm(
    x: Tensor,
    scale: Tensor | None,
    bias: Tensor | None,
    epsilon: float,
    groups: int,
    data_format: str = "NCHW",
) -> Tensor:
    op = ops.GroupNorm(groups, epsilon, channels_last=is_channels_last(data_format))
    return run(op, x, scale, bias)


def instance_norm(
    x: Tensor, scale: Tensor | None, bias: Tensor | None, epsilon: float = 1e-05
) -> Tensor:
    return run(ops.InstanceNorm(x.shape[1], epsilon), x, scale, bias)


def fused_rms_norm_ext(x: Tensor, scale: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
    """Gives the result and the reciprocal of the root mean square."""
    y, inverse = run.outputs(ops.RmsNorm(epsilon), x, scale)
    return y, inverse


def rms_norm(
    x: Tensor, scale: Tensor | None, normalized_shape: IntArray = (), epsilon: float = 1e-05
) -> tuple[Tensor, Tensor]:
    shape = list(integers(normalized_shape))
    if len(shape) > 1:
        lacks("rms_norm over more than the last axis")
    if shape != x.shape[-1:]:
        raise ValueError(f"(InvalidArgument) rms_norm: {list(x.shape)} does not end in {shape}.")
    scale = full(shape, 1, x.dtype, x.place) if scale is None else scale
    if composition() < 2:
        return fused_rms_norm_ext(x, scale, epsilon)
    y, inverse = run.outputs(ops.PlainRmsNorm(epsilon), x, scale)
    return y, inverse


def norm(x: Tensor, axis: int, epsilon: float, is_test: bool) -> tuple[Tensor, Tensor]:
    result, length = run.outputs(ops.UnitNorm(axis, epsilon), x)
    return result, length
