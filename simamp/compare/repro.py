"""Writing one op, with its inputs, as a short script for real Paddle."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import structs

from simamp.arithmetic.formats import BFLOAT16, FLOATS, Array, bits
from simamp.engine.events import OpEvent
from simamp.engine.op import Gradient, Op
from simamp.engine.tape import Accumulate
from simamp.errors import UnsupportedError
from simamp.files import replacing
from simamp.ops import (
    activations,
    binary,
    convolution,
    creation,
    indexing,
    loss_scaling,
    normalization,
    products,
    reductions,
    softmax,
    unary,
)
from simamp.ops.shapes import Plain
from simamp.paddle import nn

# The call for each op, in terms of its attributes and of `x`, the list of its inputs.
_CALLS: dict[type[Op], str] = {
    normalization.BatchNorm: (
        "F.batch_norm(x[0], x[3], x[4], x[1], x[2], {training}, {momentum}, {epsilon}, {layout})"
    ),
    products.Bmm: "paddle.bmm(*x)",
    creation.Cast: "x[0].astype('{dtype}')",
    loss_scaling.CheckFiniteAndUnscale: "unscaled(*x)",
    convolution.Conv2d: "F.conv2d(*x, None, {stride}, {padding}, {dilation}, {groups}, {layout})",
    convolution.Conv2dTranspose: (
        "F.conv2d_transpose(*x, None, {stride}, {padding}, {output_padding}, "
        "{dilation}, {groups}, None, {layout})"
    ),
    reductions.CumSum: (
        "paddle._C_ops.cumsum(x[0], {axis} or 0, {axis} == None, {exclusive}, {from_end})"
    ),
    unary.Round: "paddle.round(x[0], {decimals})",
    unary.DivScale: "x[0] / {divisor}",
    products.Einsum: "paddle.einsum(','.join({terms}) + '->{result}', *x)",
    type(binary.POWER): "paddle.pow(*x)",
    activations.Gelu: "F.gelu(x[0], {approximate})",
    Accumulate: "x[0] + x[1]",
    normalization.LayerNorm: "F.layer_norm(x[0], x[0].shape[{first_axis}:], x[1], x[2], {epsilon})",
    products.Linear: "F.linear(*x)",
    softmax.LogSoftmax: "F.log_softmax(x[0], {axis})",
    indexing.Embedding: "F.embedding(x[1], x[0], {padding_index})",
    products.Matmul: "paddle.matmul(*x, {transpose_x}, {transpose_y})",
    reductions.MeanAll: "paddle.mean(x[0])",
    unary.Pow: "x[0] ** {exponent}",
    reductions.Mean: "paddle.mean(x[0], list({axes}), {keepdims})",
    reductions.Sum: "paddle.sum(x[0], list({axes}), None, {keepdims})",
    unary.Scale: "paddle.scale(x[0], {scale}, {bias}, {bias_after_scale})",
    softmax.Softmax: "F.softmax(x[0], {axis})",
    softmax.CrossEntropy: (
        "F.softmax_with_cross_entropy(*x, {soft_labels}, {ignore_index}, axis={axis})"
    ),
    binary.AddN: "paddle.add_n(x)",
}
_CALLS[convolution.DepthwiseConv2d] = _CALLS[convolution.Conv2d]
_CALLS[convolution.DepthwiseConv2dTranspose] = _CALLS[convolution.Conv2dTranspose]
_UNSCALED = """

def unscaled(scale, *gradients):
    found = paddle.to_tensor([False])
    paddle._legacy_C_ops.check_finite_and_unscale(list(gradients), scale, list(gradients), found)
    return [found, *gradients]

"""
_SCRIPT = '''"""Runs {label} alone, on inputs for which two devices differ."""

from pathlib import Path

import numpy as np
import paddle
import paddle.nn.functional as F
{helpers}
# bfloat16 is stored as uint16, which is how Paddle takes it.
saved = np.load(Path(__file__).with_name("inputs.npz"))
x = [paddle.to_tensor(saved[f"x{{i}}"]) if f"x{{i}}" in saved else None for i in range({count})]
{body}
print(result)
'''


def save_repro(event: OpEvent, folder: Path) -> None:
    """The inputs are saved even for an op that has no script."""
    op, inputs = event.op, event.inputs
    arrays: dict[str, Array | None] = {}
    if isinstance(op, Gradient):
        arrays["dy"], inputs = inputs[0], inputs[op.dy_count :][: len(op.wanted)]
    arrays |= {f"x{index}": x for index, x in enumerate(inputs)}
    archive = io.BytesIO()
    stored: dict[str, Any] = {
        name: bits(x) if x.dtype == BFLOAT16 else x for name, x in arrays.items() if x is not None
    }
    np.savez(archive, **stored)
    with replacing(folder / "inputs.npz") as file:
        file.write(archive.getvalue())

    body = f"result = {_call(op.of if isinstance(op, Gradient) else op)}"
    if isinstance(op, Gradient):
        wanted = [
            index
            for index, x in enumerate(inputs)
            if op.wanted[index] and x is not None and x.dtype in FLOATS
        ]
        body = (
            f"wanted = [x[i] for i in {wanted}]\nfor tensor in wanted:\n    "
            "tensor.stop_gradient = False\n"
            f"{body}\nresult.backward(paddle.to_tensor(saved['dy']))\nresult = [tensor.grad "
            "for tensor in wanted]"
        )
    helpers = _UNSCALED if "unscaled(" in body else ""
    with replacing(folder / "repro.py") as file:
        file.write(
            _SCRIPT.format(label=op.label, helpers=helpers, count=len(inputs), body=body).encode()
        )


def _call(op: Op) -> str:
    template = _CALLS.get(type(op))
    if template is None and isinstance(op, Plain):
        name = op.names.phi
        return f"{'F' if name in vars(nn.functional) else 'paddle'}.{name}(*x)"
    if template is None:
        raise UnsupportedError(
            f"--save-repro lacks a script for {op.label}. Its inputs were saved."
        )
    attributes = structs.asdict(op)
    attributes["layout"] = repr("NHWC" if attributes.get("channels_last") else "NCHW")
    if "padding" in attributes:
        padding = attributes["padding"]
        attributes["padding"] = repr(
            padding if isinstance(padding, str) else [*padding[0], *padding[1]]
        )
    return template.format(**attributes)
