"""Places in source code, so that messages can point at the line that matters."""

from __future__ import annotations

import contextlib
import os
import sys
import warnings
from types import FrameType
from typing import NamedTuple

__all__ = ["Site", "caller_site", "user_site", "warn"]

_INTERNAL = (os.path.dirname(os.path.dirname(__file__)) + os.sep, contextlib.__file__)


class Site(NamedTuple):
    """A line of a source file."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def _user_frame() -> tuple[FrameType, int]:
    frame, depth = sys._getframe(1), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_INTERNAL):
        frame, depth = frame.f_back, depth + 1
    return frame, depth


def caller_site() -> Site:
    """The line that called the function that is asking."""
    frame = sys._getframe(1)
    frame = frame.f_back or frame
    return Site(frame.f_code.co_filename, frame.f_lineno)


def user_site() -> Site:
    """The innermost line now running that is not slimlite's own."""
    frame, _ = _user_frame()
    return Site(frame.f_code.co_filename, frame.f_lineno)


def warn(message: str) -> None:
    """Issue a warning that points at the user's line."""
    warnings.warn(message, stacklevel=_user_frame()[1])
