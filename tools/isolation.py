"""What the surveys share: one fork for each case, no network, and results that outlive a run."""

import json
import os
import resource
import signal
import sys
import time
import traceback
from contextlib import contextmanager


@contextmanager
def simulating(device):
    """Inside, `import paddle` gives simamp's."""
    import simamp
    from simamp.loading.alias import paddle_alias

    with simamp.simulate(device), paddle_alias():
        yield


def go_offline():
    def refuse(event, arguments):
        if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname"):
            raise ConnectionRefusedError("the survey downloads nothing")

    sys.addaudithook(refuse)


def described(error):
    """The error in a line, and where it was raised."""
    frames = traceback.extract_tb(error.__traceback__)[-6:]
    return {
        "error": " ".join(f"{type(error).__name__}: {error}".split())[:300],
        "where": [f"{frame.filename}:{frame.lineno}" for frame in frames],
    }


def forked(work, result, seconds):
    """Write the dictionary that `work` gives to `result`, or else how it failed."""
    result.unlink(missing_ok=True)
    result.parent.mkdir(parents=True, exist_ok=True)
    if not (child := os.fork()):
        try:
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds + 5))
            for stream in range(3):
                os.dup2(os.open(os.devnull, os.O_RDWR), stream)
            try:
                found = work()
            except BaseException as error:
                found = described(error)
            result.write_text(json.dumps(found | {"seconds": round(time.process_time(), 1)}))
        finally:
            os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if not result.exists():
        is_slow = status == -signal.SIGXCPU
        error = f"took over {seconds} s" if is_slow else f"died with status {status}"
        result.write_text(json.dumps({"error": error, "is_slow": is_slow}))
    return read(result)


def read(result):
    return json.loads(result.read_text()) if result.exists() else None
