import pytest

from simamp.testing.names import golden_folder
from tests.plugin.support import stored
from tests.support import run_simamp

pytestmark = pytest.mark.slow

CASES = """
import os, pytest
from simamp import paddle

@pytest.fixture(autouse=True)
def work(): paddle.ones([1])

def test_kept(simamp_golden): ...
@pytest.mark.parametrize("n", range(int(os.environ.get("CASES", 1))))
def test_many(simamp_golden, n): ...
"""
MORE = """
def test_gone(simamp_golden): ...
def test_resting(simamp_golden): ...
def test_hidden(simamp_golden): ...
class TestResting:
    def test_method(self, simamp_golden): ...
"""
FEWER = """
@pytest.mark.skip
def test_resting(simamp_golden): ...
if False:
    def test_hidden(simamp_golden): ...
@pytest.mark.skip
class TestResting:
    def test_method(self, simamp_golden): ...
"""
OTHER = "from simamp import paddle\ndef test_it(simamp_golden): paddle.ones([1])\n"
HOOKS = """
import os, pytest
HOW = os.environ.get("HOW")
collect_ignore = ["test_ignored.py"]

def pytest_collection_modifyitems(items):
    if HOW == "shard": del items[0]

def pytest_runtest_call(item):
    if item.name.startswith("test_many"):
        if HOW == "exit": pytest.exit("no data", returncode=0)
        if HOW == "crash": os._exit(0)
        assert HOW != "failure"
"""


def test_only_files_known_to_be_unused_are_pruned(pytester, run, monkeypatch):
    golden = pytester.path / "golden"
    others = dict.fromkeys(["test_ignored", "test_skipped", "test_deleted"], OTHER)
    pytester.makepyfile(test_cases=CASES + MORE, train="import paddle; paddle.ones([1])", **others)
    with monkeypatch.context() as patch:
        patch.setenv("CASES", "2")
        run("--simamp-update", "--simamp-device=a100,cpu").assert_outcomes(passed=20)
    assert run_simamp("record", "train.py", cwd=pytester.path).returncode == 0
    (golden / "test_cases/test_gone/notes.jsonl").write_text("{}")
    before = set(stored(golden))

    (pytester.path / "test_deleted.py").unlink()
    pytester.makeconftest(HOOKS)
    skipped = "import pytest; pytest.importorskip('no_such_module')"
    pytester.makepyfile(test_cases=CASES + FEWER, test_skipped=skipped)
    doubts = [("shard",), ("exit",), ("failure",), ("crash", "-n1"), ("", "test_cases.py")]
    for how, *arguments in doubts:
        monkeypatch.setenv("HOW", how)
        run("--simamp-prune", *arguments)
        assert set(stored(golden)) == before, how

    run("--simamp-prune", "-n2").stdout.fnmatch_lines(
        [
            "Kept *test_gone/cpu.jsonl*: its device did not run.",
            "Kept *test_hidden/a100.jsonl*may still exist.",
            "Kept *test_ignored/test_it/a100.jsonl*not collected in full.",
        ]
    )
    gone = ["test_cases.py::test_gone", "test_cases.py::test_many[1]", "test_deleted.py::test_it"]
    assert before - set(stored(golden)) == {f"{golden_folder(test)}/a100.jsonl" for test in gone}
