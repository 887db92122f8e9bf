"""`auto_cast`: setting the tracer's AMP attributes for a block."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from simamp.framework.amp_lists import black_list, white_list
from simamp.framework.places import current_place
from simamp.framework.runtime import current_machine, is_static, warn
from simamp.paddle.base import core
from simamp.paddle.base.framework import _dygraph_tracer, in_dynamic_or_pir_mode

Names = Iterable[str] | None


class AMPGlobalState:
    def __init__(self) -> None:
        #: Those whose gradients `master_grad` widens.
        self.model_parameters: list[Any] = []
        self.use_master_grad = False
        self.already_register_final_backward_hook = False
        #: What the last `auto_cast` asked for. As in Paddle, leaving the block does not restore it.
        self.amp_dtype = "float32"

    def widen_gradients(self) -> None:
        core.eager.set_master_grads(self.model_parameters)
        self.already_register_final_backward_hook = False


def amp_global_state() -> AMPGlobalState:
    return current_machine().state(AMPGlobalState)


def why_unfit(dtype: str) -> str | None:
    """Paddle's warning, if the current place cannot run AMP in `dtype`."""
    device = current_machine().place
    place = device.paddle.place
    if dtype in device.paddle.amp.dtypes and place.type != "cpu":
        return None
    if place.type == "cpu":
        return (
            "amp_guard can only be enabled on CUDAPlace, XPUPlace, and CustomPlace, current place "
            f"is {current_place()}, so it makes no effect."
        )
    if place.type == "xpu":
        return f"{core.XPUVersion(place.generation - 1)} does not support {dtype} amp."
    if place.type == "custom":
        return "CustomPlace only support float16 amp."
    major, minor = place.capability
    card = f"current GPU is: {place.reported_name}, with Compute Capability: {major}.{minor}"
    needs = f"For {dtype}, amp only support NVIDIA GPU with Compute Capability"
    if dtype == "float16":
        return f"{needs} 7.0 or higher, {card}."
    return (
        f"{needs} 8.0 or higher and CUDA Version 11.0 or higher, {card}, "
        f"current CUDA Version is: {place.cuda_version}."
    )


def _update_list(
    custom_white_list: Names, custom_black_list: Names, level: str = "O1", dtype: str = "float16"
) -> tuple[set[str], set[str]]:
    if level == "O0" or dtype not in ("float16", "bfloat16"):
        return set(), set()
    white, black = set(custom_white_list or ()), set(custom_black_list or ())
    if white & black:
        raise ValueError("Custom white list overlap custom black list")
    return (white_list()[dtype][level] | white) - black, (
        black_list()[dtype][level] | black
    ) - white


@contextmanager
def amp_guard(
    enable: bool = True,
    custom_white_list: Names = None,
    custom_black_list: Names = None,
    level: str = "O1",
    dtype: Any = "float16",
    use_promote: bool = True,
) -> Iterator[None]:
    assert in_dynamic_or_pir_mode(), "We only support 'amp_guard' in dynamic or pir mode."
    level, dtype = level.upper(), getattr(dtype, "name", dtype).lower()
    if level not in ("O0", "OD", "O1", "O2"):
        raise ValueError("level should be O0, OD, O1 or O2.")
    if enable and dtype not in ("float16", "bfloat16"):
        raise ValueError("If enable amp, dtype should be 'float16' or 'bfloat16'.")
    state = amp_global_state()
    state.amp_dtype = dtype
    lists = _update_list(custom_white_list, custom_black_list, level, dtype)
    if not is_static():
        if enable and (problem := why_unfit(dtype)):
            warn(problem, stacklevel=3)
            enable = False
        if state.use_master_grad and not state.already_register_final_backward_hook:
            core.eager._add_backward_final_hook(state.widen_gradients)
            state.already_register_final_backward_hook = True

    tracer = _dygraph_tracer()
    outer = tracer._amp_level, tracer._amp_dtype, tracer._use_promote
    outer_lists = tracer._get_amp_op_list()
    tracer._amp_level = core.AmpLevel[level if enable else "O0"]
    tracer._amp_dtype = dtype if enable else "float32"
    tracer._set_amp_op_list(*lists)
    if tracer._amp_level is core.AmpLevel.O2:
        tracer._use_promote = use_promote
    try:
        yield
    finally:
        tracer._amp_level, tracer._amp_dtype, tracer._use_promote = outer
        tracer._set_amp_op_list(*outer_lists)


auto_cast = amp_guard


def autocast(
    device_type: str | None,
    dtype: Any = "float16",
    enabled: bool = True,
    cache_enabled: bool = True,
) -> Any:
    return auto_cast(enable=enabled, dtype=dtype)


def is_autocast_enabled(device_type: Any = None) -> bool:
    """All devices share one AMP state."""
    return _dygraph_tracer()._amp_level is not core.AmpLevel.O0


def get_autocast_dtype(device_type: Any = None) -> str:
    return _dygraph_tracer()._amp_dtype if is_autocast_enabled() else "float16"
