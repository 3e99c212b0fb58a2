"""How each op type is written in ONNX. Importing a family of converters registers them."""

from slimlite.export.converters import (
    arithmetic,
    arrays,
    blocks,
    lists,
    ordering,
    resizing,
    windows,
)
from slimlite.export.converters.table import CONVERTERS

__all__ = [
    "CONVERTERS",
    "arithmetic",
    "arrays",
    "blocks",
    "lists",
    "ordering",
    "resizing",
    "windows",
]
