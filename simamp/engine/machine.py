"""The Machine holds all mutable state, so that tests and ranks cannot leak into each other."""

import copy
import os
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from simamp.arithmetic.cuda.draws import CardStream
from simamp.arithmetic.formats import require_subnormals
from simamp.arithmetic.random import Stream
from simamp.device import Device, default_device
from simamp.engine.events import Event, Key, Listener
from simamp.engine.link import Link
from simamp.engine.mode import EAGER, Mode
from simamp.engine.strands import Strand, follow_threads, here
from simamp.engine.witness import is_watched_by_parent, tell_parent_of_ops, witness
from simamp.threads import limit_library_threads

State = TypeVar("State")
#: A key in the memo of `copy.deepcopy`, which no object has as its id.
SHARE_TENSORS = 0


@dataclass(slots=True)
class _Local:
    """What each thread has to itself on a Machine."""

    key: Key
    grad_enabled: bool = True
    #: Set inside `in_mode`.
    mode: Mode[Any] | None = None
    states: dict[type, Any] = field(default_factory=dict)


class Machine:
    """One simulated computer: a device, and everything that a program has done to it."""

    def __init__(self, device: Device, seed: int = 0, rank: int = 0) -> None:
        require_subnormals()
        limit_library_threads()
        follow_threads(_hand_over)
        self.device = device
        #: Where new tensors go: the device, or its host.
        self.place = device
        #: The card as the framework's own switches have changed it, if they have.
        self.switched: Device | None = None
        #: Slices and transposes share their input's storage.
        self.has_strided_views = True
        #: How many processes run the program, each with a card of its own.
        self.ranks = 1
        #: To the other ranks, if there are any.
        self.link: Link | None = None
        self.listeners: list[Listener] = [tell_parent_of_ops] if is_watched_by_parent() else []
        #: Called once each, when the next backward pass ends.
        self.after_backward: list[Callable[[], None]] = []
        #: Called whenever an optimizer has finished a step.
        self.after_step: list[Callable[[], None]] = []
        #: An op that has no kernel for its dtype is computed in float32, and does not raise.
        self.overlooks_missing_kernels = False
        #: How many backward passes are under way. Recompute starts one inside another.
        self.backward_depth = 0
        #: Called once each when the program has ended well. They may still fail it.
        self.final_checks: list[Callable[[], None]] = []
        self._rank, self._stream, self._mode = rank, Stream(seed, 0), EAGER
        self._states: dict[type, Any] = {}
        self._locals: WeakKeyDictionary[Strand, _Local] = WeakKeyDictionary()
        #: The entry that was last asked for, since ops ask many times.
        self._latest: tuple[Strand, _Local] | None = None
        self._common: _Local | None = None

    def _local(self) -> _Local:
        strand, latest = here.strand, self._latest
        if latest is None or latest[0] is not strand:
            local = self._common or self._locals.setdefault(strand, _Local(Key(self._rank)))
            latest = self._latest = strand, local
        return latest[1]

    @property
    def key(self) -> Key:
        return self._local().key

    @key.setter
    def key(self, key: Key) -> None:
        self._local().key = key

    @property
    def grad_enabled(self) -> bool:
        return self._local().grad_enabled

    @grad_enabled.setter
    def grad_enabled(self, enabled: bool) -> None:
        self._local().grad_enabled = enabled

    @property
    def mode(self) -> Mode[Any]:
        return self._local().mode or self._mode

    @mode.setter
    def mode(self, mode: Mode[Any]) -> None:
        if (local := self._local()).mode is None:
            self._mode = mode
        else:
            local.mode = mode

    @property
    def stream(self) -> Stream:
        return self._stream

    @stream.setter
    def stream(self, stream: Stream) -> None:
        self.using("the random stream")
        self._stream = stream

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

    def thread_state(self, kind: type[State]) -> State:
        """Like `state`, but each thread has its own."""
        states = self._local().states
        try:
            return states[kind]
        except KeyError:
            return states.setdefault(kind, kind())

    def set_thread_state(self, kind: type[State], state: State) -> None:
        self._local().states[kind] = state

    def using(self, thing: str) -> None:
        """Call this before changing what threads share, so that a recording can refuse a race."""
        witness().using(self, thing)

    @contextmanager
    def threads_sharing_state(self) -> Iterator[None]:
        """As in the first release, on which recordings that do not cover threads rest."""
        outer, self._common, self._latest = self._common, self._local(), None
        try:
            yield
        finally:
            self._common, self._latest = outer, None

    def draw(self, advance: int = 4) -> Stream:
        """The generator's state for one op, which moves a card's offset on by `advance`."""
        stream = self.of_its_kind(self.stream)
        step = advance if isinstance(stream, CardStream) else 1
        self.stream = Stream(stream.seed, stream.draw + step)
        return stream

    def of_its_kind(self, stream: Stream) -> Stream:
        """The same state, in the generator that the device's descriptor names."""
        return (CardStream if self.device.paddle.random.stream == "h100" else Stream)(*stream)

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
        local = self._local()
        outer, local.mode = local.mode, mode
        try:
            yield
        finally:
            local.mode = outer

    def finish(self) -> None:
        require_subnormals()  # Again, since the program may have imported something since.
        while self.final_checks:
            self.final_checks.pop(0)()

    def advance_step(self) -> None:
        require_subnormals()
        self.using("the optimizers of one machine")
        self.key = self.key._replace(step=self.key.step + 1)
        for hook in self.after_step:
            hook()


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


def _hand_over(strand: Strand) -> AbstractContextManager[None]:
    """A thread begins on its starter's Machine, at its key, and a join brings its steps back."""
    chosen, process = _current.get(), _process_machine
    if process is not None and process._common is not None:
        return _chosen(None)
    if (machine := chosen or process) is not None:
        local = machine._locals[strand] = _Local(machine.key)
        still_there = weakref.ref(machine)

        def catch_up() -> None:
            if (machine := still_there()) and local.key.step > machine.key.step:
                machine.key = machine.key._replace(step=local.key.step)

        strand.when_joined = catch_up
    # A thread of the process's own Machine follows when that is replaced, as it is between tests.
    return _chosen(None if chosen is process else chosen)


@contextmanager
def _chosen(machine: Machine | None) -> Iterator[None]:
    token = _current.set(machine)
    try:
        yield
    finally:
        _current.reset(token)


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
    machine = Machine(witness().device_for(device), seed)
    witness().simulating(machine)
    with running(machine):
        yield machine
        machine.finish()
