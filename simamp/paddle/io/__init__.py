"""Datasets, samplers and the data loader."""

from simamp.paddle.io.dataloader import (
    BatchSampler,
    Dataset,
    DistributedBatchSampler,
    IterableDataset,
    RandomSampler,
    Sampler,
    SequenceSampler,
    Subset,
    TensorDataset,
    WeightedRandomSampler,
    get_worker_info,
)
from simamp.paddle.io.reader import DataLoader
