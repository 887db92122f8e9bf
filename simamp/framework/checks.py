"""Paddle's checks of arguments that simamp could do without. See `paddle_rejects`."""

from types import UnionType

from simamp.engine.mismatch import paddle_rejects


def expect(condition: object, message: str, error: type[Exception] = AssertionError) -> None:
    if not condition:
        paddle_rejects(error(message))


def expect_type(
    kind: type | UnionType, error: type[Exception] = TypeError, /, **arguments: object
) -> None:
    for name, value in arguments.items():
        if not isinstance(value, kind):
            wanted = getattr(kind, "__name__", kind)
            paddle_rejects(error(f"The type of '{name}' must be {wanted}, not {type(value)}."))


def expect_counts(error: type[Exception] = AssertionError, /, **arguments: object) -> None:
    for name, value in arguments.items():
        expect(isinstance(value, int) and value > 0, f"'{name}' must be a positive integer.", error)
