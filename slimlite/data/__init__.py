"""Input: record files, parsers, queues, `tf.data` pipelines, and slim's datasets and providers.

Each name is loaded on first use, so a program pays only for the kind of input that it has.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from slimlite.data import data_decoder, lookup, tfexample_decoder
    from slimlite.data.datasets.building import AUTOTUNE
    from slimlite.data.datasets.dataset import Dataset
    from slimlite.data.datasets.files import (
        CsvDataset,
        FixedLengthRecordDataset,
        TextLineDataset,
        TFRecordDataset,
    )
    from slimlite.data.datasets.iterators import Iterator
    from slimlite.data.folders import ImageFolder
    from slimlite.data.formats.tfrecord import TFRecordOptions, TFRecordWriter, tf_record_iterator
    from slimlite.data.preprocessing import Preprocessing
    from slimlite.data.providers import (
        data_provider,
        dataset,
        dataset_data_provider,
        parallel_reader,
        prefetch_queue,
    )
    from slimlite.ops.parsing.features import (
        FixedLenFeature,
        FixedLenSequenceFeature,
        VarLenFeature,
        parse_example,
        parse_single_example,
        parse_single_sequence_example,
    )
    from slimlite.ops.parsing.formats import decode_csv, decode_raw

__all__ = [
    "AUTOTUNE",
    "CsvDataset",
    "Dataset",
    "FixedLenFeature",
    "FixedLenSequenceFeature",
    "FixedLengthRecordDataset",
    "ImageFolder",
    "Iterator",
    "Preprocessing",
    "TFRecordDataset",
    "TFRecordOptions",
    "TFRecordWriter",
    "TextLineDataset",
    "VarLenFeature",
    "data_decoder",
    "data_provider",
    "dataset",
    "dataset_data_provider",
    "decode_csv",
    "decode_raw",
    "lookup",
    "parallel_reader",
    "parse_example",
    "parse_single_example",
    "parse_single_sequence_example",
    "prefetch_queue",
    "tf_record_iterator",
    "tfexample_decoder",
]

_HOMES = {
    "data.datasets.building": "AUTOTUNE",
    "data.datasets.dataset": "Dataset",
    "data.datasets.files": "CsvDataset FixedLengthRecordDataset TFRecordDataset TextLineDataset",
    "data.datasets.iterators": "Iterator",
    "data.folders": "ImageFolder",
    "data.formats.tfrecord": "TFRecordOptions TFRecordWriter tf_record_iterator",
    "data.preprocessing": "Preprocessing",
    "ops.parsing.formats": "decode_csv decode_raw",
    "data": "data_decoder lookup tfexample_decoder",
    "data.providers": "data_provider dataset dataset_data_provider parallel_reader prefetch_queue",
    "ops.parsing.features": """FixedLenFeature FixedLenSequenceFeature VarLenFeature parse_example
    parse_single_example parse_single_sequence_example""",
}

if not TYPE_CHECKING:  # So that type checkers still catch a misspelt name.

    def __getattr__(name: str) -> Any:
        for home, names in _HOMES.items():
            if name in names.split():
                if home in ("data", "data.providers"):
                    return importlib.import_module(f"slimlite.{home}.{name}")
                return getattr(importlib.import_module(f"slimlite.{home}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
