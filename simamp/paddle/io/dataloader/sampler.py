"""Samplers. Shuffling draws from the Machine's stream, so it follows `paddle.seed`."""

from collections.abc import Iterator
from typing import Any

from simamp.framework.lacking import refuse
from simamp.framework.runtime import current_machine

__all__ = ["RandomSampler", "Sampler", "SequenceSampler"]


class Sampler:
    def __init__(self, data_source: Any = None) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[Any]:
        raise NotImplementedError


class SequenceSampler(Sampler):
    def __init__(self, data_source: Any) -> None:
        super().__init__(data_source)

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler):
    def __init__(
        self,
        data_source: Any,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Any = None,
    ) -> None:
        refuse("io.RandomSampler", generator=generator)
        super().__init__(data_source)
        self.replacement, self.num_samples = replacement, num_samples or len(data_source)

    def __iter__(self) -> Iterator[int]:
        stream, size = current_machine().draw(), len(self.data_source)
        order = (
            stream.integers([len(self)], 0, size) if self.replacement else stream.permutation(size)
        )
        return iter(order[: len(self)].tolist())

    def __len__(self) -> int:
        return self.num_samples
