"""`simamp_golden.run_script`: replaying a script's recordings as `simamp check` does."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from simamp.device import Device
from simamp.errors import InputError
from simamp.golden.store import root_of, script_recordings
from simamp.loading.finder import FINDER
from simamp.testing.devices import Replays
from simamp.testing.verdicts import Recorded


def replayed(script: Path, chosen: Device, folder: Path) -> Iterator[Recorded]:
    """A new run for each recording of the script on this device."""
    # The rest of the plugin works without the runner, which needs POSIX.
    from simamp.runner.launch import Options, launched
    from simamp.runner.replay import replay_job

    if not (recordings := script_recordings(script, chosen, folder)):
        raise InputError(
            f"There is no golden file of {script} on {chosen.label} in {folder}. "
            "To record it, run `simamp record`."
        )
    for golden, header in recordings.items():
        device = partial(Replays().of, chosen, golden)
        job = replay_job(golden, header, device, root_of(folder), FINDER.borrower.source.choice)
        with launched(job, Options(record=True)) as launch:
            launch.finish()
            print(launch.output_of(0), end="")
            yield Recorded.read(golden.relative_to(folder).as_posix(), launch.recording())
