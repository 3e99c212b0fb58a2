"""Saying which features of an example to read, and the functions that parse them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from slimlite.graph import (
    DType,
    Operation,
    Tensor,
    TensorLike,
    as_dtype,
    as_sizes,
    dtypes,
    name_scope,
)
from slimlite.graph.folding import computed
from slimlite.graph.sizes import Dims, defined, show
from slimlite.ops import array
from slimlite.ops.base import constant, convert_to_tensor
from slimlite.ops.parsing import examples
from slimlite.ops.parsing.records import KINDS, zeros
from slimlite.ops.sparse.arranging import sparse_merge
from slimlite.ops.sparse.tensor import SparseTensor
from slimlite.ops.strings.text import as_text

__all__ = [
    "FixedLenFeature",
    "FixedLenSequenceFeature",
    "SparseFeature",
    "VarLenFeature",
    "parse_example",
    "parse_sequence_example",
    "parse_single_example",
    "parse_single_sequence_example",
]

Wanted = Mapping[Any, Any]
Parsed = dict[Any, Any]

_MOST_SIZES = 8


class FixedLenFeature(NamedTuple):
    """A feature with as many values as `shape` holds. It is required, unless it has a default."""

    shape: Any
    dtype: Any
    default_value: Any = None


class VarLenFeature(NamedTuple):
    """A feature with any number of values, which is read as a `SparseTensor`."""

    dtype: Any


class FixedLenSequenceFeature(NamedTuple):
    """A feature with any number of rows of this `shape`. A batch is padded with the default."""

    shape: Any
    dtype: Any
    allow_missing: bool = False
    default_value: Any = None


class SparseFeature(NamedTuple):
    """A `SparseTensor` of the shape `size`, from a feature of values and some of indices."""

    index_key: Any
    value_key: Any
    dtype: Any
    size: Any
    already_sorted: bool = False


def _dtype(key: Any, feature: Any) -> DType:
    dtype = as_dtype(feature.dtype)
    if dtype not in KINDS:
        raise TypeError(
            f"The feature {key!r} cannot be {dtype}: an Example holds float32, int64 and string. "
            "Parse it as one of those, and cast it."
        )
    return dtype


def _listed(keys: Any) -> list[Any]:
    return list(keys) if isinstance(keys, list | tuple) else [keys]


class _Plan:
    """Features, sorted into the sparse and the dense ones that an op reads.

    Args:
        features: Their descriptions, by key.
        kinds: The classes that those may have.
        steps: Whether they are feature lists.
    """

    def __init__(self, features: Wanted | None, kinds: tuple[type, ...], steps: bool = False):
        self._features = features = dict(features or {})
        self.sparse: dict[Any, DType] = {}
        self.dense: dict[Any, DType] = {}
        self.shapes: list[Dims] = []
        self.defaults: list[Tensor] = []
        self.optional: list[str] = []
        for key in sorted(features, key=as_text):
            feature = features[key]
            if not isinstance(feature, kinds):
                names = " or ".join(kind.__name__ for kind in kinds)
                raise ValueError(f"The feature {key!r} must be a {names}, not {feature!r}.")
            self._add(key, feature, _dtype(key, feature), steps)
        if both := self.sparse.keys() & self.dense.keys():
            raise ValueError(f"{sorted(both)} cannot be read both as sparse and as dense.")

    def _add(self, key: Any, feature: Any, dtype: DType, steps: bool) -> None:
        if isinstance(feature, VarLenFeature):
            self._add_sparse(key, dtype)
            return
        if isinstance(feature, SparseFeature):
            for index_key in _listed(feature.index_key):
                self._add_sparse(index_key, dtypes.int64)
            self._add_sparse(feature.value_key, dtype)
            return
        shape, default = defined(as_sizes(feature.shape)), feature.default_value
        if shape is None:
            raise ValueError(
                f"The shape of the feature {key!r} must be known, not "
                f"{show(as_sizes(feature.shape))}. For any number of values, use VarLenFeature."
            )
        self.dense[key] = dtype
        if steps:
            if default is not None:
                raise ValueError(f"The feature list {key!r} cannot have a default_value.")
            self.optional += [as_text(key)] * bool(feature.allow_missing)
            self.shapes.append(shape)
        elif isinstance(feature, FixedLenFeature):
            self.shapes.append(shape)
            self.defaults.append(self._default(key, default, dtype, shape))
        elif feature.allow_missing:
            self.shapes.append((None, *shape))
            default = zeros((), dtype) if default is None else default
            self.defaults.append(self._default(key, default, dtype, ()))
        else:
            raise ValueError(
                f"Outside a feature list, the feature {key!r} needs allow_missing=True."
            )

    def _add_sparse(self, key: Any, dtype: DType) -> None:
        if self.sparse.setdefault(key, dtype) is not dtype:
            raise ValueError(f"{key!r} cannot be read as both {self.sparse[key]} and {dtype}.")

    @staticmethod
    def _default(key: Any, value: Any, dtype: DType, shape: tuple[int, ...]) -> Tensor:
        try:
            x = convert_to_tensor([] if value is None else value, dtype)
            return x if value is None or x.sizes in (shape, (0,)) else array.reshape(x, shape)
        except (TypeError, ValueError) as error:
            raise type(error)(f"The default_value of {key!r} does not fit: {error}") from None

    def keys(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The sparse keys and the dense ones."""
        return tuple(map(as_text, self.sparse)), tuple(map(as_text, self.dense))

    def key_inputs(self) -> list[Tensor]:
        """The same as constants."""
        return [constant(key) for key in (*self.sparse, *self.dense)]

    def attributes(self) -> tuple[Any, ...]:
        """The number and the types of the sparse features and of the dense, and their shapes."""
        sparse, dense = tuple(self.sparse.values()), tuple(self.dense.values())
        return len(sparse), sparse, len(dense), dense, tuple(self.shapes)

    def results(self, outputs: Iterator[Tensor]) -> Parsed:
        """The features by key, from the next of an op's outputs."""
        parts = [[next(outputs) for _ in self.sparse] for _ in range(3)]
        found: Parsed = dict(zip(self.sparse, map(SparseTensor, *parts)))
        found |= {key: next(outputs) for key in self.dense}
        merged = {
            key: sparse_merge(
                [found[index_key] for index_key in _listed(each.index_key)],
                found[each.value_key],
                _listed(each.size),
                already_sorted=each.already_sorted,
            )
            for key, each in self._features.items()
            if isinstance(each, SparseFeature)
        }
        return {key: x for key, x in found.items() if key in self._features} | merged


