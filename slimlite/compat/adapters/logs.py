"""`tf.logging`: Python's logger "tensorflow", which writes to standard error."""

from __future__ import annotations

import collections
import functools
import logging
import sys
from logging import DEBUG, ERROR, FATAL, INFO, WARN
from typing import Any

from slimlite.scoping import Site, user_site

__all__ = [
    "DEBUG",
    "ERROR",
    "FATAL",
    "INFO",
    "WARN",
    "debug",
    "error",
    "fatal",
    "flush",
    "get_verbosity",
    "info",
    "log",
    "log_every_n",
    "log_first_n",
    "log_if",
    "set_verbosity",
    "vlog",
    "warn",
    "warning",
]

_calls: collections.Counter[Site] = collections.Counter()


class _Fallback(logging.Handler):
    """Prints records for as long as the program has set up no logging of its own."""

    def emit(self, record: logging.LogRecord) -> None:
        if not logging.getLogger().handlers:
            try:
                print(self.format(record), file=sys.stderr, flush=True)
            except Exception:
                self.handleError(record)


@functools.cache
def get_logger() -> logging.Logger:
    """The logger behind `tf.logging`."""
    logger, handler = logging.getLogger("tensorflow"), _Fallback()
    handler.setFormatter(logging.Formatter(logging.BASIC_FORMAT))
    logger.addHandler(handler)
    own = logging.getLogger("slimlite")
    own.parent = logger  # So that the training loops heed the verbosity, as TF-Slim's do.
    own.setLevel(own.level)  # Makes it forget which levels were enabled.
    return logger


def set_verbosity(v: int | str) -> None:
    """Show messages of this level and above."""
    get_logger().setLevel(v)


def get_verbosity() -> int:
    """The lowest level that is shown."""
    return get_logger().getEffectiveLevel()


def log(level: int, msg: object, *args: object, **kwargs: Any) -> None:
    """Log `msg % args`."""
    get_logger().log(level, msg, *args, **{"stacklevel": 2, **kwargs})


def log_if(level: int, msg: object, condition: object, *args: object) -> None:
    """Log if the condition holds."""
    if condition:
        log(level, msg, *args)


def _earlier_calls() -> int:
    site = user_site()
    _calls[site] += 1
    return _calls[site] - 1


def log_every_n(level: int, msg: object, n: int, *args: object) -> None:
    """Log on the first call from a line, and then on every nth."""
    log_if(level, msg, _earlier_calls() % n == 0, *args)


def log_first_n(level: int, msg: object, n: int, *args: object) -> None:
    """Log on the first n calls from a line."""
    log_if(level, msg, _earlier_calls() < n, *args)


def flush() -> None:
    """Write out what the logger's handlers hold."""
    for handler in get_logger().handlers:
        handler.flush()


vlog = log
debug = functools.partial(log, DEBUG)
info = functools.partial(log, INFO)
warn = warning = functools.partial(log, WARN)
error = functools.partial(log, ERROR)
fatal = functools.partial(log, FATAL)
