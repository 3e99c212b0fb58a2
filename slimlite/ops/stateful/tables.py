"""The ops of lookup tables, which map strings or integers to values."""

from __future__ import annotations

import codecs
from collections.abc import Iterator
from typing import Any

import numpy as np

from slimlite._paths import local_path
from slimlite._types import Array
from slimlite.checkpoint.files import explained
from slimlite.errors import FailedPreconditionError
from slimlite.graph import DType, Spec, dtypes
from slimlite.graph.sizes import Sizes, merge, with_rank
from slimlite.ops.base import Op, declare
from slimlite.ops.core.sources import Typed
from slimlite.ops.stateful.resources import Resource, ResourceHandle, RunContext
from slimlite.ops.strings.numbers import read_number
from slimlite.ops.strings.text import as_bytes, each, excerpt

__all__ = [
    "LINE_NUMBER",
    "WHOLE_LINE",
    "HashTableV2",
    "InitializeTableFromTextFileV2",
    "InitializeTableV2",
    "LookupTableExportV2",
    "LookupTableFindV2",
    "LookupTableInsertV2",
    "LookupTableRemoveV2",
    "LookupTableSizeV2",
    "MutableHashTableV2",
]

WHOLE_LINE, LINE_NUMBER = -2, -1

_HANDLE = (
    "(; hint container='', shared_name='', hint use_node_name_sharing=False, key_dtype: type, "
    "value_dtype: type) -> table_handle: resource"
)


class _Table(Resource):
    def __init__(self, key_dtype: DType, value_dtype: DType, mutable: bool) -> None:
        super().__init__()
        self.key_dtype, self.value_dtype, self._mutable = key_dtype, value_dtype, mutable
        self.entries: dict[Any, Any] | None = {} if mutable else None

    def read(self) -> dict[Any, Any]:
        if self.entries is None:
            raise FailedPreconditionError(
                "Table not initialized. Run tables_initializer() in this Session first."
            )
        return self.entries

    def initialize(self, pairs: Iterator[tuple[Any, Any]]) -> None:
        entries: dict[Any, Any] = {}
        for key, value in pairs:
            if (held := entries.setdefault(key, value)) is not value and held != value:
                raise FailedPreconditionError(
                    f"HashTable has different value for same key: {key!r} has both {held!r} and "
                    f"{value!r}."
                )
        with self.changed:
            # By their text, in which a NaN equals itself.
            if (
                self.entries is not None
                and not self._mutable
                and repr(self.entries) != repr(entries)
            ):
                raise FailedPreconditionError("Table was already initialized with different data.")
            self.entries = entries


@declare("HashTableV2" + _HANDLE)
class HashTableV2(ResourceHandle):
    key_dtype: DType
    value_dtype: DType
    shared_name: str = ""

    def create(self, run: RunContext) -> Resource:
        return _Table(self.key_dtype, self.value_dtype, mutable=False)


@declare("MutableHashTableV2" + _HANDLE)
class MutableHashTableV2(HashTableV2):
    def create(self, run: RunContext) -> Resource:
        return _Table(self.key_dtype, self.value_dtype, mutable=True)


class _OnTable(Op):
    """An op whose first input is a table. By default it has no outputs."""

    signature = "A*"
    stateful = True
    several = True

    def output_dtype(self, *inputs: DType) -> Any:
        return []

    def shape(self, table: Spec, *inputs: Spec) -> Any:
        if len(inputs) == 2:
            merge(inputs[0].sizes, inputs[1].sizes)
        return []


@declare(
    "InitializeTableV2(table_handle: resource, keys: Tkey, values: Tval) -> ",
    "LookupTableImportV2(table_handle: resource, keys: Tin, values: Tout) -> ",
)
class InitializeTableV2(_OnTable):
    def compute(self, table: Array, keys: Array, values: Array) -> list[Array]:
        table.item().initialize(zip(keys.ravel().tolist(), values.ravel().tolist()))
        return []


