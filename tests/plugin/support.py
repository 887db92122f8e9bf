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


def stored(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in sorted(folder.rglob("*"))
        if path.is_file()
    }


def verdicts(result):
    """The outcome of each test that `-rA` listed, by the end of its id."""
    listed = [line.split() for line in result.outlines]
    return {
        words[1].partition("::")[2]: words[0].lower()
        for words in listed
        if len(words) > 1 and words[0] in ("PASSED", "FAILED", "ERROR")
    }
