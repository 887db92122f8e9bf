"""`paddle.nn.Layer`: calling, hooks, state dicts and conversions."""

import itertools
import re
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from simamp.arithmetic.formats import FLOATS, Array
from simamp.framework.arguments import dtype_or_default
from simamp.framework.dtypes import DTypeLike, numpy_dtype
from simamp.framework.lacking import lacks
from simamp.framework.layers import Tree, convert, keyed_by_path
from simamp.framework.places import PlaceLike, device_at
from simamp.framework.runtime import grad_mode, is_static, unique_name, warn
from simamp.framework.tensor import Tensor
from simamp.paddle.autograd import no_grad as no_grad
from simamp.paddle.base.layer_helper_base import LayerHelperBase
from simamp.paddle.base.param_attr import AttrLike
from simamp.paddle.nn.initializer import Initializer

__all__ = ["HookRemoveHelper", "Layer", "LayerObjectHelper", "LayerOpsRecorder"]

_WORD_BREAK = re.compile(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])")
Hook = Callable[..., Any]
State = dict[str, Tensor]
_Inputs = tuple[object, ...]
_Keywords = dict[str, object]
_ByHook = dict[int, Any]
_Kinds = type | Sequence[type] | None


class HookRemoveHelper:
    """Reserves a key in a table of hooks, and in the tables of their options."""

    _ids = itertools.count()

    def __init__(
        self, hooks: _ByHook, *, extra_hook_dict: _ByHook | list[_ByHook] | None = None
    ) -> None:
        extras = [extra_hook_dict] if isinstance(extra_hook_dict, dict) else extra_hook_dict or []
        self._tables, self._hook_id = [hooks, *extras], next(self._ids)

    def remove(self) -> None:
        for table in self._tables:
            table.pop(self._hook_id, None)


def _register(
    hook: Hook, hooks: OrderedDict[int, Hook], prepend: bool, *options: tuple[_ByHook, bool]
) -> HookRemoveHelper:
    handle = HookRemoveHelper(hooks, extra_hook_dict=[table for table, _ in options])
    hooks[handle._hook_id] = hook
    hooks.move_to_end(handle._hook_id, last=not prepend)
    for table, is_set in options:
        if is_set:
            table[handle._hook_id] = True
    return handle


class LayerObjectHelper(LayerHelperBase):
    def __init__(self, name: str) -> None:
        super().__init__(name, name)


@dataclass
class LayerOpsRecorder:
    """Which ops of a static program came from a layer, for `Layer._set_op_attrs`."""

    start: int = -1
    end: int = -1
    ops: list[object] = field(default_factory=list)
    is_valid: bool = False
    hooks: list[HookRemoveHelper] = field(default_factory=list)


