"""Which ops an API issues, found by calling it on tiny tensors on each device."""

import inspect
import io
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from inspect import Parameter
from itertools import islice
from types import FrameType
from typing import Any, NamedTuple

from simamp import paddle
from simamp.arithmetic.formats import FLOATS
from simamp.availability import guesses
from simamp.availability.guesses import Guess, constant
from simamp.device import Device, find_device
from simamp.engine.events import Event, OpEvent
from simamp.engine.machine import Machine, running
from simamp.engine.op import Shape
from simamp.errors import InputError, UnsupportedError
from simamp.strictness import strictly

_SHAPES = tuple((2,) * rank for rank in (2, 4, 3, 5, 1))
#: Large enough for the kernels that take only multiples of 8.
_ALIGNED = (8, 8, 8, 8)
_MOST_TRIES = 1500
#: A call costs the sum of its guesses' places in their lists, and more for an optional argument.
_MOST_COST, _COST_OF_OPTIONAL = 11, 4
#: Attention, for one, takes another path in half precision.
_DTYPES = ("float32", "float16")
_COMPUTING_MODULES = re.compile(
    r"\.(tensor|nn|c_ops|wrappers|fft|signal|geometric|vision\.ops|math_op_patch)\b"
)

#: A parameter's stage and name. A layer has two stages: its constructor, and then `forward`.
Slot = tuple[int, str]


class _Call(NamedTuple):
    shape: Shape
    arguments: dict[Slot, Guess]

    def values(self, stage: int) -> dict[str, Any]:
        return {name: make(self.shape) for (s, name), make in self.arguments.items() if s == stage}


class _Api:
    """A function, a layer or an optimizer, each as something to prepare and then call."""

    def __init__(self, name: str, target: Any) -> None:
        self.target = target
        self.is_layer = _is_a(target, paddle.nn.Layer) and ".models." not in target.__module__
        self.is_optimizer = _is_a(target, paddle.optimizer.Optimizer)
        if not (self.is_layer or self.is_optimizer or _computes(target)):
            raise InputError(f"{name} is no function of tensors, layer or optimizer. Name one.")
        self.slots = {(0, key): each for key, each in guesses.parameters(target).items()}
        if self.is_layer:
            _, *inputs = guesses.parameters(target.forward).items()
            self.slots |= {(1, key): each for key, each in inputs}
        if self.is_optimizer:
            self.slots.pop((0, "parameters"), None)

    def prepared(self, call: _Call) -> Callable[[], object]:
        """What comes before the returned function, such as filling weights, does not count."""
        values = call.values(0)
        if self.is_layer:
            layer, inputs = self.target(**values), call.values(1)
            return lambda: layer(**inputs)
        if self.is_optimizer:
            weight = paddle.nn.Layer().create_parameter([2], dtype=paddle.get_default_dtype())
            optimizer = self.target(**values, parameters=[weight])
            weight.sum().backward()
            optimizer.step()
            return optimizer.step
        # Some take their tensors by position alone.
        bound = inspect.BoundArguments(inspect.signature(self.target), values)
        return lambda: self.target(*bound.args, **bound.kwargs)

    def ops(self, call: _Call, device: Device, dtype: str = "float32") -> list[str] | Exception:
        """The ops on floats, in order, or why the call failed."""
        events: list[Event] = []
        machine = Machine(device)
        machine.overlooks_missing_kernels = True
        with running(machine):
            try:
                paddle.set_default_dtype(dtype)
                run = self.prepared(call)
                machine.listeners.append(events.append)
                run()
            except Exception as error:
                return error
        ops = [e.op for e in events if isinstance(e, OpEvent) and e.dtype in FLOATS]
        return [op.label for op in [op for op in ops if op.kernel_name] or ops]

    def ops_in_any_dtype(self, call: _Call, device: Device) -> list[str]:
        results = [self.ops(call, device, dtype) for dtype in _DTYPES]
        return [op for ops in results if isinstance(ops, list) for op in ops]


def ops_issued(
    name: str, target: Any, keywords: Mapping[str, Any], devices: Sequence[Device]
) -> list[tuple[str, list[Device], str]]:
    """Each op, the devices on which it is issued, and the argument that brings it out, if any."""
    api, found = _Api(name, target), dict[tuple[str, str], list[Device]]()
    with _quiet_and_strict():
        # The search runs on one card. What it finds is then called on all that were asked for.
        card = find_device("gpu")
        plain = _working_call(name, api, keywords, card)
        calls = {"": plain} | ({} if keywords else dict(_variants(api, plain, card)))
        for device in devices:
            seen: dict[str, str] = {}
            for given, call in calls.items():
                for op in api.ops_in_any_dtype(call, device):
                    seen.setdefault(op, given)
            if not seen and isinstance(error := api.ops(plain, device), Exception):
                raise InputError(f"{name} fails on {device.label}: {error}")
            for op, given in seen.items():
                found.setdefault((op, given), []).append(device)
    ordered = sorted(found.items(), key=lambda item: list(calls).index(item[0][1]))
    return [(op, where, given) for (op, given), where in ordered]


