"""Paddle's own `nn` package on simamp's engine, against ours."""

import os

import pytest

from tests.support import GOLDEN_EXAMPLES, ROOT, run_simamp

EAGER_EXAMPLES = [path for path in GOLDEN_EXAMPLES if "static" not in path.name]

EVERY_LAYER = """
import paddle
from tests.oracle.test_layer_settings import LAYERS, build, inputs

for recipe, shapes, change in LAYERS:
    layer = paddle.amp.decorate(build(paddle, recipe), level="O2")
    for changes in ({}, change) if shapes else ():
        for name, value in changes.items():
            setattr(layer, name, value)
        first, *others = inputs(paddle, shapes)
        first.stop_gradient = not first.is_floating_point()
        with paddle.amp.auto_cast(level="O2"):
            layer(first, *others).backward()
"""


@pytest.mark.parametrize(
    ("packages", "device"),
    [("paddle.nn", "xpu2"), ("paddle.nn,paddle.amp,paddle.optimizer", "a100")],
)
def test_the_eager_examples_match_their_goldens(real, packages, device):
    options = ["--device", device, "--prefer-source", packages]
    checked = run_simamp("check", *options, *EAGER_EXAMPLES, cwd=ROOT)
    assert f"{len(EAGER_EXAMPLES)} equal, 0 different" in checked.stdout, checked.stderr
    assert checked.returncode == 0


def test_every_layer_is_recorded_alike_under_o2(real, tmp_path):
    (tmp_path / "layers.py").write_text(EVERY_LAYER)
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(ROOT)}}
    recorded = run_simamp("record", "layers.py", "--device", "a100", **options)
    assert recorded.returncode == 0, recorded.stderr
    checked = run_simamp("check", "--prefer-source", "paddle.nn", **options)
    assert checked.returncode == 0, checked.stdout + checked.stderr
