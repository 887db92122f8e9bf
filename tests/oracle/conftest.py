import warnings
from pathlib import Path

import pytest


def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.oracle)
    # These give real Paddle stand-in kernels for good, which would mislead any later test.
    items.sort(key=lambda item: item.path.name == "test_cast_decisions.py")


@pytest.fixture(scope="session")
def real():
    """The Paddle 3.3.1 CPU wheel."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        paddle = pytest.importorskip("paddle")
    assert paddle.__version__ == "3.3.1"
    return paddle


@pytest.fixture(scope="session")
def wheel(real):
    return Path(real.__file__).parent