def _plan(features: Wanted) -> _Plan:
    if not features:
        raise ValueError(f"Missing features: there must be at least one, but got {features!r}.")
    return _Plan(features, (FixedLenFeature, VarLenFeature, FixedLenSequenceFeature, SparseFeature))


def _outputs(op: Operation) -> Iterator[Tensor]:
    """A constant record gives away its sizes, so what is shaped by them has a static shape."""
    outputs, values = op.outputs, [x.known for x in op.inputs if x.known is not None]
    if len(values) == len(op.inputs):
        for y, value in zip(
            outputs, computed(op.definition, values, [y.dtype for y in outputs]) or ()
        ):
            if (
                y.dtype is dtypes.int64
                and defined(y.sizes) is not None
                and value.size <= _MOST_SIZES
            ):
                y.known = value
    return iter(outputs)


def _names(names: TensorLike) -> Tensor:
    return convert_to_tensor([] if names is None else names, dtypes.string)


def parse_single_example(
    serialized: TensorLike,
    features: Wanted,
    name: str | None = None,
    example_names: TensorLike = None,
) -> Parsed:
    """The features of one serialized `Example`, by key.

    `example_names` is a hint with no effect.

    >>> from slimlite import protos
    >>> example = protos.Example()
    >>> example.features.feature["label"].int64_list.value.append(3)
    >>> wanted = {"label": FixedLenFeature([], "int64"), "size": FixedLenFeature([], "int64", 1)}
    >>> found = slim.run(parse_single_example(example.SerializeToString(), wanted))
    >>> int(found["label"]), int(found["size"])
    (3, 1)
    """
    with name_scope(name, "ParseSingleExample", [serialized]):
        plan = _plan(features)
        (sparse_keys, dense_keys), (_, sparse, _, dense, shapes) = plan.keys(), plan.attributes()
        op = examples.ParseSingleExample(sparse_keys, sparse, dense_keys, dense, shapes)
        return plan.results(_outputs(op.build(serialized, *plan.defaults)))


def parse_example(
    serialized: TensorLike,
    features: Wanted,
    name: str | None = None,
    example_names: TensorLike = None,
) -> Parsed:
    """The features of a vector of serialized `Example`s, by key. Errors give a record's name."""
    with name_scope(name, "ParseExample", [serialized]):
        plan = _plan(features)
        inputs = serialized, _names(example_names), *plan.key_inputs(), *plan.defaults
        return plan.results(_outputs(examples.ParseExample(*plan.attributes()).build(*inputs)))


def _sequence_plans(context: Wanted | None, lists: Wanted | None) -> tuple[_Plan, _Plan]:
    if not (context or lists):
        raise ValueError("Missing features: give context_features, sequence_features or both.")
    return (
        _Plan(context, (FixedLenFeature, VarLenFeature)),
        _Plan(lists, (FixedLenSequenceFeature, VarLenFeature), steps=True),
    )


def parse_single_sequence_example(
    serialized: TensorLike,
    context_features: Wanted | None = None,
    sequence_features: Wanted | None = None,
    example_name: TensorLike = None,
    name: str | None = None,
) -> tuple[Parsed, Parsed]:
    """The context and the feature lists of one serialized `SequenceExample`."""
    with name_scope(name, "ParseSingleSequenceExample", [serialized]):
        context, lists = _sequence_plans(context_features, sequence_features)
        op = examples.ParseSingleSequenceExample(*context.attributes(), *lists.attributes()).build(
            serialized,
            _names(lists.optional),
            *context.key_inputs(),
            *lists.key_inputs(),
            *context.defaults,
            "" if example_name is None else example_name,
        )
        outputs = _outputs(op)
        return context.results(outputs), lists.results(outputs)


def parse_sequence_example(
    serialized: TensorLike,
    context_features: Wanted | None = None,
    sequence_features: Wanted | None = None,
    example_names: TensorLike = None,
    name: str | None = None,
) -> tuple[Parsed, Parsed, Parsed]:
    """The contexts, padded feature lists and lengths of a vector of `SequenceExample`s."""
    with name_scope(name, "ParseSequenceExample", [serialized]):
        context, lists = _sequence_plans(context_features, sequence_features)
        attributes: list[Any] = [*context.attributes(), *lists.attributes()]
        attributes += [*context.keys(), *lists.keys(), tuple(lists.optional)]
        inputs = serialized, _names(example_names), *context.defaults
        outputs = _outputs(examples.ParseSequenceExample(*attributes).build(*inputs))
        return context.results(outputs), lists.results(outputs), dict(zip(lists.dense, outputs))
