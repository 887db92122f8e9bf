"""Samplers."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence, Sized
from types import GenericAlias

import numpy as np

from simamp.arithmetic.formats import Array
from simamp.framework.checks import expect, expect_counts, expect_type
from simamp.framework.mismatch import paddle_rejects
from simamp.framework.runtime import composition, current_machine
from simamp.framework.shuffling import shuffler
from simamp.framework.tensor import Tensor

__all__ = ["RandomSampler", "Sampler", "SequenceSampler", "WeightedRandomSampler"]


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
        if composition() >= 2:
            if self.replacement:
                return shuffler().randint(0, size, len(self))
            return shuffler().permutation(size)
        stream = current_machine().draw()
        if self.replacement:
            return stream.integers([len(self)], 0, size)
        return stream.permutation(size)

    def __len__(self) -> int:
        return self.num_samples


class WeightedRandomSampler(Sampler):
    """Draws `num_samples` indices for each row of the weights."""

    def __init__(
        self, weights: Array | Tensor | Sequence[float], num_samples: int, replacement: bool = True
    ) -> None:
        expect_counts(ValueError, num_samples=num_samples)
        expect_type(bool, ValueError, replacement=replacement)
        self.weights, self.num_samples, self.replacement = weights, num_samples, replacement

    def __iter__(self) -> Iterator[int]:
        expect_type(np.ndarray | Tensor | list | tuple, AssertionError, weights=self.weights)
        rows, count = np.atleast_2d(np.asarray(self.weights)), self.num_samples
        expect(rows.ndim == 2, "weights should be a 1-D or 2-D array")
        expect(np.all((rows >= 0) & (rows < np.inf)), "weights should be finite and not negative")
        least = 1 if self.replacement else count
        expect(np.all(np.sum(rows > 0, 1) >= least), f"weights need {least} positive values a row")
        choice = shuffler().choice
        drawn = [choice(len(row), count, self.replacement, row / row.sum()) for row in rows]
        return iter(np.concatenate(drawn).tolist())

    def __len__(self) -> int:
        return self.num_samples * math.prod(np.shape(self.weights)[:-1])
