"""Lookup tables, as in `tf.lookup` and `tf.contrib.lookup`. `tables_initializer` fills them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from slimlite.errors import UnimplementedError
from slimlite.graph import (
    DTypeLike,
    GraphKeys,
    Operation,
    Tensor,
    TensorLike,
    add_to_collection,
    as_dtype,
    control_dependencies,
    dtypes,
    name_scope,
)
from slimlite.ops import array, math
from slimlite.ops.base import Const, convert_to_tensor
from slimlite.ops.flow.dependencies import no_op
from slimlite.ops.sparse.tensor import SparseTensor, convert_to_tensor_or_sparse_tensor
from slimlite.ops.stateful import tables
from slimlite.ops.strings import hashing
from slimlite.ops.strings.numbers import as_string
from slimlite.ops.strings.text import as_text

__all__ = [
    "FastHashSpec",
    "HashTable",
    "HasherSpec",
    "IdTableWithHashBuckets",
    "KeyValueTensorInitializer",
    "LookupInterface",
    "MutableHashTable",
    "StaticHashTable",
    "StaticVocabularyTable",
    "StrongHashSpec",
    "TableInitializerBase",
    "TextFileIndex",
    "TextFileInitializer",
]


class TableInitializerBase:
    """What fills a table. A subclass has `initialize(table)`, which returns an op."""

    def __init__(self, key_dtype: DTypeLike, value_dtype: DTypeLike) -> None:
        self.key_dtype, self.value_dtype = as_dtype(key_dtype), as_dtype(value_dtype)

    def initialize(self, table: HashTable) -> Operation:
        """The op that fills `table`, which is also put in the TABLE_INITIALIZERS collection."""
        raise NotImplementedError

    def _collected(self, table: HashTable, op: Operation) -> Operation:
        own, other = ((each.key_dtype, each.value_dtype) for each in (self, table))
        if own != other:
            raise TypeError(f"The initializer has the types {own}, and the table {other}.")
        add_to_collection(GraphKeys.TABLE_INITIALIZERS, op)
        return op


class KeyValueTensorInitializer(TableInitializerBase):
    """Fills a table from a vector of keys and one of values."""

    def __init__(
        self,
        keys: TensorLike,
        values: TensorLike,
        key_dtype: DTypeLike | None = None,
        value_dtype: DTypeLike | None = None,
        name: str | None = None,
    ) -> None:
        with control_dependencies(None):
            self._keys = convert_to_tensor(keys, key_dtype, "keys")
            self._values = convert_to_tensor(values, value_dtype, "values")
        self._name = name or "key_value_init"
        super().__init__(self._keys.dtype, self._values.dtype)

    def initialize(self, table: HashTable) -> Operation:
        """The op that fills `table`."""
        inputs = table.resource_handle, self._keys, self._values
        return self._collected(table, tables.InitializeTableV2().build(*inputs, name=self._name))


class TextFileIndex:
    """What may stand for the number of a column."""

    WHOLE_LINE, LINE_NUMBER = tables.WHOLE_LINE, tables.LINE_NUMBER


class TextFileInitializer(TableInitializerBase):
    """Fills a table from the first `vocab_size` lines of a file; by default, from all of them.

    `key_index` and `value_index` are each the number of a column, or a `TextFileIndex`.
    """

    def __init__(
        self,
        filename: TensorLike,
        key_dtype: DTypeLike,
        key_index: int,
        value_dtype: DTypeLike,
        value_index: int,
        vocab_size: int | None = None,
        delimiter: str = "\t",
        name: str | None = None,
    ) -> None:
        super().__init__(key_dtype, value_dtype)
        filename = os.fspath(filename) if isinstance(filename, os.PathLike) else filename
        if not isinstance(filename, Tensor) and not filename:
            raise ValueError(f"The table needs the name of a file, not {filename!r}.")
        for index, dtype in ((key_index, self.key_dtype), (value_index, self.value_dtype)):
            if index < tables.WHOLE_LINE:
                raise ValueError(f"{index} is neither a column nor a TextFileIndex.")
            if index == tables.LINE_NUMBER and dtype is not dtypes.int64:
                raise ValueError(f"Line numbers are int64, not {dtype}.")
        if vocab_size is not None and vocab_size <= 0:
            raise ValueError(f"vocab_size must be positive or None, not {vocab_size}.")
        self._filename, self._name = filename, name or "text_file_init"
        self._op = tables.InitializeTableFromTextFileV2(
            key_index, value_index, vocab_size or -1, as_text(delimiter)
        )

    def initialize(self, table: HashTable) -> Operation:
        """The op that fills `table`."""
        with name_scope(self._name):
            filename = convert_to_tensor(self._filename, dtypes.string, "asset_filepath")
            if isinstance(filename.op.definition, Const):
                add_to_collection(GraphKeys.ASSET_FILEPATHS, filename)
            return self._collected(table, self._op.build(table.resource_handle, filename))


class LookupInterface:
    """What all tables have. A subclass supplies `lookup` and `size`."""

    def __init__(self, key_dtype: DTypeLike, value_dtype: DTypeLike) -> None:
        self.key_dtype, self.value_dtype = as_dtype(key_dtype), as_dtype(value_dtype)

    def _find(self, keys: Tensor, name: str | None) -> Tensor:
        raise NotImplementedError

    def _keys(self, keys: Any) -> Any:
        typed = hasattr(keys, "dtype") or hasattr(keys, "dense_shape")
        x = convert_to_tensor_or_sparse_tensor(keys, None if typed else self.key_dtype)
        if x.dtype is not self.key_dtype:
            raise TypeError(f"The table's keys are {self.key_dtype}, not {x.dtype}. Cast them.")
        return x

    def lookup(self, keys: Any, name: str | None = None) -> Any:
        """The value of each key, in a tensor or a sparse tensor of the same shape."""
        x = self._keys(keys)
        if isinstance(x, SparseTensor):
            return x.map_values(lambda values: self._find(values, name))
        return self._find(x, name)


class _Held(LookupInterface):
    """A table that a Session holds. It is built outside any loop, branch or dataset's function."""

    def __init__(self, op: tables.HashTableV2, default_value: TensorLike, name: str) -> None:
        super().__init__(op.key_dtype, op.value_dtype)
        if not (op.key_dtype.is_integer or op.key_dtype is dtypes.string):
            raise TypeError(f"A table's keys must be strings or integers, not {op.key_dtype}.")
        with control_dependencies(None):
            self.resource_handle = op(name=name)
            self.default_value = convert_to_tensor(default_value, op.value_dtype)
        self.default_value.shape.assert_has_rank(0)
        self.name = self.resource_handle.op.name.rpartition("/")[2]

    def _find(self, keys: Tensor, name: str | None) -> Tensor:
        inputs = self.resource_handle, keys, self.default_value
        with name_scope(name, f"{self.name}_Lookup", inputs):
            return tables.LookupTableFindV2()(*inputs)

    def size(self, name: str | None = None) -> Tensor:
        """The number of entries."""
        return tables.LookupTableSizeV2()(self.resource_handle, name=name or f"{self.name}_Size")

    def export(self, name: str | None = None) -> tuple[Tensor, Tensor]:
        """All the keys, and their values."""
        op = tables.LookupTableExportV2(self.key_dtype, self.value_dtype)
        keys, values = op.build(self.resource_handle, name=name or f"{self.name}_Export").outputs
        return keys, values


