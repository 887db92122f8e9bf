from pathlib import Path

from tests.support import write

MODEL = '''"""Uses paddle."""
import paddle
from simamp.framework.lacking import absent_class, absent_function, lacks, refuse

class Net(absent_class("Base")):
    def forward(self, x):
        y = absent_function("first")(absent_function("second")(x))
        refuse("third", option=1)
        return lacks("fourth") + y
'''
TRAIN = """import os, paddle, model
try:
    paddle.not_in_paddle_either
except AttributeError:
    print("probed")
for _ in range(3):
    y = model.Net().forward(paddle.ones([2, 3]))
y.reshape([5])
print(y.shape, flush=True)
os._exit(0)
"""


def test_one_run_lists_all_that_is_lacking(simamp):
    write(Path("model.py"), MODEL)
    Path("train.py").write_text(TRAIN)
    status, output = simamp("run train.py --keep-going")
    assert status == 2
    lines = output.replace(f"{Path.cwd()}/", "").splitlines()
    assert lines[0] == "probed"
    assert "[2, 3]" in lines[1]
    assert lines[2:7] == [
        "simamp: train.py:7: simamp lacks paddle.Base.",
        "simamp: model.py:7: simamp lacks paddle.second.",
        "simamp: model.py:7: simamp lacks paddle.first.",
        "simamp: model.py:8: simamp lacks the argument `option` of paddle.third.",
        "simamp: model.py:9: simamp lacks fourth.",
    ]
    assert lines[7].startswith("simamp: train.py:8: skipped, after ValueError")
    assert len(lines) == 9
    status, output = simamp("record train.py")
    assert status == 2
    assert "lacks paddle.Base" in output
    assert not list(Path().rglob("*.jsonl"))


def test_a_script_that_lacks_nothing_runs_as_usual(simamp):
    Path("train.py").write_text("import paddle\nprint(__name__)\npaddle.ones([2]).reshape([5])")
    status, output = simamp("run train.py --keep-going")
    assert status == 1
    assert "__main__" in output
    assert "skipped" not in output


def test_a_loop_that_waits_for_a_lacking_result_ends(simamp):
    Path("train.py").write_text("from simamp.framework.lacking import *\nwhile 1: lacks('it')")
    status, output = simamp("run train.py --keep-going")
    assert status == 2
    assert "stopped early" in output
