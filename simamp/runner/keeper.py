"""Stands between simamp and a script's process, and ends all that the script leaves running.

On Linux it adopts the script's orphans, daemons included, so the script can stay in the terminal's
process group, where stdin, Ctrl-C and Ctrl-Z reach it. Elsewhere it relies on a group of the
script's own, which a script that reads the terminal cannot have.

Before a fresh process it is run as a file, without site-packages, to start at once:
`keeper.py PARENT_PID DESCRIPTORS_TO_HAND_ON COMMAND...`
"""

import ctypes
import os
import select
import signal
import sys
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER = 36
_SECONDS_BETWEEN_LOOKS = 0.2


def main(parent: str, descriptors: str, *command: str) -> int:
    keeper = Keeper(int(parent))
    if keeper.adopts or os.isatty(0):
        script = os.posix_spawn(command[0], command, os.environ)
    else:
        script = os.posix_spawn(command[0], command, os.environ, setpgroup=0)
    for descriptor in descriptors.split():
        os.close(int(descriptor))
    return keeper.keep(script)


class Keeper:
    """Made before the script starts. It stops that on SIGTERM, or when `parent` dies.

    Or when a lifeline can be read, as a socket can once its other end is closed.
    """

    def __init__(self, parent: int, *lifelines: int) -> None:
        self._parent, self._lifelines = parent, lifelines
        # Signals end this process no longer, and their numbers arrive on the pipe.
        self._signals, writer = os.pipe()
        os.set_blocking(writer, False)
        signal.set_wakeup_fd(writer)
        from_terminal = (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP)
        # One that is ignored, as under nohup, must stay so for the script.
        heeded = [number for number in from_terminal if signal.getsignal(number) != signal.SIG_IGN]
        self._handlers = {
            number: signal.signal(number, lambda *_: None)
            for number in (signal.SIGCHLD, signal.SIGTERM, *heeded)
        }
        self.adopts = sys.platform == "linux" and _adopt_orphans()

    def step_aside(self) -> None:
        """In a forked copy that is to be the script."""
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        os.close(signal.set_wakeup_fd(-1))
        os.close(self._signals)
        if not self.adopts:
            os.setpgid(0, 0)

    def keep(self, script: int) -> int:
        """The script's exit status, once nothing of it is left."""
        status = self._wait(script)
        if status is None:
            os.kill(script, signal.SIGKILL)
            status = os.waitpid(script, 0)[1]
        with suppress(OSError):
            os.killpg(script, signal.SIGKILL)
        if self.adopts:
            _end_orphans()
        code = os.waitstatus_to_exitcode(status)
        return code if code >= 0 else 128 - code

    def _wait(self, script: int) -> int | None:
        """The script's wait status, or None if simamp has died or wants it stopped."""
        watched = [self._signals, *self._lifelines]
        while os.getppid() == self._parent:
            ended, status = os.waitpid(-1, os.WNOHANG)
            if ended == script:
                return status
            if ended or not (ready := select.select(watched, [], [], _SECONDS_BETWEEN_LOOKS)[0]):
                continue
            if ready != [self._signals] or signal.SIGTERM in os.read(self._signals, 256):
                break
        return None


def _adopt_orphans() -> bool:
    return os.path.isdir("/proc/self") and not ctypes.CDLL(None).prctl(
        _PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0))
    )


def _end_orphans() -> None:
    """Each one's children pass to this process in turn. Another user's are left alone."""
    with suppress(ChildProcessError):
        os.waitpid(-1, os.WNOHANG)  # Raises if there is none, which spares the search.
        while killed := [pid for pid in _children() if _kill(pid)]:
            for pid in killed:
                os.waitpid(pid, 0)


def _children() -> list[int]:
    children = []
    for name in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
            if int(file.read().rpartition(b")")[2].split()[1]) == os.getpid():
                children.append(int(name))
    return children


def _kill(pid: int) -> bool:
    try:
        os.kill(pid, signal.SIGKILL)
    except PermissionError:
        return False
    return True


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
