"""Datasets."""

from collections.abc import Iterator, Sequence
from types import GenericAlias

from simamp.framework.tensor import Tensor

__all__ = ["Dataset", "IterableDataset", "Subset", "TensorDataset"]


class Dataset:
    __class_getitem__ = classmethod(GenericAlias)  # type: ignore[var-annotated]

    def __getitem__(self, idx: int) -> object:
        raise NotImplementedError(f"'__getitem__' not implement in class {type(self).__name__}")

    def __len__(self) -> int:
        raise NotImplementedError(f"'__len__' not implement in class {type(self).__name__}")


class IterableDataset(Dataset):
    def __iter__(self) -> Iterator[object]:
        raise NotImplementedError(f"'__iter__' not implement in class {type(self).__name__}")


class TensorDataset(Dataset):
    def __init__(self, tensors: Sequence[Tensor]) -> None:
        assert len({len(tensor) for tensor in tensors}) == 1, (
            "tensors not have same shape of the 1st dimension"
        )
        self.tensors = tensors

    def __getitem__(self, idx: int) -> object:
        return tuple(tensor[idx] for tensor in self.tensors)

    def __len__(self) -> int:
        return len(self.tensors[0])


class Subset(Dataset):
    def __init__(self, dataset: Dataset, indices: Sequence[int]) -> None:
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, idx: int) -> object:
        return self.dataset[self.indices[idx]]

    def __len__(self) -> int:
        return len(self.indices)
