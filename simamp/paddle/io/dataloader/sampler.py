"""Samplers."""

import itertools
from collections.abc import Iterable, Iterator, Sized
from types import GenericAlias

import numpy as np

from simamp.arithmetic.formats import Array
from simamp.framework.checks import expect, expect_counts, expect_type
from simamp.framework.mismatch import paddle_rejects
from simamp.framework.runtime import composition, current_machine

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
        self._num_samples = num_samples
        expect_type(bool, replacement=replacement)
        expect(
            replacement or self.num_samples <= len(data_source),
            "num_samples should be smaller than or equal to length of data_source.",
            ValueError,
        )
        expect_counts(ValueError, num_samples=self.num_samples)

    @property
    def num_samples(self) -> int:
        return self._num_samples or len(self.data_source)

    @num_samples.setter
    def num_samples(self, count: int) -> None:
        paddle_rejects(AttributeError("property 'num_samples' has no setter"))
        self._num_samples = count

    def __iter__(self) -> Iterator[int]:
        if self.generator is not None:
            return itertools.islice(self.generator, len(self))
        return iter(self._order(len(self.data_source))[: len(self)].tolist())

    def _order(self, size: int) -> Array:
        """Paddle draws from numpy's global generator, whose numbers numpy never changes."""
        if composition() >= 2:
            if self.replacement:
                return np.random.randint(0, size, len(self))
            return np.random.permutation(size)
        stream = current_machine().draw()
        if self.replacement:
            return stream.integers([len(self)], 0, size)
        return stream.permutation(size)

    def __len__(self) -> int:
        return self.num_samples
