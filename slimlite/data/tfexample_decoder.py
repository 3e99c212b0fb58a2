"""Decoders of `Example`s. Features are parsed by key, and a handler makes each item of some."""

from __future__ import annotations

import abc
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from slimlite import graph
from slimlite.data.data_decoder import DataDecoder
from slimlite.data.sparse_ops import sparse_row_envelope
from slimlite.errors import suggest
from slimlite.graph import DTypeLike, TensorLike, dtypes
from slimlite.ops import array, math
from slimlite.ops.flow import branching, checks, dependencies, map_scan
from slimlite.ops.parsing import features, formats
from slimlite.ops.sparse import arranging, dense
from slimlite.ops.sparse import tensor as sparse
from slimlite.ops.vision import codecs

__all__ = [
    "BackupHandler",
    "BoundingBox",
    "BoundingBoxSequence",
    "Image",
    "ItemHandler",
    "ItemHandlerCallback",
    "KeypointsSequence",
    "LookupTensor",
    "NumBoxesSequence",
    "SparseTensor",
    "TFExampleDecoder",
    "TFSequenceExampleDecoder",
    "Tensor",
]

Parsed: TypeAlias = Mapping[str, Any]

_SIDES = ("ymin", "xmin", "ymax", "xmax")

# Programs subclass the handlers and read their private fields, so those have TF-Slim's names.


class ItemHandler(abc.ABC):
    """Makes one item of the features with these keys, or this key."""

    def __init__(self, keys: Any) -> None:
        self._keys: Any = keys if isinstance(keys, list | tuple) else [keys]

    @property
    def keys(self) -> Any:
        """The keys of the features that it needs."""
        return self._keys

    @abc.abstractmethod
    def tensors_to_item(self, keys_to_tensors: Parsed) -> Any:
        """The item, from those features."""


class ItemHandlerCallback(ItemHandler):
    """The item that `func` makes of a dict of the features."""

    def __init__(self, keys: Any, func: Callable[[Parsed], Any]) -> None:
        super().__init__(keys)
        self._func = func

    def tensors_to_item(self, keys_to_tensors: Parsed) -> Any:
        """What the function returns."""
        return self._func(keys_to_tensors)


def _densified(x: Any, default_value: TensorLike = None) -> Any:
    return dense.sparse_tensor_to_dense(x, default_value) if sparse.is_sparse(x) else x


class _Coordinates(ItemHandler):
    def __init__(self, keys: Sequence[str] | None, prefix: str | None, usual: Sequence[str]):
        if keys is not None and len(keys) != len(usual):
            raise ValueError(f"{type(self).__name__} expects {len(usual)} keys, not {len(keys)}.")
        self._prefix = prefix or ""
        self._full_keys = [self._prefix + key for key in keys or usual]
        super().__init__(self._full_keys)


class BoundingBox(_Coordinates):
    """Boxes, from a feature for each side. The keys are ymin, xmin, ymax and xmax by default."""

    def __init__(self, keys: Sequence[str] | None = None, prefix: str = "") -> None:
        super().__init__(keys, prefix, _SIDES)

    def tensors_to_item(self, keys_to_tensors: Parsed) -> Any:
        """A `[boxes, 4]` tensor."""
        sides = [keys_to_tensors[key] for key in self._full_keys]
        return array.transpose(array.stack([getattr(side, "values", side) for side in sides]))


class Tensor(ItemHandler):
    """A feature as a dense tensor.

    Args:
        tensor_key: The feature's key.
        shape_keys: The keys of features that hold its sizes, or one that holds them all.
        shape: Its shape, if that is fixed.
        default_value: What fills the gaps of a sparse feature.
    """

    def __init__(
        self, tensor_key: str, shape_keys: Any = None, shape: Any = None, default_value: Any = 0
    ) -> None:
        if shape_keys and shape is not None:
            raise ValueError("Cannot specify both shape_keys and shape.")
        self._tensor_key, self._shape, self._default_value = tensor_key, shape, default_value
        self._shape_keys = [shape_keys] if isinstance(shape_keys, str) else list(shape_keys or ())
        super().__init__([tensor_key, *self._shape_keys])

    def tensors_to_item(self, keys_to_tensors: Parsed) -> Any:
        """The tensor, in its shape."""
        x, shape = keys_to_tensors[self._tensor_key], self._shape
        if self._shape_keys:
            sizes = [_densified(keys_to_tensors[key]) for key in self._shape_keys]
            shape = array.concat([array.reshape(size, [-1]) for size in sizes], 0)
        if shape is not None:
            x = (arranging.sparse_reshape if sparse.is_sparse(x) else array.reshape)(x, shape)
        unset = x.dtype is dtypes.string and isinstance(self._default_value, int)
        return _densified(x, None if unset else self._default_value)


