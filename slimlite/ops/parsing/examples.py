"""The ops that parse examples. Each gives its sparse results part by part, and then its dense."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from slimlite import protos
from slimlite._types import Array
from slimlite.graph import DType, Spec, dtypes
from slimlite.graph.sizes import Dims, Sizes, count, show, with_rank
from slimlite.ops.base import Op, declare
from slimlite.ops.parsing.records import Features, padded_rows, parsed, zeros
from slimlite.ops.strings.text import as_text, ragged_rows

__all__ = [
    "ParseExample",
    "ParseSequenceExample",
    "ParseSingleExample",
    "ParseSingleSequenceExample",
]

Types = tuple[DType, ...]
Shapes = tuple[Dims, ...]
Keys = tuple[str, ...]


def _outputs(prefix: str, number: str, sparse: str, dense: str) -> str:
    return (
        f"{prefix}sparse_indices: {number}*int64, {prefix}sparse_values: *{sparse}, "
        f"{prefix}sparse_shapes: {number}*int64, {prefix}dense_values: *{dense}"
    )


def _types(sparse: Types, dense: Types) -> list[DType]:
    return [*[dtypes.int64] * len(sparse), *sparse, *[dtypes.int64] * len(sparse), *dense]


def _shapes(sparse: Types, dense: Shapes, outer: Dims) -> list[Sizes]:
    rank = len(outer) + 1
    parts: list[Sizes] = [(None, rank), (None,), (rank,)]
    return [sizes for sizes in parts for _ in sparse] + [(*outer, *sizes) for sizes in dense]


def _by_part(sparse: Sequence[Sequence[Any]]) -> list[Any]:
    return [part for parts in zip(*sparse) for part in parts]


def _vector(values: Array) -> tuple[Any, ...]:
    return np.arange(len(values))[:, None], values, values.shape


def _matrix(rows: Sequence[Array], dtype: DType) -> tuple[Any, ...]:
    indices, shape = ragged_rows([len(row) for row in rows])
    return indices, np.concatenate([np.empty(0, dtype.numpy), *rows]), shape


def _texts(scalars: Sequence[Array]) -> list[str]:
    return [as_text(each.item()) for each in scalars]


def _check_defaults(defaults: Sequence[Spec], shapes: Shapes) -> None:
    for default, sizes in zip(defaults, shapes, strict=True):
        given, needed = count(default.sizes), count(sizes)
        if given is not None and given not in ((1,) if needed is None else (0, needed)):
            raise ValueError(f"a default of {show(default.sizes)} does not fit {show(sizes)}.")


def _messages(kind: Any, records: Array, names: Array) -> list[tuple[Any, str]]:
    """Each record's message, and the words that say in an error which it is."""
    if names.size not in (0, records.size):
        raise ValueError(f"there are {names.size} names for {records.size} records.")
    labels = map(as_text, names) if names.size else range(len(records))
    places = [f", in record {label} of the batch" for label in labels]
    return [(parsed(kind, data, where), where) for data, where in zip(records, places)]


def _single(
    record: Features,
    sparse: tuple[Sequence[str], Types],
    dense: tuple[Sequence[str], Types, Shapes, Sequence[Array]],
) -> list[Any]:
    listed = _by_part([_vector(values) for values in map(record.listed, *sparse)])
    return [*listed, *map(record.dense, *dense)]


def _batched(
    records: Sequence[Features],
    sparse: tuple[Sequence[str], Types],
    dense: tuple[Sequence[str], Types, Shapes, Sequence[Array]],
) -> list[Any]:
    listed = [
        _matrix([x.listed(key, dtype) for x in records], dtype) for key, dtype in zip(*sparse)
    ]
    results = _by_part(listed)
    for key, dtype, sizes, default in zip(*dense):
        rows = [record.dense(key, dtype, sizes, default) for record in records]
        if None in sizes:
            results.append(padded_rows(rows, sizes[1:], default))
        else:
            results.append(np.stack(rows) if rows else zeros((0, *sizes), dtype))  # type: ignore[arg-type]
    return results


class _Parsing(Op):
    signature = "TA*"
    accepts = "O"
    several = True


