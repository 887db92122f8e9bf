"""What a sample is, and the words that the families write theirs in."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pytest

from simamp.arithmetic.random import Stream


@dataclass
class Sample:
    name: str
    call: Callable
    shapes: tuple
    #: The range that float inputs are drawn from.
    between: tuple = (-2.0, 2.0)
    #: Why a generic test does not apply, by the test's name.
    without: dict = field(default_factory=dict)

    def arrays(self, dtype="float32"):
        low, high = self.between
        draws = (Stream(7, index).uniform(shape) for index, shape in enumerate(self.shapes))
        return [np.asarray(low + (high - low) * x.astype("float64"), dtype) for x in draws]

    def results(self, p, *tensors):
        result = self.call(p, *tensors)
        return [
            x for x in (result if isinstance(result, list | tuple) else [result]) if x is not None
        ]


SAMPLES = []
#: Calls that must raise, each with our error and the name of Paddle's.
MISUSES = []
POSITIVE, CHANCES = (0.3, 2.5), (0.1, 0.9)
M, V, T3, IMAGE = (3, 4), (4,), (2, 3, 4), (2, 4, 6, 5)
COMPOSED = {"statistics": "simamp composes it of other ops than Paddle does"}
RANDOM = {"oracle": "random numbers are simamp's own", "gradient": "it draws anew at each call"}
BY_VALUE = {"static": "its shape depends on the values"}
NO_CPU_KERNEL = {"oracle": "the CPU wheel has no such kernel"}


def row(name, call, *shapes, between=(-2.0, 2.0), **without):
    SAMPLES.append(Sample(name, call, shapes, between, without))


def misuse(name, call, *shapes, raises=ValueError, in_paddle=None):
    """`in_paddle` names Paddle's error, where that is of another class than ours."""
    errors = raises, in_paddle or raises.__name__
    MISUSES.append(pytest.param(Sample(name, call, shapes), *errors, id=name))


def F(p):
    return p.nn.functional


def ints(p, values):
    return p.to_tensor(np.array(values, "int64"))


def samples_for(test):
    return [
        pytest.param(sample, id=sample.name) for sample in SAMPLES if test not in sample.without
    ]


def weighted_total(p, results):
    """A scalar in which each element of each float result has a weight of its own."""
    total = None
    for index, result in enumerate(results):
        if not result.stop_gradient and result.dtype in (
            p.float32,
            p.float64,
            p.float16,
            p.bfloat16,
        ):
            weights = p.to_tensor(Stream(8, index).uniform(tuple(result.shape)) + 0.5).astype(
                result.dtype
            )
            term = (result * weights).sum().astype("float64")
            total = term if total is None else total + term
    return total
