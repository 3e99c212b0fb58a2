"""Building an op from TensorFlow's description of it: a type, inputs and attributes."""

from __future__ import annotations

import functools
import importlib
import inspect
import pkgutil
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from slimlite.errors import NotFoundError, UnimplementedError
from slimlite.graph import Operation, Tensor, as_dtype, as_sizes, name_scope
from slimlite.graph.definition import field_names
from slimlite.graph.registry import SCHEMAS
from slimlite.graph.schema import REQUIRED, Attributes, Schema
from slimlite.ops.base import Op
from slimlite.ops.core import sources

__all__ = ["build_op", "schema_of", "schemas"]

_DECLARING = (
    "slimlite.ops",
    "slimlite.graphdef.ops",
    "slimlite.data.datasets",
    "slimlite.data.queueing",
)
_READERS: dict[str, Any] = {
    "bool": bool,
    "float": float,
    "int": int,
    "shape": as_sizes,
    "string": lambda text: text.decode(errors="surrogateescape") if type(text) is bytes else text,
    "type": as_dtype,
}


@functools.cache
def schemas() -> Mapping[str, Schema]:
    """The schema of every op type that can be built."""
    for name in _DECLARING:
        for module in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
            importlib.import_module(module.name)
    return SCHEMAS


def schema_of(op_type: str) -> Schema | None:
    """The schema of one type. The common ones are found without loading the rest."""
    return SCHEMAS.get(op_type) or schemas().get(op_type)


def build_op(
    op_type: str, inputs: Sequence[Tensor], attributes: Attributes, name: str | None = None
) -> Operation:
    """Add an op to the graph of its inputs, with the outputs that it has in TensorFlow.

    >>> x = sources.identity([[1.0, 2.0]])
    >>> build_op("MatMul", [x, x], {"transpose_b": True}).outputs[0].numpy().tolist()
    [[5.0]]

    Args:
        op_type: TensorFlow's name for the type.
        inputs: A flat list, as in `Operation.inputs`.
        attributes: Those left out take their defaults, or follow from the inputs.
        name: The op's name. If other ops stand for the type, it is their scope's name too, and the
            op returned passes on their results.

    Raises:
        NotFoundError: If slimlite has no such type.
        UnimplementedError: If it has the type, but not with these attributes.
        TypeError: If the inputs' dtypes do not fit.
        ValueError: If an attribute is missing or unknown, or the inputs' shapes do not fit.
    """
    schema = schema_of(op_type)
    if schema is None:
        raise NotFoundError(f"slimlite has no op of the type {op_type!r}.")
    values, builder = _completed(schema, inputs, attributes), schema.builder
    if isinstance(builder, type) and issubclass(builder, Op):
        taken = _taken(schema, values, [*field_names(builder), *builder.derived])
        op = builder.from_node(op_type, inputs, taken, name)
        wanted = [dtype for each in schema.outputs for dtype in each.dtypes(values)]
        if wanted != [y.dtype for y in op.outputs]:
            raise UnimplementedError(f"{op_type} cannot give {wanted} from these inputs.")
        return op
    groups = zip(schema.inputs, schema.grouped(schema.inputs, inputs, values))
    keywords = _taken(schema, values, inspect.signature(builder).parameters)
    with name_scope(name, op_type, inputs) as scope:
        results: Any = builder(*(xs if each.is_list else xs[0] for each, xs in groups), **keywords)
        if isinstance(results, Tensor):
            return sources.Identity().build(results, name=scope)
        return sources.IdentityN().build(*results, name=scope)


def _read(kind: str, value: Any) -> Any:
    if kind.startswith("list("):
        return tuple(_read(kind[5:-1], item) for item in value)
    return _READERS[kind](value) if kind in _READERS else value


def _completed(schema: Schema, inputs: Sequence[Tensor], given: Attributes) -> dict[str, Any]:
    """A value for every attribute."""
    if unknown := given.keys() - schema.attributes.keys():
        raise ValueError(f"{schema.type} has no attribute {', '.join(sorted(unknown))}.")
    values = {name: _read(schema.attributes[name].kind, value) for name, value in given.items()}
    values |= schema.implied(schema.inputs, [x.dtype for x in inputs], values)
    for name, attribute in schema.attributes.items():
        if values.setdefault(name, attribute.default) is REQUIRED:
            raise ValueError(f"{schema.type} needs the attribute {name}.")
    return values


def _taken(schema: Schema, values: Attributes, fields: Collection[str]) -> dict[str, Any]:
    """The attributes that a builder takes, by field. It may pass over only what does not matter."""
    implied = {name for each in schema.inputs + schema.outputs for name in (each.type, each.length)}
    taken = {}
    for name, attribute in schema.attributes.items():
        if attribute.field in fields:
            taken[attribute.field] = values[name]
        elif not (attribute.hint or name in implied or values[name] == attribute.default):
            raise UnimplementedError(f"{schema.type} does not support {name}={values[name]!r}.")
    return taken