@declare(
    "ParseSingleExample(serialized: string, dense_defaults: *Tdense; sparse_keys: list(string), "
    "dense_keys: list(string), dense_shapes: list(shape)) -> "
    + _outputs("", "num_sparse", "sparse_types", "Tdense")
)
class ParseSingleExample(_Parsing):
    sparse_keys: Keys
    sparse_types: Types
    dense_keys: Keys
    Tdense: Types
    dense_shapes: Shapes

    @property
    def num_sparse(self) -> int:
        return len(self.sparse_keys)

    def output_dtype(self, *inputs: DType) -> list[DType]:
        return _types(self.sparse_types, self.Tdense)

    def shape(self, serialized: Spec, *defaults: Spec) -> list[Sizes]:
        with_rank(serialized.sizes, 0, "serialized (parse_example takes a batch)")
        _check_defaults(defaults, self.dense_shapes)
        return _shapes(self.sparse_types, self.dense_shapes, ())

    def compute(self, serialized: Array, *defaults: Array) -> list[Any]:
        record = Features(parsed(protos.Example, serialized.item(), "").features.feature)
        dense = self.dense_keys, self.Tdense, self.dense_shapes, defaults
        return _single(record, (self.sparse_keys, self.sparse_types), dense)


@declare(
    "ParseExample(serialized: string, names: string, sparse_keys: Nsparse*string, dense_keys: "
    "Ndense*string, dense_defaults: *Tdense; dense_shapes: list(shape)) -> "
    + _outputs("", "Nsparse", "sparse_types", "Tdense")
)
class ParseExample(_Parsing):
    Nsparse: int
    sparse_types: Types
    Ndense: int
    Tdense: Types
    dense_shapes: Shapes

    def output_dtype(self, *inputs: DType) -> list[DType]:
        return _types(self.sparse_types, self.Tdense)

    def shape(self, serialized: Spec, names: Spec, *rest: Spec) -> list[Sizes]:
        batch = with_rank(serialized.sizes, 1, "serialized (parse_single_example takes one)")
        _check_defaults(rest[self.Nsparse + self.Ndense :], self.dense_shapes)
        return _shapes(self.sparse_types, self.dense_shapes, batch)

    def compute(self, serialized: Array, names: Array, *rest: Array) -> list[Any]:
        messages = _messages(protos.Example, serialized, names)
        records = [Features(message.features.feature, where) for message, where in messages]
        keys = _texts(rest[: self.Nsparse + self.Ndense])
        dense = keys[self.Nsparse :], self.Tdense, self.dense_shapes, rest[len(keys) :]
        return _batched(records, (keys[: self.Nsparse], self.sparse_types), dense)


_SEQUENCE_ATTRIBUTES = (
    "Ncontext_sparse=0, Ncontext_dense=0, Nfeature_list_sparse=0, Nfeature_list_dense=0, "
    "context_sparse_types: list(type) = [], Tcontext_dense: list(type) = [], "
    "feature_list_dense_types: list(type) = [], context_dense_shapes: list(shape) = [], "
    "feature_list_sparse_types: list(type) = [], feature_list_dense_shapes: list(shape) = []"
)
_SEQUENCE_OUTPUTS = (
    _outputs("context_", "Ncontext_sparse", "context_sparse_types", "Tcontext_dense")
    + ", "
    + _outputs(
        "feature_list_",
        "Nfeature_list_sparse",
        "feature_list_sparse_types",
        "feature_list_dense_types",
    )
)


class _ParsingSequences(_Parsing):
    Ncontext_sparse: int
    context_sparse_types: Types
    Ncontext_dense: int
    Tcontext_dense: Types
    context_dense_shapes: Shapes
    Nfeature_list_sparse: int
    feature_list_sparse_types: Types
    Nfeature_list_dense: int
    feature_list_dense_types: Types
    feature_list_dense_shapes: Shapes

    def output_dtype(self, *inputs: DType) -> list[DType]:
        lists = _types(self.feature_list_sparse_types, self.feature_list_dense_types)
        return _types(self.context_sparse_types, self.Tcontext_dense) + lists

    def shapes(self, batch: Dims, defaults: Sequence[Spec]) -> list[Sizes]:
        _check_defaults(defaults, self.context_dense_shapes)
        lists = self.feature_list_sparse_types, self.feature_list_dense_shapes
        context = _shapes(self.context_sparse_types, self.context_dense_shapes, batch)
        return context + _shapes(*lists, (*batch, None))


