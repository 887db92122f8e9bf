"""Where every layer's parameters are made."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from simamp import paddle
from simamp.framework.arguments import TensorLike, dtype_or_default, integers
from simamp.framework.checks import expect
from simamp.framework.dtypes import DTypeLike, numpy_dtype
from simamp.framework.lacking import lacks
from simamp.framework.parameters import Parameter, initializing, persistent
from simamp.framework.places import PlaceLike
from simamp.framework.runtime import current_mode, is_static, on_place, runtime, unique_name
from simamp.framework.tensor import Tensor, Value
from simamp.paddle.base.framework import _create_tensor, in_pir_mode
from simamp.paddle.base.initializer import _global_bias_initializer, _global_weight_initializer
from simamp.paddle.base.param_attr import AttrLike, ParamAttr

if TYPE_CHECKING:
    from simamp.paddle.nn.initializer import Initializer
    from simamp.paddle.static import Program

__all__ = ["LayerHelperBase"]


class LayerHelperBase:
    def __init__(self, name: str, layer_type: str) -> None:
        self._name, self._layer_type = name, layer_type

    @property
    def name(self) -> str:
        return self._name

    @property
    def layer_type(self) -> str:
        return self._layer_type

    @property
    def main_program(self) -> "Program":
        return paddle.static.default_main_program()

    @property
    def startup_program(self) -> "Program":
        return paddle.static.default_startup_program()

    @classmethod
    def get_default_dtype(cls) -> str:
        return runtime().default_dtype.name

    @classmethod
    def set_default_dtype(cls, dtype: DTypeLike) -> None:
        runtime().default_dtype = numpy_dtype(dtype)

    def to_variable(self, value: TensorLike, name: str | None = None) -> Tensor:
        return value if isinstance(value, Tensor) else Tensor(value, name=name or "")

    def create_parameter(
        self,
        attr: AttrLike,
        shape: Sequence[int],
        dtype: DTypeLike = None,
        is_bias: bool = False,
        default_initializer: "Initializer | None" = None,
        stop_gradient: bool = False,
        type: object = None,
        device: PlaceLike = None,
    ) -> Any:
        """A Parameter, or None if `attr` is False. As in Paddle, only `attr` can freeze it."""
        settings = ParamAttr._to_attr(attr)
        if settings is False:
            return None
        if hasattr(settings, "params_with_weight_norm"):
            lacks("paddle.static.WeightNormParamAttr")
        chosen = _global_bias_initializer() if is_bias else _global_weight_initializer()
        fill = settings.initializer or chosen or default_initializer or _last_resort(is_bias)
        name = settings.name or unique_name(f"{self.name}.{'b' if is_bias else 'w'}")
        if not is_static():
            taken = runtime().names.parameters
            expect(name not in taken, f"parameter name [{name}] have be been used.", ValueError)
            taken.add(name)
        with on_place(device), initializing(name):
            parameter = persistent(Parameter, name, integers(shape), dtype_or_default(dtype), fill)
        parameter._configure(**settings._to_kwargs())
        return parameter

    def create_global_variable(
        self,
        persistable: bool = False,
        *,
        name: str | None = None,
        shape: Sequence[int] = (),
        dtype: DTypeLike = "float32",
        **markers: object,
    ) -> Tensor:
        """It has no values until `set_variable_initializer`."""
        if in_pir_mode():
            lacks("LayerHelper.create_global_variable in a PIR program")
        name = name or (unique_name("_generated_var") if is_static() else "")
        variable = persistent(Tensor, name, shape, dtype, lambda variable: None)
        variable.persistable = persistable
        return variable

    def set_variable_initializer(self, var: Tensor, initializer: "Initializer") -> None:
        current_mode().declare(var, lambda: initializer(var, self.main_program.global_block()))

    def create_variable(self, **settings: Any) -> Tensor:
        """In a program it awaits the result of `append_op`."""
        variable = _create_tensor(**settings)
        return Value._of(variable._outline, variable._place) if is_static() else variable

    def create_variable_for_type_inference(
        self, dtype: DTypeLike, stop_gradient: bool = False, shape: Sequence[int] | None = None
    ) -> Tensor:
        if not is_static():
            lacks(f"building `{self.layer_type}` op by op with LayerHelper")
        return self.create_variable(dtype=dtype, shape=shape)


def _last_resort(is_bias: bool) -> "Initializer":
    initializers = paddle.nn.initializer
    return initializers.Constant() if is_bias else initializers.XavierUniform()
