"""The data loader. It loads in this process, in the order that Paddle's workers deliver."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from simamp.framework.batching import batches
from simamp.framework.checks import expect
from simamp.framework.lacking import refuse
from simamp.framework.places import PlaceLike, current_place
from simamp.framework.runtime import is_static
from simamp.framework.tensor import Tensor
from simamp.paddle.base.framework import _get_paddle_place
from simamp.paddle.io.dataloader.batch_sampler import BatchSampler
from simamp.paddle.io.dataloader.collate import default_collate_fn
from simamp.paddle.io.dataloader.dataset import Dataset, IterableDataset
from simamp.paddle.tensor import to_tensor

__all__ = ["DataLoader"]

_Places = PlaceLike | list[PlaceLike] | tuple[PlaceLike, ...]


def _first(places: _Places) -> PlaceLike:
    return places[0] if isinstance(places, list | tuple) else places


def _as_tensors(batch: object, place: PlaceLike) -> object:
    if isinstance(batch, np.ndarray):
        return to_tensor(batch, place=place)
    if isinstance(batch, Mapping):
        return {key: _as_tensors(value, place) for key, value in batch.items()}
    return (
        [_as_tensors(item, place) for item in batch] if isinstance(batch, list | tuple) else batch
    )


class _Epoch(Iterator[object]):
    def __init__(self, loader: "DataLoader") -> None:
        self._loader, self._batches = loader, iter(loader._batches())

    def __next__(self) -> object:
        return _as_tensors(next(self._batches), self._loader._place)

    def __len__(self) -> int:
        if isinstance(self._loader.dataset, IterableDataset):
            raise TypeError("An IterableDataset has no length.")  # The one that `list` forgives.
        return len(self._loader)


class DataLoader:
    def __init__(
        self,
        dataset: Dataset,
        feed_list: Sequence[Tensor] | None = None,
        places: _Places = None,
        return_list: bool = True,
        batch_sampler: BatchSampler | None = None,
        batch_size: int | None = 1,
        shuffle: bool = False,
        drop_last: bool = False,
        collate_fn: Callable[..., object] | None = None,
        num_workers: int = 0,
        use_buffer_reader: bool = True,
        reader_buffer_size: int = 2,
        prefetch_factor: int = 2,
        use_shared_memory: bool = True,
        timeout: int = 0,
        worker_init_fn: Callable[[int], object] | None = None,
        persistent_workers: bool = False,
    ) -> None:
        refuse("io.DataLoader", feed_list=feed_list, return_list=not return_list and is_static())
        expect(min(num_workers, timeout) >= 0, "num_workers and timeout should be non-negative")
        expect(prefetch_factor > 0, "prefetch_factor should be a positive value")
        expect(
            batch_sampler is None or (batch_size == 1 and not shuffle and not drop_last),
            "batch_size/shuffle/drop_last should not be set when batch_sampler is given",
        )
        self.dataset, self.batch_size, self.drop_last = dataset, batch_size, drop_last
        self.collate_fn, self.batch_sampler = collate_fn, batch_sampler
        self.feed_list, self.return_list, self.num_workers = feed_list, return_list, num_workers
        self.use_buffer_reader, self.reader_buffer_size = use_buffer_reader, reader_buffer_size
        self.prefetch_factor, self.use_shared_memory = prefetch_factor, use_shared_memory
        self.timeout, self.worker_init_fn = timeout, worker_init_fn
        self._persistent_workers = persistent_workers
        self._place = _first(places)
        self.places = [_get_paddle_place(self._place) or current_place()]
        self.auto_collate_batch = batch_sampler is not None or batch_size is not None
        if batch_sampler is not None:
            self.batch_size = None
        if isinstance(dataset, IterableDataset):
            if shuffle or batch_sampler is not None:
                raise ValueError("IterableDataset takes neither shuffle nor a batch_sampler.")
        elif batch_sampler is None and batch_size is not None:
            self.batch_sampler = BatchSampler(dataset, None, shuffle, batch_size, drop_last)

    def __len__(self) -> int:
        if isinstance(self.dataset, IterableDataset):
            raise ValueError("length of IterableDataset not supported")
        return len(self.dataset if self.batch_sampler is None else self.batch_sampler)

    def __iter__(self) -> Iterator[object]:
        return _Epoch(self)

    __call__ = __iter__

    def _batches(self) -> Iterable[object]:
        collate: Callable[..., object] = self.collate_fn or default_collate_fn
        if self.batch_sampler is not None:
            return (
                collate([self.dataset[index] for index in batch]) for batch in self.batch_sampler
            )
        samples: Iterable[object] = (
            self.dataset
            if isinstance(self.dataset, IterableDataset)
            else (self.dataset[index] for index in range(len(self)))
        )
        if self.batch_size is None:
            return samples if self.collate_fn is None else map(collate, samples)
        return map(collate, batches(samples, self.batch_size, self.drop_last))

    @staticmethod
    def from_generator(
        feed_list: Sequence[Tensor] | None = None,
        capacity: int | None = None,
        use_double_buffer: bool = True,
        iterable: bool = True,
        return_list: bool = False,
        use_multiprocess: bool = False,
        drop_last: bool = True,
    ) -> "GeneratorLoader":
        refuse("io.DataLoader.from_generator", feed_list=feed_list, iterable=not iterable)
        return GeneratorLoader()


class GeneratorLoader:
    def set_batch_generator(
        self, reader: Callable[[], Iterable[object]], places: _Places = None
    ) -> "GeneratorLoader":
        self._reader, self._place = reader, _first(places)
        return self

    def set_sample_list_generator(
        self, reader: Callable[[], Iterable[Sequence[object]]], places: _Places = None
    ) -> "GeneratorLoader":
        return self.set_batch_generator(lambda: map(default_collate_fn, reader()), places)

    def __iter__(self) -> Iterator[object]:
        return (_as_tensors(batch, self._place) for batch in self._reader())

    __call__ = __iter__
