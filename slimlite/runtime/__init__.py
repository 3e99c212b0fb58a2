"""Running graphs: prune to a program, rewrite it, cut it into steps, and run them in a Session."""

from slimlite.runtime.session import (
    InteractiveSession,
    Session,
    get_default_session,
    run,
    session_for,
)

__all__ = ["InteractiveSession", "Session", "get_default_session", "run", "session_for"]
