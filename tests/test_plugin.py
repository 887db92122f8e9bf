import os
import re
import shutil
import subprocess
import sys

import pytest

from simamp.testing.names import golden_folder
from tests.support import run_simamp

GOLDEN_TESTS = """
import os, numpy as np, pytest
from simamp import paddle
NUDGE = float(os.environ.get("NUDGE", 0))

@pytest.fixture(scope="module")
def weight():
    return paddle.randn([8, 8])

def product(weight):
    with paddle.amp.auto_cast():
        return (paddle.to_tensor(np.random.rand(2, 8), "float32") @ weight) * (1 + NUDGE)

@pytest.mark.parametrize("case", ["a/b", "A/B"])
def test_all(weight, simamp_golden, case):
    product(weight)

def test_pinned(weight, simamp_golden):
    product(weight)
    simamp_golden.pin(weight=weight)

def test_dtypes(weight, simamp_golden):
    product(weight)
    simamp_golden.dtypes_only()

def test_close(weight, simamp_golden):
    product(weight)
    simamp_golden.tolerance(ulps=3)
"""


@pytest.fixture
def run(pytester):
    return lambda *arguments: pytester.runpytest_subprocess("-p", "no:cacheprovider", *arguments)


def stored(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in sorted(folder.rglob("*"))
        if path.is_file()
    }


def test_an_unrelated_run_imports_and_shows_nothing(pytester, run):
    pytester.makepyfile("""
        import sys
        def test_light():
            loaded = {name for name in sys.modules if name.startswith(("simamp", "numpy"))}
            assert loaded == {"simamp", "simamp.errors", "simamp.pytest_plugin"}
    """)
    result = run("-q")
    result.assert_outcomes(passed=1)
    assert "simamp" not in result.stdout.str()


def test_devices_markers_and_the_summary(pytester, run):
    pytester.makeini("[pytest]\nsimamp_device = cpu, v100 gpu xpu3")
    pytester.makepyfile("""
        import pytest
        from simamp import paddle

        @pytest.fixture
        def layer():
            return paddle.nn.Linear(1, 1)

        def test_fresh(layer, simamp_device):
            assert layer.weight.name == "linear_0.w_0"
            assert paddle.get_device().startswith(simamp_device.place)
            assert simamp_device != "v100"

        @pytest.mark.simamp_devices(amp="bfloat16")
        def test_capable():
            assert paddle.amp.is_bfloat16_supported()

        @pytest.mark.simamp_devices("GPU", "h100")
        def test_named(simamp_device):
            assert simamp_device == "a100"

        @pytest.mark.simamp_devices("t4")
        def test_nowhere(simamp_device): ...
    """)
    result = run()
    result.assert_outcomes(passed=6, failed=1, skipped=1)
    result.stdout.re_match_lines(
        [r"device +passed +failed +skipped", r"a100 +3 +0 +0", r"cpu +1 +0 +1", r"v100 +0 +1 +0"]
    )
    result = run("--simamp-device", "xpu7")
    assert (result.ret, "Did you mean" in result.stderr.str()) == (
        pytest.ExitCode.USAGE_ERROR,
        True,
    )


def test_recording_comparing_and_narrowing(pytester, run, monkeypatch):
    pytester.makepyfile(test_cases=GOLDEN_TESTS)
    missing = run()
    missing.assert_outcomes(failed=5)
    missing.stdout.fnmatch_lines(["*no golden file*test_pinned/a100.jsonl*--simamp-update*"])
    run("--simamp-update").assert_outcomes(passed=5)
    run().assert_outcomes(passed=5)
    monkeypatch.setenv("NUDGE", "0.001")
    run("--junitxml=report.xml").assert_outcomes(passed=3, failed=2)
    assert (
        len(
            re.findall(
                '<failure message="[^"]*First difference',
                (pytester.path / "report.xml").read_text(),
            )
        )
        == 2
    )
    monkeypatch.setenv("NUDGE", "0.1")
    run().assert_outcomes(passed=2, failed=3)


