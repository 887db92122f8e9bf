"""What simamp's optimizers share with those borrowed from Paddle: how their events are keyed."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ParamSpec, Protocol, TypeVar

from simamp.framework.phases import in_optimizer_phase
from simamp.framework.runtime import current_machine
from simamp.framework.tensor import Tensor

#: A parameter and its gradient.
Pair = tuple[Tensor, Tensor]
Pairs = list[Pair]
#: A group's settings, with what the call is about under "params".
Group = dict[str, Any]

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Class = TypeVar("Class", bound=type)


class Stepper(Protocol):
    """What a loss scaler needs of an optimizer, which may be a wrapper or a user's own class."""

    @property
    def _parameter_list(self) -> Iterable[Tensor]: ...

    def step(self) -> None: ...

    @property
    def minimize(self) -> Callable[..., object]: ...


class SkipsUpdates(Stepper, Protocol):
    """One of Paddle's, which can be told of an overflow."""

    def _set_auxiliary_var(self, key: str, val: object) -> None: ...

    def _get_auxiliary_var(self, key: str) -> object: ...


def members(given: Any) -> Any:
    """What a method of an optimizer was given, whether bare or inside its group."""
    return given["params"] if isinstance(given, dict) else given


def trainable(pairs: Pairs) -> Pairs:
    return [pair for pair in pairs if not pair[0].stop_gradient]


class _Step:
    under_way = False


def counts_as_step(method: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Advance the step counter after the outermost of such calls."""

    @functools.wraps(method)
    def counted(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        machine = current_machine()
        step = machine.thread_state(_Step)
        if step.under_way or not machine.mode.has_values:
            return method(*args, **kwargs)
        step.under_way = True
        try:
            result = method(*args, **kwargs)
        finally:
            step.under_way = False
        machine.advance_step()
        return result

    return counted


def _under_the_parameter(method: Callable[..., Result]) -> Callable[..., Result]:
    @functools.wraps(method)
    def named(self: object, block: object, param_and_grad: Pair | Group) -> Result:
        with current_machine().scope(layer=members(param_and_grad)[0].name):
            return method(self, block, param_and_grad)

    return named


class _Naming(list[Tensor]):
    """Parameters that key by their own name whatever a loop over them does."""

    def __iter__(self) -> Iterator[Tensor]:
        # No `with`: a loop that raises would leave it to be closed at some later time.
        machine = current_machine()
        outer = machine.key.layer
        for parameter in super().__iter__():
            machine.key = machine.key.within(layer=parameter.name)
            yield parameter
        machine.key = machine.key.within(layer=outer)


def _under_each_parameter(method: Callable[..., Result]) -> Callable[..., Result]:
    @functools.wraps(method)
    def named(self: object, block: object, parameters: Iterable[Tensor] | Group) -> Result:
        naming = _Naming(members(parameters))
        given = parameters | {"params": naming} if isinstance(parameters, dict) else naming
        with current_machine().scope():
            return method(self, block, given)

    return named


_Wrapper = Callable[[Callable[..., object]], Callable[..., object]]
_OF_EVERY_CLASS: dict[str, _Wrapper] = {
    "_create_accumulators": _under_each_parameter,
    "_append_optimize_op": _under_the_parameter,
}
# What a user's own `step` does around Paddle's belongs to the program, before or after the step.
_OF_PADDLES_CLASSES: dict[str, _Wrapper] = _OF_EVERY_CLASS | {
    "step": counts_as_step,
    "minimize": counts_as_step,
    "apply_gradients": in_optimizer_phase,
    "_apply_optimize": lambda method: counts_as_step(in_optimizer_phase(method)),
}


def keying_own_methods(cls: Class) -> Class:
    """Key the events of the methods that this class itself defines."""
    is_paddles = cls.__module__.startswith("simamp.paddle.")
    for name, wrap in (_OF_PADDLES_CLASSES if is_paddles else _OF_EVERY_CLASS).items():
        if name in vars(cls):
            setattr(cls, name, wrap(vars(cls)[name]))
    return cls


def with_keyed_events(optimizer: Class) -> Class:
    """Give a phase, a layer and a step to the events of `Optimizer` and of all its subclasses."""

    def on_subclass(cls: type, /, **kwargs: object) -> None:
        super(optimizer, cls).__init_subclass__(**kwargs)  # type: ignore[arg-type]
        keying_own_methods(cls)

    keying_own_methods(optimizer)
    setattr(optimizer, "__init_subclass__", classmethod(on_subclass))  # noqa: B010
    return optimizer
