"""Lines as threads produce them, and their lasting order."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import msgspec

from simamp.engine.strands import Position, Strand
from simamp.golden.format import Line, encode

_decode = msgspec.json.Decoder(Line).decode


class Spool:
    """It keeps them on disk, unbuffered, so that a forked process has nothing left to flush."""

    def __init__(self, path: Path, owner: Strand) -> None:
        self._path, self._owner = path, owner
        self._file = path.open("wb", buffering=0)
        #: Who wrote each stretch of lines, from where, and how many.
        self._stretches: list[tuple[Strand, Position]] = []
        self._lengths: list[int] = []
        self.authors: set[Strand] = set()
        self.count = 0

    def add(self, line: Line, strand: Strand) -> None:
        self._file.write(encode(line) + b"\n")
        self.count += 1
        if self._stretches and self._stretches[-1] == (strand, strand.position):
            self._lengths[-1] += 1
        else:
            self._stretches.append((strand, strand.position))
            self._lengths.append(1)
            self.authors.add(strand)

    def close(self) -> None:
        self._file.close()

    def lines(self) -> Iterator[Line]:
        """As if each thread had run to its end when it was started, and each warning once."""
        warned = set()
        for line in self._ordered():
            if line.warning:
                if (line.rank, line.warning) in warned:
                    continue
                warned.add((line.rank, line.warning))
            yield line

    def _ordered(self) -> Iterator[Line]:
        with self._path.open("rb") as file:
            if self.authors <= {self._owner}:
                yield from map(_decode, file)
                return
            parts: dict[tuple[Position, object], list[bytes]] = defaultdict(list)
            for (strand, position), length in zip(self._stretches, self._lengths, strict=True):
                texts = list(itertools.islice(file, length))
                if strand.is_daemon and not strand.is_joined:
                    # Nothing says how far a loader has read ahead. Ops show the inputs in use.
                    texts = [text for text in texts if not _decode(text).input]
                crew = strand.crew
                if strand is not self._owner and crew is not None and crew.size > 1:
                    parts[crew.position, crew] += texts
                else:
                    parts[position, strand] += texts
        numbers: dict[object, int] = {self._owner: 0}
        for (_, author), texts in sorted(parts.items(), key=lambda part: part[0][0]):
            for text in texts if isinstance(author, Strand) else sorted(texts):
                line = _decode(text)
                line.thread = numbers.setdefault(author, len(numbers)) or line.thread
                yield line
