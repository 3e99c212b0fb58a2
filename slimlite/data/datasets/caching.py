"""The recipe of `Dataset.cache`."""

from __future__ import annotations

import functools
import os
import uuid
from typing import Any

from slimlite._paths import local_path
from slimlite._types import Array
from slimlite.checkpoint.files import explained
from slimlite.data.datasets import specs
from slimlite.data.datasets.streams import Element, Item, Pass, Recipe, Stream
from slimlite.data.formats.tfrecord import TFRecordWriter, read_records
from slimlite.errors import DataLossError
from slimlite.ops.sparse.serializing import decoded_tensor, encoded_tensor

__all__ = ["cached"]


def cached(element_spec: Any, source: Array, filename: Array) -> Recipe:
    """`cache`. Only a reading that reaches the end is kept, in memory or in a file."""
    recipe: Recipe = source.item()
    whole: list[list[Item]] = []

    def in_memory(owner: Pass) -> Stream:
        if whole:
            yield from whole[0]
            return
        kept: list[Item] = []
        for item in recipe.open(owner):
            kept += [item] if isinstance(item, Element) else []
            yield item
        whole.append(kept)

    if not filename.item():
        return Recipe(in_memory, recipe.length)
    path = local_path(filename.item()) + ".tfrecord"
    return Recipe(functools.partial(_in_file, element_spec, recipe, path), recipe.length)


def _in_file(element_spec: Any, recipe: Recipe, path: str, owner: Pass) -> Stream:
    """The file has a record for each tensor. It gets its name only once it is whole."""
    types = [dtype for dtype, _ in specs.flat_specs(element_spec)]
    if os.path.exists(path):
        records = (record for _, record in read_records(path))
        try:
            for group in zip(*[records] * len(types), strict=True):
                yield Element(list(map(decoded_tensor, group, types)))
        except ValueError as error:
            raise DataLossError(f"{path} is the cache of another dataset: {error}") from None
        return
    partial = f"{path}.{uuid.uuid4().hex}.partial"
    try:
        with TFRecordWriter(partial) as writer:
            for item in recipe.open(owner):
                for array in item.arrays if isinstance(item, Element) else ():
                    writer.write(encoded_tensor(array))
                yield item
        with explained("write", path):
            os.replace(partial, path)
    finally:
        if os.path.exists(partial):
            os.remove(partial)
