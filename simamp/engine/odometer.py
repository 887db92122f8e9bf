"""How much this process has computed, on any Machine and whether or not anything listened."""

from simamp.engine.strands import here


class _Odometer:
    """Only a change in a reading means anything: that the code in between made tensors."""

    reading = 0
    #: The part of it that was not inside `unrecorded`.
    recordable = 0

    def advance(self) -> None:
        self.reading += 1
        self.recordable += not here.strand.is_unrecorded


ODOMETER = _Odometer()
