"""Normalization."""

from simamp.framework.arguments import IntArray, deliver, integers, is_channels_last
from simamp.framework.keyword_aliases import aliased
from simamp.framework.lacking import refuse
from simamp.framework.runtime import current_mode
from simamp.framework.tensor import Tensor, run
from simamp.ops import normalization as ops
from simamp.ops.norms import PNorm
from simamp.paddle import _C_ops
from simamp.paddle.tensor import full, maximum

__all__ = ["batch_norm", "group_norm", "instance_norm", "layer_norm", "normalize", "rms_norm"]


def batch_norm(
    x: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.9,
    epsilon: float = 1e-05,
    data_format: str = "NCHW",
    use_global_stats: bool | None = None,
    name: str | None = None,
) -> Tensor:
    by_batch = training if use_global_stats is None else not use_global_stats
    skips_amp = by_batch and current_mode().normalizes_in_place
    op = _C_ops.batch_norm_ if skips_amp else _C_ops.batch_norm
    settings = not by_batch, momentum, epsilon, data_format, False, False
    return op(x, running_mean, running_var, weight, bias, *settings)[0]


def _trailing(x: Tensor, normalized_shape: IntArray) -> int:
    """The first of the axes that `normalized_shape` covers."""
    shape = list(integers(normalized_shape))
    first = x.ndim - len(shape)
    if first < 0 or x.shape[first:] != shape:
        raise ValueError(
            f"Given normalized_shape is {shape}, expected input with shape [*, {str(shape)[1:]}, "
            f"but got input shape {list(x.shape)}"
        )
    return first


@aliased
def layer_norm(
    x: Tensor,
    normalized_shape: IntArray,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    epsilon: float = 1e-05,
    name: str | None = None,
) -> Tensor:
    return run(ops.LayerNorm(_trailing(x, normalized_shape), epsilon), x, weight, bias)


def rms_norm(
    input: Tensor,
    normalized_shape: IntArray,
    weight: Tensor | None = None,
    eps: float = 1e-05,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Gives the result and the reciprocal of the root mean square."""
    _trailing(input, normalized_shape)
    return _C_ops.rms_norm(input, weight, normalized_shape, eps)


def group_norm(
    x: Tensor,
    num_groups: int,
    epsilon: float = 1e-05,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    return run(
        ops.GroupNorm(num_groups, epsilon, channels_last=is_channels_last(data_format)),
        x,
        weight,
        bias,
    )


def instance_norm(
    x: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.9,
    eps: float = 1e-05,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    refuse(
        "nn.functional.instance_norm",
        use_input_stats=not use_input_stats,
        data_format=is_channels_last(data_format),
    )
    return run(ops.InstanceNorm(x.shape[1], eps), x, weight, bias)


@aliased
def normalize(
    x: Tensor,
    p: float = 2,
    axis: int = 1,
    epsilon: float = 1e-12,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    floor = full([1], epsilon, x.dtype)
    return deliver(x / maximum(run(PNorm((axis,), True, float(p)), x), floor), out)