def _working_call(name: str, api: _Api, keywords: Mapping[str, Any], device: Device) -> _Call:
    slots = {key: (stage, key) for stage, key in reversed(api.slots)}
    if unknown := keywords.keys() - slots.keys():
        known = ", ".join(reversed(slots))
        raise InputError(f"{name}: there is no argument {min(unknown)}. It takes {known}.")
    fixed = {slots[key]: constant(value) for key, value in keywords.items()}
    errors, runs = list[Exception](), False
    for call in islice(_candidates(api, fixed), _MOST_TRIES):
        result = api.ops(call, device)
        if isinstance(result, UnsupportedError):
            errors.insert(0, result)
        elif isinstance(result, Exception):
            errors.append(result)
        elif result:
            return call
        else:
            runs = True
    if runs:
        raise InputError(f"{name} issued no op on floats, with any arguments that were tried.")
    raise InputError(
        f"found no arguments that {name} runs with, so name its op, or give keywords as in "
        f"\"F.pad(mode='reflect')\". One try gave: {' '.join(repr(errors[0]).split())}"
    )


def _candidates(api: _Api, fixed: dict[Slot, Guess]) -> Iterator[_Call]:
    """The likeliest first. One optional argument may be needed too, as `size` is to resize."""
    free = {slot: each for slot, each in api.slots.items() if slot not in fixed}
    needed = {s: guesses.guesses_for(p) for s, p in free.items() if p.default is Parameter.empty}
    extras = [{s: guesses.guesses_for(p)} for s, p in free.items() if p.default is None][:2]
    for cost in range(_MOST_COST + 1):
        left = cost - _COST_OF_OPTIONAL
        tiers = [(needed, cost), *[(needed | extra, left) for extra in extras if left >= 0]]
        for options, share in tiers:
            for arguments in guesses.combinations(options, share):
                yield from (_Call(shape, arguments | fixed) for shape in _SHAPES)


def _variants(api: _Api, plain: _Call, device: Device) -> Iterator[tuple[str, _Call]]:
    """The calls that differ in one thing, and so issue further ops."""
    seen = set(api.ops_in_any_dtype(plain, device))
    for given, calls in _changes(api, plain, device):
        for call in calls:
            if ops := api.ops_in_any_dtype(call, device):
                if not seen.issuperset(ops):
                    seen.update(ops)
                    yield given, call
                break


def _changes(api: _Api, plain: _Call, device: Device) -> Iterator[tuple[str, list[_Call]]]:
    """A mode, a bias, groups, a tensor or a shape, each with the calls that may bring it about."""
    modes = {key for (_, key), each in api.slots.items() if isinstance(each.default, str)}
    with _words_beside(modes - {"data_format"}) as words:
        api.ops(plain, device)
    shapes = dict.fromkeys((plain.shape, *_SHAPES))
    for (stage, key), parameter in api.slots.items():
        options = {f"{key}={word!r}": constant(word) for word in words.get(key, ())}
        if key == "bias" and parameter.default is None:
            options["a bias"] = guesses.VECTOR
        if parameter.default is Parameter.empty and not api.is_layer:
            options[f"a tensor for {key}"] = guesses.FLOATS
        if key == "groups":
            options["a group for each channel"] = constant(2)
        for given, guess in options.items():
            yield given, [_Call(shape, plain.arguments | {(stage, key): guess}) for shape in shapes]
    for shape in (*_SHAPES, _ALIGNED):
        yield f"inputs of shape {list(shape)}", [plain._replace(shape=shape)]


@contextmanager
def _words_beside(parameters: set[str]) -> Iterator[dict[str, list[str]]]:
    """For each parameter, the words in the functions that take it: its choices, and more."""
    words: dict[str, list[str]] = {}

    def look(frame: FrameType, event: str, _: object) -> None:
        code = frame.f_code
        if event == "call" and (taken := parameters & {*code.co_varnames[: code.co_argcount]}):
            values = [*code.co_consts, *map(frame.f_globals.get, code.co_names)]
            for key in taken:
                words[key] = sorted({*words.get(key, ()), *_words_in(values)}, key=str.swapcase)

    before = sys.getprofile()
    sys.setprofile(look)
    try:
        yield words
    finally:
        sys.setprofile(before)


def _words_in(value: object) -> Iterator[str]:
    if isinstance(value, str) and value.isidentifier():
        yield value
    elif isinstance(value, tuple | list | set | frozenset | dict):
        for each in value:
            yield from _words_in(each)


@contextmanager
def _quiet_and_strict() -> Iterator[None]:
    with strictly(True), warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
        yield


def _is_a(target: object, base: type) -> bool:
    return isinstance(target, type) and issubclass(target, base)


def _computes(target: object) -> bool:
    """No other function is called, since it might save a file, start a process or download."""
    return inspect.isfunction(target) and bool(_COMPUTING_MODULES.search(str(target.__module__)))
