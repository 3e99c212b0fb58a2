"""What the environment asks of the kernels."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path

__all__ = ["core_count", "default_threads", "thread_count"]

_default: ContextVar[int | None] = ContextVar("slimlite.threads", default=None)


@contextmanager
def default_threads(count: int) -> Iterator[None]:
    """Use this many threads, instead of every core, in Sessions first run in a `with` block."""
    token = _default.set(count)
    try:
        yield
    finally:
        _default.reset(token)


def core_count() -> int:
    """How many cores this process may use: those that it may run on, within its CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(cores or 1, _cpu_quota(Path("/"))))


@cache
def _cpu_quota(root: Path) -> float:
    """The tightest limit, in cores, of this process's Linux control group and those above it."""
    quota = math.inf
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        # A container may see its own group at the top of the tree, whatever the path says.
        for path in (Path(group), *Path(group).parents):
            folder = root / "sys/fs/cgroup" / controllers / path.relative_to("/")
            files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            limit = [word for name in files for word in _read(folder / name).split()]
            if len(limit) == 2 and limit[0].isdecimal():  # No limit is "max" or "-1".
                quota = min(quota, int(limit[0]) / int(limit[1]))
    return quota


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""


def thread_count() -> int:
    """`SLIMLITE_THREADS`, or else the number of cores that this process may use."""
    setting = os.environ.get("SLIMLITE_THREADS", "").strip()
    if not setting:
        return _default.get() or core_count()
    if not setting.isdecimal() or int(setting) < 1:
        raise ValueError(f"SLIMLITE_THREADS must be a positive whole number, not {setting!r}.")
    return int(setting)
