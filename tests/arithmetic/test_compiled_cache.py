import pytest

from simamp.arithmetic import compiled
from tests.support import write

numba = pytest.importorskip("numba")
SOURCE = "def double(x):\n    return 2 * x\n"


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_is_rebuilt(tmp_path, monkeypatch, suffix):
    from simamp.arithmetic.compiled.tools import kernel

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    names = {"__name__": __name__}
    exec(compile(SOURCE, write(tmp_path / "double.py", SOURCE), "exec"), names)

    def cache_hits():
        double = kernel(names["double"])
        assert double(21) == 42
        return len(double.stats.cache_hits)

    assert [cache_hits(), cache_hits()] == [0, 1]
    (file,) = tmp_path.rglob(f"*.{suffix}")
    data = bytearray(file.read_bytes())
    data[len(data) // 3 : len(data) // 3 + 64] = bytes(64)
    file.write_bytes(data if suffix == "nbc" else data[:40])
    assert [cache_hits(), cache_hits()] == [0, 1]
    file.unlink()
    file.mkdir()  # Now it can be neither read nor written.
    assert cache_hits() == 0


def test_numpy_takes_over_if_numba_is_turned_off(monkeypatch):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", 1)
    assert compiled._load.__wrapped__() is None
