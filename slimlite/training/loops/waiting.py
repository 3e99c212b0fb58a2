"""Waiting for the checkpoints that another process writes."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator

from slimlite import checkpoint
from slimlite.variables.restoring import Path

__all__ = ["checkpoints_iterator", "wait_for_new_checkpoint"]


def wait_for_new_checkpoint(
    checkpoint_dir: Path,
    last_checkpoint: str | None = None,
    seconds_to_sleep: float = 1,
    timeout: float | None = None,
) -> str | None:
    """The newest checkpoint once it is not `last_checkpoint`, or None after `timeout` seconds."""
    began = time.monotonic()
    while True:
        latest = checkpoint.latest_checkpoint(checkpoint_dir)
        if latest is not None and latest != last_checkpoint:
            return latest
        if timeout is not None and time.monotonic() + seconds_to_sleep > began + timeout:
            return None
        time.sleep(seconds_to_sleep)


def checkpoints_iterator(
    checkpoint_dir: Path,
    min_interval_secs: float = 0,
    timeout: float | None = None,
    timeout_fn: Callable[[], bool] | None = None,
) -> Iterator[str]:
    """Each newest checkpoint, until none comes in `timeout` seconds and `timeout_fn` agrees."""
    last = None
    while True:
        latest = wait_for_new_checkpoint(checkpoint_dir, last, timeout=timeout)
        if latest is not None:
            last, began = latest, time.monotonic()
            yield latest
            time.sleep(max(0, began + min_interval_secs - time.monotonic()))
        elif timeout_fn is None or timeout_fn():
            return
