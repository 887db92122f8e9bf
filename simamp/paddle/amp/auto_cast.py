"""`auto_cast` sets the tracer's AMP attributes for a block; `decorate` readies a model for O2."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from simamp.framework.amp_lists import black_list, white_list
from simamp.framework.amp_requests import Autocast, Decoration, announce, overridable
from simamp.framework.dtypes import DataType
from simamp.framework.flags import is_on
from simamp.framework.lacking import lacks
from simamp.framework.mismatch import paddle_rejects
from simamp.framework.parameters import Parameter
from simamp.framework.places import PlaceLike, current_place
from simamp.framework.runtime import Tracer, current_machine, is_static, warn
from simamp.framework.tensor import Tensor
from simamp.paddle import nn
from simamp.paddle.base import core
from simamp.paddle.base.framework import (
    _dygraph_guard,
    _dygraph_tracer,
    dygraph_only,
    in_dynamic_or_pir_mode,
)
from simamp.paddle.distributed.fleet.meta_optimizers.dygraph_optimizer import (
    DygraphShardingOptimizer,
)
from simamp.paddle.distributed.parallel import DataParallel
from simamp.paddle.optimizer import Optimizer
from simamp.paddle.static.amp.decorator import OptimizerWithMixedPrecision
from simamp.paddle.tensor import cast

__all__ = [
    "AMPGlobalState", "_update_list", "amp_decorate", "amp_global_state", "amp_guard", "auto_cast",
    "autocast", "decorate", "get_autocast_dtype", "is_autocast_enabled",
]  # fmt: skip

_BATCH_NORMS = (nn.BatchNorm, nn.BatchNorm1D, nn.BatchNorm2D, nn.BatchNorm3D, nn.SyncBatchNorm)
_FLOAT32_UNDER_FLOAT16 = (nn.LayerNorm, nn.InstanceNorm1D, nn.InstanceNorm2D, nn.InstanceNorm3D)

Names = Iterable[str] | None
_Models = nn.Layer | list[nn.Layer]
_Optimizers = Optimizer | DygraphShardingOptimizer | list[Optimizer | DygraphShardingOptimizer]
_Excluded = nn.Layer | type[nn.Layer] | list[nn.Layer | type[nn.Layer]] | None


class AMPGlobalState:
    def __init__(self) -> None:
        #: Those whose gradients `master_grad` widens.
        self.model_parameters: list[Parameter] = []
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
    if level == "O0":
        return set(), set()
    if dtype not in ("float16", "bfloat16"):
        paddle_rejects(KeyError(dtype))
        return set(), set()
    white, black = set(custom_white_list or ()), set(custom_black_list or ())
    if white & black:
        raise ValueError("Custom white list overlap custom black list")
    return (white_list()[dtype][level] | white) - black, (
        black_list()[dtype][level] | black
    ) - white


@contextmanager
@overridable(enable=False)
def amp_guard(
    enable: bool = True,
    custom_white_list: Names = None,
    custom_black_list: Names = None,
    level: str = "O1",
    dtype: str | DataType = "float16",
    use_promote: bool = True,
) -> Iterator[None]:
    assert in_dynamic_or_pir_mode(), "We only support 'amp_guard' in dynamic or pir mode."
    level, dtype = level.upper(), (dtype if isinstance(dtype, str) else dtype.name).lower()
    if level not in ("O0", "OD", "O1", "O2"):
        raise ValueError("level should be O0, OD, O1 or O2.")
    if enable and dtype not in ("float16", "bfloat16"):
        raise ValueError("If enable amp, dtype should be 'float16' or 'bfloat16'.")
    state = amp_global_state()
    state.amp_dtype = dtype
    white, black = frozenset(custom_white_list or ()), frozenset(custom_black_list or ())
    lists = _update_list(white, black, level, dtype)
    problem = why_unfit(dtype) if enable and not is_static() else None
    if enable and level != "O0":
        announce(Autocast(dtype, white, black, problem or ""))
    if not is_static():
        if problem:
            warn(problem, stacklevel=3)
            enable = False
        if state.use_master_grad and not state.already_register_final_backward_hook:
            if is_on("FLAGS_enable_tensor_fusion"):
                lacks("master_grad under FLAGS_enable_tensor_fusion, which serves auto-parallel")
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
    dtype: str | DataType = "float16",
    enabled: bool = True,
    cache_enabled: bool = True,
) -> AbstractContextManager[None]:
    return auto_cast(enable=enabled, dtype=dtype)


def is_autocast_enabled(device_type: PlaceLike = None) -> bool:
    """All devices share one AMP state."""
    return _dygraph_tracer()._amp_level is not core.AmpLevel.O0


def get_autocast_dtype(device_type: PlaceLike = None) -> str:
    return _dygraph_tracer()._amp_dtype if is_autocast_enabled() else "float16"


@overridable(level="O1")
def decorate(
    models: Any,
    optimizers: Any = None,
    level: str = "O1",
    dtype: str = "float16",
    master_weight: bool | None = None,
    save_dtype: str | None = None,
    master_grad: bool = False,
    excluded_layers: _Excluded = None,
) -> Any:
    if not is_static():
        return amp_decorate(
            models,
            optimizers,
            level,
            dtype,
            master_weight,
            save_dtype,
            master_grad,
            excluded_layers,
        )
    if level not in ("O0", "OD", "O1", "O2"):
        raise ValueError("level should be O0, OD, O1 or O2.")
    if level == "O2":
        _cast_parameters([models], dtype, excluded_layers)
    if optimizers is None:
        return models
    if level == "O2":
        optimizers._multi_precision = master_weight is not False
    return models, OptimizerWithMixedPrecision(
        optimizers, None, level, dtype, use_master_grad=master_grad
    )


@dygraph_only
@overridable(level="O1")
def amp_decorate(
    models: _Models,
    optimizers: _Optimizers | None = None,
    level: str = "O1",
    dtype: str = "float16",
    master_weight: bool | None = None,
    save_dtype: str | None = None,
    master_grad: bool = False,
    excluded_layers: _Excluded = None,
) -> _Models | tuple[_Models, _Optimizers]:
    if level not in ("O1", "O2"):
        raise ValueError(
            "level should be O1 or O2, O1 represent AMP train mode, "
            "O2 represent Pure fp16 train mode."
        )
    if dtype not in ("float16", "bfloat16"):
        raise ValueError("dtype only support float16 or bfloat16.")
    result = models if optimizers is None else (models, optimizers)
    if level == "O1" or why_unfit(dtype):
        return result

    layers = _models(models)
    inner_optimizers = [] if optimizers is None else _optimizers(optimizers)
    if save_dtype not in (None, "float16", "bfloat16", "float32", "float64"):
        raise ValueError(
            "save_dtype can only be float16 float32 or float64, "
            f"but your input save_dtype is {save_dtype}."
        )
    announce(Decoration())
    _cast_parameters(layers, dtype, excluded_layers)
    for optimizer in inner_optimizers:
        optimizer._multi_precision = master_weight is not False
    for model in layers:
        if master_grad:
            amp_global_state().use_master_grad = True
            amp_global_state().model_parameters += model.parameters()
        for layer in model.sublayers(include_self=True) if save_dtype else ():
            layer.register_state_dict_hook(_SaveAs(save_dtype))
    return result


def _models(models: _Models) -> list[nn.Layer]:
    if not isinstance(models, nn.Layer | list):
        raise TypeError("models must be either a single model or a list of models.")
    layers = models if isinstance(models, list) else [models]
    for model in layers:
        if not isinstance(model, nn.Layer):
            raise RuntimeError(f"models should be paddle.nn.Layer, but receive {type(model)}.")
        if isinstance(model, DataParallel):
            raise RuntimeError(
                "Call paddle.amp.decorate() on the model first, and paddle.DataParallel after."
            )
    return layers


def _shards(optimizer: object) -> bool:
    """By name, since the second version is Paddle's alone."""
    names = {kind.__name__ for kind in type(optimizer).__mro__}
    return bool(names & {"DygraphShardingOptimizer", "DygraphShardingOptimizerV2"})


