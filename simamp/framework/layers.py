"""Layers as a tree of parameters, buffers and sublayers, whose paths key the events."""

import functools
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from simamp.engine.machine import current_machine
from simamp.engine.tape import Leaf
from simamp.framework.arguments import as_dtype
from simamp.framework.checks import expect, expect_type
from simamp.framework.dtypes import DTypeLike, numpy_dtype
from simamp.framework.keyword_aliases import also_taking
from simamp.framework.lacking import raise_if_unborrowed
from simamp.framework.parameters import Parameter, initializing
from simamp.framework.places import PlaceLike, device_at
from simamp.framework.tensor import Tensor

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Node = TypeVar("Node", bound="Tree")
Member = TypeVar("Member")
Child = TypeVar("Child", bound="Tree | None")


class Tree:
    _parameters: dict[str, Parameter | None]
    _buffers: dict[str, Tensor | None]
    _sub_layers: dict[str, Any]

    def __init__(self) -> None:
        vars(self).update(
            _parameters=OrderedDict(), _buffers=OrderedDict(), _sub_layers=OrderedDict()
        )
        self._non_persistable_buffer_names_set: set[str] = set()

    def __getattr__(self, name: str) -> Any:
        for members in self._registries():
            if name in members:
                return members[name]
        raise_if_unborrowed(type(self), name)
        raise AttributeError(
            f"{type(self).__name__!r} object has no attribute {name!r}. If Paddle's Layer has it, "
            "simamp lacks it."
        )

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(value, Parameter | Tree):
            if not self._registries():
                raise ValueError("super().__init__() should be called first")
            home = self._parameters if isinstance(value, Parameter) else self._sub_layers
            self._claim(name, home)[name] = value
        elif isinstance(getattr(type(self), name, None), property) or not self._registries():
            object.__setattr__(self, name, value)
        elif name in self._parameters or name in self._sub_layers:
            if value is not None:
                raise TypeError(
                    f"{name!r} holds a parameter or layer, "
                    f"so it cannot take a {type(value).__name__}."
                )
            (self._parameters if name in self._parameters else self._sub_layers)[name] = None
        elif isinstance(value, Tensor) or name in self._buffers:
            expect_type(Tensor | None, buffer=value)
            if name not in self._buffers:
                self._non_persistable_buffer_names_set.add(name)
            self._claim(name, self._buffers)[name] = value
        else:
            object.__setattr__(self, name, value)

    def __delattr__(self, name: str) -> None:
        for members in self._registries():
            if name in members:
                del members[name]
                self._non_persistable_buffer_names_set.discard(name)
                return
        object.__delattr__(self, name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *(name for members in self._registries() for name in members)]

    def _registries(self) -> tuple[dict[str, Any], ...]:
        own = vars(self)
        return (
            (own["_parameters"], own["_sub_layers"], own["_buffers"]) if "_buffers" in own else ()
        )

    def _claim(self, name: str, home: dict[str, Member]) -> dict[str, Member]:
        for members in (vars(self), *self._registries()):
            if members is not home:
                members.pop(name, None)
        return home

    def add_parameter(self, name: str, parameter: Parameter | None) -> Parameter | None:
        expect("." not in name, "The name of parameter can not contain `.`.", KeyError)
        expect_type(Parameter | None, parameter=parameter)
        self._claim(name, self._parameters)[name] = parameter
        return parameter

    def add_sublayer(self, name: str, sublayer: Child) -> Child:
        assert isinstance(sublayer, Tree | None), f"{type(sublayer).__name__} is not a Layer."
        self._claim(name, self._sub_layers)[name] = sublayer
        return sublayer

    @also_taking(persistent="persistable")
    def register_buffer(self, name: str, tensor: Tensor | None, persistable: bool = True) -> None:
        expect("." not in name, "The name of buffer can not contain `.`.", KeyError)
        expect(name and name not in vars(self), f"{name!r} is empty or already exists.", KeyError)
        expect_type(Tensor | None, tensor=tensor)
        self._claim(name, self._buffers)[name] = tensor
        transient = self._non_persistable_buffer_names_set
        (transient.discard if persistable else transient.add)(name)

    def named_children(self) -> Iterator[tuple[str, "Tree"]]:
        seen: set[int] = set()
        for name, layer in self._sub_layers.items():
            if layer is not None and id(layer) not in seen:
                seen.add(id(layer))
                yield name, layer

    def children(self) -> Iterator["Tree"]:
        return (layer for _, layer in self.named_children())

    def named_sublayers(
        self,
        prefix: str = "",
        include_self: bool = False,
        layers_set: set["Tree"] | None = None,
        remove_duplicate: bool = True,
    ) -> Iterator[tuple[str, "Tree"]]:
        seen = set() if layers_set is None else layers_set
        if include_self and self not in seen:
            if remove_duplicate:
                seen.add(self)
            yield prefix, self
        for name, layer in self._sub_layers.items():
            if layer is not None:
                yield from layer.named_sublayers(dotted(prefix, name), True, seen, remove_duplicate)

    def sublayers(self, include_self: bool = False) -> list["Tree"]:
        return [layer for _, layer in self.named_sublayers(include_self=include_self)]

    @also_taking(recurse="include_sublayers")
    def named_parameters(
        self, prefix: str = "", include_sublayers: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        return self._named("_parameters", prefix, include_sublayers, remove_duplicate)

    @also_taking(recurse="include_sublayers")
    def parameters(self, include_sublayers: bool = True) -> list[Parameter]:
        return [p for _, p in self.named_parameters(include_sublayers=include_sublayers)]

    @also_taking(recurse="include_sublayers")
    def named_buffers(
        self, prefix: str = "", include_sublayers: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        return self._named("_buffers", prefix, include_sublayers, remove_duplicate)

    @also_taking(recurse="include_sublayers")
    def buffers(self, include_sublayers: bool = True) -> list[Tensor]:
        return [buffer for _, buffer in self.named_buffers(include_sublayers=include_sublayers)]

    def _named(
        self, registry: str, prefix: str, deep: bool, once: bool
    ) -> Iterator[tuple[str, Any]]:
        seen: set[int] = set()
        for path, layer in (
            self.named_sublayers(prefix, True, None, once) if deep else [(prefix, self)]
        ):
            for name, tensor in getattr(layer, registry).items():
                if tensor is not None and not (once and id(tensor) in seen):
                    seen.add(id(tensor))
                    yield dotted(path, name), tensor

    def apply(self, fn: Callable[["Tree"], object]) -> Self:
        for layer in self.children():
            layer.apply(fn)
        fn(self)
        return self


def dotted(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


class _Running(list[Tree]):
    """The layers whose `forward` is running, outermost first."""


def running_layers() -> tuple[Tree, ...]:
    return tuple(current_machine().thread_state(_Running))


@contextmanager
def inside(layers: Sequence[Tree]) -> Iterator[None]:
    """Find the paths of the layers that the block calls as if these were running again."""
    running = current_machine().thread_state(_Running)
    depth = len(running)
    running += layers
    try:
        yield
    finally:
        del running[depth:]


def keyed_by_path(
    call: Callable[Concatenate[Node, Arguments], Result],
) -> Callable[Concatenate[Node, Arguments], Result]:
    """Make a layer's `__call__` key its events by the path from the layers that are running."""

    @functools.wraps(call)
    def keyed(layer: Node, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        machine = current_machine()
        running = machine.thread_state(_Running)
        outer = machine.key.layer
        path = _path(running[-1], layer) if running else None
        machine.key = machine.key.within(layer=dotted(outer, path or type(layer).__name__))
        running.append(layer)
        try:
            return call(layer, *args, **kwargs)
        finally:
            running.pop()
            machine.key = machine.key.within(layer=outer)

    return keyed


def keyed_even_if_direct(
    forward: Callable[Concatenate[Node, Arguments], Result],
) -> Callable[Concatenate[Node, Arguments], Result]:
    """Give a `forward` the same paths, whether or not it is reached through `__call__`."""
    entering = keyed_by_path(forward)

    @functools.wraps(forward)
    def keyed(layer: Node, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        is_entered = layer in current_machine().thread_state(_Running)
        return (forward if is_entered else entering)(layer, *args, **kwargs)

    return keyed


def keyed_by_tensor(transform: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Make another `Layer._transform` key its events as `convert` does."""

    @functools.wraps(transform)
    def keyed(layer: object, t: Tensor, *args: object, **kwargs: object) -> Tensor:
        with initializing(t._name):
            return transform(layer, t, *args, **kwargs)

    return keyed


def _path(ancestor: Tree, descendant: Tree) -> str | None:
    """The attribute names that lead to it, by the shortest way."""
    level = [("", ancestor)]
    while level:
        level = [
            (dotted(path, name), child)
            for path, node in level
            for name, child in node.named_children()
        ]
        for path, node in level:
            if node is descendant:
                return path
    return None


def convert(tensor: Tensor, device: PlaceLike, dtype: DTypeLike) -> None:
    """Cast or move a tensor and its gradient in place, so that optimizers keep seeing them."""
    for each in (tensor, tensor._grad):
        if each is None:
            continue
        if dtype is not None and numpy_dtype(dtype) != each._array.dtype:
            with initializing(tensor._name):
                current_machine().mode.recast(each, functools.partial(as_dtype, each, dtype))
        if device is not None:
            each._place = device_at(device)
    if tensor._edge is not None and isinstance(tensor._edge.node, Leaf):
        tensor._edge.node.place = tensor._place


def describe(**settings: object) -> str:
    """For `extra_repr`. A name is shown only if there is one."""
    shown = (f"{key}={value}" for key, value in settings.items() if key != "name" or value)
    return ", ".join(shown)
