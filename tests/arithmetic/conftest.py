import pytest


@pytest.fixture(params=["numpy", "numba"])
def kernels(request, monkeypatch):
    """Runs the test with each set of kernels."""
    if request.param == "numba":
        pytest.importorskip("numba")
    monkeypatch.setenv("SIMAMP_KERNELS", request.param)
    return request.param