class HashTable(_Held):
    """A table that is filled once. Keys that it lacks give `default_value`.

    >>> table = HashTable(KeyValueTensorInitializer(["cat", "dog"], [1, 2]), -1)
    >>> table.initializer.run()
    >>> table.lookup(["dog", "cow"]).numpy().tolist()
    [2, -1]
    """

    def __init__(
        self,
        initializer: TableInitializerBase,
        default_value: TensorLike,
        shared_name: str | None = None,
        name: str | None = None,
    ) -> None:
        op = tables.HashTableV2(initializer.key_dtype, initializer.value_dtype, shared_name or "")
        super().__init__(op, default_value, name or "hash_table")
        with control_dependencies(None):
            self.initializer = self.init = initializer.initialize(self)


class StaticHashTable(HashTable):
    """`HashTable` under its later name."""

    def __init__(
        self, initializer: TableInitializerBase, default_value: TensorLike, name: str | None = None
    ) -> None:
        super().__init__(initializer, default_value, name=name)


class MutableHashTable(_Held):
    """A table of scalars that starts empty. It is never saved, so `checkpoint` must be False."""

    def __init__(
        self,
        key_dtype: DTypeLike,
        value_dtype: DTypeLike,
        default_value: TensorLike,
        name: str = "MutableHashTable",
        checkpoint: bool = True,
    ) -> None:
        if checkpoint:
            raise UnimplementedError("Tables are not saved in checkpoints. Pass checkpoint=False.")
        op = tables.MutableHashTableV2(as_dtype(key_dtype), as_dtype(value_dtype))
        super().__init__(op, default_value, name)

    def insert(self, keys: TensorLike, values: TensorLike, name: str | None = None) -> Operation:
        """An op that sets the values of some keys."""
        inputs = self._keys(keys), convert_to_tensor(values, self.value_dtype)
        return tables.LookupTableInsertV2().build(self.resource_handle, *inputs, name=name)

    def remove(self, keys: TensorLike, name: str | None = None) -> Operation:
        """An op that removes some keys, if they are there."""
        return tables.LookupTableRemoveV2().build(self.resource_handle, self._keys(keys), name=name)


