"""Which plan a product runs by, and that the result is then an H100's."""

import csv
import pickle
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from simamp import paddle
from simamp.arithmetic.plan import Plan
from simamp.device import find_device, plan_table
from simamp.device.evidence import weakest
from simamp.device.gemm import Gemm
from simamp.device.overrides import with_overrides
from simamp.device.plans import Plans, table_digest
from simamp.engine.machine import Machine, running
from simamp.errors import InputError
from tests.h100_inputs import operand
from tests.h100_products import digest, product, tensor

RECORDED = Path(__file__).parents[1] / "data/h100/products.csv"
F = paddle.nn.functional


@contextmanager
def on(name, fields=None):
    """Gives the list of events."""
    machine, events = Machine(with_overrides(find_device(name), fields)), []
    machine.listeners.append(events.append)
    with running(machine):
        yield events


def grade(events):
    return weakest(*(ground.grade for ground in events[-1].grounds))


def replay(name, layout, *sizes, dtype="float16", fields=None):
    case = dict(zip(("batch", "m", "k", "n"), sizes, strict=True), dtype=dtype, mode=layout, seed=1)
    with on(name, fields) as events:
        result = product(case)
        return grade(events), digest(result)


def test_whole_products_are_the_cards():
    """All the recorded cases of up to 2^23 multiplications."""
    outcomes = Counter()
    with RECORDED.open() as file, on("h100") as events:
        for case in csv.DictReader(file):
            result = product(case)
            outcomes[grade(events), digest(result) == case["sha256"]] += 1
    assert outcomes["measured", True] >= 64
    assert not outcomes["measured", False]
    assert outcomes["guessed", True] >= 23


@pytest.mark.parametrize(
    ("call", "shapes", "expected"),
    [
        ("matmul", [(3, 5), (5, 7)], "NN 1x3x5x7, NT 1x3x7x5, TN 1x5x3x7"),
        ("matmul TN", [(5, 3), (5, 7)], "TN 1x3x5x7, NT 1x5x7x3, NN 1x5x3x7"),
        ("matmul NT", [(3, 5), (7, 5)], "NT 1x3x5x7, NN 1x3x7x5, TN 1x7x3x5"),
        ("matmul TT", [(5, 3), (7, 5)], "TT 1x3x5x7, TT 1x5x7x3, TT 1x7x3x5"),
        ("matmul", [(2, 3, 5), (5, 7)], "NN 1x6x5x7, NT 1x6x7x5, TN 1x5x6x7"),
        ("matmul NT", [(2, 3, 5), (7, 5)], "NT 1x6x5x7, NN 1x6x7x5, TN 1x7x6x5"),
        ("matmul", [(3, 5), (2, 5, 7)], "NN 2x3x5x7, TN 2x5x3x7, TN 1x3x14x5"),
        ("matmul TN", [(5, 3), (2, 5, 7)], "TN 2x3x5x7, NN 2x5x3x7, TN 1x5x14x3"),
        ("matmul", [(2, 3, 5), (1, 5, 7)], "NN 1x6x5x7, NT 1x6x7x5, TN 1x5x6x7"),
        ("matmul NT", [(2, 4, 3, 5), (2, 4, 7, 5)], "NT 8x3x5x7, NN 8x3x7x5, TN 8x5x3x7"),
        ("matmul TT", [(2, 5, 3), (2, 7, 5)], "TT 2x3x5x7, NN 2x3x7x5, NN 2x5x3x7"),
        ("matmul NT", [(5,), (7, 5)], "NN 1x7x5x1, NN 1x1x7x5, TN 1x7x1x5"),
        ("bmm", [(2, 3, 5), (2, 5, 7)], "NN 2x3x5x7, NT 2x3x7x5, TN 2x5x3x7"),
        ("mv", [(3, 5), (5,)], "NN 1x3x5x1, NT 1x3x1x5, NN 1x1x3x5"),
        ("linear", [(2, 3, 5), (5, 7), (7,)], "linear 1x6x5x7, NT 1x6x7x5, TN 1x5x6x7"),
        ("linear", [(3, 5), (5, 1), (1,)], "NN 1x3x5x1, NT 1x3x1x5, TN 1x5x3x1"),
        ("addmm", [(3, 7), (3, 5), (5, 7)], "NN 1x3x5x7, NT 1x3x7x5, TN 1x5x3x7"),
        ("einsum bik,bjk->bij", [(2, 3, 5), (2, 7, 5)], "NN 2x3x5x7, NN 2x5x7x3, NN 2x7x3x5"),
    ],
)
def test_an_op_and_its_gradients_ask_for_what_paddle_does(monkeypatch, call, shapes, expected):
    name, _, detail = call.partition(" ")
    function = {
        "matmul": lambda a, b: paddle.matmul(a, b, *(letter == "T" for letter in detail)),
        "einsum": lambda a, b: paddle.einsum(detail, a, b),
        "linear": F.linear,
    }.get(name) or getattr(paddle, name)

    def results(device):
        with on(device):
            xs = [tensor(operand(i, shape, "float32")) for i, shape in enumerate(shapes)]
            for x in xs:
                x.stop_gradient = False
            y = function(*xs)
            y.backward(tensor(operand(9, y.shape, "float32")))
            return [y.numpy(), *(x.grad.numpy() for x in xs)]

    exact = results("h100@1")
    asked, plans = [], find_device("h100").plans
    choose = plans.choose
    monkeypatch.setattr(plans, "choose", lambda *key: asked.append(str(key[1])) or choose(*key))
    for ours, reference in zip(results("h100"), exact, strict=True):
        np.testing.assert_allclose(ours, reference, atol=1e-5)
    assert ", ".join(asked) == expected


