"""The Machine holds all mutable state, so that tests and ranks cannot leak into each other."""

import copy
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from simamp.arithmetic.formats import Array, require_subnormals
from simamp.arithmetic.random import Stream
from simamp.device import Device, default_device, device_or_default
from simamp.engine.events import Event, Key, Listener
from simamp.engine.mode import EAGER, Mode
from simamp.threads import limit_library_threads

State = TypeVar("State")
#: A key in the memo of `copy.deepcopy`, which no object has as its id.
SHARE_TENSORS = 0
Exchange = Callable[[str, Array], list[Array]]


def _alone(call: str, array: Array) -> list[Array]:
    return [array]


class Machine:
    """One simulated computer: a device, and everything that a program has done to it."""

    def __init__(self, device: Device, seed: int = 0) -> None:
        require_subnormals()
        limit_library_threads()
        self.device = device
        #: Where new tensors go: the device, or its host.
        self.place = device
        #: The card as the framework's own switches have changed it, if they have.
        self.switched: Device | None = None
        self.key = Key()
        #: How many processes run the program, each with a card of its own.
        self.ranks = 1
        #: Gives this rank's array to a named collective call, and gets every rank's.
        self.exchange: Exchange = _alone
        self.grad_enabled = True
        self.listeners: list[Listener] = []
        #: Called once each, when the next backward pass ends.
        self.after_backward: list[Callable[[], None]] = []
        #: Called once each when the program has ended well. They may still fail it.
        self.final_checks: list[Callable[[], None]] = []
        self.stream = Stream(seed, 0)
        self.mode = EAGER
        self._states: dict[type, Any] = {}

    @property
    def cpu(self) -> Device:
        return self.device.host or self.device

    def own(self, place: Device) -> Device:
        """This Machine's card or processor, for a tensor that another Machine may have made."""
        return self.cpu if place.host is None else self.switched or self.device

    def fork(self) -> "Machine":
        """A copy whose state is its own, but which refers to the same tensors."""
        return copy.deepcopy(self, {SHARE_TENSORS: True})

    def state(self, kind: type[State]) -> State:
        """This Machine's one instance of `kind`, in which a higher layer keeps its own state."""
        try:
            return self._states[kind]
        except KeyError:
            return self._states.setdefault(kind, kind())

    def draw(self) -> Stream:
        """A random stream that no other op has used."""
        stream = self.stream
        self.stream = Stream(stream.seed, stream.draw + 1)
        return stream

    def emit(self, event: Event) -> None:
        for listener in self.listeners:
            listener(event)

    @contextmanager
    def listening(self, listener: Listener) -> Iterator[None]:
        self.listeners.append(listener)
        try:
            yield
        finally:
            self.listeners.remove(listener)

    @contextmanager
    def scope(self, *, phase: str | None = None, layer: str | None = None) -> Iterator[None]:
        """Key the events inside by another phase or layer path."""
        outer = self.key
        self.key = outer.within(phase, layer)
        try:
            yield
        finally:
            self.key = self.key.within(outer.phase, outer.layer)

    @contextmanager
    def in_mode(self, mode: Mode[Any]) -> Iterator[None]:
        outer, self.mode = self.mode, mode
        try:
            yield
        finally:
            self.mode = outer

    def finish(self) -> None:
        require_subnormals()  # Again, since the program may have imported something since.
        while self.final_checks:
            self.final_checks.pop(0)()

    def advance_step(self) -> None:
        require_subnormals()
        self.key = self.key._replace(step=self.key.step + 1)


_current: ContextVar[Machine | None] = ContextVar("simamp.machine", default=None)
# Threads start with an empty context, so the process's own Machine cannot live in one.
_process_machine: Machine | None = None
_watchers: list[Callable[[Machine], None]] = []


def current_machine() -> Machine:
    """The innermost `simulate`'s Machine, or else the process's own."""
    return _current.get() or _process_machine or install(Machine(default_device()))


def install(machine: Machine) -> Machine:
    """Make `machine` the process's own: the one in force outside `simulate`, in every thread."""
    global _process_machine
    _process_machine = machine
    _switched()
    return machine


@contextmanager
def watching_switches(watcher: Callable[[Machine], None]) -> Iterator[None]:
    """Tell `watcher` of each Machine that comes into force, for state that no Machine can hold."""
    _watchers.append(watcher)
    try:
        yield
    finally:
        _watchers.remove(watcher)


def _switched() -> None:
    for watcher in _watchers:
        watcher(current_machine())


@contextmanager
def running(machine: Machine) -> Iterator[Machine]:
    token = _current.set(machine)
    try:
        _switched()
        yield machine
    finally:
        _current.reset(token)
        _switched()


@contextmanager
def running_in_all_threads(machine: Machine) -> Iterator[Machine]:
    global _process_machine
    outer, _process_machine = _process_machine, machine
    try:
        with running(machine):
            yield machine
    finally:
        _process_machine = outer
        _switched()


@contextmanager
def simulate(device: str | os.PathLike[str] | None = None, seed: int = 0) -> Iterator[Machine]:
    """Run the block on a fresh Machine. `device` is a name, or the path of a descriptor."""
    with running(Machine(device_or_default(device), seed)) as machine:
        yield machine
        machine.finish()
