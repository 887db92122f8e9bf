"""Samplers. Shuffling draws from the Machine's stream, so it follows `paddle.seed`."""

import itertools
from collections.abc import Iterable, Iterator, Sized
from types import GenericAlias

from simamp.framework.runtime import current_machine

__all__ = ["RandomSampler", "Sampler", "SequenceSampler"]


class Sampler:
    __class_getitem__ = classmethod(GenericAlias)  # type: ignore[var-annotated]

    def __init__(self, data_source: Sized | None = None) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[object]:
        raise NotImplementedError


class SequenceSampler(Sampler):
    data_source: Sized

    def __init__(self, data_source: Sized) -> None:
        super().__init__(data_source)

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler):
    data_source: Sized

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Iterable[int] | None = None,
    ) -> None:
        super().__init__(data_source)
        self.replacement, self.generator = replacement, generator
        self.num_samples = num_samples or len(data_source)

    def __iter__(self) -> Iterator[int]:
        if self.generator is not None:
            return itertools.islice(self.generator, len(self))
        stream, size = current_machine().draw(), len(self.data_source)
        order = (
            stream.integers([len(self)], 0, size) if self.replacement else stream.permutation(size)
        )
        return iter(order[: len(self)].tolist())

    def __len__(self) -> int:
        return self.num_samples
