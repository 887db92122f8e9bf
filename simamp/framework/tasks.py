"""Calls among ranks that are under way.

A call takes its inputs when it is made, and gives its results at a point that the program
itself fixes. When they really arrived never shows.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from functools import cache

from simamp.arithmetic.formats import Array
from simamp.engine.link import Call, Lane, Parcels
from simamp.engine.tensor import Storage
from simamp.framework.lacking import lacks
from simamp.framework.runtime import current_machine, is_static
from simamp.framework.tensor import Tensor


class Traffic:
    def __init__(self) -> None:
        #: A rank's unfinished tasks, oldest first.
        self.lanes: defaultdict[Lane, deque[Task]] = defaultdict(deque)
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
        machine = self._machine = current_machine()
        self._traffic, self._key, self._lane = machine.state(Traffic), machine.key, call.lane
        self._finish: Callable[[Parcels], object] | None = finish
        self._storages = [x._storage for x in targets]
        self._is_sync = self._was_polled = False
        parcels, rank = dict(call.parcels), machine.key.rank
        self._own = {rank: parcels.pop(rank)} if rank in parcels else {}
        self._link = machine.link if len(call.lane.ranks) > 1 else None
        if self._link is not None:
            self._ticket = self._link.post(call._replace(parcels=parcels))
        elif len(call.lane.ranks) > 1:
            lacks("calls among ranks on a machine other than the one that `--ranks` started")
        self._traffic.lanes[call.lane].append(self)
        self._batch = self._traffic.batch if self._traffic.depth else None
        if self._batch is not None:
            self._batch.append(self)

    def wait(self, timeout: object = None) -> bool:
        """Finishes its whole batch. While that is still open, this is put off until it closes."""
        if self._batch is self._traffic.batch:
            self._is_sync = True
        else:
            for task in self._batch or [self]:
                task._settle()
        return True

    def synchronize(self) -> None:
        self.wait()

    def is_completed(self) -> bool:
        """An unfinished task says no once. Asked again it waits, so that a polling loop ends."""
        if self._was_polled:
            self.wait()
        self._was_polled = True
        return self._finish is None

    def is_sync(self) -> bool:
        return self._is_sync

    def blocking(self, sync_op: bool) -> "Task":
        self._is_sync = sync_op
        if sync_op:
            self.wait()
        if self._finish is not None and not self._lane.is_one_way:
            for storage in self._storages:
                _Awaiting.hold(storage, self)
        return self

    def _settle(self) -> None:
        """After the earlier tasks of its lane, as on a stream."""
        while self._finish is not None:
            self._traffic.lanes[self._lane].popleft()._collect()

    def _collect(self) -> None:
        finish, own, storages = self._finish, self._own, self._storages
        self._finish, self._own, self._storages = None, {}, []
        assert finish is not None
        came = {} if self._link is None else self._link.collect(self._ticket)
        for storage in storages:
            if isinstance(storage, _Awaiting) and storage.task is self:
                storage.let_go()
        with self._machine.scope(phase=self._key.phase, layer=self._key.layer):
            finish(came | own)


class _Awaiting(Storage):
    """What a storage turns into until a collective has filled it. Using its values waits."""

    task: Task
    _before: tuple[type[Storage], Array]

    @staticmethod
    def hold(storage: Storage, task: Task) -> None:
        if isinstance(storage, _Awaiting) and storage.task is not task:
            storage.task._settle()
        if not isinstance(storage, _Awaiting):
            vars(storage).update(task=task, _before=(type(storage), storage.outline))
            storage.__class__ = _awaiting(type(storage))  # type: ignore[arg-type]

    def let_go(self) -> None:
        self.__class__ = self._before[0]  # type: ignore[assignment]
        del self.task, self._before

    @property
    def outline(self) -> Array:
        return self._before[1]

    @property
    def array(self) -> Array:
        self.task._settle()
        return self.array

    @array.setter
    def array(self, array: Array) -> None:
        self.task._settle()
        self.array = array


@cache
def _awaiting(kind: type[Storage]) -> type[Storage]:
    return _Awaiting if kind is Storage else type(kind.__name__, (_Awaiting, kind), {})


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
    lanes = current_machine().state(Traffic).lanes
    for task in [task for lane in lanes if group in (None, lane.group) for task in lanes[lane]]:
        if writing_to is None or writing_to._storage in task._storages:
            task.wait()
