"""Places in source code, so that messages can point at the line that matters.

This is the only module that reads Python's frames. Each function says why nothing else can serve.
"""

from __future__ import annotations

import contextlib
import opcode
import os
import sys
import warnings
from types import FrameType, TracebackType
from typing import NamedTuple

__all__ = [
    "Site",
    "among_bases",
    "at_a_dot",
    "caller_site",
    "in_a_list_that_numpy_reduces",
    "past_modules",
    "user_site",
    "warn",
]

_INTERNAL = (os.path.dirname(os.path.dirname(__file__)) + os.sep, contextlib.__file__)


class Site(NamedTuple):
    """A line of a source file. An error may come long after its op was built, and must name it."""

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


def past_modules(trace: TracebackType | None, *modules: str) -> TracebackType | None:
    """A traceback without the frames at its start that belong to these modules."""
    while trace and trace.tb_frame.f_globals.get("__name__") in modules:
        trace = trace.tb_next
    return trace


def in_a_list_that_numpy_reduces() -> bool:
    """For `__array__`: whether it was called for an item of the list in `np.sum([a, b])`.

    Old programs add losses that way, and need `a + b` to be built. NumPy's protocols do not look
    into the list, so only the caller tells this from `np.asarray(a)`, which needs a value.
    """
    caller = sys._getframe(2)
    reducing = caller.f_code.co_name == "_wrapreduction"
    return reducing and isinstance(caller.f_locals.get("obj"), list | tuple)


def at_a_dot() -> bool:
    """For `__getattr__`: whether it was called by `a.b`, and not by `hasattr` or `getattr`.

    Old programs both mention things that slimlite lacks and test for them with `hasattr`. Python
    makes the same call for the two.
    """
    frame = sys._getframe(2)
    return opcode.opname[frame.f_code.co_code[frame.f_lasti]] in ("LOAD_ATTR", "LOAD_METHOD")


def among_bases() -> bool:
    """For `__getattr__`: whether it was called within the parentheses of `class Name(...):`.

    Any lacking class may be subclassed, while elsewhere its name must raise AttributeError.
    """
    frame = sys._getframe(2)
    for code in frame.f_code.co_code[frame.f_lasti :: -2]:
        if opcode.opname[code] == "LOAD_BUILD_CLASS":
            return True
        if opcode.opname[code].startswith(("STORE_", "CALL")):
            break
    return False
