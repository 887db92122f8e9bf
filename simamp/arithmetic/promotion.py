"""numpy 2's rule for the dtype of a result, on numpy 1 too.

In numpy 2 a Python number takes the dtype of the array beside it, and values and shapes play no
part. In numpy 1 a 0-D float32 times 0.1 is float64, and a float32 array times a 0-D float64 is
float32. numpy 1 has a switch for this, but it acts on every thread, and so on the user's own code.
Instead, formulas there get arrays that bring the rule with them. None of these leaves a kernel.

On numpy 2, all that is here does nothing.
"""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

import numpy as np

IS_NUMPY_1 = np.__version__.startswith("1.")

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_NUMBERS = (bool, int, float)


def promoting(value: Result) -> Result:
    """An array, or a tuple of them, that follows numpy 2's rule and passes it on to its results."""
    if not IS_NUMPY_1:
        return value
    if isinstance(value, np.ndarray | np.generic):
        return cast(Result, np.asarray(value).view(_Promoting))
    if isinstance(value, tuple) and type(value) is tuple:
        return cast(Result, tuple(map(promoting, value)))
    return value


def on_plain_arrays(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For a function that is right under either rule. Its result promotes if an argument did."""
    if not IS_NUMPY_1:
        return function

    @wraps(function)
    def plainly(*args: Any, **kwargs: Any) -> Result:
        if _Promoting not in map(type, args):
            return function(*args, **kwargs)
        return promoting(function(*map(_plain, args), **kwargs))

    return plainly


class _Promoting(np.ndarray[Any, Any]):
    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if any(map(_has_own_rules, inputs)):
            return NotImplemented
        operands = [_plain(x) for x in inputs]
        if method == "__call__" and ufunc is not np.ldexp:  # An exponent stays an integer.
            operands = _typed(operands)
        options = {name: _plain(option) for name, option in options.items()}
        return promoting(getattr(ufunc, method)(*operands, **options))

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if not all(issubclass(kind, np.ndarray) for kind in types):
            return NotImplemented
        if function is np.where and len(args) == 3:
            condition, *choices = map(_plain, args)
            return promoting(np.where(condition, *_typed(choices)))
        result = super().__array_function__(function, types, args, kwargs)
        return promoting(result) if isinstance(result, np.ndarray | np.floating) else result

    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return promoting(item) if isinstance(item, np.floating) else item


def _has_own_rules(value: object) -> bool:
    return not isinstance(value, np.ndarray) and hasattr(value, "__array_function__")


def _plain(value: Any) -> Any:
    if type(value) is _Promoting:
        return np.asarray(value)
    return tuple(map(_plain, value)) if type(value) is tuple else value


def _typed(operands: Sequence[Any]) -> list[Any]:
    """Operands from whose values and shapes numpy 1 can draw no conclusion."""
    arrays: list[Any] = [x if type(x) in _NUMBERS else np.asarray(x) for x in operands]
    dtypes = {x.dtype for x in arrays if type(x) not in _NUMBERS}
    if not dtypes:
        return arrays
    common = np.result_type(*dtypes)
    arrays = [_beside(x, common) if type(x) in _NUMBERS else x for x in arrays]
    # It looks at the value of a 0-D operand only if another operand has axes.
    if any(x.dtype != common for x in arrays) and any(x.ndim for x in arrays):
        return [np.atleast_1d(x) for x in arrays]
    return arrays


def _beside(number: float, dtype: np.dtype[Any]) -> np.ndarray[Any, Any]:
    if dtype.kind in "iu" and isinstance(number, int):
        limits = np.iinfo(dtype)
        return np.asarray(number, dtype if limits.min <= number <= limits.max else None)
    return np.asarray(number, dtype if dtype.kind == "f" else None)
