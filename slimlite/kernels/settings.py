"""What the environment asks of the kernels."""

from __future__ import annotations

import os

__all__ = ["thread_count"]


def thread_count() -> int:
    """`SLIMLITE_THREADS`, or else the number of cores that this process may use."""
    setting = os.environ.get("SLIMLITE_THREADS", "").strip()
    if not setting:
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1
    if not setting.isdecimal() or int(setting) < 1:
        raise ValueError(f"SLIMLITE_THREADS must be a positive whole number, not {setting!r}.")
    return int(setting)