def _optimizers(optimizers: _Optimizers) -> list[Optimizer]:
    """Those that do the updates, inside any sharding optimizer."""
    if not (isinstance(optimizers, Optimizer | list) or _shards(optimizers)):
        raise TypeError("optimizers must be either a single optimizer or a list of optimizers.")
    given: list[Any] = optimizers if isinstance(optimizers, list) else [optimizers]
    inner = [x._inner_opt if _shards(x) else x for x in given]
    for optimizer in inner:
        if not isinstance(optimizer, Optimizer):
            raise RuntimeError(
                "optimizers should be paddle.optimizer.Optimizer or DygraphShardingOptimizer, but "
                f"receive {type(optimizer)}."
            )
    return inner


def _cast_parameters(models: list[nn.Layer], dtype: str, excluded: _Excluded) -> None:
    layers = [layer for model in models for layer in model.sublayers(include_self=True)]
    for item in excluded if isinstance(excluded, list) else [] if excluded is None else [excluded]:
        if isinstance(item, nn.Layer):
            spared = item.sublayers(include_self=True)
        elif isinstance(item, type) and issubclass(item, nn.Layer):
            spared = [layer for layer in layers if isinstance(layer, item)]
        else:
            raise TypeError(
                "excluded_layers must be either a nn.Layer instance/type or a list of nn.Layer "
                "instances/types."
            )
        for layer in spared:
            layer._cast_to_low_precision = False

    kept = (*_BATCH_NORMS, *(_FLOAT32_UNDER_FLOAT16 if dtype == "float16" else ()))
    for layer in layers:
        if (
            layer._cast_to_low_precision
            and not isinstance(layer, kept)
            and layer._dtype != "float16"
        ):
            layer._to_impl(dtype=dtype, include_sublayers=False, floating_only=True)


class _SaveAs:
    """A state-dict hook that casts the floats."""

    def __init__(self, dtype: str | None) -> None:
        self._dtype = dtype

    def __call__(self, state: dict[str, Tensor]) -> None:
        with _dygraph_guard(Tracer()):
            for key, tensor in state.items():
                if tensor.is_floating_point():
                    state[key] = cast(tensor, self._dtype)
                    state[key].name = tensor.name
