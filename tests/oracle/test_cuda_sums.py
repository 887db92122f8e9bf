"""The trees of Paddle's CUDA kernels against their reference models, over many shapes."""

import importlib
import itertools
import random
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import simamp
from tests.device.cuda_sums import digest, through_models, through_paddle
from tests.support import shared_file

pytestmark = pytest.mark.oracle


@pytest.fixture(scope="module")
def models():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(shared_file("h100/models"))
        patch.setattr(sys, "dont_write_bytecode", True)
        names = ("sums", "softmax", "layer_norm")
        return SimpleNamespace(**{name: importlib.import_module(name) for name in names})


def sums():
    choose = random.Random(0)
    for _ in range(150):
        rank = choose.randint(1, 4)
        shape = tuple(round(2 ** choose.uniform(0, 19 / rank)) for _ in range(rank))
        yield shape, sorted(choose.sample(range(rank), choose.randint(1, rank)))
    yield from [((3, 200_001), [1]), ((70_000, 6), [0]), ((40, 3, 4000), [0, 2]), ((1, 1), [0])]


def softmaxes():
    yield from (((5, n), -1) for n in (1, 2, 3, 10, 32, 33, 100, 126, 128, 197, 510, 512))
    yield from (((2, n, inner), 1) for n in (3, 21, 70, 1500) for inner in (1 + (n > 512), 5, 40))
    yield from [((9, 100_003), -1), ((2, 100_000), 1)]


SIZES = (1, 2, 31, 100, 128, 1000, 4095, 4096, 4097, 8192, 50_000, 1_000_000)
WIDTHS = (1, 3, 10, 32, 66, 127, 256, 300, 384, 511, 512, 768, 1000, 1023, 1024)
CASES = {
    "sum": list(sums()),
    "bias": [((512, 768), (768,)), ((4, 30, 7, 7), (30, 1, 1)), ((3, 50, 10), (3, 1, 10))],
    "mean_all": [((n,), None) for n in SIZES],
    "squared_l2_norm": [((n,), None) for n in SIZES],
    "softmax": list(softmaxes()),
    "log_softmax": list(softmaxes()),
    "cross_entropy": [
        *(((9, n), soft) for n in (1, 2, 10, 33, 100, 320) for soft in (False, True)),
        *(((9, n), False) for n in (321, 513, 1000, 1001, 4099, 30_522)),
    ],
    "layer_norm": [
        *itertools.product([(5, n) for n in WIDTHS], ["bare", "same", "float32"]),
        *((shape, "float32") for shape in [(2, 384), (1100, 256), (600, 40), (70, 1024)]),
    ],
}


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("kind", CASES)
def test_every_bit_is_the_models(models, kind, dtype):
    if dtype == "bfloat16" and kind == "cross_entropy":
        pytest.skip("Paddle has no such kernel")
    with simamp.simulate("h100"), np.errstate(over="ignore"):
        different = [
            case
            for case in CASES[kind]
            if digest(through_paddle(kind, *case, dtype))
            != digest(through_models(models, kind, *case, dtype))
        ]
    assert not different
