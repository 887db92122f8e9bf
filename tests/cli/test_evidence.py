"""`simamp run --evidence` never says more than the descriptor does."""

import re

import pytest

from tests.support import write

pytestmark = pytest.mark.slow

SCRIPT = """
    import paddle, simamp
    listed, odd = paddle.ones([128, 128], "float16"), paddle.ones([37, 1777], "float16")
    listed @ listed
    paddle.matmul(odd, odd, transpose_y=True)
    paddle.nn.functional.softmax(listed)
    with simamp.simulate("xpu2"):
        paddle.ones([3]).exp()
"""


def shares(output):
    last = output.splitlines()[-1]
    return {grade: float(share) for share, grade in re.findall(r"([\d.]+)% (\w+)", last)}


def test_each_op_gets_the_weakest_of_its_rules(simamp, tmp_path):
    write(tmp_path / "ops.py", SCRIPT)
    status, output = simamp("run ops.py --device h100 --evidence")
    assert status == 0
    assert re.search(r"published: .*softmax", output)
    assert "guessed: 1 x matmul_v2 float16 [37, 1777] [37, 1777]" in output
    assert "assumed: 1 x exp float32 [3]" in output
    assert "[128, 128] [128, 128]" not in output
    assert shares(output)["measured"] > 0
    assert sum(shares(output).values()) == pytest.approx(100, abs=0.2)


@pytest.mark.parametrize(
    "device", ["a100", "mi300x", "h100@1", "h100 --set hardware.matrix_unit.fraction_bits=20"]
)
def test_nothing_is_measured_that_no_card_gave(simamp, tmp_path, device):
    write(tmp_path / "ops.py", SCRIPT)
    _, output = simamp(f"run ops.py --evidence --device {device}")
    assert shares(output)["measured"] == 0
    assert "assumed: 1 x matmul_v2 float16 [128, 128] [128, 128]" in output


def test_ranks_are_counted_together_and_a_failed_run_is_reported(simamp, tmp_path):
    write(tmp_path / "one.py", "import paddle, sys; paddle.ones([2]); sys.exit(int(sys.argv[1]))")
    assert "evidence for 2 ops" in simamp("run one.py --evidence --ranks 2 -- 0")[1]
    status, output = simamp("run one.py --evidence -- 3")
    assert (status, "evidence for 1 ops" in output) == (3, True)


@pytest.mark.parametrize(
    ("device", "line"),
    [
        ("a100", "published: cast"),
        ("xpu2", "assumed: 1 x cast"),
        ("h100 --set hardware.functions.float16_casts=truncate", "assumed: 1 x cast"),
    ],
)
def test_a_cast_is_no_better_known_than_its_rounding(simamp, tmp_path, device, line):
    write(tmp_path / "cast.py", "import paddle; paddle.to_tensor([1.1]).astype('float16')")
    assert line in simamp(f"run cast.py --evidence --device {device}")[1]
