import pytest

from tests.plugin.support import stored, verdicts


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


def test_a_printed_id_can_be_passed_back(pytester, run):
    pytester.makepyfile(test_a="""
        import unittest, paddle, pytest
        class TestAmp(unittest.TestCase):
            def test_a(self): ...
            def test_b(self): ...
        @pytest.mark.parametrize("n", [1, 2])
        def test_c(n): ...
    """)  # fmt: skip
    ids = ["xpu2::TestAmp::test_a", "v100::TestAmp::test_b", "v100::test_c[2]"]
    for devices in (["--simamp-device=v100,xpu2,cpu"], []):
        result = run("--simamp-paddle", "-rA", *devices, *(f"test_a.py::{name}" for name in ids))
        assert verdicts(result) == dict.fromkeys(ids, "passed")
