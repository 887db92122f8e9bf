"""Pairing up the ranks' calls. No process, pipe or clock is involved.

What a rank receives depends only on the order of each rank's own calls. So does the problem
that is reported, once no rank can go on.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

from simamp.engine.link import Call, Lane, Parcels

#: A lane, and how many calls each of its ranks has made there before.
Slot = tuple[Lane, int]


class Hub:
    def __init__(self, ranks: int) -> None:
        self.ranks = range(ranks)
        self.ended: set[int] = set()
        self._turns: Counter[tuple[int, Lane]] = Counter()
        self._issued = [0] * ranks
        #: The slot of each rank's ticket, and the calls in it, until they are complete and agree.
        self._slots: dict[tuple[int, int], Slot] = {}
        self._open: defaultdict[Slot, dict[int, tuple[int, Call]]] = defaultdict(dict)
        self._arrived: dict[tuple[int, int], Parcels] = {}
        self._awaited: dict[int, int] = {}

    def post(self, rank: int, call: Call) -> None:
        ticket, slot = self._issued[rank], (call.lane, self._turns[rank, call.lane])
        self._issued[rank] += 1
        self._turns[rank, call.lane] += 1
        self._slots[rank, ticket], self._open[slot][rank] = slot, (ticket, call)
        if len(self._open[slot]) == len(call.lane.ranks) and _agree(calls := self._calls(slot)):
            for member, (its_ticket, _) in self._open.pop(slot).items():
                del self._slots[member, its_ticket]
                self._arrived[member, its_ticket] = _addressed_to(member, calls)

    def wait(self, rank: int, ticket: int) -> None:
        self._awaited[rank] = ticket

    def end(self, rank: int) -> None:
        self.ended.add(rank)
        self._awaited.pop(rank, None)

    def deliveries(self) -> Iterator[tuple[int, Parcels]]:
        """The ranks whose wait is over, each with what is addressed to it."""
        for rank, ticket in list(self._awaited.items()):
            if (rank, ticket) in self._arrived:
                del self._awaited[rank]
                yield rank, self._arrived.pop((rank, ticket))

    def waiting(self) -> dict[int, str]:
        """The call in which each blocked rank is."""
        return {rank: self._open[slot][rank][1].text for rank, slot in self._blocked().items()}

    @property
    def is_still(self) -> bool:
        """No rank can go on."""
        return len(self._blocked()) + len(self.ended) == len(self.ranks)

    def problem(self) -> str | None:
        """Why the run cannot end well, whatever the ranks that still run may do."""
        return self._mismatch() or self._deadlock()

    def _calls(self, slot: Slot) -> dict[int, Call]:
        return {rank: call for rank, (_, call) in sorted(self._open[slot].items())}

    def _blocked(self) -> dict[int, Slot]:
        waits = sorted(self._awaited.items())
        return {wait[0]: self._slots[wait] for wait in waits if wait in self._slots}

    def _absent(self, slot: Slot) -> list[int]:
        return [rank for rank in slot[0].ranks if rank not in self._open[slot]]

    def _mismatch(self) -> str | None:
        for slot in sorted(self._open):
            calls, gone = self._calls(slot), self.ended.intersection(self._absent(slot))
            if gone or not _agree(calls):
                doings = {rank: f"called {call.text}" for rank, call in calls.items()}
                doings |= dict.fromkeys(gone, "ended")
                told = ", but ".join(f"rank {rank} {doings[rank]}" for rank in sorted(doings))
                rule = (
                    "Every send needs a recv of the same dtype and size."
                    if slot[0].is_one_way
                    else "Every rank must make the same collective calls."
                )
                return f"the ranks disagree: {told}. {rule}"
        return None

    def _deadlock(self) -> str | None:
        stuck = {rank: self._absent(slot) for rank, slot in self._blocked().items()}
        while free := [rank for rank, absent in stuck.items() if stuck.keys().isdisjoint(absent)]:
            del stuck[free[0]]
        calls = self.waiting()
        told = "; ".join(
            f"rank {rank} called {calls[rank]}, and waits for {_named(absent)}"
            for rank, absent in stuck.items()
        )
        return f"the ranks are in a deadlock: {told}." if stuck else None


def _addressed_to(rank: int, calls: dict[int, Call]) -> Parcels:
    return {sender: call.parcels[rank] for sender, call in calls.items() if rank in call.parcels}


def _agree(calls: dict[int, Call]) -> bool:
    first = next(iter(calls.values()))
    return all(call.terms == first.terms for call in calls.values()) and all(
        parcel.size == call.expects.get(sender, parcel.size)
        for rank, call in calls.items()
        if call.expects
        for sender, parcel in _addressed_to(rank, calls).items()
    )


def _named(ranks: list[int]) -> str:
    return f"rank{'s' * (len(ranks) > 1)} {', '.join(map(str, ranks))}"
