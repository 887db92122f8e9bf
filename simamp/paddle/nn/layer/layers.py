"""`paddle.nn.Layer`: calling, hooks, state dicts and conversions."""

import re
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Self

from simamp.arithmetic.formats import FLOATS
from simamp.engine.tape import Leaf
from simamp.framework.dtypes import DTypeLike, numpy_dtype
from simamp.framework.lacking import refuse
from simamp.framework.places import device_at
from simamp.framework.runtime import current_machine, runtime, unique_name, warn
from simamp.framework.tensor import Tensor
from simamp.paddle.autograd import no_grad
from simamp.paddle.base.layer_helper_base import LayerHelperBase
from simamp.paddle.nn.layer.tree import Tree, dotted

_WORD_BREAK = re.compile(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])")
Hook = Callable[..., Any]


class HookRemoveHelper:
    def __init__(self, hooks: list[Any], entry: Any, prepend: bool = False) -> None:
        self._hooks, self._entry = hooks, entry
        hooks.insert(0 if prepend else len(hooks), entry)

    def remove(self) -> None:
        self._hooks[:] = [entry for entry in self._hooks if entry is not self._entry]


class Layer(Tree):
    #: `paddle.amp.decorate` leaves a layer in float32 if this is False.
    _cast_to_low_precision = True
    _is_batch_norm = False

    def __init__(self, name_scope: str | None = None, dtype: DTypeLike = "float32") -> None:
        super().__init__()
        self.training = True
        self._dtype = dtype
        self._full_name = unique_name(
            name_scope or _WORD_BREAK.sub("_", type(self).__name__).lower()
        )
        self._forward_pre_hooks: list[tuple[Hook, bool]] = []
        self._forward_post_hooks: list[tuple[Hook, bool]] = []
        self._state_dict_hooks: list[Hook] = []

    def full_name(self) -> str:
        return self._full_name

    def create_parameter(
        self,
        shape: Sequence[int],
        attr: Any = None,
        dtype: DTypeLike = None,
        is_bias: bool = False,
        default_initializer: Any = None,
        device: Any = None,
    ) -> Any:
        helper = LayerHelperBase(self._full_name, self._full_name)
        return helper.create_parameter(
            attr, shape, dtype, is_bias, default_initializer, device=device
        )

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        raise NotImplementedError

    def __call__(self, *inputs: Any, **kwargs: Any) -> Any:
        machine, running = current_machine(), runtime().layers
        outer = machine.key.layer
        path = running[-1]._path_to(self) if running else None
        machine.key = machine.key.within(layer=dotted(outer, path or type(self).__name__))
        running.append(self)
        try:
            return self._forward_with_hooks(inputs, kwargs)
        finally:
            running.pop()
            machine.key = machine.key.within(layer=outer)

    def _forward_with_hooks(self, inputs: Any, kwargs: dict[str, Any]) -> Any:
        for hook, with_kwargs in tuple(self._forward_pre_hooks):
            result = hook(self, inputs, kwargs) if with_kwargs else hook(self, inputs)
            if result is not None and with_kwargs:
                inputs, kwargs = result
            elif result is not None:
                inputs = result if isinstance(result, tuple) else (result,)
        outputs = self.forward(*inputs, **kwargs)
        for hook, with_kwargs in tuple(self._forward_post_hooks):
            result = (
                hook(self, inputs, kwargs, outputs) if with_kwargs else hook(self, inputs, outputs)
            )
            outputs = outputs if result is None else result
        return outputs

    def register_forward_pre_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
    ) -> HookRemoveHelper:
        return HookRemoveHelper(self._forward_pre_hooks, (hook, with_kwargs), prepend)

    def register_forward_post_hook(
        self,
        hook: Hook,
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> HookRemoveHelper:
        refuse("nn.Layer.register_forward_post_hook", always_call=always_call)
        return HookRemoveHelper(self._forward_post_hooks, (hook, with_kwargs), prepend)

    def register_state_dict_hook(self, hook: Hook) -> HookRemoveHelper:
        return HookRemoveHelper(self._state_dict_hooks, hook)

    def train(self, mode: bool = True) -> Self:
        for layer in self.sublayers(include_self=True):
            layer.training = mode
        return self

    def eval(self) -> Self:
        return self.train(False)

    def clear_gradients(self, set_to_zero: bool = True) -> None:
        for parameter in self.parameters():
            if parameter.trainable:
                parameter.clear_gradient(set_to_zero)

    def state_dict(
        self,
        destination: dict[str, Tensor] | None = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
        use_hook: bool = True,
    ) -> dict[str, Tensor]:
        state: dict[str, Tensor] = OrderedDict() if destination is None else destination
        transient = self._non_persistable_buffer_names_set
        for name, tensor in (*self._parameters.items(), *self._buffers.items()):
            if tensor is not None and name not in transient:
                state[structured_name_prefix + name] = tensor
        for name, layer in self._sub_layers.items() if include_sublayers else ():
            if layer is not None:
                state.update(
                    layer.state_dict(
                        state.copy(), True, f"{structured_name_prefix}{name}.", use_hook
                    )
                )
        for hook in self._state_dict_hooks if use_hook else ():
            state = hook(state) or state
        return state

    def set_state_dict(
        self, state_dict: Mapping[str, Any], use_structured_name: bool = True
    ) -> tuple[list[str], list[str]]:
        """Gives the keys that were missing or did not fit, and those that were not expected."""
        missing, used = [], set()
        for key, tensor in self.state_dict(use_hook=False).items():
            key = key if use_structured_name else tensor.name
            if key not in state_dict:
                problem = f"{key} is not found in the provided dict."
            elif (shape := list(state_dict[key].shape)) != tensor.shape:
                problem = (
                    f"{key} receives a shape {shape}, "
                    f"but the expected shape is {list(tensor.shape)}."
                )
            else:
                tensor.set_value(state_dict[key])
                used.add(key)
                continue
            missing.append(key)
            warn(f"Skip loading for {key}. {problem}")
        return missing, [key for key in state_dict if key not in used]

    set_dict = load_dict = set_state_dict

    def to(
        self,
        device: Any = None,
        dtype: DTypeLike = None,
        blocking: bool | None = None,
        non_blocking: bool | None = None,
    ) -> Self:
        return self._to_impl(device, dtype)

    def _to_impl(
        self,
        device: Any = None,
        dtype: DTypeLike = None,
        blocking: bool | None = None,
        non_blocking: bool | None = None,
        include_sublayers: bool = True,
        floating_only: bool = False,
    ) -> Self:
        for layer in self.sublayers(include_self=True) if include_sublayers else [self]:
            for tensor in (*layer._parameters.values(), *layer._buffers.values()):
                if tensor is not None and (tensor._array.dtype in FLOATS or not floating_only):
                    _convert(tensor, device, dtype)
            layer._dtype = dtype or layer._dtype
        return self

    def astype(self, dtype: DTypeLike = None) -> Self:
        return self._to_impl(dtype=numpy_dtype(dtype).name)

    def float(self, excluded_layers: Any = None) -> Self:
        return self._cast_floats("float32", () if excluded_layers is None else excluded_layers)

    def float16(self, excluded_layers: Any = None) -> Self:
        return self._cast_to_half("float16", excluded_layers)

    def bfloat16(self, excluded_layers: Any = None) -> Self:
        return self._cast_to_half("bfloat16", excluded_layers)

    def _cast_to_half(self, dtype: str, excluded: Any) -> Self:
        if dtype not in device_at(None).paddle.amp.reported_dtypes:
            warn(
                f"Paddle compiled by the user does not support {dtype}, so keep original data type."
            )
            return self
        return self._cast_floats(dtype, excluded)

    def _cast_floats(self, dtype: str, excluded: Any) -> Self:
        """Unless other layers are named, the old `BatchNorm` is left out."""
        kinds = tuple(excluded) if isinstance(excluded, list) else excluded
        for layer in self.sublayers(include_self=True):
            if not (layer._is_batch_norm if kinds is None else isinstance(layer, kinds)):
                layer._to_impl(dtype=dtype, include_sublayers=False, floating_only=True)
        return self

    def extra_repr(self) -> str:
        return ""

    def __repr__(self) -> str:
        children = "".join(
            f"\n  ({name}): " + repr(layer).replace("\n", "\n  ")
            for name, layer in self._sub_layers.items()
        )
        return f"{type(self).__name__}({self.extra_repr()}{children}{chr(10) * bool(children)})"


def _convert(tensor: Tensor, device: Any, dtype: DTypeLike) -> None:
    """In place, so that optimizers and shared layers keep seeing it."""
    machine = current_machine()
    for each in (tensor, tensor._grad):
        if each is None:
            continue
        if dtype is not None and numpy_dtype(dtype) != each._array.dtype:
            with no_grad(), machine.scope(phase="init", layer=tensor._name):
                machine.mode.recast(each, partial(each.astype, dtype))
        if device is not None:
            each._place = device_at(device)
    if tensor._edge is not None and isinstance(tensor._edge.node, Leaf):
        tensor._edge.node.place = tensor._place
