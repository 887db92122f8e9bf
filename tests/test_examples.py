"""The committed recordings, replayed through the plugin. Run with `--simamp-device all`."""

import pytest

from simamp.golden.format import read_header
from tests.support import ROOT

GOLDEN = ROOT / "golden"


def cases():
    """Recordings of several ranks need processes, and are left to `simamp check`."""
    by_script = {}
    for header in map(read_header, sorted(GOLDEN.glob("*/*.jsonl"))):
        if header.ranks == 1:
            by_script.setdefault(header.script, []).append(header.device)
    return [
        pytest.param(script, marks=pytest.mark.simamp_devices(*devices), id=script)
        for script, devices in by_script.items()
    ]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("script", cases())
def test_example_matches_its_recording(simamp_golden, script):
    simamp_golden.run_script(ROOT / script)


def test_the_recordings_stay_small():
    assert 0 < sum(path.stat().st_size for path in GOLDEN.rglob("*") if path.is_file()) < 5_000_000
