"""Which ops a borrowed definition can reach, read from its code without running it."""

import dis
import inspect
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType

from simamp import paddle
from simamp.errors import UnsupportedError

OP_MODULES = ("_C_ops", "_legacy_C_ops")
#: Built-in code, and Paddle's plumbing, which mentions much that a call never needs.
NOT_FOLLOWED = (
    "/simamp/paddle/",
    "/paddle/base/",
    "/paddle/framework/",
    "/paddle/pir/",
    "/paddle/utils/",
)


def is_absent(value: object) -> bool:
    return type(value).__name__ == "_Unusable" or getattr(value, "is_absent", False) is True


def chains(code: CodeType) -> Iterator[list[str]]:
    """Each global that the code loads, with the attributes that it then takes."""
    chain: list[str] = []
    for instruction in dis.get_instructions(code):
        if chain and instruction.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            chain.append(instruction.argval)
        elif instruction.opname != "EXTENDED_ARG":
            if chain:
                yield chain
            chain = [instruction.argval] if instruction.opname == "LOAD_GLOBAL" else []
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from chains(constant)


def resolved(function: FunctionType, chain: list[str]) -> object:
    with suppress(AttributeError, ImportError, NameError, UnsupportedError):
        return eval(".".join(chain), function.__globals__)  # Borrowed globals load on demand.
    return None


def bodies(value: object) -> Iterator[FunctionType]:
    """The borrowed functions that using it runs: itself, or a class's methods."""
    members = vars(value).values() if inspect.isclass(value) else [value]
    for member in members:
        function = getattr(member, "fget", member)
        if inspect.isfunction(function) and inspect.isfunction(inner := inspect.unwrap(function)):
            file = inner.__code__.co_filename.replace("\\", "/")
            if "/paddle/" in file and not any(part in file for part in NOT_FOLLOWED):
                yield inner


def lacking_ops(value: object) -> set[str]:
    """Those that it calls, itself or through other borrowed code, and that simamp does not have."""
    ops, seen, waiting = set[str](), set[FunctionType](), list(bodies(value))
    while waiting:
        function = waiting.pop()
        if function in seen:
            continue
        seen.add(function)
        for chain in chains(function.__code__):
            if len(chain) > 1 and chain[-2] in OP_MODULES:
                ops.add(chain[-1])
            elif not is_absent(target := resolved(function, chain)):
                waiting += bodies(target)
    return ops.difference(*(getattr(paddle, module).__all__ for module in OP_MODULES))