class LookupTensor(Tensor):
    """What a table has for each element of a feature."""

    def __init__(
        self,
        tensor_key: str,
        table: Any,
        shape_keys: Any = None,
        shape: Any = None,
        default_value: Any = "",
    ) -> None:
        super().__init__(tensor_key, shape_keys, shape, default_value)
        self._table = table

    def tensors_to_item(self, keys_to_tensors: Parsed) -> Any:
        """The values from the table."""
        return self._table.lookup(super().tensors_to_item(keys_to_tensors))


class BackupHandler(ItemHandler):
    """The item of `handler` or, if that has no elements, the item of `backup`."""

    def __init__(self, handler: ItemHandler, backup: ItemHandler) -> None:
        for each in (handler, backup):
            if not isinstance(each, ItemHandler):
                raise ValueError(f"Both handlers must be ItemHandlers, not {type(each).__name__}.")
        self._handler, self._backup = handler, backup
        super().__init__([*handler.keys, *backup.keys])

    def tensors_to_item(self, keys_to_tensors: Parsed) -> Any:
        """The first of the two items that has elements."""
        first = self._handler.tensors_to_item(keys_to_tensors)
        return branching.cond(
            array.size(first) > 0,
            lambda: first,
            lambda: self._backup.tensors_to_item(keys_to_tensors),
        )


class SparseTensor(ItemHandler):
    """A sparse tensor, from a feature of values and one of their places along the last axis.

    Its shape is in the feature `shape_key`, or is `shape`, or else is that of the places. With
    `densify`, the item is dense, with `default_value` in the gaps.
    """

    def __init__(
        self,
        indices_key: str | None = None,
        values_key: str | None = None,
        shape_key: str | None = None,
        shape: Any = None,
        densify: bool = False,
        default_value: Any = 0,
    ) -> None:
        self._indices_key, self._values_key = indices_key or "indices", values_key or "values"
        self._shape_key, self._shape = shape_key, shape
        self._densify, self._default_value = densify, default_value
        super().__init__([self._indices_key, self._values_key, *filter(None, [shape_key])])

    def tensors_to_item(self, keys_to_tensors: Parsed) -> Any:
        """The sparse tensor, or its dense form."""
        places = keys_to_tensors[self._indices_key]
        shape = _densified(keys_to_tensors[self._shape_key]) if self._shape_key else self._shape
        x = sparse.SparseTensor(
            array.concat([places.indices[:, :-1], array.to_int64(places.values)[:, None]], 1),
            keys_to_tensors[self._values_key].values,
            places.dense_shape if shape is None else shape,
        )
        return _densified(x, self._default_value) if self._densify else x


class Image(ItemHandler):
    """A picture. Its own bytes say how it is encoded, unless its format is "raw" or "RAW".

    Args:
        image_key: The key of its bytes; by default, "image/encoded".
        format_key: The key of its format; by default, "image/format".
        shape: The shape to give it, which a raw picture needs.
        channels: How many to decode.
        dtype: The type of raw bytes. Other pictures are cast to it, without scaling.
        repeated: Whether the feature holds several pictures of one size.
        dct_method: As for `decode_jpeg`.
    """

    def __init__(
        self,
        image_key: str | None = None,
        format_key: str | None = None,
        shape: Any = None,
        channels: int | None = 3,
        dtype: DTypeLike = dtypes.uint8,
        repeated: bool = False,
        dct_method: str = "",
    ) -> None:
        self._image_key = image_key or "image/encoded"
        self._format_key = format_key or "image/format"
        self._shape, self._channels, self._dtype = shape, channels, dtype
        self._repeated, self._dct_method = repeated, dct_method
        super().__init__([self._image_key, self._format_key])

    def tensors_to_item(self, keys_to_tensors: Parsed) -> Any:
        """A `[height, width, channels]` tensor, or a stack of them."""
        data, kind = keys_to_tensors[self._image_key], keys_to_tensors[self._format_key]
        if self._repeated:
            return map_scan.map_fn(lambda each: self._decode(each, kind), data, self._dtype)
        return self._decode(data, kind)

    def _decode(self, image_buffer: graph.Tensor, image_format: graph.Tensor) -> Any:
        def decoded() -> graph.Tensor:
            data = array.reshape(image_buffer, []) if image_buffer.sizes else image_buffer
            pixels = codecs.decode_jpeg(data, self._channels or 0, dct_method=self._dct_method)
            return array.cast(pixels, self._dtype)

        is_raw = math.equal(image_format, "raw") | math.equal(image_format, "RAW")
        image = branching.cond(
            is_raw, lambda: formats.decode_raw(image_buffer, self._dtype), decoded
        )
        if self._shape is not None:
            return array.reshape(image, self._shape)
        image.set_shape([None, None, self._channels or None])
        return image


