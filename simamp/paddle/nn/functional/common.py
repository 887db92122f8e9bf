"""Linear maps, dropout, padding and resizing."""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from simamp.framework.arguments import Axes, IntArray, integers, is_channels_last
from simamp.framework.c_ops.random import uniform_like
from simamp.framework.checks import expect
from simamp.framework.graph.builder import as_written
from simamp.framework.keyword_aliases import aliased
from simamp.framework.lacking import refuse
from simamp.framework.runtime import composition, current_machine, runtime
from simamp.framework.tensor import Tensor, run
from simamp.ops import layout, losses, products
from simamp.paddle import _C_ops
from simamp.paddle.base.framework import in_dynamic_or_pir_mode
from simamp.paddle.nn.functional.pooling import adaptive_avg_pool1d, adaptive_avg_pool2d
from simamp.paddle.tensor import (
    add,
    bernoulli,
    cast,
    equal,
    full,
    full_like,
    matmul,
    scale,
    squeeze,
    uniform,
    unsqueeze,
)

__all__ = [
    "dropout",
    "interpolate",
    "label_smooth",
    "linear",
    "pad",
    "upsample",
]

_PAD_MODES = ("constant", "reflect", "replicate", "circular")
_RANKS_BY_MODE = {
    "area": (3, 4, 5),
    "nearest": (4, 5),
    "linear": (3,),
    "bilinear": (4,),
    "bicubic": (4,),
    "trilinear": (5,),
}


def linear(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, name: str | None = None
) -> Tensor:
    """Only some builds fuse the bias, so only there does AMP cast it down."""
    if bias is None:
        return matmul(x, weight)
    if (
        current_machine().device.paddle.backend.fused_linear
        and in_dynamic_or_pir_mode()
        and not runtime().flags["FLAGS_use_legacy_linear"]
    ):
        return run(products.Linear(), x, weight, bias)
    return add(matmul(x, weight), bias)


@aliased
def dropout(
    x: Tensor,
    p: float = 0.5,
    axis: Axes = None,
    training: bool = True,
    inplace: bool = False,
    mode: str = "upscale_in_train",
    name: str | None = None,
) -> Tensor:
    if not 0 <= p <= 1:
        raise ValueError("p argument should between 0 and 1")
    if mode not in ("downscale_in_infer", "upscale_in_train"):
        raise ValueError("mode argument should be 'downscale_in_infer' or 'upscale_in_train'")
    upscale = mode == "upscale_in_train"
    if p == 0:
        return x
    if axis is None:
        op = _C_ops.dropout_ if inplace else _C_ops.dropout
        return op(x, None, p, not training, mode)
    refuse("nn.functional.dropout with an axis", inplace=inplace)
    if not training:
        return x if upscale else scale(x, 1 - p)
    expect(
        all(0 <= each < x.ndim for each in integers(axis)),
        f"axis value should be at least 0 and less than {x.ndim}, but is {axis}.",
        ValueError,
    )
    if p == 1:
        return scale(x, 0.0)
    scaled = scale(x, 1 / (1 - p)) if upscale else x
    kept = _kept(x, integers(axis), p)
    return cast(scaled, x.dtype) * cast(kept, x.dtype)


def _kept(x: Tensor, axes: tuple[int, ...], p: float) -> Tensor:
    """A mask that varies along `axes` alone."""
    shape = [n if axis in axes else 1 for axis, n in enumerate(x.shape)]
    if -1 not in shape:
        return uniform(shape, "float32") >= full([1], p, "float32")
    # The same draws, in a shape that only the running program knows.
    with as_written():
        like = x[tuple(slice(None if axis in axes else 1) for axis in range(x.ndim))]
        chance = full_like(like, p, "float32")
        if composition() < 2:
            return equal(bernoulli(chance), 0)
        return uniform_like(chance, 0.0, 1.0) >= chance


def label_smooth(
    label: Tensor, prior_dist: Tensor | None = None, epsilon: float = 0.1, name: str | None = None
) -> Tensor:
    if not 0 <= epsilon <= 1:
        raise ValueError("The value of epsilon must be between 0 and 1.")
    return run(losses.LabelSmooth(epsilon), label, prior_dist)


