"""What a loop does for someone who is watching it: a progress bar, and a safe Ctrl-C."""

from __future__ import annotations

import contextlib
import importlib
import signal
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

from slimlite.ops.stateful.resources import while_blocked

__all__ = ["AbandonedError", "Progress", "above_bars", "interrupts_held"]

_SECONDS_FOR_INPUT = 0.5


class Progress:
    """A bar on standard error, if that is a terminal and tqdm is installed."""

    def __init__(self, label: str, unit: str, done: int, total: int | None) -> None:
        self._bar: Any = None
        if sys.stderr is not None and sys.stderr.isatty():
            with contextlib.suppress(ImportError):
                tqdm = importlib.import_module("tqdm").tqdm
                self._bar = tqdm(
                    desc=label, unit=unit, initial=done, total=total, dynamic_ncols=True
                )

    def show(self, done: int, note: str = "") -> None:
        """Move the bar."""
        if self._bar is not None:
            self._bar.set_postfix_str(note, refresh=False)
            self._bar.update(done - self._bar.n)

    def close(self) -> None:
        """Leave the bar as it stands."""
        if self._bar is not None:
            self._bar.close()


def above_bars() -> contextlib.AbstractContextManager[Any]:
    """Lets a `with` block write lines without tearing a bar."""
    module = sys.modules.get("tqdm")
    return module.tqdm.external_write_mode(sys.stderr) if module else contextlib.nullcontext()


class AbandonedError(KeyboardInterrupt):
    """A second Ctrl-C, which does not wait, so the variables may be half updated."""


@contextlib.contextmanager
def interrupts_held() -> Iterator[None]:
    """Put off a first Ctrl-C until the end of a `with` block, unless that waits for input."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    pressed: float | None = None

    def hold(*_: object) -> None:
        nonlocal pressed
        if pressed is not None:
            raise AbandonedError
        pressed = time.monotonic()

    def stop_waiting() -> None:
        if pressed is not None and time.monotonic() > pressed + _SECONDS_FOR_INPUT:
            raise KeyboardInterrupt

    token = while_blocked.set(stop_waiting)
    signal.signal(signal.SIGINT, hold)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        while_blocked.reset(token)
    if pressed is not None:
        raise KeyboardInterrupt
