"""Following arrays from op to op, without keeping them alive."""

import weakref
from collections.abc import Iterable
from typing import Generic, TypeVar

from simamp.arithmetic.formats import FLOATS, Array
from simamp.engine.events import OpEvent
from simamp.engine.op import Arrays, Gradient
from simamp.ops.collectives import Collective
from simamp.runner.stream import users_line

T = TypeVar("T")


class Marks(Generic[T]):
    """A value for each of some arrays. Arrays are never written to, so a mark stays true."""

    def __init__(self) -> None:
        self._marks: dict[int, tuple[weakref.ref[Array], T]] = {}

    def put(self, arrays: Iterable[Array | None], mark: T) -> None:
        for array in arrays:
            if array is not None:
                self._put(array, mark)

    def _put(self, array: Array, mark: T) -> None:
        key, marks = id(array), self._marks
        marks[key] = weakref.ref(array, lambda _: marks.pop(key, None)), mark

    def among(self, arrays: Iterable[Array | None]) -> list[T]:
        found = (self._marks.get(id(x)) or self._marks.get(id(_reshaped_from(x))) for x in arrays)
        return [entry[1] for entry in found if entry]

    def entering(self, event: OpEvent) -> list[T]:
        """Those of an op's inputs. A collective gets copies, even of this rank's own."""
        if not isinstance(event.op, Collective):
            return self.among(event.inputs)
        parts = floats_in(event.inputs)
        return [
            mark
            for reference, mark in list(self._marks.values())
            if (x := reference()) is not None
            and any(x.size == part.size and x.tobytes() == part.tobytes() for part in parts)
        ]


def _reshaped_from(x: Array | None) -> object:
    base = getattr(x, "base", None)
    return base if x is not None and getattr(base, "size", None) == x.size else None


class Sources:
    """Where the user's code caused an op. For a gradient, that is where its forward op ran."""

    def __init__(self) -> None:
        self._lines = Marks[str]()
        self._layers = Marks[str]()

    def hear(self, event: OpEvent) -> None:
        if event.key.phase == "forward":
            self._lines.put(event.outputs, users_line())
        elif event.key.phase == "backward" and isinstance(event.op, Gradient):
            self._layers.put(event.outputs, event.key.layer)
            self._lines.put(event.outputs, self.line_of(event))
        elif len(event.inputs) == len(event.outputs):  # Casts and unscaling keep their order.
            for x, y in zip(event.inputs, event.outputs, strict=True):
                self._hand_on([x], y)
        elif event.outputs:
            self._hand_on(event.inputs, event.outputs[0])

    def _hand_on(self, inputs: Iterable[Array | None], output: Array | None) -> None:
        for marks in (self._lines, self._layers):
            for mark in marks.among(inputs)[:1]:
                marks.put([output], mark)

    def line_of(self, event: OpEvent) -> str:
        if isinstance(op := event.op, Gradient):
            return self.of_gradient(event.inputs[op.dy_count + len(op.wanted)])[1]
        return users_line()

    def of_gradient(self, gradient: Array | None) -> tuple[str, str]:
        """The layer and the line that it is the gradient for."""
        layers, lines = self._layers.among([gradient]), self._lines.among([gradient])
        return next(iter(layers), ""), next(iter(lines), "") or users_line()


def floats_in(arrays: Arrays) -> list[Array]:
    return [x for x in arrays if x is not None and x.dtype in FLOATS]
