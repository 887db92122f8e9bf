"""The committed recordings, replayed through the plugin. Run with `--simamp-device all`."""

from pathlib import Path

import pytest

from simamp.golden.format import read_header
from tests.support import ROOT

GOLDEN = ROOT / "golden"


def devices_by_script():
    """Recordings of several ranks need processes, and are left to `simamp check`."""
    by_script = {}
    for header in map(read_header, sorted(GOLDEN.glob("*/*.jsonl"))):
        if header.ranks == 1:
            by_script.setdefault(header.script, []).append(header.device)
    return by_script


def replay_of(script, devices):
    @pytest.mark.filterwarnings("ignore::UserWarning")
    @pytest.mark.simamp_devices(*devices)
    def test(simamp_golden):
        simamp_golden.run_script(script)

    return test


# A marker on a test leaves out the other devices, where one on a parameter would skip them.
for script, devices in devices_by_script().items():
    globals()[f"test_{Path(script).stem}_matches_its_recording"] = replay_of(ROOT / script, devices)


def test_the_recordings_stay_small():
    assert 0 < sum(path.stat().st_size for path in GOLDEN.rglob("*") if path.is_file()) < 5_000_000
