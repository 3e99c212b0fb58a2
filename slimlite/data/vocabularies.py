"""Tables from words to their numbers and back, made from a list or from a file."""

from __future__ import annotations

from typing import Any

from slimlite.data.lookup import (
    FastHashSpec,
    HasherSpec,
    HashTable,
    IdTableWithHashBuckets,
    KeyValueTensorInitializer,
    LookupInterface,
    TableInitializerBase,
    TextFileIndex,
    TextFileInitializer,
)
from slimlite.graph import DType, DTypeLike, Tensor, TensorLike, as_dtype, dtypes, name_scope
from slimlite.ops import array
from slimlite.ops.arrays import filling
from slimlite.ops.base import convert_to_tensor, either

__all__ = [
    "index_table_from_file",
    "index_table_from_tensor",
    "index_to_string",
    "index_to_string_table_from_file",
    "index_to_string_table_from_tensor",
    "string_to_index",
    "string_to_index_table_from_file",
    "string_to_index_table_from_tensor",
]


def _stored(dtype: DTypeLike) -> DType:
    return dtypes.int64 if as_dtype(dtype).is_integer else as_dtype(dtype)


def _numbers(words: Tensor) -> Tensor:
    return array.to_int64(filling.range_(array.size(words)))


def _indexing(
    initializer: TableInitializerBase,
    buckets: int,
    default: int,
    spec: HasherSpec,
    dtype: DTypeLike,
) -> LookupInterface:
    table = HashTable(initializer, default)
    return IdTableWithHashBuckets(table, buckets, spec, key_dtype=dtype) if buckets else table


def index_table_from_file(
    vocabulary_file: TensorLike = None,
    num_oov_buckets: int = 0,
    vocab_size: int | None = None,
    default_value: int = -1,
    hasher_spec: HasherSpec = FastHashSpec,
    key_dtype: DTypeLike = dtypes.string,
    name: str | None = None,
    key_column_index: int = TextFileIndex.WHOLE_LINE,
    value_column_index: int = TextFileIndex.LINE_NUMBER,
    delimiter: str = "\t",
) -> LookupInterface:
    """A table from each line of a file to its number. Others are hashed, if there are buckets."""
    columns = _stored(key_dtype), key_column_index, dtypes.int64, value_column_index
    with name_scope(name, "string_to_index"):
        initializer = TextFileInitializer(vocabulary_file, *columns, vocab_size, delimiter)
        return _indexing(initializer, num_oov_buckets, default_value, hasher_spec, key_dtype)


def index_table_from_tensor(
    mapping: TensorLike = None,
    num_oov_buckets: int = 0,
    default_value: int = -1,
    hasher_spec: HasherSpec = FastHashSpec,
    dtype: DTypeLike = dtypes.string,
    name: str | None = None,
    vocabulary_list: TensorLike = None,
) -> LookupInterface:
    """A table from each word of a vector to its place. Others are hashed, if there are buckets."""
    with name_scope(name, "string_to_index"):
        words = convert_to_tensor(either(vocabulary_list, mapping, "vocabulary_list", "mapping"))
        if _stored(words.dtype) is not _stored(dtype):
            raise ValueError(f"The words are {words.dtype}, but dtype is {as_dtype(dtype)}.")
        initializer = KeyValueTensorInitializer(array.cast(words, _stored(dtype)), _numbers(words))
        return _indexing(initializer, num_oov_buckets, default_value, hasher_spec, dtype)


def index_to_string_table_from_file(
    vocabulary_file: TensorLike,
    vocab_size: int | None = None,
    default_value: str | bytes = "UNK",
    name: str | None = None,
    key_column_index: int = TextFileIndex.LINE_NUMBER,
    value_column_index: int = TextFileIndex.WHOLE_LINE,
    delimiter: str = "\t",
) -> HashTable:
    """A table from the number of each line of a file to that line."""
    columns = dtypes.int64, key_column_index, dtypes.string, value_column_index
    with name_scope(name, "index_to_string"):
        initializer = TextFileInitializer(vocabulary_file, *columns, vocab_size, delimiter)
        return HashTable(initializer, default_value)


def index_to_string_table_from_tensor(
    mapping: TensorLike = None,
    default_value: str | bytes = "UNK",
    name: str | None = None,
    vocabulary_list: TensorLike = None,
) -> HashTable:
    """A table from each place in a vector to its word."""
    given = either(vocabulary_list, mapping, "vocabulary_list", "mapping")
    with name_scope(name, "index_to_string"):
        words = convert_to_tensor(given, dtypes.string)
        return HashTable(KeyValueTensorInitializer(_numbers(words), words), default_value)


def string_to_index_table_from_file(
    vocabulary_file: TensorLike = None,
    num_oov_buckets: int = 0,
    vocab_size: int | None = None,
    default_value: int = -1,
    hasher_spec: HasherSpec = FastHashSpec,
    name: str | None = None,
) -> LookupInterface:
    """`index_table_from_file` under its first name."""
    settings = num_oov_buckets, vocab_size, default_value, hasher_spec
    return index_table_from_file(vocabulary_file, *settings, name=name)


def string_to_index_table_from_tensor(
    mapping: TensorLike,
    num_oov_buckets: int = 0,
    default_value: int = -1,
    hasher_spec: HasherSpec = FastHashSpec,
    name: str | None = None,
) -> LookupInterface:
    """`index_table_from_tensor` under its first name."""
    return index_table_from_tensor(mapping, num_oov_buckets, default_value, hasher_spec, name=name)


def string_to_index(
    tensor: Any, mapping: TensorLike, default_value: int = -1, name: str | None = None
) -> Any:
    """The place in `mapping` of each string, through a new table."""
    return index_table_from_tensor(mapping, default_value=default_value, name=name).lookup(tensor)


def index_to_string(
    tensor: Any, mapping: TensorLike, default_value: str | bytes = "UNK", name: str | None = None
) -> Any:
    """The string at each place in `mapping`, through a new table."""
    return index_to_string_table_from_tensor(mapping, default_value, name).lookup(tensor)
