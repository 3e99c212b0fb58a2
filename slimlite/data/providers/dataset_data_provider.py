"""`slim.dataset_data_provider`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from slimlite.data.providers.data_provider import DataProvider
from slimlite.data.providers.dataset import Dataset
from slimlite.data.providers.parallel_reader import parallel_read

__all__ = ["DatasetDataProvider"]


class DatasetDataProvider(DataProvider):
    """Reads and decodes a dataset's records, one in each run. See `parallel_read`.

    Besides the decoder's items it offers `record_key`, which says where a record is from.
    """

    def __init__(
        self,
        dataset: Dataset,
        num_readers: int = 1,
        reader_kwargs: Mapping[str, Any] | None = None,
        shuffle: bool = True,
        num_epochs: int | None = None,
        common_queue_capacity: int = 256,
        common_queue_min: int = 128,
        record_key: str = "record_key",
        seed: int | None = None,
        scope: str | None = None,
    ) -> None:
        items = list(dataset.decoder.list_items())
        if record_key in items:
            raise ValueError(
                f"The item name used for record_key, {record_key!r}, is one of the decoder's too."
            )
        key, record = parallel_read(
            dataset.data_sources,
            dataset.reader,
            num_epochs,
            num_readers,
            reader_kwargs,
            shuffle,
            capacity=common_queue_capacity,
            min_after_dequeue=common_queue_min,
            seed=seed,
            scope=scope,
        )
        tensors = dict(zip(items, dataset.decoder.decode(record, items)))
        super().__init__({**tensors, record_key: key}, dataset.num_samples)
