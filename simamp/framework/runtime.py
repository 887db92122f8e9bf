"""What Paddle keeps in globals, kept in the Machine."""

import copy
import os
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from simamp.arithmetic.formats import FLOAT32
from simamp.engine.events import Listener, LossScaleEvent, WarningEvent
from simamp.engine.machine import current_machine as current_machine
from simamp.engine.mode import EAGER as EAGER
from simamp.engine.mode import Mode
from simamp.framework.dtypes import NumberedEnum
from simamp.framework.flags import FlagValue, checked_flag, initial_flags
from simamp.framework.lacking import lacks
from simamp.framework.numerics import NumericsChecker
from simamp.framework.places import Place, PlaceLike, current_place, device_at
from simamp.framework.statistics import OperatorStatistics
from simamp.framework.switches import switched

if TYPE_CHECKING:
    from simamp.framework.tensor import Tensor


class AmpLevel(NumberedEnum):
    O0 = 0
    O1 = 1
    O2 = 2
    O3 = 3
    OD = 4


class Tracer:
    """Eager mode's state, and the attributes through which `paddle.amp` steers the cast policy."""

    def __init__(self) -> None:
        self._amp_level = AmpLevel.O0
        self._amp_dtype = "float32"
        self._use_promote = False
        self._train_mode = True
        self.white: frozenset[str] = frozenset()
        self.black: frozenset[str] = frozenset()

    @property
    def _expected_place(self) -> Place:
        return current_place()

    @_expected_place.setter
    def _expected_place(self, place: Place) -> None:
        current_machine().place = device_at(place)

    @property
    def _has_grad(self) -> bool:
        return current_machine().grad_enabled

    @_has_grad.setter
    def _has_grad(self, enabled: bool) -> None:
        current_machine().grad_enabled = enabled

    def train_mode(self) -> None:
        self._train_mode = True

    def eval_mode(self) -> None:
        self._train_mode = False

    def _generate_unique_name(self, key: str = "dygraph_tmp") -> str:
        return unique_name(key)

    def trace_op(
        self,
        type: str,
        inputs: Any = None,
        outputs: Any = None,
        attrs: Any = None,
        *args: object,
        **kwargs: object,
    ) -> None:
        from simamp.framework.c_ops.legacy import split

        if type != "split":
            lacks(f"running the op `{type}` through the tracer")
        split(inputs["X"], outputs["Out"], *(item for pair in attrs.items() for item in pair))

    def _get_amp_op_list(self) -> tuple[set[str], set[str]]:
        return set(self.white), set(self.black)

    def _set_amp_op_list(self, white: set[str], black: set[str]) -> None:
        self.white, self.black = frozenset(white), frozenset(black)


class UniqueNameGenerator:
    def __init__(self, prefix: str | None = None) -> None:
        self.ids: Counter[str] = Counter()
        self.prefix = prefix or ""
        #: The names that eager parameters have taken while this generator was in use.
        self.parameters: set[str] = set()

    def generate(self, key: str) -> str:
        self.ids[key] += 1
        return f"{self.prefix}{key}_{self.ids[key] - 1}"

    __call__ = generate_with_ignorable_key = generate

    def clone(self) -> "UniqueNameGenerator":
        return copy.deepcopy(self)


class Runtime:
    def __init__(self) -> None:
        self.default_dtype = FLOAT32
        self.names = UniqueNameGenerator()
        self.loss_scale: float | None = None
        self.statistics = OperatorStatistics()
        self.checker = NumericsChecker()
        self.flags = initial_flags(os.environ)
        self._follow_flags()

    @property
    def tracer(self) -> Tracer:
        """As in Paddle, AMP is on in the thread that turned it on, and in no other."""
        return current_machine().thread_state(Tracer)

    @tracer.setter
    def tracer(self, tracer: Tracer) -> None:
        current_machine().set_thread_state(Tracer, tracer)

    def set_flag(self, name: str, value: FlagValue) -> None:
        self.flags[name] = checked_flag(name, value)
        self._follow_flags()

    def _follow_flags(self) -> None:
        machine = current_machine()
        device = switched(machine.device, self.flags, os.environ)
        machine.switched = None if device is machine.device else device
        machine.has_strided_views = bool(self.flags["FLAGS_use_stride_kernel"])
        self.checker.level = int(self.flags["FLAGS_check_nan_inf_level"])
        _listen(self.statistics, self.flags["FLAGS_low_precision_op_list"])
        _listen(self.checker, self.flags["FLAGS_check_nan_inf"])


def _listen(listener: Listener, wanted: FlagValue) -> None:
    listeners = current_machine().listeners
    if wanted and listener not in listeners:
        listeners.append(listener)
    elif not wanted and listener in listeners:
        listeners.remove(listener)


def runtime() -> Runtime:
    return current_machine().state(Runtime)


def composition() -> int:
    """The device's `paddle.composition.version`, which decides the ops that a call issues.

    Goldens rest on a released version, so a new choice goes behind ``composition() >= 2``.
    """
    return current_machine().device.paddle.composition.version


def current_mode() -> "Mode[Tensor]":
    return current_machine().mode


def is_static() -> bool:
    """For where Paddle's own API reports or checks the mode. Other code asks the mode."""
    return current_mode().is_static


@contextmanager
def on_place(place: PlaceLike) -> Iterator[None]:
    machine = current_machine()
    before, machine.place = machine.place, device_at(place)
    try:
        yield
    finally:
        machine.place = before


@contextmanager
def grad_mode(enabled: bool) -> Iterator[None]:
    machine = current_machine()
    before, machine.grad_enabled = machine.grad_enabled, enabled
    try:
        yield
    finally:
        machine.grad_enabled = before


def unique_name(key: str) -> str:
    return runtime().names(key)


def announce_loss_scale(scale: float) -> None:
    """Tell the listeners, if gradients are about to be unscaled by another scale than the last."""
    machine, state = current_machine(), runtime()
    if scale != state.loss_scale:
        state.loss_scale = scale
        machine.emit(LossScaleEvent(machine.key, scale))


def warn(message: str, category: type[Warning] = UserWarning, stacklevel: int = 2) -> None:
    """Warn as Paddle does. Listeners hear it whatever Python's filters say."""
    machine = current_machine()
    machine.emit(WarningEvent(machine.key, message))
    warnings.warn(message, category, stacklevel=stacklevel + 1)
