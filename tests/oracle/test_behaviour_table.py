import pytest

from tests.paddle.behaviour import cases, outcome


@pytest.mark.filterwarnings("ignore")
def test_the_table_says_what_paddle_does(real):
    expected = {program: result.removesuffix(", warns") for program, result in cases().items()}
    assert {program: outcome(real, program) for program in expected} == expected
