"""What a test starts from: a Machine, and the global generators that scripts draw from."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.random import mtrand

from simamp.device import Device
from simamp.engine.machine import Machine, running_in_all_threads


class Snapshot:
    def __init__(self, device: Device) -> None:
        self.device = device
        self._machine: Machine | None = None
        self._generators: tuple[Any, Any] | None = None

    @contextmanager
    def resumed(self, into: "Snapshot | None" = None) -> Iterator[Machine]:
        """Run the block on a copy of this, and keep what the block leaves in `into`."""
        outer, numpys = _generators(), mtrand.get_bit_generator()
        machine = Machine(self.device) if self._machine is None else self._machine.fork()
        # Seeding marks a generator for good, and shuffles outside the block would see that mark.
        mtrand.set_bit_generator(np.random.MT19937(0))
        np.random.seed(0)
        if self._generators is None:
            random.seed(0)
        else:
            _restore(self._generators)
        try:
            with running_in_all_threads(machine):
                yield machine
        finally:
            if into is not None:
                into._machine, into._generators = machine, _generators()
            mtrand.set_bit_generator(numpys)
            _restore(outer)


def _generators() -> tuple[Any, Any]:
    return random.getstate(), np.random.get_state()


def _restore(generators: tuple[Any, Any]) -> None:
    random.setstate(generators[0])
    np.random.set_state(generators[1])


def random_state() -> object:
    """A value that changes whenever a global generator is drawn from."""
    _, words, *rest = np.random.get_state()
    return random.getstate(), np.asarray(words).tobytes(), rest
