"""The two files of a saved program: its ops as JSON, and its tensors in Paddle's binary form.

They hold data and no code. An op is named, and found among the declared ones.
"""

import hashlib
import io
import json
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import structs

from simamp.arithmetic.formats import BFLOAT16, Array, bits
from simamp.arithmetic.random import Stream
from simamp.engine.dimension import declared, dynamic
from simamp.engine.events import Key
from simamp.engine.op import Op
from simamp.errors import InputError, UnsupportedError
from simamp.files import replacing
from simamp.framework.binary_tensor import read_tensor, write_tensor
from simamp.framework.dtypes import numpy_dtype
from simamp.framework.graph.export import Exported
from simamp.framework.graph.program import Call, ControlFlow, If, Operand, Program, Symbol, While
from simamp.framework.graph.sizes import Dimension, Formula, Measured
from simamp.framework.lacking import lacks
from simamp.framework.runtime import current_machine
from simamp.framework.tensor import Tensor, imported
from simamp.ops import OPS

FORMAT, VERSION = "simamp.program", 1
PROGRAM_SUFFIX, TENSORS_SUFFIX = ".json", ".pdiparams"
_CONTROL_FLOW: dict[str, type[ControlFlow]] = {"if": If, "while": While}
_Json = Any


def write(prefix: str, exported: Exported) -> None:
    writer = _Writer()
    body = {
        "variables": {name: writer.tensor(x._array) for name, x in exported.variables.items()},
        "program": writer.block(exported.program),
    }
    tensors = writer.tensors.getvalue()
    head = {"format": FORMAT, "version": VERSION, "sha256": _digest(body, tensors)}
    with (
        replacing(Path(prefix + PROGRAM_SUFFIX)) as program_file,
        replacing(Path(prefix + TENSORS_SUFFIX)) as tensors_file,
    ):
        tensors_file.write(tensors)
        program_file.write(json.dumps(head | body).encode())


def read(program_path: Path, tensors_path: Path) -> Exported:
    body, tensors = _checked(program_path, tensors_path)
    file, arrays = io.BytesIO(tensors), []
    while file.tell() < len(tensors):
        arrays.append(read_tensor(file, tensors_path))
    try:
        reader = _Reader([x.view(BFLOAT16) if x.dtype == np.uint16 else x for x in arrays])
        variables = {name: reader.variable(name, at) for name, at in body["variables"].items()}
        return Exported(reader.block(body["program"]), variables)
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise _damaged(program_path, f"{type(error).__name__}: {error}") from None


def _checked(program_path: Path, tensors_path: Path) -> tuple[_Json, bytes]:
    older = program_path.with_suffix(".pdmodel")
    if program_path == older or (older.exists() and not program_path.exists()):
        raise _of_paddle(older)
    text = _contents(program_path)
    try:
        body = json.loads(text)
    except (ValueError, RecursionError):
        raise _damaged(program_path, "it is not JSON") from None
    if isinstance(body, dict) and "base_code" in body:
        raise _of_paddle(program_path)
    if not isinstance(body, dict) or body.pop("format", None) != FORMAT:
        raise _damaged(program_path, "it does not name its format")
    if (version := body.pop("version", None)) != VERSION:
        raise InputError(
            f"{program_path}: its format has version {version}, and this simamp reads {VERSION}. "
            "Save it again, or update simamp."
        )
    tensors = _contents(tensors_path)
    if body.pop("sha256", None) != _digest(body, tensors):
        raise _damaged(program_path, f"it or {tensors_path.name} has changed since")
    return body, tensors


