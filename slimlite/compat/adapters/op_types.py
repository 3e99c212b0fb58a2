"""The rest of `tf.raw_ops`: a function for each op type that has a schema."""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable
from typing import Any

from slimlite.graph import Operand, Tensor, graph_of
from slimlite.graph.schema import Argument, Schema
from slimlite.ops.base import convert_together
from slimlite.ops.core.raw import build_op, schemas

# Keywords that differ from the schema's names, and the names that each may stand for.
_KEYWORDS = {
    "axis": ["dim", "reduction_indices", "split_dim", "squeeze_dims"],
    "condition": ["input"],
    "x": ["t"],
    "y": ["e"],
}


def _renamed(schema: Schema, keyword: str) -> str:
    names = {each.name for each in schema.inputs} | schema.attributes.keys()
    return next((x for x in [keyword, *_KEYWORDS.get(keyword, ())] if x in names), keyword)


def _tensors(argument: Argument, value: Any, dtypes: dict[str, Any]) -> list[Tensor]:
    """An input's tensors. `dtypes` holds what is known of the attributes that give their types."""
    values = list(value) if argument.is_list else [value]
    if argument.ref:
        return [each.graph_element() for each in values]
    if argument.mixed:
        return [convert_together([each])[0] for each in values]
    return convert_together(
        values, argument.type if argument.is_fixed else dtypes.get(argument.type)
    )


@functools.cache
def _function(schema: Schema) -> Callable[..., Any]:
    def raw(*, name: str | None = None, **keywords: Any) -> Any:
        """Build the op, given its inputs and attributes as keywords."""
        keywords = {_renamed(schema, key): value for key, value in keywords.items()}
        if missing := [each.name for each in schema.inputs if each.name not in keywords]:
            raise TypeError(f"{schema.type} needs the inputs {', '.join(missing)}.")
        given = [(each, keywords.pop(each.name)) for each in schema.inputs]
        attributes = {key: value for key, value in keywords.items() if value is not None}
        typed = ((each, x.graph_element()) for each, x in given if isinstance(x, Operand))
        dtypes = {each.type: x.dtype for each, x in typed} | attributes
        with graph_of([value for _, value in given]).as_default():
            groups = [_tensors(each, value, dtypes) for each, value in given]
            lengths = {x.length: len(xs) for x, xs in zip(schema.inputs, groups) if x.length}
            attributes |= lengths
            op = build_op(schema.type, [x for xs in groups for x in xs], attributes, name)
        grouped = zip(schema.outputs, schema.grouped(schema.outputs, op.outputs, attributes))
        results = {each.name: ys if each.is_list else ys[0] for each, ys in grouped}
        if len(results) > 1:
            return collections.namedtuple(schema.type, results, rename=True)(*results.values())
        return next(iter(results.values()), op)

    raw.__name__ = raw.__qualname__ = schema.type
    return raw


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return sorted(schemas())
    if name not in schemas():
        raise AttributeError(f"slimlite has no op of the type {name!r}.")
    return _function(schemas()[name])
