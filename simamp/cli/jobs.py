"""What the commands that run scripts share: making jobs, and working through many of them."""

import os
import sys
import threading
from argparse import Namespace
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import msgspec

from simamp.cli.failures import explained
from simamp.device import Device, select_devices
from simamp.device.overrides import parse_overrides, with_overrides
from simamp.errors import InputError
from simamp.golden.forms import full_header
from simamp.golden.store import new_header, relative, switches_in
from simamp.loading.source import Choice, choose
from simamp.runner.forks import Forks
from simamp.runner.job import Job, require_script
from simamp.runner.launch import Launch, Options, launched


def chosen_devices(options: Namespace) -> list[Device]:
    overrides = parse_overrides(options.set)
    return [with_overrides(device, overrides) for device in select_devices(options.device)]


def source_of(options: Namespace) -> Choice:
    return choose(options.paddle_source, options.prefer_source, options.amp_source)


def new_job(script: Path, device: Device, options: Namespace, root: Path | None = None) -> Job:
    """A script inside `root` runs there, as it will when it is checked. Any other runs here."""
    require_script(script)
    inside = root is not None and script.resolve().is_relative_to(root)
    root = root or Path.cwd()
    header = new_header(
        device,
        root,
        script=relative(script, root),
        args=tuple(_for_device(argument, device) for argument in options.args),
        seed=options.seed,
        pins_entropy=options.pin_entropy,
        ranks=options.ranks or 1,
        switches=switches_in(os.environ),
        tensors=getattr(options, "tensors", False),
    )
    header = full_header(header, getattr(options, "form", "full"))
    path, folder = (header.script, root) if inside else (str(script), Path.cwd())
    job = Job(
        header=header,
        root=str(root),
        script=path,
        folder=str(folder),
        source=source_of(options),
    )
    try:
        msgspec.json.encode(job)
    except UnicodeEncodeError as error:
        raise InputError(
            f"{os.fsencode(error.object)!r} is not UTF-8, as arguments, paths and switches must be."
        ) from None
    return job


def _for_device(argument: str, device: Device) -> str:
    """So that one command can tell a script which device it is on."""
    place = device.paddle.place
    return argument.replace("{device}", device.name).replace(
        "{place}", place.custom_type or place.type
    )


class Result(NamedTuple):
    status: int
    #: Printed as soon as those before it have been, unless it is empty.
    text: str
    #: What it found, for `--json`.
    details: Mapping[str, object] = MappingProxyType({})


class Batch:
    """Runs a task for each job on some threads, shows progress, and prints results in order."""

    def __init__(self, workers: int, jobs: Collection[Job]) -> None:
        self._workers = min(workers, len(jobs))
        self._running: set[Launch] = set()
        self._stopped = threading.Event()
        # Copies of one interpreter share its addresses, on which a script may depend by mistake.
        self._forks, self._other_forks = Forks(jobs, self._workers), Forks(jobs, self._workers)

    @contextmanager
    def recorded(self, job: Job, *, again: bool = False) -> Iterator[Launch]:
        """Run a job to its end, with its recording to hand inside the block.

        A job that is run `again` shares no interpreter with its first run.
        """
        forks = self._other_forks if again else self._forks
        with launched(job, Options(record=True, neighbours=self._workers, forks=forks)) as launch:
            self._running.add(launch)
            try:
                if self._stopped.is_set():
                    launch.stop()
                launch.finish()
            finally:
                self._running.discard(launch)
            yield launch

    def run(self, verb: str, tasks: Sequence[Callable[[], Result]]) -> list[Result]:
        results = []
        with (
            closing(self._forks),
            closing(self._other_forks),
            ThreadPoolExecutor(self._workers) as pool,
            self._progress(verb, len(tasks)) as advance,
        ):
            try:
                for result in pool.map(_or_error, tasks):
                    if result.text:
                        stream = sys.stderr if result.status == 2 else sys.stdout
                        print(result.text, file=stream, flush=True)
                    results.append(result)
                    advance()
            finally:
                self._stopped.set()
                pool.shutdown(wait=False, cancel_futures=True)
                for launch in list(self._running):
                    launch.stop()
        return results

    @contextmanager
    def _progress(self, verb: str, total: int) -> Iterator[Callable[[], None]]:
        if not sys.stderr.isatty():
            yield lambda: None
            return
        from rich import progress
        from rich.console import Console
        from rich.text import Text

        running = self._running

        class Running(progress.ProgressColumn):
            def render(self, task: Any) -> Text:
                return Text("; ".join(launch.status() for launch in list(running)), no_wrap=True)

        columns = (
            verb,
            progress.BarColumn(20),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            Running(),
        )
        console = Console(stderr=True, soft_wrap=True)
        with progress.Progress(
            *columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()
        ) as bar:
            task = bar.add_task(verb, total=total)
            yield lambda: bar.advance(task)


def _or_error(task: Callable[[], Result]) -> Result:
    try:
        return task()
    except Exception as error:
        message = explained(error)
        return Result(2, f"simamp: {message}", {"error": message})
