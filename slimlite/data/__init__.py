"""Input: record files, parsers, queues, `tf.data` pipelines, and slim's datasets and providers.

Each name is loaded on first use, so a program pays only for the kind of input that it has.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from slimlite.data import data_decoder, tfexample_decoder
    from slimlite.data.folders import ImageFolder
    from slimlite.data.preprocessing import Preprocessing
    from slimlite.data.providers import (
        data_provider,
        dataset,
        dataset_data_provider,
        parallel_reader,
        prefetch_queue,
    )

__all__ = [
    "ImageFolder",
    "Preprocessing",
    "data_decoder",
    "data_provider",
    "dataset",
    "dataset_data_provider",
    "parallel_reader",
    "prefetch_queue",
    "tfexample_decoder",
]

_CLASSES = {"ImageFolder": "folders", "Preprocessing": "preprocessing"}
_DECODERS = ("data_decoder", "tfexample_decoder")

if not TYPE_CHECKING:  # So that type checkers still catch a misspelt name.

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if name in _CLASSES:
            return getattr(importlib.import_module(f"{__name__}.{_CLASSES[name]}"), name)
        return importlib.import_module(f"{__name__}.{'providers.' * (name not in _DECODERS)}{name}")