def test_the_label_says_whether_the_shape_is_listed_for_this_card():
    assert replay("h100", "NN", 1, 32, 64, 16)[0] == "measured"
    assert replay("h200", "NN", 1, 32, 64, 16)[0] == "measured"
    assert replay("h100", "NN", 1, 24, 72, 16)[0] == "guessed"
    assert replay("h100", "TT", 1, 32, 64, 16)[0] == "guessed"
    assert replay("a100", "NN", 1, 32, 64, 16)[0] == "assumed"
    differing = Gemm("TN", 1, 32, 3072, 3072)
    h100, h200 = (
        find_device(name).plans.choose("bfloat16", differing) for name in ("h100", "h200")
    )
    assert (h100.is_guess, h200.is_guess, h200.plan) == (False, True, h100.plan)


def test_a_descriptor_lists_plans_of_its_own(tmp_path):
    path = tmp_path / "card.toml"
    path.write_text(
        'name = "card"\nextends = "h100"\n[hardware.products]\nplans = ""\n'
        "[hardware.products.shapes]\n"
        '"float16 linear 1x32x768x100" = "step=16 chunk=128 tile=128 partials=half bias=after"\n'
    )
    shape = "linear", 1, 32, 768, 100
    assert replay(path, *shape)[1] == replay("h100", *shape)[1] != replay("h100@1", *shape)[1]
    card = pickle.loads(pickle.dumps(find_device(path)))
    plan, is_guess = card.plans.choose("float16", Gemm("linear", 1, 30, 1536, 100))
    assert is_guess
    assert (plan.chunk, plan.partials) == (256, "half")


def test_own_plans_go_before_the_table_and_count_in_the_digest():
    h100 = find_device("h100")
    card = with_overrides(h100, {"hardware.products.shapes": {"float16 NN 1x32x64x16": "step=8"}})
    assert card.plans.choose("float16", Gemm("NN", 1, 32, 64, 16)) == (Plan(step=8), False)
    assert not card.plans.choose("float16", Gemm("NN", 1, 32, 64, 32)).is_guess
    assert card.digest != h100.digest


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ('plans = "h300"', r"products.plans must be one of 'h100', 'h200'"),
        ('shapes = {"float16 NN 3x4" = "step=8"}', r'"float16 NN 3x4": .* as in "float16 NT'),
        ('shapes = {"float16 NN 1x2x3x4" = "step=0"}', r'1x2x3x4": step is 0. Make it'),
        ('shapes = {"float16 NN 1x2x3x4" = "runs=2"}', r"cannot read 'runs=2'"),
        ('shapes = {"float16 NN 1x2x3x4" = ""}', r"the plan is empty"),
        ('shapes = {"float16 NN 1x2x3x4" = 16}', r"shapes must be a table"),
    ],
)
def test_a_wrong_plan_is_refused_by_file_and_field(tmp_path, field, message):
    path = tmp_path / "card.toml"
    path.write_text(f'name = "card"\nextends = "h100"\n[hardware.products]\n{field}\n')
    with pytest.raises(InputError, match=rf"card.toml: hardware\..*{message}"):
        find_device(path)


def test_no_row_is_read_for_a_digest(monkeypatch):
    monkeypatch.setattr(plan_table.zipfile.ZipFile, "open", None)
    assert table_digest.__wrapped__("h100") == table_digest("h200")
    Plans(find_device("h100").hardware.products)


@pytest.mark.parametrize(
    ("dtype", "key", "value"),
    [
        ("float16", "hardware.matrix_unit.split_k", 2),
        ("float16", "hardware.matrix_unit.step", {"float16": 4}),
        ("float16", "hardware.matrix_unit.fraction_bits", 20),
        ("float16", "paddle.variants.batched_float16_accumulator", "float16"),
        ("float32", "hardware.products.scalar_units", "exact"),
        ("float32", "paddle.matmul.float32", "tf32"),
    ],
)
def test_other_fields_keep_their_effect_beside_a_table(dtype, key, value):
    shape = "NN", 2, 64, 512, 64
    changed = replay("h100", *shape, dtype=dtype, fields={key: value})
    assert changed[1] != replay("h100", *shape, dtype=dtype)[1]
    assert changed[0] == "assumed"
