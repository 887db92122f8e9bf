"""Eager mode as a block, and turning the tape off and on."""

import functools
import inspect
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, cast, overload

from simamp.framework.gradients import Seeds, Tensors, partial_gradients
from simamp.framework.graph.builder import builder
from simamp.framework.lacking import refuse
from simamp.framework.mismatch import paddle_rejects
from simamp.framework.places import PlaceLike, device_at
from simamp.framework.runtime import EAGER, Tracer, current_machine, grad_mode, on_place
from simamp.framework.tensor import Function, Tensor
from simamp.paddle.base import unique_name
from simamp.paddle.base.framework import _dygraph_guard, global_var

__all__ = [
    "disable_dygraph", "enable_dygraph", "enable_grad", "grad", "guard", "in_declarative_mode",
    "in_to_static_mode", "is_grad_enabled", "no_grad", "no_grad_", "param_guard",
    "set_grad_enabled",
]  # fmt: skip


@contextmanager
def guard(place: PlaceLike = None) -> Iterator[None]:
    """Run eagerly on `place`, with AMP off and names counted afresh."""
    with (
        current_machine().in_mode(EAGER),
        unique_name.guard(),
        _dygraph_guard(Tracer()),
        on_place(place),
    ):
        yield


def in_to_static_mode() -> bool:
    return global_var._in_to_static_mode_


in_declarative_mode = in_to_static_mode


@contextmanager
def param_guard(parameters: object) -> Iterator[None]:
    """Paddle swaps parameters for variables here. A trace of ours uses them as they are."""
    yield


def disable_dygraph() -> None:
    current_machine().mode = builder()


def enable_dygraph(place: PlaceLike = None) -> None:
    machine = current_machine()
    machine.mode, machine.place = EAGER, device_at(place)


class _GradMode:
    """Sets the mode for a block, or for each call of the function that it decorates."""

    def __init__(self, mode: bool) -> None:
        self.mode = mode
        self._entered: list[AbstractContextManager[None]] = []

    def __enter__(self) -> None:
        self._entered.append(grad_mode(self.mode))
        self._entered[-1].__enter__()

    def __exit__(self, *exception: object) -> None:
        self._entered.pop().__exit__(None, None, None)

    def __call__(self, function: Function) -> Function:
        if not inspect.isgeneratorfunction(function):
            return grad_mode(self.mode)(function)

        @functools.wraps(function)
        def generator(*args: Any, **kwargs: Any) -> Iterator[Any]:
            with grad_mode(self.mode):
                yield from function(*args, **kwargs)

        return cast(Function, generator)


@overload
def no_grad(func: None = None) -> _GradMode: ...
@overload
def no_grad(func: Function) -> Function: ...
def no_grad(func: Function | None = None) -> _GradMode | Function:
    """A context manager, or a decorator with or without parentheses."""
    return _GradMode(False) if func is None else _GradMode(False)(func)


@overload
def no_grad_(func: None = None) -> _GradMode: ...
@overload
def no_grad_(func: Function) -> Function: ...
def no_grad_(func: Function | None = None) -> _GradMode | Function:
    """`paddle.no_grad`, which as a decorator needs its parentheses."""
    if func is None:
        return no_grad()
    paddle_rejects(TypeError("no_grad_() takes no arguments"))
    return no_grad(func)


def enable_grad() -> _GradMode:
    return _GradMode(True)


class set_grad_enabled(_GradMode):
    """Takes effect at once. As a context manager, it restores the mode afterwards."""

    def __init__(self, mode: bool) -> None:
        super().__init__(mode)
        self._machine = current_machine()
        self.prev, self._machine.grad_enabled = self._machine.grad_enabled, mode

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        self._machine.grad_enabled = self.prev


def is_grad_enabled() -> bool:
    return current_machine().grad_enabled


def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
    no_grad_vars: Tensors | None = None,
    *,
    dump_backward_graph_path: str | None = None,
) -> list[Tensor | None]:
    refuse("grad", dump_backward_graph_path=dump_backward_graph_path)
    assert only_inputs, "only_inputs=False is not supported yet"
    if not isinstance(inputs, Tensor) and not inputs:
        paddle_rejects(AssertionError("inputs cannot be empty"))
    if not isinstance(retain_graph, bool | None):
        paddle_rejects(AssertionError("retain_graph must be None, True or False"))
    if not isinstance(create_graph, bool):
        paddle_rejects(AssertionError("create_graph must be True or False"))
    # Paddle walks a copy of the graph, so it stays whole whatever `retain_graph` says.
    blocked = () if no_grad_vars is None else no_grad_vars
    gradients = partial_gradients(outputs, inputs, grad_outputs, blocked, create_graph=create_graph)
    for position, gradient in enumerate(gradients):
        if gradient is None and not allow_unused:
            raise ValueError(
                f"(InvalidArgument) The {position}-th input does not appear in the backward graph. "
                "Set allow_unused=True to get None for it."
            )
    return gradients
