"""Checks and conversions that Paddle's own Python code uses."""

from simamp.framework.dtypes import DTypeLike, data_type
from simamp.framework.runtime import is_static

__all__ = ["check_type", "convert_dtype"]


def convert_dtype(dtype: DTypeLike) -> str:
    name = data_type(dtype).name.lower()
    return "uint16" if name == "bfloat16" else name


def check_type(
    input: object,
    input_name: str,
    expected_type: type | tuple[type, ...],
    op_name: str,
    extra_message: str = "",
) -> None:
    """Eager mode checks nothing."""
    if is_static() and not isinstance(input, expected_type):
        raise TypeError(
            f"The type of '{input_name}' in {op_name} must be {expected_type}, but received "
            f"{type(input)}. {extra_message}"
        )
