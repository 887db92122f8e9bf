"""What the machine and its other libraries must not be able to change."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT, write

PRODUCT = (
    "import numpy as np, simamp; a = np.ones((4, 4), 'float16'); print(simamp.mma(a, a)[0, 0])"
)


@pytest.mark.slow
def test_a_process_that_flushes_subnormals_is_stopped(tmp_path):
    compiler = shutil.which("g++")
    if compiler is None or os.uname().machine != "x86_64":
        pytest.skip("this needs g++ on x86-64")
    source = write(tmp_path / "flush.cc", "int flushing = (__builtin_ia32_ldmxcsr(0x9fc0), 1);")
    subprocess.run([compiler, "-shared", "-fPIC", source, "-o", tmp_path / "flush.so"], check=True)
    script = write(
        tmp_path / "s.py",
        "import ctypes, "
        f"paddle\npaddle.ones([1])\nctypes.CDLL({str(tmp_path / 'flush.so')!r})\npaddle.ones([1]) "
        "* 2",
    )
    result = subprocess.run(
        [sys.executable, "-m", "simamp", "run", script], capture_output=True, text=True
    )
    assert (result.returncode, "flushes subnormal numbers" in result.stderr) == (2, True)


def test_an_unwritable_cache_only_costs_time(tmp_path):
    pytest.importorskip("numba")
    for name in ("simamp", "devices"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    # A file where each folder would be, since permissions do not stop root.
    blocked = str(write(tmp_path / "simamp/arithmetic/compiled/__pycache__", ""))
    homes = dict.fromkeys(("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"), blocked)
    environment = os.environ | homes | {"SIMAMP_KERNELS": "numba"}
    assert (
        subprocess.check_output([sys.executable, "-c", PRODUCT], cwd=tmp_path, env=environment)
        == b"4.0\n"
    )
