"""`decorate`: casting a model's parameters for O2, and telling its optimizers."""

from typing import Any

from simamp.framework.runtime import Tracer, is_static
from simamp.paddle import nn
from simamp.paddle.amp.auto_cast import amp_global_state, why_unfit
from simamp.paddle.base.framework import _dygraph_guard, dygraph_only
from simamp.paddle.distributed.parallel import DataParallel
from simamp.paddle.distributed.sharding_optimizer import DygraphShardingOptimizer
from simamp.paddle.optimizer import Optimizer
from simamp.paddle.static.amp.decorator import OptimizerWithMixedPrecision
from simamp.paddle.tensor import cast

_BATCH_NORMS = (nn.BatchNorm, nn.BatchNorm1D, nn.BatchNorm2D, nn.BatchNorm3D, nn.SyncBatchNorm)
_FLOAT32_UNDER_FLOAT16 = (nn.LayerNorm, nn.InstanceNorm1D, nn.InstanceNorm2D, nn.InstanceNorm3D)


def decorate(
    models: Any,
    optimizers: Any = None,
    level: str = "O1",
    dtype: str = "float16",
    master_weight: bool | None = None,
    save_dtype: str | None = None,
    master_grad: bool = False,
    excluded_layers: Any = None,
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
def amp_decorate(
    models: Any,
    optimizers: Any = None,
    level: str = "O1",
    dtype: str = "float16",
    master_weight: bool | None = None,
    save_dtype: str | None = None,
    master_grad: bool = False,
    excluded_layers: Any = None,
) -> Any:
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


def _models(models: Any) -> list[nn.Layer]:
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


def _optimizers(optimizers: Any) -> list[Optimizer]:
    """Those that do the updates, inside any sharding optimizer."""
    if not isinstance(optimizers, Optimizer | DygraphShardingOptimizer | list):
        raise TypeError("optimizers must be either a single optimizer or a list of optimizers.")
    given = optimizers if isinstance(optimizers, list) else [optimizers]
    inner = [x._inner_opt if isinstance(x, DygraphShardingOptimizer) else x for x in given]
    for optimizer in inner:
        if not isinstance(optimizer, Optimizer):
            raise RuntimeError(
                "optimizers should be paddle.optimizer.Optimizer or DygraphShardingOptimizer, but "
                f"receive {type(optimizer)}."
            )
    return inner


def _cast_parameters(models: list[nn.Layer], dtype: str, excluded: Any) -> None:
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

    def __call__(self, state: dict[str, Any]) -> None:
        with _dygraph_guard(Tracer()):
            for key, tensor in state.items():
                if tensor.is_floating_point():
                    state[key] = cast(tensor, self._dtype)
                    state[key].name = tensor.name
