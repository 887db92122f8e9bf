"""Processes for many jobs, copied from interpreters that have already imported simamp.

This process never forks, since it has threads. It asks a `fork_server`, which runs no script
itself, so no run sees anything of an earlier one.
"""

import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple, Self

from simamp.loading.source import Choice
from simamp.runner.environment import environment_for
from simamp.runner.job import Job
from simamp.runner.processes import CHILD, Command, Process

#: Each holds an interpreter's memory until the last job has ended.
_MOST_SERVERS = 6


class _Setting(NamedTuple):
    """All that an interpreter has settled by the time that it has imported simamp."""

    folder: str
    environment: frozenset[tuple[str, str]]
    source: Choice

    @classmethod
    def of(cls, job: Job, environment: Mapping[str, str]) -> Self:
        return cls(job.folder, frozenset(environment.items()), job.source)


def may_fork() -> bool:
    """On macOS, the system's libraries do not survive a fork."""
    is_wanted = os.environ.get("SIMAMP_FORK", "").strip().lower() not in ("0", "false")
    return is_wanted and sys.platform == "linux"


class Forks:
    """A server for each setting that some of the jobs share. Each starts when first asked."""

    def __init__(self, jobs: Iterable[Job], neighbours: int) -> None:
        uses = Counter(
            _Setting.of(job, environment_for(job.header, rank, neighbours))
            for job in (jobs if may_fork() else ())
            for rank in range(job.header.ranks)
        )
        shared = (setting for setting, count in uses.most_common(_MOST_SERVERS) if count > 1)
        self._servers = {setting: _Server(setting) for setting in shared}

    def start(self, job: Job, command: Command) -> Process | None:
        """None if the command needs a fresh process."""
        server = self._servers.get(_Setting.of(job, command.environment))
        if server is None or command.module != CHILD or command.log is None or command.reads_stdin:
            return None
        return server.fork(command, command.log.fileno())

    def close(self) -> None:
        """Only after the processes have been closed."""
        for server in self._servers.values():
            server.close()


class _Server:
    def __init__(self, setting: _Setting) -> None:
        self._setting, self._lock = setting, threading.Lock()
        self._started: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def fork(self, command: Command, log: int) -> Process | None:
        """None if the server has failed. A fresh process then works, or can tell why not."""
        request = json.dumps([command.arguments, command.descriptors]).encode()
        lifeline, far = socket.socketpair()
        with suppress(OSError):
            with far:
                handed_on = [far.fileno(), log, *command.descriptors]
                socket.send_fds(self._requests(), [request], handed_on)
            if keeper := lifeline.recv(4, socket.MSG_WAITALL):
                return _ForkedProcess(int.from_bytes(keeper), lifeline)
        lifeline.close()
        return None

    def _requests(self) -> socket.socket:
        with self._lock:
            self._started = self._started or self._start()
            return self._started[1]

    def _start(self) -> tuple[subprocess.Popen[bytes], socket.socket]:
        requests, far = socket.socketpair(type=socket.SOCK_SEQPACKET)
        # Under any other choice, the child has to make the first import of it.
        modules = ["simamp.paddle"] if self._setting.source == Choice() else []
        server = [sys.executable, "-P", "-m", "simamp.runner.fork_server"]
        with far:
            process = subprocess.Popen(
                [*server, str(far.fileno()), *modules],
                cwd=self._setting.folder,
                env=dict(self._setting.environment),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[far.fileno()],
            )
        return process, requests

    def close(self) -> None:
        if self._started:
            process, requests = self._started
            requests.close()
            process.send_signal(signal.SIGCONT)  # In case it was suspended.
            process.wait()


class _ForkedProcess:
    """Its keeper sends the exit status on the lifeline, and stops it when this end falls silent."""

    def __init__(self, keeper: int, lifeline: socket.socket) -> None:
        self._keeper, self._lifeline, self._lock = keeper, lifeline, threading.Lock()
        self._status: int | None = None

    def has_ended(self) -> bool:
        poll = select.poll()
        poll.register(self._lifeline, select.POLLIN)
        return bool(poll.poll(0))

    def wait(self) -> int:
        with self._lock:
            if self._status is None:
                told = self._lifeline.recv(1)
                self._status = told[0] if told else 128 + signal.SIGKILL
            return self._status

    def stop(self) -> None:
        if self._status is None:
            with suppress(OSError):  # It has just ended.
                self._lifeline.shutdown(socket.SHUT_WR)
                os.kill(self._keeper, signal.SIGCONT)  # In case it was suspended.

    def close(self) -> None:
        self.stop()
        self.wait()
        self._lifeline.close()
