import pytest

from tests.support import run_simamp

pytestmark = pytest.mark.slow

SCRIPT = """
import os, sys, paddle, sibling
paddle.rand([sibling.SIZE]) * int(sys.argv[1]) * float(os.environ.get("K" + sys.argv[1], 1))
sys.exit(0)
"""


def test_every_recording_is_replayed_as_check_would(pytester, run, monkeypatch):
    pytester.makepyfile(
        test_a="""
        def test_script(simamp_golden): simamp_golden.run_script("scripts/train.py")
        def test_unrecorded(simamp_golden): simamp_golden.run_script("scripts/sibling.py")
        """,
        **{"scripts/train": SCRIPT, "scripts/sibling": "SIZE = 3"},
    )
    for way in (["--seed", "7", "--", "2"], ["--ranks", "2", "--", "5"]):
        assert run_simamp("record", "scripts/train.py", *way, cwd=pytester.path).returncode == 0
    result = run()
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["There is no golden file of scripts/sibling.py on a100*"])

    monkeypatch.setenv("K5", "2")
    result = run("-k", "test_script", "--simamp-update")
    result.assert_outcomes(failed=1)
    summary = (
        run_simamp("check", cwd=pytester.path).stdout.partition("DIFFERENT")[2].splitlines()[1]
    )
    assert summary in result.outlines
