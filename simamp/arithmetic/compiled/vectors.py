"""Stand-ins for arrays, which turn numpy's operations into LLVM's vector instructions."""

# mypy: allow-untyped-calls

import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.lib.mixins import NDArrayOperatorsMixin

from simamp.arithmetic.formats import BOOL, FLOAT32, FLOAT64, INT32, INT64, Array, DType
from simamp.arithmetic.lanes import Symbolic

#: LLVM splits a vector that is wider than the CPU's.
WIDTH = 16
UINT32: DType = np.dtype(np.uint32)

_ELEMENTS = {
    BOOL: ir.IntType(1),
    INT32: ir.IntType(32),
    UINT32: ir.IntType(32),
    INT64: ir.IntType(64),
    FLOAT32: ir.FloatType(),
    FLOAT64: ir.DoubleType(),
}
#: For integers, and for floats.
_INSTRUCTIONS: dict[np.ufunc, tuple[str, str]] = {
    np.add: ("add", "fadd"),
    np.subtract: ("sub", "fsub"),
    np.multiply: ("mul", "fmul"),
    np.divide: ("", "fdiv"),
    np.bitwise_and: ("and_", ""),
    np.bitwise_or: ("or_", ""),
    np.bitwise_xor: ("xor", ""),
    np.left_shift: ("shl", ""),
    np.right_shift: ("ashr", ""),
}
_INTRINSICS = {
    np.absolute: "fabs",
    np.copysign: "copysign",
    np.floor: "floor",
    np.rint: "rint",
    np.sqrt: "sqrt",
    np.trunc: "trunc",
}
_COMPARISONS = {np.less: "<", np.less_equal: "<=", np.equal: "=="}
_COMPOSED: dict[np.ufunc, Callable[..., Any]] = {
    np.greater: lambda a, b: b < a,
    np.greater_equal: lambda a, b: b <= a,
    np.not_equal: lambda a, b: ~(a == b),
    np.isnan: lambda x: x != x,
    np.invert: lambda x: x ^ np.invert(x.dtype.type(0)),
    np.negative: lambda x: x * -1,
    np.square: lambda x: x * x,
    # The second operand of these is never NaN.
    np.minimum: lambda a, b: np.where(b < a, b, a),
    np.fmin: lambda a, b: np.where(a < b, a, b),
    np.fmax: lambda a, b: np.where(a > b, a, b),
}


def _vector(dtype: DType) -> Any:
    return ir.VectorType(_ELEMENTS[dtype], WIDTH)


