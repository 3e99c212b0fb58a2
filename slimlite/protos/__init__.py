"""TensorFlow's protocol buffer messages, under their own names: `protos.GraphDef`, `protos.Event`.

They are real protobuf classes. A family is declared, and protobuf imported, when one of its names
is first used, so write `protos.Example` where it is needed and do not import the name itself.

>>> from slimlite import protos
>>> protos.AttrValue(type=protos.DT_FLOAT).WhichOneof("value")
'type'
"""

from __future__ import annotations

import importlib
import typing

from slimlite.protos.schema import Message, Schema, copy_of, parse

__all__ = ["Message", "copy_of", "parse"]

FAMILIES = ("framework", "checkpoint", "events", "example", "config", "meta_graph", "saved_model")


def __getattr__(name: str) -> typing.Any:
    """A message's class, an enum or an enum's value."""
    for family in FAMILIES if name[:1].isupper() else ():
        schema: Schema = importlib.import_module(f"{__name__}.{family}").SCHEMA
        if name in schema.names:
            globals()[name] = schema[name]
            return schema[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
