"""Each field of a card's arithmetic can be named as the cause of a difference."""

import json

import pytest

from simamp.cli import main
from tests.support import write

pytestmark = pytest.mark.usefixtures("in_process")

HEAD = """
import numpy as np, paddle
def t(*shape, dtype="float32"):
    return paddle.to_tensor(np.random.randint(-9999, 9999, shape) / 997, "float32").astype(dtype)
"""
SPLIT = 'hardware.products.shapes={"float32 NN 1x8x64x8"="chunk=8"}'


@pytest.mark.parametrize(
    ("line", "change"),
    [
        ("t(64, 64) @ t(64, 64)", "hardware.products.scalar_units=exact"),
        (
            "t(32, 768, dtype='float16') @ t(768, 100, dtype='float16')",
            "hardware.products.plans=''",
        ),
        ("t(8, 64) @ t(64, 8)", SPLIT),
        (
            "paddle.nn.functional.conv2d(t(1, 8, 6, 6), t(8, 8, 3, 3))",
            "hardware.convolutions.order=plain",
        ),
        ("t(64, 300).sum(1)", "hardware.sums.order=halves"),
        ("t(8, 1 << 19).sum(1)", "hardware.processors.count=4"),
        ("t(64).exp()", "hardware.functions.library=exact"),
        ("paddle.rand([8])", "paddle.random.stream=simamp"),
    ],
)
def test_the_changed_field_is_named(line, change, tmp_path, capfd):
    script = write(tmp_path / "one.py", HEAD + line)
    assert main(["compare", str(script), "--device", "h100", "--set", change, "--json"]) == 1
    causes = json.loads(capfd.readouterr().out)["causes"]
    assert [cause["field"] for cause in causes] == [change.partition("=")[0]]


@pytest.mark.parametrize(
    ("other", "field"),
    [("v100", "paddle.place.capability"), ("a100@1", "paddle.composition.version")],
)
def test_another_backend_of_attention_is_named(other, field, tmp_path, capfd):
    lines = "x = t(2, 200, 2, 8, dtype='float16') * 0.125\n"
    lines += "paddle.nn.functional.scaled_dot_product_attention(x, x, x)"
    script = write(tmp_path / "one.py", HEAD + lines)
    assert main(["compare", str(script), "--device", f"a100,{other}", "--json"]) == 1
    assert [cause["field"] for cause in json.loads(capfd.readouterr().out)["causes"]] == [field]
