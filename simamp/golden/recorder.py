"""The listener that writes events as golden lines."""

from collections.abc import Iterator
from typing import BinaryIO

from simamp.arithmetic.formats import BY_NAME, FLOAT64, Array
from simamp.engine.events import Event, InputEvent, Key, LossScaleEvent, OpEvent, WarningEvent
from simamp.engine.machine import current_machine
from simamp.golden.casts import InputDtypes
from simamp.golden.format import Header, Line, Value, encode, end_line
from simamp.golden.tensors import TensorWriter
from simamp.golden.values import describe, number

FLOAT64_WARNING = (
    "this recording holds float64 tensors. Their products and elementary functions can differ in "
    "the last bits between machines."
)
_NAMES = {dtype: name for name, dtype in BY_NAME.items()}


class Recorder:
    def __init__(self, file: BinaryIO, header: Header) -> None:
        self.tensors = TensorWriter() if header.tensors else None
        self._input_dtypes = InputDtypes() if header.input_dtypes else None
        self.computed_in_float64 = False
        self._device, self._used_card = header.device, False
        self._has_card = len(header.revisions.keys() - {"cpu"}) > 0
        self._file, self._events = file, 0
        self._warnings: set[str] = set()
        file.write(encode(header) + b"\n")

    def __call__(self, event: Event) -> None:
        line = _line_at(event.key)
        match event:
            case OpEvent():
                if event.op.recorded_since > current_machine().device.paddle.composition.version:
                    return
                line.op, line.dtype, line.why = event.op.label, _NAMES[event.dtype], event.reason
                if self._input_dtypes is not None:
                    line.inputs = self._input_dtypes(event)
                if event.fell_back:
                    line.why = "; ".join(
                        filter(None, (event.reason, "no kernel, so it ran on the CPU"))
                    )
                line.out = tuple(
                    [
                        x if x is None else self._value(x, index == 0)
                        for index, x in enumerate(event.outputs)
                    ]
                )
                self.computed_in_float64 |= event.dtype == FLOAT64 and not event.op.moves_data
                self._used_card |= event.fell_back or event.device.host is not None
            case InputEvent():
                line.input, line.out = True, (self._value(event.value, True),)
            case LossScaleEvent():
                line.loss_scale = number(event.scale, 9)
            case WarningEvent():
                if event.message in self._warnings:
                    return
                self._warnings.add(event.message)
                line.warning = event.message
        self.write(line)

    def pin(self, key: Key, name: str, array: Array) -> None:
        line = _line_at(key)
        line.pin, line.out = name, (self._value(array, True),)
        self.write(line)

    def write(self, line: Line) -> None:
        self._file.write(encode(line) + b"\n")
        self._events += 1

    def notes(self) -> Iterator[str]:
        """What whoever records this should know."""
        if self.computed_in_float64:
            yield FLOAT64_WARNING
        if self._has_card and self._events and not self._used_card:
            yield (
                f"no op ran on {self._device}, since the script chose the CPU. If it takes the "
                "device as an argument, pass {place} there."
            )

    def finish(self) -> None:
        self._file.write(end_line(self._events))

    def _value(self, array: Array, with_statistics: bool) -> Value:
        value = describe(array, with_statistics=with_statistics)
        if self.tensors is not None:
            self.tensors.add(value.digest, array)
        return value


def _line_at(key: Key) -> Line:
    return Line(rank=key.rank, step=key.step, phase=key.phase, layer=key.layer)
