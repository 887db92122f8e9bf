"""Datasets, samplers and the data loader."""

from simamp.paddle.io.dataset import Dataset, IterableDataset, Subset, TensorDataset
from simamp.paddle.io.loader import DataLoader, get_worker_info
from simamp.paddle.io.sampler import (
    BatchSampler,
    DistributedBatchSampler,
    RandomSampler,
    Sampler,
    SequenceSampler,
)

__all__ = [
    "BatchSampler", "DataLoader", "Dataset", "DistributedBatchSampler", "IterableDataset",
    "RandomSampler", "Sampler", "SequenceSampler", "Subset", "TensorDataset",
    "get_worker_info",
]  # fmt: skip
