import pytest

from tests.plugin.support import stored, verdicts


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


def test_fixtures_work_however_they_are_asked_for_and_ids_can_be_passed_back(pytester, run):
    pytester.makepyfile(test_a="""
        import pytest, unittest
        from simamp import paddle

        @pytest.mark.usefixtures("simamp_golden")
        class TestCase(unittest.TestCase):
            def setUp(self): self.x = paddle.ones([2])
            def test_method(self): self.x * 2

        def recorded(request): return request.getfixturevalue("simamp_golden")

        @pytest.fixture
        def loose(simamp_golden): simamp_golden.dtypes_only()

        def test_direct(request): paddle.ones([2]); request.getfixturevalue("simamp_golden")
        def test_helper(request): recorded(request); paddle.ones([2])
        def test_fixture(request): request.getfixturevalue("loose"); paddle.ones([2])

        def test_computed(request):
            request.getfixturevalue("_".join(["simamp", "golden"]))
            paddle.ones([2])
    """)  # fmt: skip
    result = run("--simamp-update", "--simamp-device=a100,xpu2", "-rA")
    result.assert_outcomes(passed=8, failed=1)
    result.stdout.fnmatch_lines(["*test_computed*usefixtures*"])
    assert len(stored(pytester.path / "golden")) == 8
    ids = [name for name in verdicts(result) if name.endswith("[xpu2]")]
    assert "TestCase::test_method[xpu2]" in ids
    assert list(verdicts(run("-rA", *(f"test_a.py::{name}" for name in ids)))) == ids
    run("--simamp-update", "-k", "computed").assert_outcomes(passed=1)
