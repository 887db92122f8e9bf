from functools import reduce
from operator import add

import numpy as np
import pytest

from simamp.arithmetic import plan as plan_module
from simamp.arithmetic.formats import FLOAT16, FLOAT32
from simamp.arithmetic.fused_product import fused_product
from simamp.arithmetic.plan import Plan, carry_out
from simamp.arithmetic.rounding import convert, widen
from simamp.arithmetic.tensor_core import tensor_core_product
from simamp.calibrate.plans import PlanSearch
from tests.h100_inputs import cancelling, fingerprint_operands, operand

PLANS = [
    "step=1",
    "step=16 tile=32",
    "step=8 chunk=40 partials=half bias=after",
    "step=16 chunk=56 tile=32 partials=serial bias=first",
    "chunk=75 span=64",
    "lanes=5 width=8",
    "lanes=16 width=1 span=1",
    "lanes=16 fold=16",
    "lanes=24 width=4 fold=24",
    "chunk=50 lanes=32 width=1 fold=32",
]


def chain(a, b, c, step):
    if step == 1:
        return fused_product(a, b, c)
    return tensor_core_product(a, b, c, inputs="float16", step=step, fraction_bits=25)


def slowly(plan, a, b, bias):
    """The plan's definition, on lists of positions along K."""

    def cut(ks, length):
        return [ks[i : i + length] for i in range(0, len(ks), length)] if length else [ks]

    def span(ks):
        head = len(ks) % plan.tile if plan.tile else 0
        total = chain(a[..., ks[:head]], b[..., ks[:head], :], None, plan.step)
        return chain(a[..., ks[head:]], b[..., ks[head:], :], total, plan.step)

    def folded(sums):
        sums = sums + [0] * (256 - len(sums))
        while half := len(sums) // 2:
            sums = list(map(add, sums[:half], sums[half:]))
        return sums[0]

    def run(ks):
        hands = cut(ks, plan.width or -(-len(ks) // plan.lanes))
        lanes = [reduce(add, hands[lane :: plan.lanes], []) for lane in range(plan.lanes)]
        sums = [sum(map(span, cut(lane, plan.span))) for lane in lanes]
        groups = list(map(folded, cut(sums, plan.fold)))
        return sum(sum(groups[first :: plan.totals]) for first in range(plan.totals))

    def half(x, rounds):
        return x.astype(FLOAT16).astype(FLOAT32) if rounds else x

    runs = list(map(run, cut(list(range(a.shape[-1])), plan.chunk)))
    runs[0] = runs[0] + bias * (plan.bias == "first")
    runs = [half(x, plan.partials == "half") for x in runs]
    total = reduce(lambda total, x: half(total, plan.partials == "serial") + x, runs)
    return half(total, plan.bias == "after") + bias * (plan.bias != "first")


@pytest.mark.parametrize("text", [*PLANS, "lanes=36 width=2 span=1 fold=4 totals=4"])
def test_a_plan_is_carried_out_as_defined_however_little_is_held(text, monkeypatch):
    plan, bias = Plan.parse(text), widen(operand(2, (5,), "float16"))
    a, b = widen(operand(0, (2, 1, 3, 150), "float16")), widen(operand(1, (3, 150, 5), "float16"))
    expected = slowly(plan, a, b, bias)
    assert str(plan) == text
    for held in (1 << 20, 200):
        monkeypatch.setattr(plan_module, "_HELD", held)
        np.testing.assert_array_equal(carry_out(plan, a, b, bias, FLOAT16, chain), expected)


@pytest.mark.parametrize("shape", [(0, 150, 2), (2, 0, 3), (2, 150, 0)])
def test_empty_operands_give_zeros_or_nothing(shape):
    a, b = np.ones(shape[:2], FLOAT32), np.ones(shape[1:], FLOAT32)
    for text in PLANS:
        result = carry_out(Plan.parse(text), a, b, None, FLOAT16, chain)
        np.testing.assert_array_equal(result, np.zeros(shape[::2], FLOAT32), strict=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("steps=16", "cannot read 'steps=16'"),
        ("step=8 step=16", "cannot read 'step=16'"),
        ("step=0", "step is 0"),
        ("chunk=-4", "chunk is -4"),
        ("partials=float16", "float32 or half or serial"),
    ],
)
def test_a_bad_plan_is_refused_by_name(text, message):
    with pytest.raises(ValueError, match=message):
        Plan.parse(text)


def test_the_plan_found_from_one_result_predicts_another():
    def result(plan, a, b, bias):
        return convert(carry_out(plan, widen(a), widen(b), widen(bias), FLOAT16, chain), FLOAT16)

    seen = fingerprint_operands(150, "float16")
    a, b = operand(5, (8, 150), "float16", 3), operand(6, (150, 8), "float16", 3)
    unseen = *cancelling(7, a, 1, b, 0), operand(8, (8,), "float16", -10)
    search = PlanSearch(*seen, FLOAT16, chain, (16, 8, 1))
    for plan in map(Plan.parse, PLANS):
        found = next(search.fitting(result(plan, *seen)))
        np.testing.assert_array_equal(result(found, *unseen), result(plan, *unseen), str(plan))
    assert list(search.fitting(np.full((4, 4), 1000, FLOAT16))) == []
