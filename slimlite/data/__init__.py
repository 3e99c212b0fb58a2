"""Input: record files, parsers, queues, `tf.data` pipelines, and slim's datasets and providers.

Each name is loaded on first use, so a program pays only for the kind of input that it has.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from slimlite.data.folders import ImageFolder

__all__ = ["ImageFolder"]

_HOMES = {"ImageFolder": "folders"}

if not TYPE_CHECKING:  # So that type checkers still catch a misspelt name.

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = importlib.import_module(f"{__name__}.{_HOMES.get(name, name)}")
        return getattr(module, name) if name in _HOMES else module
