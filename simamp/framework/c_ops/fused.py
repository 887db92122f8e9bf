"""The fused ops of large models, other than attention."""

from simamp.framework.arguments import Scalar, number
from simamp.framework.c_ops.random import dropout_stream, with_draw
from simamp.framework.c_ops.signatures import overwritten
from simamp.framework.lacking import refuse
from simamp.framework.runtime import current_mode
from simamp.framework.tensor import Tensor, run
from simamp.ops import fused as ops

__all__ = [
    "fused_dropout_add", "fused_gemm_epilogue", "fused_linear_param_grad_add",
    "fused_rms_norm_quant",
]  # fmt: skip


def fused_gemm_epilogue(
    x: Tensor, y: Tensor, bias: Tensor, trans_x: bool, trans_y: bool, activation: str
) -> tuple[Tensor, None]:
    """The second result is scratch space for a gradient, and ours needs none."""
    return run(ops.GemmEpilogue(trans_x, trans_y, activation), x, y, bias), None


def fused_linear_param_grad_add(
    x: Tensor,
    dout: Tensor,
    dweight: Tensor | None,
    dbias: Tensor | None,
    multi_precision: bool = True,
    has_bias: bool = True,
) -> tuple[Tensor, Tensor | None]:
    op = ops.LinearGradientsAdded(multi_precision, has_bias)
    weight, bias = run.outputs(op, x, dout, dweight, dbias)
    return _in_memory_of(dweight, weight), _in_memory_of(dbias, bias) if has_bias else None


def _in_memory_of(given: Tensor | None, total: Tensor) -> Tensor:
    """The kernel adds in place, though the op does not say so. AMP's cast would make a copy."""
    if given is None or given.dtype != total.dtype or not current_mode().has_values:
        return total
    return overwritten(given, total)


def fused_rms_norm_quant(
    x: Tensor,
    bias: Tensor | None,
    residual: Tensor | None,
    norm_weight: Tensor,
    norm_bias: Tensor | None,
    epsilon: float,
    begin_norm_axis: int,
    quant_scale: float,
    quant_round_type: int,
    quant_max_bound: float,
    quant_min_bound: float,
) -> tuple[Tensor | None, ...]:
    refuse("fused_rms_norm", quant_scale=quant_scale > 0)
    op = ops.ResidualRmsNorm(epsilon, begin_norm_axis)
    return tuple(run.outputs(op, x, bias, residual, norm_weight, norm_bias))


def fused_dropout_add(
    x: Tensor,
    y: Tensor,
    seed_tensor: Tensor | None,
    p: Scalar,
    is_test: bool,
    mode: str,
    seed: int = 0,
    fix_seed: bool = False,
) -> tuple[Tensor, Tensor]:
    stream = dropout_stream(seed_tensor, is_test, seed, fix_seed)
    op = ops.DropoutAdd(stream, float(number(p)), mode == "upscale_in_train")
    result, seed_offset = run.outputs(with_draw(op, x, y), x, y)
    return result, seed_offset
