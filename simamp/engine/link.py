"""How a rank talks to the others: it posts calls, and later collects what each one brought."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from simamp.arithmetic.formats import Array

#: Arrays by the rank that they go to, or come from.
Parcels = dict[int, Array]


class Lane(NamedTuple):
    """The calls on a lane pair up in order: each rank's first with the others' first, and so on."""

    group: int
    #: A group's members; or a sender and then its receiver.
    ranks: tuple[int, ...]
    is_one_way: bool = False


class Call(NamedTuple):
    lane: Lane
    #: How messages name it.
    text: str
    #: What the calls that pair up must agree on.
    terms: object
    parcels: Parcels
    #: How many elements must come from each rank, where the terms do not settle that.
    expects: Mapping[int, int] = {}


class Link(Protocol):
    def post(self, call: Call) -> int:
        """Gives a ticket at once. A rank's tickets count up from 0."""

    def collect(self, ticket: int) -> Parcels:
        """Waits until every rank on the call's lane has made its own."""
