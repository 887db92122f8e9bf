"""Running a script as ranks of real Paddle, on CPUs that talk over loopback."""

import os
import socket
import subprocess
import sys
from contextlib import ExitStack


def run_on_gloo(script, ranks, args=(), timeout=60):
    """What each rank printed."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    endpoints = [f"127.0.0.1:{port + rank}" for rank in range(ranks)]
    shared = os.environ | {
        "GLOO_SOCKET_IFNAME": "lo",
        "OMP_NUM_THREADS": "1",
        "PADDLE_DISTRI_BACKEND": "gloo",
        "PADDLE_MASTER": endpoints[0],
        "PADDLE_TRAINERS_NUM": str(ranks),
        "PADDLE_TRAINER_ENDPOINTS": ",".join(endpoints),
    }
    with ExitStack() as stack:
        processes = []
        for rank, endpoint in enumerate(endpoints):
            own = {"PADDLE_TRAINER_ID": str(rank), "PADDLE_CURRENT_ENDPOINT": endpoint}
            command = [sys.executable, "-P", str(script), *args]
            process = subprocess.Popen(command, env=shared | own, stdout=subprocess.PIPE, text=True)
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        outputs = [process.communicate(timeout=timeout)[0] for process in processes]
    assert [process.returncode for process in processes] == [0] * ranks
    return outputs