class Lanes(Symbolic, NDArrayOperatorsMixin):
    """`WIDTH` values. Operands must agree in dtype, which a number takes from its neighbour."""

    def __init__(self, builder: Any, value: Any, dtype: DType) -> None:
        self.builder, self.value, self.dtype = builder, value, dtype

    @classmethod
    def load(cls, builder: Any, address: Any) -> "Lanes":
        kind = _vector(FLOAT32)
        value = builder.load(builder.bitcast(address, kind.as_pointer()), align=1)
        return cls(builder, value, FLOAT32)

    @classmethod
    def spread(cls, builder: Any, scalar: Any, dtype: DType) -> "Lanes":
        """The same value in every lane."""
        first = builder.insert_element(_vector(dtype)(None), scalar, ir.IntType(32)(0))
        return cls(builder, builder.shuffle_vector(first, first, _vector(INT32)(None)), dtype)

    def store(self, address: Any) -> None:
        pointer = self.builder.bitcast(address, self.value.type.as_pointer())
        self.builder.store(self.value, pointer, align=4)

    def view(self, dtype: DType) -> "Lanes":
        return Lanes(self.builder, self.builder.bitcast(self.value, _vector(dtype)), dtype)

    def astype(self, dtype: DType) -> "Lanes":
        widens = dtype.itemsize > self.dtype.itemsize
        instruction = {
            "bi": "zext",
            "bf": "uitofp",
            "if": "sitofp",
            "uf": "uitofp",
            "fi": "fptosi",
            "ii": "sext" if widens else "trunc",
            "ff": "fpext" if widens else "fptrunc",
        }[self.dtype.kind + dtype.kind]
        value = getattr(self.builder, instruction)(self.value, _vector(dtype))
        return Lanes(self.builder, value, dtype)

    def interleave(self, other: "Lanes") -> list["Lanes"]:
        """The values of both in turn, which fill two vectors."""
        turns = [lane + side for lane in range(WIDTH) for side in (0, WIDTH)]
        masks = (_vector(INT32)(half) for half in (turns[:WIDTH], turns[WIDTH:]))
        values = (self.builder.shuffle_vector(self.value, other.value, mask) for mask in masks)
        return [Lanes(self.builder, value, self.dtype) for value in values]

    def fma(self, *operands: Any) -> "Lanes":
        return self._intrinsic("fma", *operands)

    def _intrinsic(self, name: str, *operands: Any) -> "Lanes":
        values = [self._like(x, self.dtype).value for x in operands]
        kind = ir.FunctionType(self.value.type, [self.value.type] * len(values))
        name = f"llvm.{name}.v{WIDTH}f{8 * self.dtype.itemsize}"
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return Lanes(self.builder, self.builder.call(function, values), self.dtype)

    def amend(self, where: "Lanes", other: Callable[[], Any]) -> "Lanes":
        """`other` is worked out only if some lane needs it."""
        builder, before = self.builder, self.builder.block
        mask = builder.bitcast(where.value, ir.IntType(WIDTH))
        with builder.if_then(builder.icmp_unsigned("!=", mask, mask.type(0))):
            amended, inside = where._select(other(), self), builder.block
        merged = builder.phi(self.value.type)
        merged.add_incoming(self.value, before)
        merged.add_incoming(amended.value, inside)
        return Lanes(builder, merged, self.dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any) -> Any:
        builder, is_float = self.builder, self.dtype.kind == "f"
        lanes = [self._like(x, self.dtype) for x in operands]
        values = [x.value for x in lanes]
        if ufunc in _COMPOSED:
            return _COMPOSED[ufunc](*lanes)
        if ufunc in _INTRINSICS:
            return self._intrinsic(_INTRINSICS[ufunc], *lanes)
        if ufunc in _COMPARISONS:
            compare = builder.fcmp_ordered if is_float else builder.icmp_signed
            return Lanes(builder, compare(_COMPARISONS[ufunc], *values), BOOL)
        is_logical = ufunc is np.right_shift and self.dtype == UINT32
        instruction = "lshr" if is_logical else _INSTRUCTIONS[ufunc][is_float]
        return Lanes(builder, getattr(builder, instruction)(*values), self.dtype)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return args[0]._select(*args[1:]) if function is np.where else NotImplemented

    def _like(self, x: Any, dtype: DType) -> "Lanes":
        if isinstance(x, Lanes):
            return x
        constant = ir.Constant(_vector(dtype), [dtype.type(x).item()] * WIDTH)
        return Lanes(self.builder, constant, dtype)

    def _select(self, a: Any, b: Any) -> "Lanes":
        dtype = (a if hasattr(a, "dtype") else b).dtype
        values = (self._like(x, dtype).value for x in (a, b))
        return Lanes(self.builder, self.builder.select(self.value, *values), dtype)

    def look_up(self, table: Array) -> "Lanes":
        builder, data = self.builder, bytearray(table.tobytes())
        name = f"table.{hashlib.sha256(data).hexdigest()[:16]}"
        if name not in builder.module.globals:
            cgutils.global_constant(builder.module, name, cgutils.make_bytearray(data)).align = 8
        first = builder.bitcast(builder.module.globals[name], _ELEMENTS[table.dtype].as_pointer())
        found = ir.Constant(_vector(table.dtype), None)
        for lane in map(ir.IntType(32), range(WIDTH)):
            entry = builder.gep(first, [builder.extract_element(self.value, lane)])
            found = builder.insert_element(found, builder.load(entry), lane)
        return Lanes(builder, found, table.dtype)