class HasherSpec(NamedTuple):
    """A hash function: "fasthash", "legacy", or "stronghash" with a key of two numbers."""

    hasher: str
    key: Sequence[int] | None


FastHashSpec = HasherSpec("fasthash", None)


def StrongHashSpec(key: Sequence[int]) -> HasherSpec:
    """SipHash with this key."""
    return HasherSpec("stronghash", key)


class IdTableWithHashBuckets(LookupInterface):
    """Gives each key that `table` lacks one of `num_oov_buckets` further ids, by its hash.

    `table` must have the default value -1. Without one, every key is hashed.
    """

    def __init__(
        self,
        table: HashTable | None,
        num_oov_buckets: int,
        hasher_spec: HasherSpec = FastHashSpec,
        name: str | None = None,
        key_dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__(key_dtype or (table.key_dtype if table else "string"), dtypes.int64)
        if table and table.value_dtype is not dtypes.int64:
            raise TypeError(f"The table's values must be int64, not {table.value_dtype}.")
        if num_oov_buckets < (0 if table else 1):
            raise ValueError(f"num_oov_buckets cannot be {num_oov_buckets}.")
        if hasher_spec.hasher not in ("fasthash", "legacy", "stronghash"):
            raise ValueError(f"There is no hasher {hasher_spec.hasher!r}.")
        self._table, self._buckets, self._hasher = table, num_oov_buckets, hasher_spec
        self.name = name or (table.name if table else "hash_bucket")
        self.resource_handle = table and table.resource_handle
        self.initializer = self.init = table.initializer if table else no_op()

    def _hashed(self, keys: Tensor) -> Tensor:
        texts = keys if keys.dtype is dtypes.string else as_string(keys)
        if self._hasher.hasher == "stronghash":
            return hashing.string_to_hash_bucket_strong(
                texts, self._buckets, self._hasher.key or ()
            )
        if self._hasher.hasher == "legacy":
            return hashing.string_to_hash_bucket(texts, self._buckets)
        return hashing.string_to_hash_bucket_fast(texts, self._buckets)

    def _find(self, keys: Tensor, name: str | None) -> Tensor:
        with name_scope(name, f"{self.name}_Lookup", [keys]):
            if not self._table:
                return self._hashed(keys)
            ids: Tensor = self._table.lookup(array.cast(keys, self._table.key_dtype))
            if not self._buckets:
                return ids
            known = math.not_equal(ids, self._table.default_value)
            return array.where(known, ids, self._hashed(keys) + self._table.size())

    def size(self, name: str | None = None) -> Tensor:
        """The number of ids."""
        held = self._table.size() if self._table else array.to_int64(0)
        return math.add(held, self._buckets, name)


class StaticVocabularyTable(IdTableWithHashBuckets):
    """`IdTableWithHashBuckets` in its later form."""

    def __init__(
        self,
        initializer: TableInitializerBase | None,
        num_oov_buckets: int,
        lookup_key_dtype: DTypeLike | None = None,
        name: str | None = None,
    ) -> None:
        if num_oov_buckets <= 0:
            raise ValueError(f"num_oov_buckets must be positive, not {num_oov_buckets}.")
        table = None if initializer is None else HashTable(initializer, -1)
        super().__init__(table, num_oov_buckets, name=name, key_dtype=lookup_key_dtype)
