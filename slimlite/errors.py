"""Exception types, under the names that TensorFlow programs catch, and the wording they share."""

from __future__ import annotations

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType
from typing import Any, TypeVar

__all__ = [
    "AlreadyExistsError",
    "CancelledError",
    "DataLossError",
    "DeadlineExceededError",
    "FailedPreconditionError",
    "InternalError",
    "InvalidArgumentError",
    "NotFoundError",
    "OpError",
    "OutOfRangeError",
    "PermissionDeniedError",
    "ResourceExhaustedError",
    "UnimplementedError",
    "UnknownError",
    "checked_flag",
    "import_extra",
    "suggest",
]

_T = TypeVar("_T")


class OpError(Exception):
    """Something failed while running a graph or touching a file.

    Give it a message, or `(node_def, op, message)` as TensorFlow programs do.
    """

    def __init__(self, *args: Any, op: Any = None) -> None:
        self.message = str(args[-1]) if args else ""
        self.op = args[1] if len(args) == 3 else op
        super().__init__(self.message)

    def __reduce__(self) -> tuple[Any, ...]:
        # The op stays behind with its graph. The message names it.
        return type(self), (self.message,), {**vars(self), "op": None}


class InvalidArgumentError(OpError, ValueError):
    """An op was given values or shapes that it cannot work with."""


class FailedPreconditionError(OpError):
    """Something had to happen first, such as initializing a variable."""


class NotFoundError(OpError):
    """A file, or an entry in a checkpoint, does not exist."""


class AlreadyExistsError(OpError):
    """A file that was to be created exists already."""


class PermissionDeniedError(OpError):
    """A file may not be read or written."""


class DataLossError(OpError):
    """A file is truncated or altered."""


class ResourceExhaustedError(OpError, MemoryError):
    """A result does not fit in this machine's memory."""


class UnimplementedError(OpError, NotImplementedError):
    """TensorFlow has this feature and slimlite does not."""


class OutOfRangeError(OpError):
    """An input has run out."""


class CancelledError(OpError):
    """A run was cancelled."""


class DeadlineExceededError(OpError):
    """A run took longer than it was allowed to."""


class InternalError(OpError):
    """An invariant of slimlite itself was broken."""


class UnknownError(OpError):
    """An op failed for a reason that has no better type."""


def suggest(name: str, known: Iterable[str], count: int = 3) -> str:
    """Return a sentence offering the nearest of the `known` names, or "" if none is near.

    >>> suggest("paddding", ["stride", "padding"])
    " Did you mean 'padding'?"
    """
    near = difflib.get_close_matches(name, list(known), n=count)
    return f" Did you mean {' or '.join(map(repr, near))}?" if near else ""


def checked_flag(value: _T, what: str) -> _T:
    """Return a flag as it is, but refuse text such as "False", which Python counts as true."""
    if isinstance(value, str | bytes) and value.lower() not in ("true", b"true"):
        raise TypeError(
            f"{what} must be a bool, not the text {value!r}. If it comes from a command line or a "
            "configuration file, convert it first."
        )
    return value


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or raise an ImportError that gives the install command."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"{purpose} needs {module.partition('.')[0]}, which is part of slimlite's {extra!r} "
            f'extra. In your slimlite checkout, run: pip install ".[{extra}]"'
        ) from error
