"""Samplers of whole batches."""

from collections.abc import Iterator, Sized
from typing import Any

import numpy as np

from simamp.arithmetic.random import Stream
from simamp.framework.batching import batches
from simamp.framework.checks import expect, expect_counts, expect_type
from simamp.framework.runtime import composition, current_machine
from simamp.paddle.io.dataloader.sampler import RandomSampler, Sampler, SequenceSampler

__all__ = ["BatchSampler", "DistributedBatchSampler"]


class BatchSampler(Sampler):
    #: How many batches are handed out as one, for gradient accumulation.
    _acc_steps = 1

    def __init__(
        self,
        dataset: Sized | None = None,
        sampler: Any = None,
        shuffle: bool = False,
        batch_size: int = 1,
        drop_last: bool = False,
    ) -> None:
        assert (dataset is None) != (sampler is None), "either dataset or sampler should be set"
        assert batch_size > 0, f"batch_size should be a positive integer, but got {batch_size}"
        expect(dataset is not None or not shuffle, "shuffle should be False when sampler is set")
        expect_type(bool, AssertionError, shuffle=shuffle or False, drop_last=drop_last)
        self.sampler = (
            sampler if dataset is None else (RandomSampler if shuffle else SequenceSampler)(dataset)
        )
        self.batch_size, self.shuffle, self.drop_last = batch_size, shuffle, drop_last

    def __iter__(self) -> Iterator[list[int]]:
        return batches(self.sampler, self.batch_size * self._acc_steps, self.drop_last)

    def __len__(self) -> int:
        return self._batches_in(len(self.sampler))

    def _batches_in(self, samples: int) -> int:
        size = self.batch_size * self._acc_steps
        return (samples + (0 if self.drop_last else size - 1)) // size


class DistributedBatchSampler(BatchSampler):
    """Deals whole batches to the ranks in turn, and shares out what is left evenly."""

    def __init__(
        self,
        dataset: Sized,
        batch_size: int,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = False,
        drop_last: bool = False,
    ) -> None:
        expect_counts(batch_size=batch_size)
        expect_type(bool, AssertionError, shuffle=shuffle, drop_last=drop_last)
        machine = current_machine()
        self.dataset, self.batch_size, self.shuffle, self.drop_last = (
            dataset,
            batch_size,
            shuffle,
            drop_last,
        )
        self.nranks, self.local_rank = (
            num_replicas or machine.ranks,
            machine.key.rank if rank is None else rank,
        )
        self.num_samples, self.epoch = -(-len(dataset) // self.nranks), 0
        self.total_size = self.num_samples * self.nranks

    def __len__(self) -> int:
        return self._batches_in(self.num_samples)

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __iter__(self) -> Iterator[list[int]]:
        indices = [index % len(self.dataset) for index in range(self.total_size)]
        if self.shuffle:  # By the epoch alone, so that all the ranks agree.
            source = (
                np.random.RandomState(self.epoch) if composition() >= 2 else Stream(self.epoch, -2)
            )
            indices = [indices[index] for index in source.permutation(len(indices))]
            self.epoch += 1
        own = []
        for dealt in batches(indices, self.batch_size * self.nranks, drop_last=False):
            share = len(dealt) // self.nranks
            own += dealt[self.local_rank * share : (self.local_rank + 1) * share]
        return batches(own, self.batch_size * self._acc_steps, self.drop_last)
