"""How a call is written, and the inputs that many calls share."""

import math
from typing import NamedTuple

import numpy as np


class Given(NamedTuple):
    """Stands for a tensor."""

    array: np.ndarray


#: Stands for the current place.
HERE = object()


def tensor(values, dtype="float32"):
    return Given(np.array(values, dtype))


def floats(*shape, low=-2.0, high=2.0):
    """Distinct values in no order."""
    count = math.prod(shape)
    ranks = np.random.default_rng([count, len(shape)]).permutation(count)
    return tensor((low + (ranks + 0.4) / count * (high - low)).reshape(shape))


def integers(values, dtype="int64"):
    return tensor(values, dtype)


class Call:
    """`compare` is "values", "shapes" for random draws, or "nothing" if the CPU wheel cannot."""

    def __init__(self, name, /, *args, compare="values", results=None, **kwargs):
        self.name, self.args, self.kwargs, self.compare = name, args, kwargs, compare
        #: How many leading results count, where the others are a kernel's workspace.
        self.results = results

    def function(self, paddle):
        legacy, _, name = self.name.rpartition(".")
        return getattr(paddle._legacy_C_ops if legacy else paddle._C_ops, name)

    def run(self, paddle):
        """Gives the result, and the arguments as the call left them."""

        def made(value):
            if isinstance(value, Given):
                return paddle.to_tensor(value.array)
            if value is HERE:
                return paddle.CPUPlace()
            if isinstance(value, np.dtype):
                return getattr(paddle, value.name)
            return [made(item) for item in value] if isinstance(value, list) else value

        args = [made(value) for value in self.args]
        kwargs = {name: made(value) for name, value in self.kwargs.items()}
        result = self.function(paddle)(*args, **kwargs)
        return result[: self.results] if self.results else result, [*args, *kwargs.values()]


def twice(name, *args, **options):
    """The op and its in-place form."""
    return [Call(name, *args, **options), Call(f"{name}_", *args, **options)]


F32, F64, I32, I64 = map(np.dtype, ("float32", "float64", "int32", "int64"))
X, Y, ROW = floats(2, 3), floats(2, 3, low=-1, high=4), floats(3)
POSITIVE, CHANCES = floats(2, 3, low=0.5, high=3), floats(2, 3, low=0.1, high=0.9)
CUBE, IMAGE, FOUR = floats(2, 3, 4), floats(2, 4, 5, 6), floats(4, low=0.5)
MASK = tensor([[True, False, True], [False, False, True]], "bool")
OTHER_MASK = tensor([[True, True, False], [False, True, True]], "bool")
BITS, OTHER_BITS = integers([[5, 6, -7]], "int32"), integers([[3, 6, 2]], "int32")
LABELS = integers([[2], [0]])
ROWS, COLUMNS, PAIR = integers([1, 1]), integers([[0, 0], [2, 1]]), integers([2, 1])
OUT = tensor([0])


def each(names, *args, form=twice):
    return [call for name in names.split() for call in form(name, *args)]


def once(name, *args):
    return [Call(name, *args)]