@aliased
def pad(
    x: Tensor,
    pad: IntArray,
    mode: str = "constant",
    value: float = 0.0,
    data_format: str | None = None,
    pad_from_left_axis: bool = True,
    name: str | None = None,
) -> Tensor:
    """Widths for every axis go from the first; those for fewer axes go from the last."""
    assert mode in _PAD_MODES, f"mode should be one of {', '.join(_PAD_MODES)}, but got {mode}."
    flat = integers(pad)
    widths = list(zip(flat[::2], flat[1::2], strict=True))
    if mode == "constant" and (len(widths) != x.ndim - 2 or x.ndim > 5):
        if len(widths) < x.ndim or not pad_from_left_axis:
            widths = [(0, 0)] * (x.ndim - len(widths)) + widths[::-1]
        return run(layout.Pad(tuple(widths), "constant", value), x)
    assert len(widths) == x.ndim - 2, "this mode pads each of the axes after the batch and channel."
    # Paddle has only a kernel for three spatial axes.
    last = is_channels_last(data_format)
    added = [(1 if last else 2) + index for index in range(3 - len(widths))]
    paddings = flat + (0, 0) * len(added)
    if x.ndim == 3 and composition() >= 2:  # A sequence becomes the depth, and not the width.
        added, paddings = [axis + 1 for axis in added], (0, 0, 0, 0, *flat)
    volume = unsqueeze(x, added) if added else x
    result = _C_ops.pad3d(volume, paddings, mode, value, "NDHWC" if last else "NCDHW")
    return squeeze(result, added) if added else result


def _also_in_torch_order(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """A sixth argument that is no integer is `recompute_scale_factor`, and `antialias` follows."""

    @functools.wraps(function)
    def wrapper(*args: object, **kwargs: object) -> Tensor:
        if len(args) <= 5 or type(args[5]) is int:
            return function(*args, **kwargs)
        moved = dict(zip(("recompute_scale_factor", "antialias"), args[5:], strict=False))
        return function(*args[:5], **moved, **kwargs)

    return wrapper


@_also_in_torch_order
@aliased
def interpolate(
    x: Tensor,
    size: IntArray | None = None,
    scale_factor: float | Sequence[float] | Tensor | None = None,
    mode: str = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
    name: str | None = None,
) -> Tensor:
    mode = mode.lower()
    if x.ndim not in _RANKS_BY_MODE.get(mode, ()):
        raise ValueError(f"The mode {mode!r} cannot resize a {x.ndim}-D input.")
    if (size is None) == (scale_factor is None) and mode != "area":
        raise ValueError("Exactly one of size and scale_factor must be given.")
    if align_corners and mode == "nearest":
        raise ValueError("align_corners option can only be set with the interpolating modes.")
    if antialias and mode not in ("bilinear", "bicubic"):
        raise ValueError("antialias needs the mode 'bilinear' or 'bicubic'.")
    if mode == "area":
        return _averaged(x, size)
    given = scale_factor.tolist() if isinstance(scale_factor, Tensor) else scale_factor
    expect(
        given is None or np.min(given) > 0, "Attr(scale) should be greater than zero.", ValueError
    )
    if isinstance(size, list | tuple):  # Here alone, Paddle takes floats for sizes.
        size = [int(n) if isinstance(n, float) else n for n in size]
    if recompute_scale_factor:
        size = _scaled_size(x, given)
    return getattr(_C_ops, "interp_antialias" if antialias else f"{mode}_interp")(
        x,
        out_size=None,
        size_tensor=size,
        scale_tensor=None,
        data_format=data_format,
        scale=given if isinstance(given, list | tuple) else [given],
        interp_method=mode,
        align_corners=align_corners,
        align_mode=align_mode,
    )


def _averaged(x: Tensor, size: IntArray | None) -> Tensor:
    """Paddle takes the channels to come first here, whatever the data format."""
    if not (sizes := integers(size)):
        raise ValueError("The mode 'area' needs a size.")
    if x.ndim == 5:
        return _C_ops.pool3d(x, sizes, 1, 0, False, True, "NCDHW", "avg", False, True, "EXPLICIT")
    return adaptive_avg_pool2d(x, sizes) if x.ndim == 4 else adaptive_avg_pool1d(x, sizes[0])


def _scaled_size(x: Tensor, scale: float | Sequence[float] | None) -> list[int]:
    """Paddle takes the channels to come first here too."""
    if scale is None:
        raise ValueError("recompute_scale_factor needs a scale_factor, and not a size.")
    factors = scale if isinstance(scale, Sequence) else [scale] * (x.ndim - 2)
    return [math.floor(n * factor) for n, factor in zip(x.shape[2:], factors, strict=True)]


def upsample(
    x: Tensor,
    size: IntArray | None = None,
    scale_factor: float | Sequence[float] | Tensor | None = None,
    mode: str = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str | None = None,
    name: str | None = None,
) -> Tensor:
    settings = size, scale_factor, mode, align_corners
    return interpolate(x, *settings, align_mode=align_mode, data_format=data_format)
