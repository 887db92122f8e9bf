"""One run's events, a step at a time. A run that is ahead waits, so memory holds one step."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing.connection import Connection, wait
from typing import Any

from simamp.runner.job import Job
from simamp.runner.launch import Options, launched
from simamp.runner.stream import Sent


@contextmanager
def steps_of(job: Job) -> Iterator[Iterator[list[Sent]]]:
    with ThreadPoolExecutor(1) as pool, launched(job, Options(stream=True, neighbours=2)) as launch:
        finished = pool.submit(launch.finish)

        def steps() -> Iterator[list[Sent]]:
            yield from _by_step(launch.streams)
            finished.result()

        yield steps()


def _by_step(streams: list[Connection]) -> Iterator[list[Sent]]:
    received: dict[Any, list[Sent]] = {stream: [] for stream in streams}
    ended: set[Any] = set()
    step = 0
    while len(ended) < len(streams) or any(received.values()):
        while behind := [
            stream
            for stream, events in received.items()
            if stream not in ended and not (events and events[-1].event.key.step > step)
        ]:
            ready: list[Any] = wait(behind)
            for stream in ready:
                try:
                    received[stream].append(stream.recv())
                except (EOFError, OSError):
                    ended.add(stream)
        yield [
            sent for events in received.values() for sent in events if sent.event.key.step <= step
        ]
        received = {
            stream: [sent for sent in events if sent.event.key.step > step]
            for stream, events in received.items()
        }
        step += 1