class _CoordinateSteps(_Coordinates):
    _usual: tuple[str, ...]

    def __init__(
        self,
        keys: Sequence[str] | None = None,
        prefix: str | None = None,
        return_dense: bool = True,
        default_value: float = -1.0,
    ) -> None:
        super().__init__(keys, prefix, self._usual)
        self._return_dense, self._default_value = return_dense, default_value

    def tensors_to_item(self, keys_to_tensors: Parsed) -> Any:
        """A `[steps, most at a step, coordinates]` tensor, padded with `default_value` if dense."""
        columns = [arranging.sparse_expand_dims(keys_to_tensors[key]) for key in self._full_keys]
        joined = arranging.sparse_concat(2, columns)
        return _densified(joined, self._default_value) if self._return_dense else joined


class BoundingBoxSequence(_CoordinateSteps):
    """The boxes at each step, from a sparse feature list for each side."""

    _usual = _SIDES


class KeypointsSequence(_CoordinateSteps):
    """The points at each step, from sparse feature lists. The keys are y and x by default."""

    _usual = ("y", "x")


class NumBoxesSequence(ItemHandler):
    """How many values sparse feature lists have at each step. They must agree, if checked."""

    def __init__(self, keys: Any = None, check_consistency: bool = True) -> None:
        if not keys:
            raise ValueError("keys must not be empty.")
        super().__init__(keys)
        self._check_consistency = check_consistency

    def tensors_to_item(self, keys_to_tensors: Parsed) -> Any:
        """A vector with a count for each step."""
        lists = [
            keys_to_tensors[key] for key in self.keys[: None if self._check_consistency else 1]
        ]
        if not all(map(sparse.is_sparse, lists)):
            raise ValueError(f"For {self.keys}, each tensor must be of type tf.SparseTensor.")
        first, *others = map(sparse_row_envelope, lists)
        return dependencies.with_dependencies(
            [checks.assert_equal(first, x) for x in others], first
        )


def _chosen(table: Mapping[str, Any], key: str, what: str) -> Any:
    if key not in table:
        raise KeyError(f"{key!r} is not among {what}, {list(table)}.{suggest(key, table)}")
    return table[key]


class _Decoder(DataDecoder):
    def __init__(self, items_to_handlers: Mapping[str, ItemHandler]) -> None:
        self._items_to_handlers = items_to_handlers

    def _parse(self, serialized: TensorLike) -> Parsed:
        raise NotImplementedError

    def list_items(self) -> list[str]:
        """The names of the items."""
        return list(self._items_to_handlers)

    def decode(
        self, serialized_example: TensorLike, items: Sequence[str] | None = None
    ) -> list[Any]:
        """A tensor for each of `items`; by default, for every item."""
        parsed, results = self._parse(serialized_example), []
        for item in items or self.list_items():
            handler = _chosen(self._items_to_handlers, item, "the items")
            what = f"the features that {item!r} can be made of"
            needed = {key: _chosen(parsed, key, what) for key in handler.keys}
            results.append(handler.tensors_to_item(needed))
        return results


class TFExampleDecoder(_Decoder):
    """Decodes an `Example`, given its features by key and a handler for each item."""

    def __init__(
        self, keys_to_features: Parsed, items_to_handlers: Mapping[str, ItemHandler]
    ) -> None:
        super().__init__(items_to_handlers)
        self._keys_to_features = keys_to_features

    def _parse(self, serialized: TensorLike) -> Parsed:
        return features.parse_single_example(serialized, self._keys_to_features)


class TFSequenceExampleDecoder(_Decoder):
    """Decodes a `SequenceExample`. A handler may read both its context and its feature lists."""

    def __init__(
        self,
        keys_to_context_features: Parsed,
        keys_to_sequence_features: Parsed,
        items_to_handlers: Mapping[str, ItemHandler],
    ) -> None:
        if both := sorted(keys_to_context_features.keys() & keys_to_sequence_features.keys()):
            raise ValueError(f"Context and sequence keys are not unique: both have {both}.")
        super().__init__(items_to_handlers)
        self._keys_to_context_features = keys_to_context_features
        self._keys_to_sequence_features = keys_to_sequence_features

    def _parse(self, serialized: TensorLike) -> Parsed:
        wanted = self._keys_to_context_features, self._keys_to_sequence_features
        context, lists = features.parse_single_sequence_example(serialized, *wanted)
        return context | lists
