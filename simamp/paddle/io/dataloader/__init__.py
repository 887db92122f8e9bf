"""Datasets and samplers."""

from simamp.paddle.io.dataloader.batch_sampler import BatchSampler, DistributedBatchSampler
from simamp.paddle.io.dataloader.dataset import Dataset, IterableDataset, Subset, TensorDataset
from simamp.paddle.io.dataloader.sampler import (
    RandomSampler,
    Sampler,
    SequenceSampler,
    WeightedRandomSampler,
)
from simamp.paddle.io.dataloader.worker import get_worker_info
