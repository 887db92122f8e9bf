"""Where the first composition left Paddle's own Python, the second follows it op for op."""

import os

from tests.support import ROOT, run_simamp, write

PROGRAM = """
    import paddle
    from paddle import nn

    x = paddle.randn([2, 4, 5])
    for layout in ("NCL", "NLC"):
        nn.functional.pad(x, [1, 2], "reflect", data_format=layout)

    (weight,) = nn.CrossEntropyLoss(paddle.ones([5])).buffers()

    norm = nn.GroupNorm(2, 4, bias_attr=paddle.ParamAttr(learning_rate=0.0))
    linear = paddle.amp.decorate(nn.Linear(5, 1), level="O2")
    weights = [*linear.parameters(), *norm.parameters()]
    for options in ({"amsgrad": True}, {"use_multi_tensor": True}):
        optimizer = paddle.optimizer.Adam(parameters=weights, multi_precision=True, **options)
        linear(norm(x).astype("float16")).sum().backward()
        optimizer.step()
        optimizer.set_lr(0.5)
        x.sum()
        optimizer.step()
    plain = paddle.optimizer.SGD(parameters=weights)
    plain.apply_gradients([(p, p.grad) for p in reversed(weights) if p.grad is not None])

    paddle.vision.models.mobilenet_v3_small(scale=0.25, num_classes=0)(paddle.ones([1, 3, 8, 8]))
"""


def test_paddles_source_records_the_same(real, tmp_path):
    write(tmp_path / "program.py", PROGRAM)
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(ROOT)}}
    recorded = run_simamp("record", "program.py", "--device", "a100", **options)
    assert recorded.returncode == 0, recorded.stderr
    packages = "paddle.nn,paddle.optimizer,paddle.vision"
    checked = run_simamp("check", "--prefer-source", packages, **options)
    assert checked.returncode == 0, checked.stdout + checked.stderr
