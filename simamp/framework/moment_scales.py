"""The scale that an XPU keeps beside a float16 moment of AdamW."""

import os
from collections.abc import Collection
from typing import Any

import numpy as np

from simamp.arithmetic.formats import FLOAT32
from simamp.framework.runtime import current_machine
from simamp.framework.tensor import Tensor
from simamp.ops.scaled_moments import UNSCALED


def has_scaled_moments() -> bool:
    on_xpu = current_machine().device.paddle.backend.switches == "xpu"
    return on_xpu and os.environ.get("xpu_adamw_moment_dtype") == "fp16"  # noqa: SIM112


def scale_of(moment: Tensor) -> Tensor:
    if "_xpu_scale" not in vars(moment):
        set_scale(moment, UNSCALED)
    return vars(moment)["_xpu_scale"]


def set_scale(moment: Tensor, scale: float) -> None:
    vars(moment)["_xpu_scale"] = Tensor._of(np.array([scale], FLOAT32), moment._place)


def saved_scales(state: Collection[Tensor]) -> dict[str, float]:
    """What an optimizer's state dict holds besides its tensors."""
    scaled = state if has_scaled_moments() else ()
    return {_key(x): float(scale_of(x)._array[0]) for x in scaled}


def load_scale(moment: Tensor, saved: dict[str, Any]) -> None:
    """Takes its scale out of a state dict."""
    if has_scaled_moments():
        set_scale(moment, saved.pop(_key(moment), UNSCALED))


def _key(moment: Tensor) -> str:
    return f"{moment.name}.SCALE_VALUE"
