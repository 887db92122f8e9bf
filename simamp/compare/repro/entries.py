"""Finding by experiment the call of `paddle._C_ops` that runs a given op on given inputs.

An entry builds its op from its arguments. So the arguments are changed, one or two at a time,
until it builds the very op. No kernel runs meanwhile, and no op needs a recipe of its own.
"""

import itertools
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from simamp.compare.repro.guesses import fields_of, guesses
from simamp.compare.repro.irregular import Current, Filled, Input
from simamp.device import Device
from simamp.engine.machine import Machine, running
from simamp.engine.mode import Mode
from simamp.engine.op import Arrays, Op
from simamp.framework.tensor import Tensor
from simamp.paddle import _C_ops, _legacy_C_ops

_MOST_TRIALS = 10_000

#: The indices that lead to a tensor in what a call returns.
Route = tuple[int, ...]


class EntryCall(NamedTuple):
    #: Such as `_C_ops.matmul`.
    entry: str
    arguments: list[Any]
    #: Where each of the op's outputs ends up. None for one that Paddle keeps to itself.
    outputs: list[Route | Input | None]


def find_call(op: Op, inputs: Arrays, outputs: Arrays, device: Device) -> EntryCall | None:
    with running(Machine(device)) as machine, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name, entry in _entries(op):
            trials = _Trials(machine, entry, op, inputs, outputs)
            arguments = _climb(trials.faults, guesses(entry, op, inputs, outputs))
            if arguments is not None and (found := trials.destinations(arguments)):
                return EntryCall(name, arguments, found)
    return None


def _entries(op: Op) -> Iterator[tuple[str, Callable[..., Any]]]:
    """Its own, and then those whose names extend its name, as `split_with_num` does."""
    own = op.names.c_ops or op.names.phi
    for module in (_C_ops, _legacy_C_ops):
        for name in sorted(vars(module)["__all__"]):
            if name == own or name.startswith(f"{own}_"):
                yield f"{module.__name__.rpartition('.')[2]}.{name}", getattr(module, name)


def _climb(faults: Callable[[list[Any]], float], choices: list[list[Any]]) -> list[Any] | None:
    """Arguments without a fault, by the smallest changes that each lessen the faults."""
    best = [values[0] for values in choices]
    fewest = faults(best)
    while fewest:
        for changed in itertools.islice(_neighbours(best, choices), _MOST_TRIALS):
            if (count := faults(changed)) < fewest:
                best, fewest = changed, count
                break
        else:
            return None
    return best


def _neighbours(arguments: list[Any], choices: list[list[Any]]) -> Iterator[list[Any]]:
    for count in (1, 2, 3):
        for places in itertools.combinations(range(len(choices)), count):
            others = ([x for x in choices[i] if x is not arguments[i]] for i in places)
            for values in itertools.product(*others):
                changes = dict(zip(places, values, strict=True))
                yield [changes.get(i, value) for i, value in enumerate(arguments)]


class _Built(BaseException):
    """Ends a trial at its first op, past any handler in the entry."""

    def __init__(self, op: Op, inputs: Arrays) -> None:
        self.op, self.inputs = op, inputs


class _Intercepting(Mode[Tensor]):
    shares_views = False
    #: What the next op gives. Without them, it ends the trial.
    answers: Arrays | None = None

    def execute(
        self, machine: Machine, place: Device, op: Op, inputs: Arrays, reason: str = ""
    ) -> Arrays:
        answers, self.answers = self.answers, None
        if answers is None:
            raise _Built(op, inputs)
        return answers


class _Trials:
    def __init__(
        self, machine: Machine, entry: Callable[..., Any], op: Op, inputs: Arrays, outputs: Arrays
    ) -> None:
        self._machine, self._entry, self._op = machine, entry, op
        self._fields = fields_of(op)
        # Arrays are told apart by identity, and an op may have been given one twice.
        self._inputs, self._outputs = _distinct(inputs), _distinct(outputs)
        machine.mode = self._mode = _Intercepting()

    def faults(self, arguments: list[Any]) -> float:
        """In how many ways the entry's first op, or what it is given, is not the wanted one."""
        try:
            self._call(arguments, self._tensors())
        except _Built as built:
            fields = fields_of(built.op)
            pairs = itertools.zip_longest(built.inputs, self._inputs)
            return (
                (type(built.op) is not type(self._op) or built.op.label != self._op.label)
                + sum(not _same(fields.get(name), x) for name, x in self._fields.items())
                + sum(ours is not theirs for ours, theirs in pairs)
            )
        except Exception:  # Most guesses are nonsense.
            pass
        return np.inf

    def destinations(self, arguments: list[Any]) -> list[Route | Input | None]:
        """Empty if the entry goes on to another op, or fails after its first."""
        tensors, self._mode.answers = self._tensors(), self._outputs
        try:
            result = self._call(arguments, tensors)
        except (_Built, Exception):
            return []
        holders: dict[int, Route | Input] = {id(x._array): route for route, x in _leaves(result)}
        holders |= {id(x._array): Input(i) for i, x in tensors.items()}
        return [holders.get(id(y)) for y in self._outputs]

    def _tensors(self) -> dict[int, Tensor]:
        place = self._machine.place
        return {i: Tensor._of(x, place) for i, x in enumerate(self._inputs) if x is not None}

    def _call(self, arguments: list[Any], tensors: dict[int, Tensor]) -> Any:
        def given(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(given, value))
            if isinstance(value, Input):
                return tensors[value.position]
            if isinstance(value, Filled):
                return Tensor._of(np.full(*value), self._machine.place)
            return None if value is Current.PLACE else value

        if (stream := self._fields.get("stream")) and not stream.has_own_seed:
            self._machine.stream = stream
        return self._entry(*map(given, arguments))


def _distinct(arrays: Arrays) -> Arrays:
    return tuple(x if x is None else np.asarray(x, order="C").view() for x in arrays)


def _same(ours: object, theirs: object) -> bool:
    """NaN is the same as NaN, and None is not float64, although numpy holds otherwise."""
    return repr(ours) == repr(theirs) or ((ours is None) == (theirs is None) and ours == theirs)


def _leaves(result: object, route: Route = ()) -> Iterator[tuple[Route, Tensor]]:
    if isinstance(result, Tensor):
        yield route, result
    elif isinstance(result, list | tuple):
        for index, item in enumerate(result):
            yield from _leaves(item, (*route, index))
