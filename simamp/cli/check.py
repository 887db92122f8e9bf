"""`simamp check`."""

import json
from argparse import Namespace
from functools import partial
from pathlib import Path

from simamp.cli.jobs import Batch, Result, source_of
from simamp.cli.selection import Replay, selected
from simamp.device import Device
from simamp.device.overrides import Overrides, parse_overrides, with_overrides
from simamp.golden.coverage import described, uncovered_by
from simamp.golden.diff import compare
from simamp.golden.report import as_json
from simamp.golden.store import root_of
from simamp.loading.source import Choice
from simamp.runner.job import Job
from simamp.runner.replay import replay_job


def main(options: Namespace) -> int:
    root, source = root_of(options.golden), source_of(options)
    overrides = parse_overrides(options.set)
    replays = selected(options.golden, options.scripts, options.device, options.ranks, overrides)
    jobs = {replay.golden: _job(replay, root, overrides, source) for replay in replays}
    batch = Batch(options.jobs, jobs.values())
    tasks = [partial(_check, batch, path, job, options.json) for path, job in jobs.items()]
    results = batch.run("Checking", tasks)
    statuses = [result.status for result in results]
    if options.json:
        recordings = list(map(_described, replays, results))
        print(json.dumps({"equal": not any(statuses), "recordings": recordings}, indent=2))
    else:
        if older := sum(bool(uncovered_by(replay.header.covers)) for replay in replays):
            print(
                f"note: {older} of {len(replays)} recordings are older, and would not cover work "
                "in simulate blocks, late threads, child processes or exit handlers."
            )
        failed = f", {statuses.count(2)} failed" if 2 in statuses else ""
        print(f"{statuses.count(0)} equal, {statuses.count(1)} different{failed}")
    return max(statuses)


def _job(replay: Replay, root: Path, overrides: Overrides, source: Choice) -> Job:
    def device() -> Device:
        return with_overrides(replay.device(root), overrides)

    return replay_job(replay.golden, replay.header, device, root, source)


def _check(batch: Batch, golden: Path, job: Job, is_silent: bool) -> Result:
    with batch.recorded(job) as launch:
        difference, uncovered = compare(golden, launch.recording()), launch.uncovered()
    text = f"DIFFERENT {golden}\n{difference}" if difference else f"ok {golden}"
    if uncovered:
        text += (
            f"\n  warning: this older recording does not cover {described(uncovered)}, so that "
            f"went unchecked. Record {job.header.script} again with `simamp record`."
        )
    details = {**as_json(difference), "uncovered": sorted(uncovered)}
    return Result(1 if difference else 0, "" if is_silent else text, details)


def _described(replay: Replay, result: Result) -> dict[str, object]:
    header = replay.header
    return {
        "golden": str(replay.golden),
        "script": header.script,
        "device": header.device,
        **as_json(None),
        "equal": not result.status,
        "error": None,
        "covers": header.covers,
        "uncovered": [],
        **result.details,
    }
