"""Joining samples into a batch."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from simamp.framework.tensor import Tensor
from simamp.paddle.tensor import stack

__all__ = ["default_collate_fn"]


def default_collate_fn(batch: Sequence[Any]) -> object:
    first = batch[0]
    if isinstance(first, Tensor):
        return stack(batch)
    if isinstance(first, np.ndarray | np.generic | numbers.Number):
        return np.stack(batch)
    if isinstance(first, str | bytes):
        return batch
    if isinstance(first, Mapping):
        return {key: default_collate_fn([sample[key] for sample in batch]) for key in first}
    return [default_collate_fn(field) for field in zip(*batch, strict=True)]