class Layer(Tree):
    _is_batch_norm = False

    _is_wrapper = False

    def __init__(self, name_scope: str | None = None, dtype: DTypeLike = "float32") -> None:
        self.training = True
        self._dtype = dtype
        self._full_name = unique_name(
            name_scope or _WORD_BREAK.sub("_", type(self).__name__).lower()
        )
        self._helper = LayerObjectHelper(self._full_name)
        self._built, self._init_in_dynamic_mode = False, not is_static()
        #: `paddle.amp.decorate` leaves a layer in float32 if this is False.
        self._cast_to_low_precision = True
        self._forward_pre_hooks: OrderedDict[int, Hook] = OrderedDict()
        self._forward_pre_hooks_with_kwargs_flag: _ByHook = OrderedDict()
        self._forward_post_hooks: OrderedDict[int, Hook] = OrderedDict()
        self._forward_post_hooks_with_kwargs_flag: _ByHook = OrderedDict()
        self._forward_post_hooks_always_called: _ByHook = OrderedDict()
        self._state_dict_hooks: OrderedDict[int, Hook] = OrderedDict()
        # Only Paddle's own code reads these.
        self._loaddict_holder: State = OrderedDict()
        self._original_funcs: dict[str, Hook] = OrderedDict()
        self._customized_attrs: dict[str, object] = {}
        self._op_recorder = LayerOpsRecorder()
        super().__init__()

    def full_name(self) -> str:
        return self._full_name

    def create_parameter(
        self,
        shape: Sequence[int],
        attr: AttrLike = None,
        dtype: DTypeLike = None,
        is_bias: bool = False,
        default_initializer: Initializer | None = None,
        device: PlaceLike = None,
    ) -> Any:
        """A Parameter, or None if `attr` is False."""
        return self._helper.create_parameter(
            attr, shape, dtype, is_bias, default_initializer, device=device
        )

    def create_tensor(
        self, name: str | None = None, persistable: bool | None = None, dtype: DTypeLike = None
    ) -> Tensor:
        """A tensor for `paddle.assign` to fill."""
        if is_static():
            lacks("nn.Layer.create_tensor in static mode")
        tensor = Tensor._of(np.zeros((), dtype_or_default(dtype)), device_at(None))
        prefix = f"{self._full_name}."
        tensor.name = prefix + name if name else unique_name(f"{prefix}_generated_var")
        tensor.persistable = bool(persistable)
        return tensor

    create_variable = create_tensor

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        raise NotImplementedError

    def _build_once(self, *inputs: Any, **kwargs: Any) -> None:
        """Called before the first `forward`, for a layer that must see its inputs to be built."""

    @keyed_by_path
    def __call__(self, *inputs: Any, **kwargs: Any) -> Any:
        builds = type(self)._build_once is not Layer._build_once
        if builds or self._forward_pre_hooks or self._forward_post_hooks:
            return self._dygraph_call_func(*inputs, **kwargs)
        return self.forward(*inputs, **kwargs)

    def _dygraph_call_func(self, *inputs: object, **kwargs: object) -> object:
        """`forward` with its hooks."""
        outputs, called = None, set()
        try:
            inputs, kwargs = self._after_pre_hooks(inputs, kwargs)
            if not self._built:
                self._build_once(*inputs, **kwargs)
                self._built = True
            outputs = self.forward(*inputs, **kwargs)
            for key in tuple(self._forward_post_hooks):
                called.add(key)
                outputs = self._after_post_hook(key, inputs, kwargs, outputs)
        except Exception:
            owed = self._forward_post_hooks_always_called.keys() - called
            for key in [key for key in self._forward_post_hooks if key in owed]:
                try:
                    outputs = self._after_post_hook(key, inputs, kwargs, outputs)
                except Exception as error:
                    warn(f"A hook with always_call=True failed after forward did: {error}")
            raise
        return outputs

    def _after_pre_hooks(self, inputs: _Inputs, kwargs: _Keywords) -> tuple[_Inputs, _Keywords]:
        for key, hook in tuple(self._forward_pre_hooks.items()):
            if key in self._forward_pre_hooks_with_kwargs_flag:
                inputs, kwargs = hook(self, inputs, kwargs) or (inputs, kwargs)
            elif (result := hook(self, inputs)) is not None:
                inputs = result if isinstance(result, tuple) else (result,)
        return inputs, kwargs

    def _after_post_hook(
        self, key: int, inputs: _Inputs, kwargs: _Keywords, outputs: object
    ) -> object:
        hook = self._forward_post_hooks.get(key)  # An earlier hook may have removed it.
        given = (inputs, kwargs) if key in self._forward_post_hooks_with_kwargs_flag else (inputs,)
        result = None if hook is None else hook(self, *given, outputs)
        return outputs if result is None else result

    def register_forward_pre_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
    ) -> HookRemoveHelper:
        option = self._forward_pre_hooks_with_kwargs_flag, with_kwargs
        return _register(hook, self._forward_pre_hooks, prepend, option)

    def register_forward_post_hook(
        self,
        hook: Hook,
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> HookRemoveHelper:
        return _register(
            hook,
            self._forward_post_hooks,
            prepend,
            (self._forward_post_hooks_with_kwargs_flag, with_kwargs),
            (self._forward_post_hooks_always_called, always_call),
        )

    register_forward_hook = register_forward_post_hook

    def register_state_dict_hook(self, hook: Hook) -> HookRemoveHelper:
        return _register(hook, self._state_dict_hooks, prepend=False)

    def train(self, mode: bool = True) -> Self:
        for layer in self.sublayers(include_self=True):
            layer.training = mode
        return self

    def eval(self) -> Self:
        return Layer.train(self, False)  # A subclass's `train` need not take a mode.

    def clear_gradients(self, set_to_zero: bool = True) -> None:
        for parameter in self.parameters():
            if parameter.trainable:
                parameter.clear_gradient(set_to_zero)

    def state_dict(
        self,
        destination: State | None = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
        use_hook: bool = True,
        keep_vars: bool | None = None,
        *,
        prefix: str | None = None,
    ) -> State:
        """`prefix` is PyTorch's spelling, with which the tensors are detached by default."""
        keep_vars = prefix is None if keep_vars is None else keep_vars
        prefix = prefix or structured_name_prefix
        return self._state_dict_impl(
            destination, include_sublayers, prefix, False, use_hook, keep_vars
        )

    def _state_dict_impl(
        self,
        destination: State | None = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
        include_non_persistable_buffer: bool = False,
        use_hook: bool = True,
        keep_vars: bool = True,
    ) -> State:
        state: State = OrderedDict() if destination is None else destination
        left_out = () if include_non_persistable_buffer else self._non_persistable_buffer_names_set
        buffers = (item for item in self._buffers.items() if item[0] not in left_out)
        for name, tensor in (*self._parameters.items(), *buffers):
            if tensor is not None:
                state[structured_name_prefix + name] = tensor if keep_vars else tensor.detach()
        options = include_non_persistable_buffer, use_hook, keep_vars
        for name, layer in self._sub_layers.items() if include_sublayers else ():
            if layer is not None:
                layer._state_dict_impl(state, True, f"{structured_name_prefix}{name}.", *options)
        for hook in self._state_dict_hooks.values() if use_hook else ():
            state = hook(state) or state
        return state

    def set_state_dict(
        self, state_dict: Mapping[str, Tensor | Array], use_structured_name: bool = True
    ) -> tuple[list[str], list[str]]:
        """Gives the keys that were missing or did not fit, and those that were not expected."""
        missing, used = [], set()
        for key, tensor in self._state_dict_impl(use_hook=False).items():
            key = key if use_structured_name else tensor.name
            if key not in state_dict and (earlier := self._without_wrappers(key)) in state_dict:
                key = earlier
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

    def _without_wrappers(self, key: str) -> str:
        """simamp 0.1 saved a model inside a nested `DataParallel` as if it were not wrapped."""
        layer: Layer | None = self
        kept = []
        for name in key.split("."):
            if not (name == "_layers" and layer is not None and layer._is_wrapper):
                kept.append(name)
            layer = None if layer is None else layer._sub_layers.get(name)
        return ".".join(kept)

    def to(
        self,
        device: PlaceLike = None,
        dtype: DTypeLike = None,
        blocking: bool | None = None,
        non_blocking: bool | None = None,
    ) -> Self:
        return self._to_impl(device, dtype)

    def _to_impl(
        self,
        device: PlaceLike = None,
        dtype: DTypeLike = None,
        blocking: bool | None = None,
        non_blocking: bool | None = None,
        include_sublayers: bool = True,
        floating_only: bool = False,
    ) -> Self:
        for layer in self.sublayers(include_self=True) if include_sublayers else [self]:
            for tensor in (*layer._parameters.values(), *layer._buffers.values()):
                if tensor is not None and (tensor._array.dtype in FLOATS or not floating_only):
                    convert(tensor, device, dtype)
            layer._dtype = dtype or layer._dtype
        return self

    def _apply(
        self,
        func: Callable[[Tensor, PlaceLike, DTypeLike, bool | None], Tensor],
        device: PlaceLike,
        dtype: DTypeLike,
        blocking: bool | None,
        include_sublayers: bool = True,
    ) -> None:
        """`func` must change a parameter or a gradient in place. It may replace a buffer."""
        for layer in self.children() if include_sublayers else ():
            layer._apply(func, device, dtype, blocking)
        with grad_mode(False):
            for parameter in self.parameters(include_sublayers=False):
                for tensor in (parameter, parameter.grad):
                    if tensor is not None:
                        func(tensor, device, dtype, blocking)
        for name, buffer in self.named_buffers(include_sublayers=False, remove_duplicate=False):
            self._buffers[name] = func(buffer, device, dtype, blocking)
        self._dtype = dtype

    def _transform(
        self, t: Tensor, device: PlaceLike, dtype: DTypeLike, blocking: bool | None
    ) -> Tensor:
        convert(t, device, dtype)
        return t

    def astype(self, dtype: DTypeLike = None) -> Self:
        return self._to_impl(dtype=numpy_dtype(dtype).name)

    def float(self, excluded_layers: _Kinds = None) -> Self:
        return self._cast_floats("float32", () if excluded_layers is None else excluded_layers)

    def float16(self, excluded_layers: _Kinds = None) -> Self:
        return self._cast_to_half("float16", excluded_layers)

    def bfloat16(self, excluded_layers: _Kinds = None) -> Self:
        return self._cast_to_half("bfloat16", excluded_layers)

    def _cast_to_half(self, dtype: str, excluded: _Kinds) -> Self:
        if dtype not in device_at(None).paddle.amp.reported_dtypes:
            warn(
                f"Paddle compiled by the user does not support {dtype}, so keep original data type."
            )
            return self
        return self._cast_floats(dtype, excluded)

    def _cast_floats(self, dtype: str, excluded: _Kinds) -> Self:
        """Unless other layers are named, the old `BatchNorm` is left out."""
        kinds = tuple(excluded) if isinstance(excluded, Sequence) else excluded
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
