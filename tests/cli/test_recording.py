import json
from pathlib import Path

import pytest

from tests.support import write

pytestmark = pytest.mark.slow

GOLDEN = Path("golden/train/a100.jsonl")
SCRIPT = """
import paddle, sys
with paddle.amp.auto_cast(custom_black_list={listed}):
    paddle.matmul(paddle.ones([2, 2]) * {scale}, paddle.ones([2, len(sys.argv)]))
"""


def edit(scale=1, listed=None):
    write(Path("train.py"), SCRIPT.format(scale=scale, listed=listed))


def test_only_a_change_rewrites_a_file_and_it_is_summarized(simamp):
    edit()
    assert simamp("record train.py --casts-only") == (0, f"recorded {GOLDEN}\n")
    written = GOLDEN.stat()
    edit(scale=3)
    assert simamp("record train.py --casts-only") == (0, f"unchanged {GOLDEN}\n")
    assert GOLDEN.stat().st_ino == written.st_ino

    assert "form: compact, not casts" in simamp("record train.py --compact")[1]
    assert simamp("record train.py -- more")[0] == 0
    edit(scale=3, listed=["matmul_v2"])
    status, output = simamp("check --json")
    compact, full = json.loads(output)["recordings"]
    assert (status, compact["golden"], compact["equal"]) == (1, str(GOLDEN), False)
    assert "matmul_v2: float16 to float32" in full["summary"]
    assert simamp("record train.py -- more")[1].splitlines()[1].strip() == full["summary"]


def test_an_older_file_is_rewritten_only_if_it_misses_work(simamp):
    edit()
    simamp("record train.py")
    header, *events = GOLDEN.read_text().splitlines(keepends=True)
    older = {key: value for key, value in json.loads(header).items() if key != "covers"}
    write(GOLDEN, "".join([json.dumps(older), "\n", *events]))
    assert simamp("record train.py") == (0, f"unchanged {GOLDEN}\n")
    with Path("train.py").open("a") as script:
        script.write("import simamp\nwith simamp.simulate('xpu2'): paddle.ones([1])\n")
    status, output = simamp("check")
    assert (status, "does not cover ops inside simamp.simulate" in output) == (0, True)
    assert "1 op added" in simamp("record train.py")[1]
    assert simamp("check") == (0, f"ok {GOLDEN}\n1 equal, 0 different\n")
