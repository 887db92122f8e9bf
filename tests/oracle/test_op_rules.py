"""The ops' rules against real Paddle: the dtypes they give, and the inputs they refuse."""

import pytest

from simamp import paddle
from tests.ops.samples import MISUSES, samples_for


def dtypes(results):
    return [str(x.dtype).rpartition(".")[2].lower() for x in results]


def computed(p, sample, dtype):
    return sample.results(p, *[p.to_tensor(x).astype(dtype) for x in sample.arrays()])


def inferred(p, sample, dtype):
    with p.pir_utils.IrGuard(), p.static.program_guard(p.static.Program(), p.static.Program()):
        inputs = [p.static.data(f"x{i}", shape, dtype) for i, shape in enumerate(sample.shapes)]
        return dtypes(sample.results(p, *inputs))


def paddles_dtypes(real, sample, dtype):
    """The CPU wheel lacks most half-precision kernels, but a program can do without some."""
    try:
        return dtypes(computed(real, sample, dtype))
    except (RuntimeError, TypeError, ValueError):
        if "static" in sample.without:
            return None
    try:
        return inferred(real, sample, dtype)
    except (TypeError, ValueError):
        return None


@pytest.mark.parametrize("sample", samples_for("oracle"))
def test_results_have_paddles_dtypes(real, sample):
    expected = {
        dtype: found
        for dtype in ("float32", "float64", "float16", "bfloat16")
        if (found := paddles_dtypes(real, sample, dtype))
    }
    assert "float32" in expected
    for dtype, found in expected.items():
        try:
            assert dtypes(computed(paddle, sample, dtype)) == found, dtype
        except RuntimeError as error:  # Paddle infers a dtype even where the card has no kernel.
            if "float16" not in dtype or "is not registered" not in str(error):
                raise


@pytest.mark.parametrize(("misuse", "error", "paddles_error"), MISUSES)
def test_paddle_refuses_each_misuse_too(real, misuse, error, paddles_error):
    inputs = [real.to_tensor(x) for x in misuse.arrays()]
    with pytest.raises(Exception) as raised:  # noqa: PT011
        misuse.results(real, *inputs)
    assert raised.type.__name__ == paddles_error
