import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.plugin.support import GOLDEN_TESTS, stored

pytestmark = pytest.mark.slow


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
        from simamp import paddle
        @pytest.fixture(autouse=True)
        def work(): paddle.ones([1])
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
