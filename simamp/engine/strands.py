"""Who started whom, and who waited for whom, among a program's threads.

A strand is a thread, or one task of a thread pool. Neither its position nor what it knows of the
others depends on timing, so recordings can be ordered by the one and races be found by the other.
"""

import functools
import queue
import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Any

#: Sorts as if each strand ran to its end at the moment that it was started.
Position = tuple[int, ...]
#: For each shared thing, how many of its uses are certain to have come before.
Knowledge = Mapping[Hashable, int]


@dataclass(eq=False)
class Crew:
    """Threads that run one function side by side. Timing may decide which gets which job."""

    position: Position
    size: int = 0
    unjoined: int = 0


@dataclass(eq=False)
class Family:
    """What became of all the strands that descend from one."""

    #: Those that are running, or that nobody has joined.
    threads: dict["Strand", threading.Thread] = field(default_factory=dict)
    #: Tasks of pools that are yet to end.
    tasks: set[Future[Any]] = field(default_factory=set)
    #: The exceptions that ended a strand, and that nobody has asked for.
    failures: dict["Strand", BaseException] = field(default_factory=dict)

    def first_failure(self) -> BaseException | None:
        failures = dict(self.failures)
        return failures[min(failures, key=lambda strand: strand.position)] if failures else None


@dataclass(eq=False)
class Strand:
    position: Position = (0,)
    family: Family | None = None
    #: Never changed in place, so it can be handed on without a copy.
    knows: Knowledge = field(default_factory=dict)
    is_unrecorded: bool = False
    is_daemon: bool = False
    is_joined: bool = False
    crew: Crew | None = None
    #: Called in the thread that has waited for this strand's end.
    when_joined: Callable[[], None] | None = None
    _crews: dict[Hashable, Crew] = field(default_factory=dict)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Strand":
        return self

    def branch(self) -> "Strand":
        """A new strand, placed between what this one has done and what it does next."""
        *path, last = self.position
        self.position = (*path, last + 1)
        # After every position that ends in `last`, and before those that end in the next.
        return Strand((*path, last, 0), self.family, self.knows, self.is_unrecorded)

    def enlist(self, member: "Strand", job: Hashable) -> None:
        self._crews = {each: crew for each, crew in self._crews.items() if crew.unjoined}
        member.crew = crew = self._crews.setdefault(job, Crew(member.position))
        crew.size += 1
        crew.unjoined += 1

    def learn(self, other: Knowledge) -> None:
        if news := {
            thing: uses for thing, uses in other.items() if uses > self.knows.get(thing, 0)
        }:
            self.knows = {**self.knows, **news}

    def join(self, ended: "Strand") -> None:
        self.learn(ended.knows)
        if ended.when_joined is not None:
            ended.when_joined()
        if ended.crew is not None and not ended.is_joined:
            ended.crew.unjoined -= 1
        ended.is_joined = True


#: Threads whose start went unseen. Nothing orders them.
_STRANGERS = Crew((-1,), size=2)


class _Here(threading.local):
    def __init__(self) -> None:
        is_main = threading.get_ident() == threading.main_thread().ident
        self.strand = Strand() if is_main else Strand((-1, 0), crew=_STRANGERS)


here = _Here()


@contextmanager
def unrecorded_here() -> Iterator[None]:
    strand = here.strand
    outer, strand.is_unrecorded = strand.is_unrecorded, True
    try:
        yield
    finally:
        strand.is_unrecorded = outer


@contextmanager
def founding() -> Iterator[Family]:
    """Gather the strands that the block starts, and those that they start."""
    strand, family = here.strand, Family()
    outer = strand.family, strand.knows, strand._crews
    strand.family, strand.knows, strand._crews = family, {}, {}
    try:
        yield family
    finally:
        strand.family, strand.knows, strand._crews = outer


#: Called in the starting thread. The new strand runs inside what it gives.
HandOver = Callable[[Strand], AbstractContextManager[object]]


@functools.cache
def follow_threads(hand_over: HandOver) -> None:
    """For the rest of the process. Python offers no hook for any of this."""
    _follow_starts(hand_over)
    _follow_pools(hand_over)
    _follow_signals()


