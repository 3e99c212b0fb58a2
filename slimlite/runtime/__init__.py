"""Running graphs: prune to a program, rewrite it, cut it into steps, and run them in a Session."""

from typing import TYPE_CHECKING

from slimlite._moved import old_attributes
from slimlite.runtime.session import (
    InteractiveSession,
    Session,
    get_default_session,
    run,
    session_for,
)

__all__ = ["InteractiveSession", "Session", "get_default_session", "run", "session_for"]

if not TYPE_CHECKING:
    __getattr__ = old_attributes(__name__)
