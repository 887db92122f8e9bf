"""An op rests on measurements alone only if a card gave its result."""

import pytest

import simamp
from simamp import paddle
from simamp.device.evidence import weakest
from simamp.engine.events import OpEvent


def grades_of_product(device, dtype, left, right):
    """Forward, then backward."""
    events = []
    with simamp.simulate(device) as machine, machine.listening(events.append):
        a, b = paddle.ones(left, dtype), paddle.ones(right, dtype)
        a.stop_gradient = False
        (a @ b).backward()
    products = [e for e in events if isinstance(e, OpEvent) and "matmul" in e.op.label]
    return [weakest(*(ground.grade for ground in event.grounds)) for event in products]


@pytest.mark.parametrize("device", ["h100", "a100"])
def test_no_card_gave_an_empty_product(device):
    assert grades_of_product(device, "float16", [4, 0], [0, 4]) == ["published"] * 2


def test_no_card_gave_the_gradient_of_a_product_of_vectors():
    assert grades_of_product("h100", "float32", [4], [4]) == ["guessed"] * 2


@pytest.mark.parametrize(
    ("dtype", "change"),
    [
        ("float16", "[hardware.functions]\nflush_subnormals = true"),
        ("float32", '[hardware.matrix_unit]\nmodel = "exact"\nflush_subnormals = true'),
    ],
)
def test_a_change_that_reaches_a_product_takes_its_evidence(tmp_path, dtype, change):
    altered = tmp_path / "altered.toml"
    altered.write_text(f'name = "altered"\nextends = "h100"\n{change}')
    assert grades_of_product("h100", dtype, [128, 128], [128, 128])[0] == "measured"
    assert grades_of_product(altered, dtype, [128, 128], [128, 128]) == ["assumed"] * 2
