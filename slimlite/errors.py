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

    error_code = 2

    def __init__(
        self,
        *args: Any,
        node_def: Any = None,
        op: Any = None,
        message: str = "",
        error_code: int | None = None,
    ) -> None:
        if len(args) == 1 and not message:
            message, args = args[0], ()
        given: list[Any] = [*args, *(node_def, op, message, error_code)[len(args) :]]
        self.node_def, self.op, self.message = given[0], given[1], str(given[2])
        if given[3] is not None:
            self.error_code = given[3]
        super().__init__(self.message)

    def __reduce__(self) -> tuple[Any, ...]:
        # The op stays behind with its graph. The message names it.
        return type(self), (self.message,), {**vars(self), "op": None, "node_def": None}


class InvalidArgumentError(OpError, ValueError):
    """An op was given values or shapes that it cannot work with."""

    error_code = 3


class FailedPreconditionError(OpError):
    """Something had to happen first, such as initializing a variable."""

    error_code = 9


class NotFoundError(OpError):
    """A file, or an entry in a checkpoint, does not exist."""

    error_code = 5


class AlreadyExistsError(OpError):
    """A file that was to be created exists already."""

    error_code = 6


class PermissionDeniedError(OpError):
    """A file may not be read or written."""

    error_code = 7


class DataLossError(OpError):
    """A file is truncated or altered."""

    error_code = 15


class ResourceExhaustedError(OpError, MemoryError):
    """A result does not fit in this machine's memory."""

    error_code = 8


class UnimplementedError(OpError, NotImplementedError):
    """TensorFlow has this feature and slimlite does not."""

    error_code = 12


class OutOfRangeError(OpError):
    """An input has run out."""

    error_code = 11


class CancelledError(OpError):
    """A run was cancelled."""

    error_code = 1


class DeadlineExceededError(OpError):
    """A run took longer than it was allowed to."""

    error_code = 4


class InternalError(OpError):
    """An invariant of slimlite itself was broken."""

    error_code = 13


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