@declare(
    "ParseSingleSequenceExample(serialized: string, feature_list_dense_missing_assumed_empty: "
    "string, context_sparse_keys: Ncontext_sparse*string, context_dense_keys: "
    "Ncontext_dense*string, feature_list_sparse_keys: Nfeature_list_sparse*string, "
    "feature_list_dense_keys: Nfeature_list_dense*string, context_dense_defaults: "
    f"*Tcontext_dense, debug_name: string; {_SEQUENCE_ATTRIBUTES}) -> {_SEQUENCE_OUTPUTS}"
)
class ParseSingleSequenceExample(_ParsingSequences):
    def shape(self, serialized: Spec, *rest: Spec) -> list[Sizes]:
        with_rank(serialized.sizes, 0, "serialized (parse_sequence_example takes a batch)")
        return self.shapes((), rest[-1 - self.Ncontext_dense : -1])

    def compute(self, serialized: Array, optional: Array, *rest: Array) -> list[Any]:
        name = as_text(rest[-1].item())
        where = name and f", in record {name}"
        message = parsed(protos.SequenceExample, serialized.item(), where)
        keys = iter(_texts(rest[: -1 - self.Ncontext_dense]))
        numbers = self.Ncontext_sparse, self.Ncontext_dense, self.Nfeature_list_sparse
        sparse, dense, listed = ([next(keys) for _ in range(number)] for number in numbers)
        defaults = rest[-1 - self.Ncontext_dense : -1]
        context = _single(
            Features(message.context.feature, where),
            (sparse, self.context_sparse_types),
            (dense, self.Tcontext_dense, self.context_dense_shapes, defaults),
        )
        lists, may_lack = (
            Features(message.feature_lists.feature_list, where),
            set(map(as_text, optional)),
        )
        pairs = zip(listed, self.feature_list_sparse_types)
        steps = zip(keys, self.feature_list_dense_types, self.feature_list_dense_shapes)
        return [
            *context,
            *_by_part([_matrix(lists.steps(key, dtype), dtype) for key, dtype in pairs]),
            *(lists.dense_steps(key, dtype, sizes, key in may_lack) for key, dtype, sizes in steps),
        ]


@declare(
    "ParseSequenceExample(serialized: string, debug_name: string, context_dense_defaults: "
    "*Tcontext_dense; feature_list_dense_missing_assumed_empty: list(string), "
    "context_sparse_keys: list(string), context_dense_keys: list(string), "
    "feature_list_sparse_keys: list(string), feature_list_dense_keys: list(string), "
    f"{_SEQUENCE_ATTRIBUTES}) -> {_SEQUENCE_OUTPUTS}, feature_list_dense_lengths: "
    "Nfeature_list_dense*int64"
)
class ParseSequenceExample(_ParsingSequences):
    context_sparse_keys: Keys
    context_dense_keys: Keys
    feature_list_sparse_keys: Keys
    feature_list_dense_keys: Keys
    feature_list_dense_missing_assumed_empty: Keys

    def output_dtype(self, *inputs: DType) -> list[DType]:
        return super().output_dtype() + [dtypes.int64] * self.Nfeature_list_dense

    def shape(self, serialized: Spec, names: Spec, *defaults: Spec) -> list[Sizes]:
        batch = with_rank(serialized.sizes, 1, "serialized")
        return [*self.shapes(batch, defaults), *[batch] * self.Nfeature_list_dense]

    def compute(self, serialized: Array, names: Array, *defaults: Array) -> list[Any]:
        messages = _messages(protos.SequenceExample, serialized, names)
        context = _batched(
            [Features(message.context.feature, where) for message, where in messages],
            (self.context_sparse_keys, self.context_sparse_types),
            (self.context_dense_keys, self.Tcontext_dense, self.context_dense_shapes, defaults),
        )
        lists = [Features(message.feature_lists.feature_list, where) for message, where in messages]
        sparse, dense, lengths = [], [], []
        for key, dtype in zip(self.feature_list_sparse_keys, self.feature_list_sparse_types):
            records = [each.steps(key, dtype) for each in lists]
            outer, shape = ragged_rows([len(steps) for steps in records])
            inner, values, (_, longest) = _matrix([x for steps in records for x in steps], dtype)
            sparse.append(
                (np.hstack([outer[inner[:, 0]], inner[:, 1:]]), values, [*shape, longest])
            )
        types, shapes = self.feature_list_dense_types, self.feature_list_dense_shapes
        for key, dtype, sizes in zip(self.feature_list_dense_keys, types, shapes):
            may_lack = key in self.feature_list_dense_missing_assumed_empty
            rows = [each.dense_steps(key, dtype, sizes, may_lack) for each in lists]
            dense.append(padded_rows(rows, sizes, zeros((), dtype)))
            lengths.append([len(row) for row in rows])
        return [*context, *_by_part(sparse), *dense, *lengths]