@declare(
    "InitializeTableFromTextFileV2(table_handle: resource, filename: string; key_index: int, "
    r"value_index: int, vocab_size=-1, delimiter='\t') -> "
)
class InitializeTableFromTextFileV2(_OnTable):
    key_index: int
    value_index: int
    vocab_size: int
    delimiter: str

    def _field(self, line: bytes, number: int, index: int, dtype: DType) -> Any:
        if index == LINE_NUMBER:
            return number
        fields = [line] if index == WHOLE_LINE else line.split(as_bytes(self.delimiter))
        if index >= len(fields):
            raise ValueError(f"it has {len(fields)} columns, so none has the index {index}.")
        field = fields[max(index, 0)]
        return field if dtype is dtypes.string else read_number(field, dtype)

    def _pairs(self, table: _Table, path: str) -> Iterator[tuple[Any, Any]]:
        with explained("read", path), open(path, "rb") as file:
            lines = file.read().removeprefix(codecs.BOM_UTF8).replace(b"\r", b"").splitlines()
        if len(lines) < self.vocab_size:
            raise ValueError(f"vocab_size is {self.vocab_size}, but {path} has {len(lines)} lines.")
        for number, line in enumerate(lines[: self.vocab_size] if self.vocab_size > 0 else lines):
            try:
                if not line:
                    raise ValueError("it is empty.")
                key = self._field(line, number, self.key_index, table.key_dtype)
                yield key, self._field(line, number, self.value_index, table.value_dtype)
            except ValueError as error:
                raise ValueError(f"Line {number + 1} of {path}, {excerpt(line)}: {error}") from None

    def compute(self, table: Array, filename: Array) -> list[Array]:
        table.item().initialize(self._pairs(table.item(), local_path(filename.item())))
        return []


@declare("LookupTableInsertV2(table_handle: resource, keys: Tin, values: Tout) -> ")
class LookupTableInsertV2(_OnTable):
    def compute(self, table: Array, keys: Array, values: Array) -> list[Array]:
        with table.item().changed:
            table.item().read().update(zip(keys.ravel().tolist(), values.ravel().tolist()))
        return []


@declare("LookupTableRemoveV2(table_handle: resource, keys: Tin) -> ")
class LookupTableRemoveV2(_OnTable):
    def compute(self, table: Array, keys: Array) -> list[Array]:
        with table.item().changed:
            for key in keys.ravel().tolist():
                table.item().read().pop(key, None)
        return []


@declare(
    "LookupTableFindV2(table_handle: resource, keys: Tin, default_value: Tout) -> values: Tout"
)
class LookupTableFindV2(Op):
    signature = "AAT"
    stateful = True

    def shape(self, table: Spec, keys: Spec, default: Spec) -> Sizes:
        with_rank(default.sizes, 0, "default_value")
        return keys.sizes

    def compute(self, table: Array, keys: Array, default: Array) -> Array:
        entries, missing = table.item().read(), default.item()
        return each(lambda key: entries.get(key, missing), keys, dtype=default.dtype)

    def gradient(self, *_: Any) -> list[Any]:
        return []


@declare("LookupTableSizeV2(table_handle: resource) -> size: int64")
class LookupTableSizeV2(Typed):
    dtype: DType = dtypes.int64
    stateful = True

    def compute(self, table: Array) -> int:
        return len(table.item().entries or ())


@declare("LookupTableExportV2(table_handle: resource) -> keys: Tkeys, values: Tvalues")
class LookupTableExportV2(_OnTable):
    Tkeys: DType
    Tvalues: DType

    def output_dtype(self, *inputs: DType) -> list[DType]:
        return [self.Tkeys, self.Tvalues]

    def shape(self, table: Spec, *inputs: Spec) -> list[Sizes]:
        return [(None,), (None,)]

    def compute(self, table: Array) -> list[Array]:
        with table.item().changed:
            entries = table.item().read()
            keys, values = list(entries), list(entries.values())
        return [np.array(keys, self.Tkeys.numpy), np.array(values, self.Tvalues.numpy)]
