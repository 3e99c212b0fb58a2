"""Preparing the next item while the last one is used."""

from __future__ import annotations

import contextvars
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

__all__ = ["read_ahead"]

T = TypeVar("T")
U = TypeVar("U")


def read_ahead(read: Callable[[T], U], items: Iterable[T]) -> Generator[U, None, None]:
    """`map(read, items)`, with one call running ahead in another thread."""
    context, current = contextvars.copy_context(), None
    with ThreadPoolExecutor(1, "slimlite-ahead") as pool:
        for item in items:
            following = pool.submit(context.run, read, item)
            if current is not None:
                yield current.result()
            current = following
        if current is not None:
            yield current.result()
