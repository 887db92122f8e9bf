import pytest

from tests.support import run_simamp, write

pytestmark = pytest.mark.slow

PIPELINE = """
    import os, random, time
    import numpy as np
    import paddle
    def augment():
        {draw}
    paddle.to_tensor(np.float32([augment()])) * 2
"""
UNSEEDED = [
    "return np.random.default_rng().integers(2**24)",
    "random.seed(None); return random.random()",
    "return random.Random().random()",
]


@pytest.mark.parametrize(
    "draw", [*UNSEEDED, "np.random.seed(os.getpid()); return np.random.rand()"]
)
def test_record_says_where_a_pipeline_is_not_repeatable(tmp_path, draw):
    write(tmp_path / "s.py", PIPELINE.format(draw=draw))
    result = run_simamp("record", "s.py", cwd=tmp_path)
    assert result.returncode == 2
    assert "Its input first differs at s.py:6." in result.stderr
    assert "It seeds a generator anew in each run at s.py:5, from s.py:6." in result.stderr


def test_pinned_entropy_is_recorded_and_replayed(tmp_path):
    draws = " + ".join(("np.random.default_rng().integers(2**20)", "random.Random().random()"))
    write(tmp_path / "s.py", PIPELINE.format(draw=f"return {draws}"))
    assert run_simamp("record", "s.py", "--pin-entropy", cwd=tmp_path).returncode == 0
    assert run_simamp("check", cwd=tmp_path).returncode == 0


def test_arguments_can_name_the_device_and_a_run_that_ignores_it_is_pointed_out(tmp_path):
    write(tmp_path / "s.py", "import sys, paddle\npaddle.set_device(sys.argv[1])\npaddle.ones([1])")
    chosen = run_simamp("record", "s.py", "--device=a100,xpu2", "--", "{place}", cwd=tmp_path)
    assert (chosen.returncode, "warning" in chosen.stdout) == (0, False)
    assert '"args":["xpu"]' in (tmp_path / "golden/s/xpu2.jsonl").read_text()
    ignored = run_simamp("record", "s.py", "--device=xpu3", "--", "cpu", cwd=tmp_path)
    assert "no op ran on xpu3" in ignored.stdout


def test_an_op_in_a_finalizer_is_recorded_or_refused(tmp_path):
    finalized = (
        "import paddle\nclass A:\n    def __del__(self, ones=paddle.ones): ones([7])\na = A()\n"
    )
    write(tmp_path / "own.py", finalized)
    write(tmp_path / "imports.py", "import own, paddle\npaddle.ones([1])")
    result = run_simamp("record", "own.py", "imports.py", cwd=tmp_path)
    assert "float32[7]" in (tmp_path / "golden/own/a100.jsonl").read_text()
    assert result.returncode == 2
    assert "fill_constant ran while Python was shutting down" in result.stderr