def test_recordings_depend_on_neither_workers_nor_order(pytester, run):
    pytester.makepyfile(test_cases=GOLDEN_TESTS)
    run("--simamp-update", "--simamp-device=a100,xpu2", "--simamp-golden=one").assert_outcomes(
        passed=10
    )
    pytester.makeconftest("def pytest_collection_modifyitems(items): items.reverse()")
    run(
        "--simamp-update", "--simamp-device=xpu2,a100", "--simamp-golden=two", "-n2"
    ).assert_outcomes(passed=10)
    assert stored(pytester.path / "one") == stored(pytester.path / "two")
    assert len(stored(pytester.path / "one")) == 12


def test_only_tests_that_pass_are_recorded_even_if_a_worker_is_killed(pytester, run):
    pytester.makepyfile(test_cases="""
        import os, pytest
        @pytest.fixture
        def bad_end():
            yield
            raise KeyError
        @pytest.fixture
        def sudden_end():
            yield
            os.kill(os.getpid(), 9)
        def test_fails(simamp_golden): assert False
        def test_ends_badly(simamp_golden, bad_end): ...
        def test_is_killed(simamp_golden, sudden_end): ...
        def test_passes(simamp_golden): ...
    """)  # fmt: skip
    old = pytester.path / "golden/test_cases/test_is_killed/a100.jsonl"
    old.parent.mkdir(parents=True)
    old.write_text("old")
    run("--simamp-update", "-n1")
    assert list(stored(pytester.path / "golden")) == [
        "test_cases/test_is_killed/a100.jsonl",
        "test_cases/test_passes/a100.jsonl",
    ]
    assert old.read_text() == "old"


def test_unused_files_are_listed_and_pruned_only_after_a_full_passing_run(pytester, run):
    kept = "import pytest\ndef test_kept(simamp_golden): ...\n"
    pytester.makepyfile(
        test_cases=kept + "def test_gone(simamp_golden): ...\ndef test_resting(simamp_golden): ...",
        train="import paddle",
    )
    run("--simamp-update", "--simamp-device=a100,cpu")
    assert run_simamp("record", "train.py", cwd=pytester.path).returncode == 0
    (pytester.path / "golden/test_cases/test_gone/notes.jsonl").write_text("{}")
    before = set(stored(pytester.path / "golden"))

    kept += "@pytest.mark.skip\ndef test_resting(simamp_golden): ...\n"
    pytester.makepyfile(test_cases=kept + "def test_broken(): assert False")
    run("--simamp-prune").stdout.fnmatch_lines(
        ["Nothing was pruned*", "No test uses *test_gone/a100.jsonl"]
    )
    pytester.makepyfile(test_cases=kept)
    for narrowing in (["-k", "kept"], ["test_cases.py::test_kept"], ["test_cases.py"]):
        run("--simamp-prune", *narrowing)
    assert set(stored(pytester.path / "golden")) == before
    run("--simamp-prune", "-n2")
    assert before - set(stored(pytester.path / "golden")) == {
        f"test_cases/test_gone/{name}.jsonl" for name in ("a100", "cpu")
    }
    assert "1 equal, 0 different" in run_simamp("check", cwd=pytester.path).stdout


def test_any_id_gives_a_safe_and_distinct_folder():
    names = [
        "a",
        "A",
        "a.",
        "con",
        "NUL.x",
        "a[/../..]",
        "a[\\]",
        "a[é]",
        "a[è]",
        "T::a",
        "T.a",
        "",
        "x" * 300,
        "x" * 301,
    ]
    ids = [
        f"{module}::{name}"
        for module in ("m.py", "M.py", "a/m.py", "a.m.py", "../m.py")
        for name in names
    ]
    folders = list(map(golden_folder, ids))
    assert len({folder.lower() for folder in folders}) == len(ids)
    for part in (part for folder in folders for part in folder.split("/")):
        assert re.fullmatch(r"\w([\w.-]{0,62}\w)?", part, re.ASCII)
        assert part.lower().partition(".")[0] not in ("con", "nul")


