"""A node's attributes, to protocol buffers and back."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from slimlite.graph import as_dtype
from slimlite.ops.core.tensor_protos import (
    read_dtype,
    read_shape,
    read_tensor,
    write_shape,
    write_tensor,
)
from slimlite.protos import Message

__all__ = ["FunctionName", "Parameter", "read_attribute", "write_attribute"]

_KINDS = {"int": "i", "float": "f", "bool": "b", "string": "s"}


class FunctionName(NamedTuple):
    """An attribute that names a function, with the attributes to call it with."""

    name: str
    attributes: Mapping[str, Any]


class Parameter(NamedTuple):
    """Within a function, an attribute that has the value of one of the call's."""

    name: str


def _function(function: Message) -> FunctionName:
    return FunctionName(function.name, {k: read_attribute(v) for k, v in function.attr.items()})


_READERS: dict[str, Any] = {
    "func": _function,
    "placeholder": Parameter,
    "s": lambda text: text.decode(errors="surrogateescape"),
    "shape": read_shape,
    "tensor": read_tensor,
    "type": read_dtype,
}


def read_attribute(attribute: Message) -> Any:
    """The value of an `AttrValue`, in the form that schemas use."""
    kind = attribute.WhichOneof("value")
    if kind in (None, "list"):
        for field, items in attribute.list.ListFields():
            return tuple(map(_READERS[field.name], items) if field.name in _READERS else items)
        return ()
    value = getattr(attribute, kind)
    return _READERS[kind](value) if kind in _READERS else value


def write_attribute(attribute: Message, kind: str, value: Any) -> None:
    """Fill in an empty `AttrValue`. `kind` is as in a schema, such as "list(int)"."""
    listed = kind.startswith("list(")
    kind = kind[5:-1] if listed else kind
    holder, field = attribute.list if listed else attribute, _KINDS.get(kind, kind)
    holder.SetInParent()
    for item in value if listed else [value]:
        if kind in ("shape", "tensor"):
            message = getattr(holder, field).add() if listed else getattr(holder, field)
            (write_shape if kind == "shape" else write_tensor)(message, item)
        elif listed:
            getattr(holder, field).append(_plain(kind, item))
        else:
            setattr(holder, field, _plain(kind, item))


def _plain(kind: str, value: Any) -> object:
    if kind == "type":
        return as_dtype(value).as_datatype_enum
    if kind == "string":
        return value.encode(errors="surrogateescape") if isinstance(value, str) else value
    return {"int": int, "float": float, "bool": bool}[kind](value)
