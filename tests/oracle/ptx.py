"""Runs the PTX that nvcc makes of a one-line float32 kernel, on many inputs at once."""

import operator
import re
import subprocess
from collections import defaultdict

import numpy as np

from simamp.arithmetic import fused
from simamp.arithmetic.cuda import unit

_OPERATIONS = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide,
    "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor, "shl": np.left_shift,
    "abs": np.abs, "neg": np.negative, "mov": np.copy, "fma": fused.fma,
    "copysign": lambda sign, x: np.copysign(x, sign),
    "selp": lambda a, b, condition: np.where(condition, a, b),
    "ex2": unit.ex2, "rcp": unit.rcp, "rsqrt": unit.rsqrt,
}  # fmt: skip
_ROUNDINGS = {"rni": np.rint, "rzi": np.trunc, "rmi": np.floor, "rn": np.copy}


def compile_kernel(expression, folder):
    """The statements of `x[0] = expression`."""
    source = folder / "kernel.cu"
    source.write_text(f"__global__ void kernel(float *x) {{ x[0] = {expression}; }}")
    subprocess.run(["nvcc", "-ptx", "-arch=sm_90", source], cwd=folder, check=True)
    lines = (folder / "kernel.ptx").read_text().partition("\n{\n")[2].splitlines()
    statements = [re.split(r"[\s,]+", line.strip(" \t;")) for line in lines]
    return [s for s in statements if re.match(r"(?!ld\.param|cvta|.*%SPL)[a-z@$]", " ".join(s))]


def run(statements, *operands):
    """Each input follows its own branches."""
    size = len(operands[0])
    kinds = {"%f": np.float32, "%r": np.int32, "%p": bool}
    registers, result = {}, np.zeros(size, np.float32)
    waiting = defaultdict(lambda: np.zeros(size, bool), {0: np.ones(size, bool)})

    def read(name):
        if name.startswith("%"):
            return registers.setdefault(name, np.zeros(size, kinds[name[:2]]))
        if name.startswith("0f"):
            return np.full(size, int(name[2:], 16), np.uint32).view(np.float32)
        return np.full(size, int(name)).astype(np.int32)

    while waiting:
        active = waiting.pop(line := min(waiting))
        name, *arguments = statements[line]
        if name == "ret" or not active.any():
            continue
        if name.startswith(("@", "bra")):
            taken = active & read(name[1:]) if name.startswith("@") else active
            waiting[statements.index([f"{arguments[-1]}:"])] |= taken
            active = active & ~taken
        elif name.startswith("ld."):
            read(arguments[0])[active] = operands["+4" in arguments[1]][active]
        elif name.startswith("st."):
            result[active] = read(arguments[1])[active]
        elif not name.startswith("$"):
            target, *values = map(read, arguments)
            with np.errstate(all="ignore"):
                target[active] = _compute(name.split("."), values).view(target.dtype)[active]
        if active.any():
            waiting[line + 1] |= active
    return result


def _compute(name, values):
    match name:
        case ["setp", test, kind]:
            a, b = (x.view(np.uint32) for x in values) if kind == "u32" else values
            unordered = np.isnan(a) | np.isnan(b)
            return np.where(unordered, test.endswith("u"), getattr(operator, test[:2])(a, b))
        case ["cvt", rounding, kind, _]:
            return _ROUNDINGS[rounding](*values).astype(np.float32 if kind == "f32" else np.int32)
        case ["add", "rz", _]:
            nearest = np.add(*values)
            excess = (nearest - np.fmax(*values)).astype(float) - np.fmin(*values)
            return np.where(excess * nearest > 0, np.nextafter(nearest, np.float32(0)), nearest)
        case ["div", "approx", *_]:
            return values[0] * unit.rcp(values[1])
    return _OPERATIONS[name[0]](*values)
