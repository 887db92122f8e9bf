import pytest


@pytest.fixture
def run(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # Tests edit files within one second.
    return lambda *arguments: pytester.runpytest_subprocess("-p", "no:cacheprovider", *arguments)
