"""What `paddle._legacy_C_ops` holds. Tensors come first, outputs too, then names and values."""

from collections.abc import Sequence
from typing import Any

from simamp.framework.arguments import TensorFunction, named
from simamp.framework.c_ops import (
    activations,
    layout,
    metrics,
    random,
    recurrent,
    tensor_parallel,
    unary,
)
from simamp.framework.c_ops.binary import add
from simamp.framework.c_ops.layout import reshape
from simamp.framework.c_ops.signatures import overwritten
from simamp.framework.keyword_aliases import also_taking
from simamp.framework.lacking import lacks, refuse
from simamp.framework.runtime import announce_loss_scale, current_mode
from simamp.framework.tensor import Tensor, run
from simamp.ops.fused import GemmEpilogue
from simamp.ops.loss_scaling import CheckFiniteAndUnscale
from simamp.ops.random import Dropout

__all__ = [
    "accuracy", "c_identity", "check_finite_and_unscale", "coalesce_tensor", "dropout",
    "elementwise_add", "fused_gemm_epilogue", "hard_sigmoid", "hard_swish", "relu", "relu6",
    "sigmoid", "split", "swish", "tanh",
]  # fmt: skip


def _attributes(op: str, pairs: Sequence[Any], **defaults: Any) -> dict[str, Any]:
    given = dict(zip(pairs[::2], pairs[1::2], strict=True))
    for name in given:
        if name not in defaults:
            lacks(f"the attribute `{name}` of paddle._legacy_C_ops.{op}")
    return defaults | given


def _activation(name: str, function: TensorFunction) -> TensorFunction:
    """As `nn.BatchNorm` calls it, with no attributes."""

    def legacy(x: Tensor, *attributes: object) -> Tensor:
        _attributes(name, attributes)
        return function(x)

    return named(name, legacy)


hard_sigmoid = _activation("hard_sigmoid", activations.hardsigmoid)
hard_swish = _activation("hard_swish", activations.hardswish)
relu = _activation("relu", activations.relu)
relu6 = _activation("relu6", activations.relu6)
sigmoid = _activation("sigmoid", activations.sigmoid)
swish = _activation("swish", activations.swish)
tanh = _activation("tanh", unary.tanh)


def accuracy(
    out: Tensor, indices: Tensor, label: Tensor, correct: Tensor, total: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    share, right, rows = metrics.accuracy(out, indices, label)
    return share, overwritten(correct, right), overwritten(total, rows)


@also_taking(gradients="x", outputs="out", found_inf="found_infinite")
def check_finite_and_unscale(
    x: Sequence[Tensor], scale: Tensor, out: Sequence[Tensor], found_infinite: Tensor
) -> tuple[list[Tensor], Tensor]:
    if current_mode().announces_loss_scale:
        announce_loss_scale(float(scale))
    run.update(CheckFiniteAndUnscale(), (scale, *x), (found_infinite, *out))
    return list(out), found_infinite


def coalesce_tensor(
    inputs: Sequence[Tensor], outputs: Sequence[Tensor], fused: Tensor, *attributes: object
) -> tuple[list[Tensor], Tensor]:
    given = _attributes("coalesce_tensor", attributes, copy_data=False, use_align=True, dtype=None)
    refuse(
        "_legacy_C_ops.coalesce_tensor",
        copy_data=not given["copy_data"],
        use_align=given["use_align"],
    )
    recurrent.coalesce(inputs, outputs, fused, given["dtype"])
    return list(outputs), fused


def dropout(x: Tensor, *attributes: object) -> tuple[Tensor, Tensor | None]:
    """Unlike its successor, it also gives the mask."""
    given = _attributes(
        "dropout", attributes, dropout_prob=0.5, is_test=False, fix_seed=False, seed=0,
        dropout_implementation="downgrade_in_infer",
    )  # fmt: skip
    stream = random.dropout_stream(None, given["is_test"], given["seed"], given["fix_seed"])
    upscales = given["dropout_implementation"] == "upscale_in_train"
    op = Dropout(stream, float(given["dropout_prob"]), upscales)
    result, mask = run.outputs(random.with_draw(op, x), x)
    return result, mask


def elementwise_add(x: Tensor, y: Tensor, *attributes: object) -> Tensor:
    """`axis` says where among the axes of the larger tensor those of the smaller one start."""
    axis = _attributes("elementwise_add", attributes, axis=-1)["axis"]
    rank = max(x.ndim, y.ndim)

    def aligned(tensor: Tensor) -> Tensor:
        after = rank - tensor.ndim - axis
        return tensor if axis == -1 or after <= 0 else reshape(tensor, tensor.shape + [1] * after)

    return add(aligned(x), aligned(y))


def fused_gemm_epilogue(x: Tensor, y: Tensor, bias: Tensor, *attributes: object) -> Tensor:
    given = _attributes(
        "fused_gemm_epilogue", attributes, trans_x=False, trans_y=False, activation="none"
    )
    return run(GemmEpilogue(given["trans_x"], given["trans_y"], given["activation"]), x, y, bias)


def c_identity(x: Tensor, *attributes: object) -> Tensor:
    defaults = {"ring_id": 0, "use_calc_stream": False, "use_model_parallel": True}
    return tensor_parallel.c_identity(x, **_attributes("c_identity", attributes, **defaults))


def split(x: Tensor, outs: Sequence[Tensor], *attributes: object) -> list[Tensor]:
    """As fleet takes a bucket apart: into the memory of tensors that keep their shapes."""
    given = _attributes("split", attributes, sections=(), axis=0)
    sections = [int(length) for length in given["sections"]]
    for out, part in zip(outs, layout.split(x, sections, given["axis"]), strict=True):
        if (out.size, out.dtype) != (part.size, part.dtype):
            lacks("paddle._legacy_C_ops.split into tensors of other sizes or dtypes than its parts")
        out._write(part._array.reshape(out.shape))
    return list(outs)
