"""`core.Generator`: seeding the Machine's random stream, and setting its states aside."""

from simamp.arithmetic.random import Stream
from simamp.framework.runtime import current_machine


class _RegisteredStreams:
    """Streams set aside under an index. The one at `current` is the Machine's own."""

    def __init__(self) -> None:
        self.streams, self.current = [current_machine().stream], 0


class Generator:
    """The Machine has one random stream, whichever device's generator is asked for."""

    def manual_seed(self, seed: int) -> "Generator":
        current_machine().stream = Stream(int(seed), 0)
        return self

    def initial_seed(self) -> int:
        return current_machine().stream.seed

    def get_state(self) -> tuple[int, int]:
        seed, draw = current_machine().stream
        return seed, draw

    def set_state(self, state: tuple[int, int]) -> None:
        current_machine().stream = Stream(*map(int, state))

    def get_state_index(self) -> int:
        return current_machine().state(_RegisteredStreams).current

    def set_state_index(self, index: int) -> None:
        machine = current_machine()
        registered = machine.state(_RegisteredStreams)
        registered.streams[registered.current] = machine.stream
        machine.stream, registered.current = registered.streams[index], index

    def register_state_index(self, state: tuple[int, int]) -> int:
        streams = current_machine().state(_RegisteredStreams).streams
        streams.append(Stream(*map(int, state)))
        self.set_state_index(len(streams) - 1)
        return len(streams) - 1