def _contents(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot read this saved model: {error.strerror}.") from None


def _digest(body: _Json, tensors: bytes) -> str:
    return hashlib.sha256(json.dumps(body).encode() + tensors).hexdigest()


def _damaged(path: Path, problem: str) -> InputError:
    return InputError(f"{path}: this is no whole saved model ({problem}). Save it again.")


def _of_paddle(path: Path) -> UnsupportedError:
    return UnsupportedError(
        f"simamp lacks loading a model that Paddle itself saved, as {path} is. "
        "Save it again under simamp."
    )


class _Writer:
    def __init__(self) -> None:
        self.tensors = io.BytesIO()
        self._count = 0

    def tensor(self, x: Array) -> int:
        write_tensor(self.tensors, bits(x) if x.dtype == BFLOAT16 else x)
        self._count += 1
        return self._count - 1

    def block(self, block: Program) -> _Json:
        return {
            "feeds": list(map(self._symbol, block.feeds.values())),
            "arguments": list(map(self._symbol, block.arguments)),
            "ops": list(map(self._call, block.calls)),
            "results": list(map(self._value, block.results)),
        }

    def _symbol(self, x: Symbol | None) -> _Json:
        return x and [x.name, list(map(int, declared(x.shape))), x.dtype.name]

    def _value(self, x: Operand | None) -> _Json:
        return x if x is None else x.name if isinstance(x, Symbol) else self.tensor(x)

    def _call(self, call: Call) -> _Json:
        return {
            **self._op(call.op),
            "inputs": list(map(self._value, call.inputs)),
            "outputs": list(map(self._symbol, call.outputs)),
            "measures": [x.name for x in call.measures],
            "layer": call.key.layer,
            "reason": call.reason,
        }

    def _op(self, op: Op) -> _Json:
        if isinstance(op, ControlFlow):
            return {"op": op.names.phi, "blocks": list(map(self.block, op.blocks))}
        if op.label not in OPS or OPS[op.label].kind is not type(op):
            lacks(f"saving the op {op.label}")
        attributes = {name: self._attribute(x, op) for name, x in structs.asdict(op).items()}
        return {"op": op.label, "attributes": attributes}

    def _attribute(self, x: object, op: Op) -> _Json:
        match x:
            case None | bool() | int() | str():
                return x
            case float():
                return {"float": x.hex()}
            case np.generic():
                return {"scalar": self.tensor(np.asarray(x))}
            case np.dtype():
                return {"dtype": x.name}
            case Stream():
                return {"stream": list(x)}
            case tuple() if type(x) is tuple:
                return [self._attribute(item, op) for item in x]
            case slice():
                return {"slice": self._attribute((x.start, x.stop, x.step), op)}
            case Measured():
                return {"measured": [list(map(_formula, x.formulas)), x.is_float]}
            case Op():
                return {"op": self._op(x)}
        return (
            {"ellipsis": None} if x is ... else lacks(f"saving {x!r}, an attribute of {op.label}")
        )


def _formula(formula: Formula) -> _Json:
    dimensions = [[x.name, axis] for x, axis in formula.dimensions]
    return [dimensions, str(formula.factor), str(formula.offset)]


class _Reader:
    def __init__(self, arrays: list[Array]) -> None:
        self._arrays = arrays
        self._symbols: dict[str, Symbol] = {}

    def variable(self, name: str, index: int) -> Tensor:
        array = imported(self._arrays[index])
        self._symbols[name] = Symbol(name, array.shape, array.dtype, persistent=True)
        variable = Tensor._of(array, current_machine().place)
        variable.name = name
        return variable

    def block(self, block: _Json) -> Program:
        program = Program(feeds={x.name: x for x in map(self._symbol, block["feeds"])})
        program.arguments = tuple(map(self._symbol, block["arguments"]))
        program.steps = list(map(self._call, block["ops"]))
        return replace(program, results=tuple(map(self._value, block["results"])))

    def _symbol(self, written: _Json, producer: Call | None = None) -> Symbol:
        name, sizes, dtype = written
        shape = tuple(dynamic() if n < 0 else n for n in sizes)
        self._symbols[name] = Symbol(name, shape, numpy_dtype(dtype), producer)
        return self._symbols[name]

    def _value(self, x: str | int) -> Operand:
        return self._symbols[x] if isinstance(x, str) else self._arrays[x]

    def _call(self, written: _Json) -> Call:
        inputs = tuple(x if x is None else self._value(x) for x in written["inputs"])
        call = Call(Key(layer=written["layer"]), current_machine().place, self._op(written), inputs)
        call.reason = written["reason"]
        call.measures = tuple(self._symbols[name] for name in written["measures"])
        call.outputs = tuple(x and self._symbol(x, call) for x in written["outputs"])
        return call

    def _op(self, written: _Json) -> Op:
        name = written["op"]
        if name in _CONTROL_FLOW:
            return _CONTROL_FLOW[name](tuple(map(self.block, written["blocks"])))
        if name not in OPS:
            lacks(f"the op {name}, which this saved model has")
        attributes = {key: self._attribute(x) for key, x in written["attributes"].items()}
        return OPS[name].kind(**attributes)

    def _attribute(self, x: _Json) -> Any:
        match x:
            case list():
                return tuple(map(self._attribute, x))
            case {"float": text}:
                return float.fromhex(text)
            case {"scalar": index}:
                return self._arrays[index][()]
            case {"dtype": name}:
                return numpy_dtype(name)
            case {"stream": numbers}:
                return Stream(*numbers)
            case {"slice": bounds}:
                return slice(*self._attribute(bounds))
            case {"measured": [formulas, is_float]}:
                return Measured(tuple(self._formula(*each) for each in formulas), is_float)
            case {"op": op}:
                return self._op(op)
            case {"ellipsis": None}:
                return ...
            case dict():
                raise ValueError(f"{x} is no attribute")
        return x

    def _formula(self, dimensions: _Json, factor: str, offset: str) -> Formula:
        found = tuple(Dimension(self._symbols[name], axis) for name, axis in dimensions)
        return Formula(found, Fraction(factor), Fraction(offset))
