"""Ops as `Block.append_op` is given them: an old name, named inputs and outputs, and attributes."""

import inspect
from collections.abc import Callable, Mapping, Sequence

from simamp.framework.arguments import deliver
from simamp.framework.c_ops import (
    activations,
    images,
    indexing,
    legacy,
    linalg,
    normalization,
    unary,
)
from simamp.framework.graph.program import is_pir
from simamp.framework.lacking import lacks
from simamp.framework.runtime import is_static
from simamp.framework.tensor import Tensor

Slots = Mapping[str, Tensor | Sequence[Tensor] | None]

#: Attributes that choose a library or a parameter server's routes, and change no value here.
_MOOT = frozenset({"use_cudnn", "is_distributed", "remote_prefetch"})
#: Where ops put their result. Their other outputs serve only their gradients.
_RESULTS = ("Out", "Output", "Y")
_RENAMED = {"data_layout": "data_format", "is_sparse": "sparse"}


def _elementwise_add(x: Tensor, y: Tensor, axis: int = -1) -> Tensor:
    return legacy.elementwise_add(x, y, "axis", axis)


def _increment(x: Tensor, step: float = 1.0) -> Tensor:
    return unary.increment(x, step)


#: The function for each op, and the names of the inputs that it takes first, in order.
_OPS: Mapping[str, tuple[Callable[..., Tensor], str]] = {
    "bilinear_tensor_product": (linalg.bilinear, "X Y Weight Bias"),
    "conv2d_transpose": (images.conv2d_transpose, "Input Filter"),
    "conv3d": (images.conv3d, "Input Filter"),
    "conv3d_transpose": (images.conv3d_transpose, "Input Filter"),
    "deformable_conv": (images.deformable_conv, "Input Offset Filter Mask"),
    "deformable_conv_v1": (images.deformable_conv, "Input Offset Filter Mask"),
    "depthwise_conv2d_transpose": (images.depthwise_conv2d_transpose, "Input Filter"),
    "elementwise_add": (_elementwise_add, "X Y"),
    "group_norm": (normalization.group_norm, "X Scale Bias"),
    "increment": (_increment, "X"),
    "instance_norm": (normalization.instance_norm, "X Scale Bias"),
    "layer_norm": (normalization.layer_norm, "X Scale Bias"),
    "lookup_table_v2": (indexing.embedding, "Ids W"),
    "prelu": (activations.prelu, "X Alpha"),
    "relu": (activations.relu, "X"),
    "sigmoid": (activations.sigmoid, "X"),
    "softmax": (activations.softmax, "X"),
    "tanh": (unary.tanh, "X"),
}


def append(name: str, inputs: Slots, outputs: Slots, attrs: Mapping[str, object]) -> None:
    """In eager mode Paddle's own code does this only to count steps."""
    if name not in _OPS or not (is_static() or name == "increment"):
        lacks(f"adding an op by its old name (`{name}`) with Block.append_op")
    if is_static() and is_pir():
        raise TypeError(
            f"The operator {name} takes the Variables of an old-style program, and no PIR Value. "
            "Build the program under paddle.pir_utils.OldIrGuard(), or use a layer of paddle.nn."
        )
    function, slots = _OPS[name]
    settings = {_RENAMED.get(key, key): value for key, value in attrs.items() if key not in _MOOT}
    if settings.get("groups", 1) is None:
        settings["groups"] = 1
    unknown = settings.keys() - inspect.signature(function).parameters.keys()
    for key in sorted(unknown | (inputs.keys() - slots.split())):
        lacks(f"`{key}` of the op `{name}` in Block.append_op")
    target = next((_only(outputs[key]) for key in _RESULTS if key in outputs), None)
    if target is None:
        raise ValueError(f"The operator {name} needs an output to hold its result.")
    deliver(function(*(_only(inputs.get(slot)) for slot in slots.split()), **settings), target)


def _only(given: Tensor | Sequence[Tensor] | None) -> Tensor | None:
    if given is None or isinstance(given, Tensor):
        return given
    (only,) = given
    return only
