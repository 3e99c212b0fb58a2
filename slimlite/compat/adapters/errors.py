"""The errors of distributed training. Programs catch them, and slimlite never raises them."""

from slimlite.errors import DeadlineExceededError, OpError

__all__ = ["AbortedError", "DeadlineExceededError", "UnauthenticatedError", "UnavailableError"]


class AbortedError(OpError):
    """Another process got in the way."""


class UnauthenticatedError(OpError):
    """A server refused a request's credentials."""


class UnavailableError(OpError):
    """A server cannot be reached."""
