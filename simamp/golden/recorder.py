"""The listener that writes events as golden lines."""

from collections import defaultdict
from collections.abc import Iterator
from typing import BinaryIO

from simamp.arithmetic.formats import BY_NAME, FLOAT64, Array
from simamp.engine.events import Event, InputEvent, Key, LossScaleEvent, OpEvent, WarningEvent
from simamp.engine.machine import current_machine
from simamp.engine.strands import Strand, here
from simamp.golden.casts import InputDtypes
from simamp.golden.format import FELL_BACK, Header, Line, Value, encode, end_line
from simamp.golden.tensors import TensorWriter
from simamp.golden.values import describe, number

FLOAT64_WARNING = (
    "this recording holds float64 tensors. Their products and elementary functions can differ in "
    "the last bits between machines."
)
_NAMES = {dtype: name for name, dtype in BY_NAME.items()}


class Scribe:
    """Turns events into lines, and keeps their tensors if those are to be stored."""

    def __init__(self, header: Header) -> None:
        self.tensors = TensorWriter() if header.tensors else None
        #: One for each thread, since it remembers the casts that came just before.
        self._input_dtypes: dict[Strand, InputDtypes] | None = (
            defaultdict(InputDtypes) if header.input_dtypes else None
        )
        self._unportable_ops: set[str] = set()
        self._computed_in_float64 = self._used_host = self._used_card = False
        self._device, self._has_card = header.device, bool(header.revisions.keys() - {"cpu"})
        #: Tensors that wait to hear whether they are to be stored. None once there are too many.
        self._held: dict[str, Array] | None = None
        self._room = 0
        self._pinned: dict[str, Array] = {}

    def line_of(self, event: Event, *, is_own: bool = True) -> Line | None:
        """`is_own` says that it comes from the device that the header names."""
        line = line_at(event.key)
        match event:
            case OpEvent():
                if event.op.recorded_since > current_machine().device.paddle.composition.version:
                    return None
                line.op, line.dtype, line.why = event.op.label, _NAMES[event.dtype], event.reason
                if event.fell_back:
                    line.why = "; ".join(filter(None, (event.reason, FELL_BACK)))
                if self._input_dtypes is not None:
                    line.inputs = self._input_dtypes[here.strand](event)
                line.out = tuple(
                    [
                        x if x is None else self.value(x, with_statistics=index == 0)
                        for index, x in enumerate(event.outputs)
                    ]
                )
                self._computed_in_float64 |= event.dtype == FLOAT64 and not event.op.moves_data
                if not event.op.same_bits_everywhere:
                    self._unportable_ops.add(event.op.label)
                if is_own:
                    on_card = event.fell_back or event.device.host is not None
                    self._used_card |= on_card
                    self._used_host |= not on_card
            case InputEvent():
                line.input, line.out = True, (self.value(event.value),)
            case LossScaleEvent():
                line.loss_scale = number(event.scale, 9)
            case WarningEvent():
                line.warning = event.message
        return line

    def value(
        self, array: Array, *, with_statistics: bool = True, is_pinned: bool = False
    ) -> Value:
        value = describe(array, with_statistics=with_statistics)
        if is_pinned:
            self._pinned[value.digest] = array
        else:
            self.keep(value.digest, array)
        return value

    @property
    def keeps_tensors(self) -> bool:
        return self.tensors is not None or self._held is not None

    def keep(self, digest: str, array: Array) -> None:
        if self.tensors is not None:
            self.tensors.add(digest, array)
        elif self._held is not None and digest not in self._held:
            self._held[digest], self._room = array, self._room - array.nbytes
            if self._room < 0:
                self._held = None

    def hold_tensors(self, most_bytes: int) -> None:
        self._held, self._room = {}, most_bytes

    def store_tensors(self) -> bool:
        """False if some that were to be held have been let go."""
        if self.tensors is None and (self._held is not None or self._pinned):
            self.tensors, held, self._held = TensorWriter(), self._held or {}, None
            for digest, array in held.items():
                self.tensors.add(digest, array)
        return self.tensors is not None

    def stored(self) -> TensorWriter | None:
        """At the end. If any tensors were pinned, it holds only those."""
        if self.tensors is None or not self._pinned:
            return self.tensors
        pinned = TensorWriter()
        for digest, array in self._pinned.items():
            pinned.add(digest, array)
        return pinned

    def notes(self) -> Iterator[str]:
        """What whoever records this should know."""
        if self._computed_in_float64:
            yield FLOAT64_WARNING
        if self._unportable_ops:
            yield (
                f"this recording uses LAPACK, for {', '.join(sorted(self._unportable_ops))}. Its "
                "results can differ in the last bits between machines."
            )
        if self._has_card and self._used_host and not self._used_card:
            yield (
                f"no op ran on {self._device}, since the script chose the CPU. If it takes the "
                "device as an argument, pass {place} there."
            )


class Recorder:
    """A listener that writes one Machine's events as they come. See also `Capture`."""

    def __init__(self, file: BinaryIO, header: Header) -> None:
        self._scribe, self._file, self._events = Scribe(header), file, 0
        self.tensors = self._scribe.tensors
        self._warnings: set[str] = set()
        file.write(encode(header) + b"\n")

    def __call__(self, event: Event) -> None:
        line = self._scribe.line_of(event)
        if line is None or line.warning in self._warnings:
            return
        if line.warning:
            self._warnings.add(line.warning)
        self.write(line)

    def pin(self, key: Key, name: str, array: Array) -> None:
        line = line_at(key)
        line.pin, line.out = name, (self._scribe.value(array),)
        self.write(line)

    def write(self, line: Line) -> None:
        self._file.write(encode(line) + b"\n")
        self._events += 1

    def finish(self) -> None:
        self._file.write(end_line(self._events))


def line_at(key: Key) -> Line:
    return Line(rank=key.rank, step=key.step, phase=key.phase, layer=key.layer)