def test_workers_in_other_folders_can_update_and_check(pytester, run, tmp_path):
    pytester.makepyfile(test_cases=GOLDEN_TESTS)

    def on_workers(*arguments):
        servers, specs = [], []
        for name in ("first", "second"):
            (tmp_path / name).mkdir(exist_ok=True)
            shutil.copy(pytester.path / "test_cases.py", tmp_path / name)
            servers.append(
                subprocess.Popen(
                    [sys.executable, "-u", "-m", "execnet.script.socketserver", "127.0.0.1:0"],
                    cwd=tmp_path / name,
                    stdout=subprocess.PIPE,
                    text=True,
                )
            )
            port = re.search(r"(\d+)\)", servers[-1].stdout.readline())[1]
            specs += ["--tx", f"socket=127.0.0.1:{port}//chdir={tmp_path / name}"]
        try:
            return run("--dist=load", *specs, "--rsyncdir=test_cases.py", *arguments)
        finally:
            for server in servers:
                server.kill()
                server.wait()

    on_workers("--simamp-update").assert_outcomes(passed=5)
    assert not list(tmp_path.rglob("*.jsonl"))
    run().assert_outcomes(passed=5)
    shutil.rmtree(pytester.path / "golden/test_cases/test_pinned")
    on_workers().assert_outcomes(passed=4, failed=1)


def test_workers_share_the_cores(pytester, run, monkeypatch):
    for name in ("SIMAMP_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    pytester.makepyfile(f"""
        import threadpoolctl
        def test_threads(simamp_device):
            for pool in threadpoolctl.threadpool_info():
                assert pool["num_threads"] <= {max(os.cpu_count() // 2, 1)}
    """)
    run("-n2").assert_outcomes(passed=1)


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_existing_paddle_tests_run_unedited(pytester, run, workers):
    pytester.makeconftest("""
        import paddle, pytest
        @pytest.fixture(scope="session")
        def made_on():
            return str(paddle.ones([1]).place)
    """)
    pytester.makepyfile(
        guards="import paddle\nHAS_CUDA = paddle.is_compiled_with_cuda()",
        test_static="""
        import unittest, paddle
        paddle.enable_static()
        class TestStatic(unittest.TestCase):
            def test_a(self):
                self.assertFalse(paddle.in_dynamic_mode())
                paddle.disable_static()
            test_b = test_a
        """,
        test_eager="""
        import unittest, paddle, guards
        paddle.nn.Linear(1, 1)

        @unittest.skipUnless(guards.HAS_CUDA, "needs a GPU")
        class TestOnGpu(unittest.TestCase):
            @classmethod
            def setUpClass(cls):
                cls.model = paddle.nn.Linear(2, 2)
                paddle.amp.decorate(cls.model, level="O2", master_grad=True)

            def test_a(self):
                self.assertEqual(paddle.nn.Linear(1, 1).weight.name, "linear_2.w_0")
                with paddle.amp.auto_cast(level="O2"):
                    self.model(paddle.ones([1, 2])).backward()
                self.assertEqual(self.model.weight.grad.dtype, paddle.float32)
            test_b = test_a

        def test_plain(made_on, simamp_golden):
            assert made_on == f"Place({paddle.get_device()})"
            assert paddle.nn.Linear(1, 1).weight.name == "linear_1.w_0"
        """,
    )
    run(
        "--simamp-paddle", "--simamp-device=xpu2,v100,cpu", "--simamp-update", workers
    ).assert_outcomes(passed=11, skipped=4)
    assert list(stored(pytester.path / "golden")) == [
        f"test_eager/test_plain/{name}.jsonl" for name in ("cpu", "v100", "xpu2")
    ]
    run("--simamp-paddle", "--simamp-device=v100", "test_eager.py::test_plain").assert_outcomes(
        passed=1
    )
