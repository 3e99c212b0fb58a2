"""The errors of distributed training. Programs catch them, and slimlite never raises them."""

from slimlite.errors import DeadlineExceededError, OpError

__all__ = ["AbortedError", "DeadlineExceededError", "UnauthenticatedError", "UnavailableError"]


class AbortedError(OpError):
    """Another process got in the way."""

    error_code = 10


class UnauthenticatedError(OpError):
    """A server refused a request's credentials."""

    error_code = 16


class UnavailableError(OpError):
    """A server cannot be reached."""

    error_code = 14
