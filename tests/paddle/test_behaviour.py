"""simamp does what the table says that Paddle does. tests/oracle checks the table itself."""

import warnings

import numpy as np
import pytest

import simamp
from simamp import paddle
from tests.paddle.behaviour import cases, outcome

CASES = cases()
pytestmark = pytest.mark.filterwarnings("ignore")


def on(device, program):
    with simamp.simulate(device):
        return outcome(paddle, program)


def test_strict_runs_do_as_paddle_does():
    found = {program: on("cpu", program) for program in CASES}
    assert found == {program: result.removesuffix(", warns") for program, result in CASES.items()}


def test_other_runs_warn_and_go_on_unless_the_result_is_nonsense(lenient):
    def leniently(program):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            result = on("cpu", program)
        warned = any(each.category is simamp.PaddleMismatchWarning for each in caught)
        return "raises" if result.startswith("raises") else "warns" if warned else "runs"

    rejected = {program: result for program, result in CASES.items() if result.startswith("raises")}
    assert {program: leniently(program) for program in rejected} == {
        program: "warns" if result.endswith("warns") else "raises"
        for program, result in rejected.items()
    }


def test_a_vector_of_one_is_a_number_only_where_numpy_allows_it():
    try:
        expected = f"{float(np.ones(1)):.6g}"
    except TypeError:
        expected = "raises TypeError"
    assert on("cpu", "float(T([1.]))") == expected


@pytest.mark.parametrize(
    ("device", "program", "expected"),
    [
        ("a100", "P.sign(T([np.nan]))", "float32[1](0)"),
        ("a100", "nn.BatchNorm1D(2)(T([[3., 4.]]))", "float32[1, 2](3 4)"),
        ("xpu2", "nn.BatchNorm1D(2)(T([[3., 4.]]))", "float32[1, 2](0 0)"),
        # The wheel misplaces the index after a None, and reads past the tensor's end.
        ("cpu", "R(2, 2)[None, [1]]", "float32[1, 1, 2](2 3)"),
        ("cpu", "R(2)[[2]]", "raises IndexError"),
    ],
)
def test_a_quirk_stays_with_the_devices_that_have_it(device, program, expected):
    assert on(device, program) == expected


@pytest.mark.parametrize(("device", "module"), [("cpu@1", "P"), ("cpu", "np.random")])
def test_which_seed_shuffles(device, module):
    shuffle = f"lambda: ({module}.seed(0), list(IO.RandomSampler(range(20))))[1]"
    assert on(device, f"f = {shuffle}; f() == f() != list(range(20))") == "True"
