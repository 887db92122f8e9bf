"""Starting a job's processes, waiting for them, and stopping them all."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import structs

from simamp.errors import InputError
from simamp.golden.capture import EMPTY
from simamp.golden.format import read_events
from simamp.runner.environment import environment_for
from simamp.runner.forks import Forks
from simamp.runner.hub import Hub
from simamp.runner.job import Assignment, Job
from simamp.runner.joining import join
from simamp.runner.processes import CHILD, Command, FreshProcess, Process
from simamp.runner.shortage import shortage_in
from simamp.runner.wires import serve

_SHOWN_OUTPUT_LINES = 30
#: Enough of a recording's end to hold its last few lines.
_TAIL_BYTES = 4096


class Outcome(NamedTuple):
    status: int
    #: What went wrong between the ranks, if anything did.
    problem: str = ""
    #: The end of what the failed process printed, if that was captured.
    output: str = ""


class Launch:
    """A running job. Without `capture`, its processes share this one's standard streams."""

    def __init__(self, job: Job, scratch: Path, stack: ExitStack, options: "Options") -> None:
        self.job, self._scratch, self._options = job, scratch, options
        self.streams: list[Connection] = []
        self._hubs: list[Connection] = []
        self._processes: list[Process] = []
        stack.callback(self._close)
        for rank in range(job.header.ranks):
            self._start(rank, stack)

    def _start(self, rank: int, stack: ExitStack) -> None:
        options, assignment = self._options, Assignment(self.job, rank)
        assignment.recording = str(self.recording_of(rank)) if options.record else ""
        assignment.lacks = str(self._scratch / f"{rank}.lacks") if options.keep_going else ""
        assignment.evidence = str(self._scratch / f"{rank}.evidence") if options.evidence else ""
        theirs = []
        for wanted, ours, name in (
            (self.job.header.ranks > 1, self._hubs, "hub"),
            (options.stream, self.streams, "stream"),
        ):
            if wanted:
                near, far = Pipe()
                ours.append(stack.enter_context(near))
                theirs.append(far)
                setattr(assignment, name, far.fileno())
        orders = self._scratch / f"{rank}.json"
        orders.write_bytes(msgspec.json.encode(assignment))
        log = stack.enter_context(self._log(rank).open("wb")) if options.capture else None
        module, *arguments = options.entry
        command = Command(
            module,
            [str(orders), *arguments],
            self.job.folder,
            environment_for(self.job.header, rank, options.neighbours),
            log,
            reads_stdin=not (options.capture or rank),
            descriptors=[far.fileno() for far in theirs],
        )
        forked = options.forks.start(self.job, command) if options.forks else None
        self._processes.append(forked or FreshProcess(command))
        for far in theirs:
            far.close()

    def _close(self) -> None:
        self.stop()
        for process in self._processes:
            process.close()

    def recording_of(self, rank: int) -> Path:
        return self._scratch / f"{rank}.jsonl"

    def _log(self, rank: int) -> Path:
        return self._scratch / f"{rank}.log"

    def output_of(self, rank: int) -> str:
        return self._log(rank).read_text(errors="replace")

    def status(self) -> str:
        """The script, the device and how far the recording has come."""
        steps = re.findall(rb'"step":(\d+),', self._tail(0))
        step = f", step {int(steps[-1])}" if steps else ""
        return f"{self.job.header.script} on {self.job.header.device}{step}"

    def stop(self) -> None:
        for process in self._processes:
            process.stop()
        for process in self._processes:
            process.wait()

    def wait(self) -> Outcome:
        """Serve collective calls until every rank has ended, or until one fails."""
        if not self._hubs:
            return self._outcome_of(0)
        hub = Hub(len(self._hubs))
        for rank in serve(hub, self._hubs, lambda rank: self._processes[rank].has_ended()):
            if (outcome := self._outcome_of(rank)).status:
                waiting = "".join(
                    f"; rank {other} was waiting in {call}" for other, call in hub.waiting().items()
                )
                return outcome._replace(
                    problem=f"rank {rank} failed with exit status {outcome.status}{waiting}."
                )
        return Outcome(2, problem) if (problem := hub.problem()) else Outcome(0)

    def _outcome_of(self, rank: int) -> Outcome:
        status = self._processes[rank].wait()
        lines = self.output_of(rank).splitlines() if status and self._options.capture else []
        return Outcome(status, output="\n".join(lines[-_SHOWN_OUTPUT_LINES:]))

    def finish(self) -> None:
        """Wait, and raise if the job failed."""
        outcome = self.wait()
        if not outcome.status and self._options.record and not self._has_ended_recording():
            outcome = Outcome(
                2, "it ended before its recording did. Leave with sys.exit, not os._exit."
            )
        if not outcome.status and self._options.record and self._is_empty():
            outcome = Outcome(2, EMPTY)
        if outcome.status:
            self.stop()
            if shortage := shortage_in(self._scratch, outcome.output):
                outcome = Outcome(2, f"it could not write a file: {os.strerror(shortage)}.")
            problem = outcome.problem or f"it exited with status {outcome.status}."
            script, device = self.job.header.script, self.job.header.device
            raise InputError(f"{script} failed on {device}: {problem}\n{outcome.output}".rstrip())

    def _is_empty(self) -> bool:
        if self.job.is_nested or not self.job.header.covers:
            return False
        parts = map(self.recording_of, range(self.job.header.ranks))
        return not any(line.op for part in parts for _, line in read_events(part))

    def _has_ended_recording(self) -> bool:
        return all(b'{"end":' in self._tail(rank) for rank in range(self.job.header.ranks))

    def _tail(self, rank: int) -> bytes:
        try:
            with self.recording_of(rank).open("rb") as file:
                file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
                return file.read()
        except OSError:
            return b""

    def recording(self) -> Path:
        """The finished job's events: the first rank's, then the next one's, and so on."""
        parts = [self.recording_of(rank) for rank in range(self.job.header.ranks)]
        borrowed = "".join(self._lines_in(".borrowed"))
        if len(parts) == 1 and not borrowed:
            return parts[0]
        whole = self._scratch / "all.jsonl"
        join(parts, whole, structs.replace(self.job.header, paddle_source=borrowed))
        return whole

    def notes(self) -> set[str]:
        return set(self._lines_in(".note"))

    def uncovered(self) -> set[str]:
        """The kinds of work that it did, and that its header does not cover."""
        return set(self._lines_in(".uncovered"))

    def lacks(self) -> list[str]:
        """What it kept going past, in the order that it was met."""
        return self._lines_in(".lacks")

    def _lines_in(self, suffix: str) -> list[str]:
        """Each once, rank after rank."""
        lines = (line for file in self.files(suffix) for line in file.read_text().splitlines())
        return list(dict.fromkeys(lines))

    def files(self, suffix: str) -> list[Path]:
        """What the processes have left beside their orders, by rank."""
        paths = (self._scratch / f"{rank}{suffix}" for rank in range(self.job.header.ranks))
        return [path for path in paths if path.exists()]


class Options(NamedTuple):
    capture: bool = True
    record: bool = False
    stream: bool = False
    #: A job that is recorded never does.
    keep_going: bool = False
    #: Count the ops by their evidence.
    evidence: bool = False
    #: How many jobs, this one included, share the machine's cores.
    neighbours: int = 1
    #: The module that each process runs, and what it is told after its orders.
    entry: tuple[str, ...] = (CHILD,)
    #: Where its processes may come from, more quickly than fresh ones.
    forks: Forks | None = None


@contextmanager
def launched(job: Job, options: Options) -> Iterator[Launch]:
    """On leaving the block, no process of the job is left and its files are gone."""
    with tempfile.TemporaryDirectory(prefix="simamp-") as scratch, ExitStack() as stack:
        yield Launch(job, Path(scratch), stack, options)
