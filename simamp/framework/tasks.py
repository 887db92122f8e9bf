"""Calls among ranks that are under way.

A call takes its inputs when it is made, and gives its results at a point that the program
itself fixes. When they really arrived never shows.
"""

from collections.abc import Callable, Iterable

from simamp.engine.link import Call, Parcels
from simamp.framework.lacking import lacks
from simamp.framework.runtime import current_machine, is_static
from simamp.framework.tensor import Tensor


class Traffic:
    """A rank's unfinished tasks, oldest first."""

    def __init__(self) -> None:
        self.tasks: list[Task] = []
        #: The tasks of the open batch, and how many times it has been opened.
        self.batch: list[Task] = []
        self.depth = 0


class Task:
    """One call. `finish` gets what came from each rank, and writes to `targets`."""

    def __init__(
        self, call: Call, finish: Callable[[Parcels], object], targets: Iterable[Tensor] = ()
    ) -> None:
        if is_static():
            lacks("collective calls in static programs")
        machine = current_machine()
        self._traffic, self._key = machine.state(Traffic), machine.key
        self._lane, self._finish, self._targets = call.lane, finish, list(targets)
        self._is_sync = self._was_polled = False
        self._batch = [self]
        parcels = dict(call.parcels)
        rank = machine.key.rank
        self._own = {rank: parcels.pop(rank)} if rank in parcels else {}
        self._ticket = None
        if len(call.lane.ranks) > 1:
            assert machine.link, "Ranks are started by `simamp run --ranks`."
            self._ticket = machine.link.post(call._replace(parcels=parcels))
        self._traffic.tasks.append(self)
        if self._traffic.depth:
            self._batch = self._traffic.batch
            self._batch.append(self)

    def wait(self, timeout: object = None) -> bool:
        """Finishes its whole batch. While that is still open, this is put off until it closes."""
        if self._batch is self._traffic.batch:
            self._is_sync = True
        else:
            for task in self._batch:
                task._settle()
        return True

    def synchronize(self) -> None:
        self.wait()

    cpu_wait = synchronize

    def is_completed(self) -> bool:
        """An unfinished task says no once. Asked again it waits, so that a polling loop ends."""
        if self._was_polled:
            self.wait()
        self._was_polled = True
        return self not in self._traffic.tasks

    def is_sync(self) -> bool:
        return self._is_sync

    def blocking(self, sync_op: bool) -> "Task":
        if sync_op:
            self._is_sync = True
            self.wait()
        return self

    def _settle(self) -> None:
        """After the earlier tasks of its lane, as on a stream."""
        tasks = self._traffic.tasks
        while self in tasks:
            first = next(task for task in tasks if task._lane == self._lane)
            tasks.remove(first)
            first._collect()

    def _collect(self) -> None:
        machine = current_machine()
        came = (
            machine.link.collect(self._ticket) if machine.link and self._ticket is not None else {}
        )
        with machine.scope(phase=self._key.phase, layer=self._key.layer):
            self._finish(came | self._own)


def open_batch() -> None:
    current_machine().state(Traffic).depth += 1


def close_batch() -> None:
    traffic = current_machine().state(Traffic)
    if not traffic.depth:
        raise RuntimeError("(PreconditionNotMet) _end_coalescing came without _start_coalescing.")
    traffic.depth -= 1
    if not traffic.depth:
        batch, traffic.batch = traffic.batch, []
        if any(task._is_sync for task in batch):
            batch[0].wait()


def finish_tasks(writing_to: Tensor | None = None, group: int | None = None) -> None:
    """Wait for all tasks, or only for those that fill a tensor or belong to a group."""
    for task in list(current_machine().state(Traffic).tasks):
        fills = writing_to is None or any(x._storage is writing_to._storage for x in task._targets)
        if fills and group in (None, task._lane.group):
            task.wait()
