import re

import pytest

from simamp.golden.format import read_events

SCRIPT = "import os, paddle\npaddle.ones([2]) * float(os.environ.get('K', 1))"
ELSEWHERE = """
import os, threading, unittest, pytest, simamp
from simamp import paddle

def work(): paddle.ones([4]) * float(os.environ.get("K", 1))

@pytest.fixture(scope="session")
def of_session(): work()
@pytest.fixture(scope="module")
def of_module(): work()

def test_session(of_session, simamp_golden): paddle.ones([1])
def test_module(of_module, simamp_golden): paddle.ones([1])
def test_module_again(of_module, simamp_golden): paddle.ones([1])

@pytest.mark.usefixtures("simamp_golden")
class TestClass(unittest.TestCase):
    @classmethod
    def setUpClass(cls): work()
    def test_class(self): paddle.ones([1])

def test_nested(simamp_golden):
    with simamp.simulate("xpu2"): work()

def test_raises(simamp_golden):
    paddle.ones([1])
    thread = threading.Thread(target=lambda: 1 / (2 - int(os.environ.get("K", 1))))
    thread.start(); thread.join()

def test_ranks(simamp_golden): paddle.ones([1]); simamp.run_ranks("script.py", 1)
"""
ON_IMPORT = """
import os
from simamp import paddle
paddle.ones([4]) * float(os.environ.get("K", 1))
def test_import(simamp_golden): paddle.ones([1])
"""


@pytest.mark.parametrize("mode", [[], ["--simamp-paddle"]])
@pytest.mark.slow
def test_no_change_goes_unseen(pytester, run, monkeypatch, mode):
    pytester.makepyfile(test_a=ELSEWHERE, test_b=ON_IMPORT, script=SCRIPT)
    run("--simamp-update", *mode).assert_outcomes(passed=8)
    monkeypatch.setenv("K", "2")
    run(*mode).assert_outcomes(failed=8)


def test_what_could_never_fail_is_refused(pytester, run):
    pytester.makepyfile("""
        from simamp import paddle
        def test_empty(simamp_golden): ...
        def test_no_pass(simamp_golden): simamp_golden.casts_only(); paddle.nn.Linear(1, 1)
        def test_both(simamp_golden): simamp_golden.casts_only(); simamp_golden.pin(x=1.0)
    """)
    result = run("--simamp-update")
    result.assert_outcomes(failed=3)
    result.stdout.fnmatch_lines(
        ["no op ran on simamp*", "*no op ran in a forward*", "*not go with*"]
    )
    assert not (pytester.path / "golden").exists()


SHARING = """
import pytest
from simamp import paddle
from data import noise
OWN = paddle.rand([8, 64])

@pytest.fixture(scope="module")
def model():
    model = paddle.nn.Linear(64, 8)
    with paddle.amp.auto_cast(): model(OWN)
    return model

def test_plain(model): model(OWN).sum().backward()

@pytest.mark.parametrize("turn", [1, 2])
def test_trains(simamp_golden, model, turn):
    model(OWN + noise.NOISE).sum().backward()
    paddle.optimizer.SGD(0.1, parameters=model.parameters()).step()
"""


@pytest.mark.slow
def test_results_do_not_depend_on_the_selection(pytester, run):
    pytester.makepyfile(
        test_a=SHARING,
        test_b=SHARING,
        test_c="from data.noise import NOISE\ndef test_helper(simamp_golden): NOISE * 2",
        **{
            "data/__init__": "",
            "data/noise": "from simamp import paddle; NOISE = paddle.rand([64])",
        },
    )
    run("--simamp-update", "--simamp-device=xpu2,a100").assert_outcomes(passed=12)
    ids = "test_c.py::test_helper[xpu2]", "test_b.py::test_trains[2-a100]"
    run(*ids).assert_outcomes(passed=2)


@pytest.mark.slow
def test_an_old_file_passes_as_it_was_recorded_until_it_is_renewed(pytester, run, monkeypatch):
    pytester.makepyfile(test_a=ON_IMPORT.replace("paddle.ones([4])", "1"))
    run("--simamp-update").assert_outcomes(passed=1)
    golden = pytester.path / "golden/test_a/test_import/a100.jsonl"
    golden.write_text(re.sub(r',"covers":\[.*?]', "", golden.read_text()))
    pytester.makepyfile(test_a=ON_IMPORT)
    result = run()
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["Golden files that cover less*", f"  {golden}"])
    assert "cover less" not in run("--simamp-update").stdout.str()
    assert [line.op for _, line in read_events(golden)].count("scale") == 1