def _around(owner: type, name: str) -> Callable[[Callable[..., Any]], None]:
    """Replace a method by the decorated function, which gets the original first."""

    def replace(wrapper: Callable[..., Any]) -> None:
        original = getattr(owner, name)

        @functools.wraps(original)
        def method(*args: Any, **kwargs: Any) -> Any:
            return wrapper(original, *args, **kwargs)

        setattr(owner, name, method)

    return replace


@contextmanager
def _being(strand: Strand) -> Iterator[None]:
    here.strand = strand
    try:
        yield
    except BaseException as error:
        is_clean_exit = isinstance(error, SystemExit) and not error.code
        if strand.family is not None and not is_clean_exit:
            strand.family.failures[strand] = error
        raise


def _follow_starts(hand_over: HandOver) -> None:
    @_around(threading.Thread, "start")
    def start(original: Callable[..., None], thread: Any) -> None:
        if hasattr(thread, "_simamp_strand"):
            return original(thread)
        strand = thread._simamp_strand = here.strand.branch()
        strand.is_daemon = thread.daemon
        here.strand.enlist(strand, _job_of(thread))
        run, inheritance = thread.run, hand_over(strand)

        def run_as_strand() -> None:
            del thread.run
            with _being(strand), inheritance:
                run()

        thread.run = run_as_strand
        if strand.family is not None:
            strand.family.threads[strand] = thread
        return original(thread)

    @_around(threading.Thread, "join")
    def join(original: Callable[..., None], thread: Any, *args: Any, **kwargs: Any) -> None:
        original(thread, *args, **kwargs)
        if (strand := getattr(thread, "_simamp_strand", None)) and not thread.is_alive():
            here.strand.join(strand)
            if strand.family is not None:
                strand.family.threads.pop(strand, None)


def _job_of(thread: Any) -> Hashable:
    function = getattr(thread, "_target", None) or thread.run
    while isinstance(function, functools.partial):
        function = function.func
    return id(getattr(function, "__code__", type(function)))


def _follow_pools(hand_over: HandOver) -> None:
    @_around(ThreadPoolExecutor, "submit")
    def submit(
        original: Callable[..., Any], pool: Any, task: Any, /, *args: Any, **kwargs: Any
    ) -> Future[Any]:
        strand = here.strand.branch()
        inheritance = hand_over(strand)

        def run_as_strand() -> Any:
            worker = here.strand
            if pool._max_workers == 1:  # Only then does each task wait for the one before.
                strand.learn(worker.knows)
            try:
                with _being(strand), inheritance:
                    return task(*args, **kwargs)
            finally:
                here.strand = worker
                worker.learn(strand.knows)

        future = original(pool, run_as_strand)
        future._simamp_strand = strand
        if strand.family is not None:
            strand.family.tasks.add(future)
            future.add_done_callback(strand.family.tasks.discard)
        return future

    def outcome(original: Callable[..., Any], future: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return original(future, *args, **kwargs)
        finally:
            if (strand := getattr(future, "_simamp_strand", None)) and future.done():
                here.strand.join(strand)
                if strand.family is not None:
                    strand.family.failures.pop(strand, None)

    _around(Future, "result")(outcome)
    _around(Future, "exception")(outcome)


def _follow_signals() -> None:
    """An item from a queue, or a set event, tells all that its sender knew."""

    @_around(queue.Queue, "_put")
    def put(original: Callable[..., None], line: Any, item: object) -> None:
        original(line, item)
        vars(line).setdefault("_simamp_known", deque()).append(here.strand.knows)

    @_around(queue.Queue, "_get")
    def get(original: Callable[..., object], line: Any) -> object:
        if known := vars(line).get("_simamp_known"):
            here.strand.learn(known.popleft())
        return original(line)

    @_around(threading.Event, "set")
    def set_(original: Callable[..., None], event: Any) -> None:
        event._simamp_known = here.strand.knows
        original(event)

    @_around(threading.Event, "wait")
    def wait(original: Callable[..., bool], event: Any, *args: Any, **kwargs: Any) -> bool:
        if is_set := original(event, *args, **kwargs):
            here.strand.learn(getattr(event, "_simamp_known", {}))
        return is_set
