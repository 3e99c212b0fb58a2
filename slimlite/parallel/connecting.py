"""Starting a Dask cluster on this machine, or joining one."""

from __future__ import annotations

import contextlib
import ctypes
import logging
import platform
import signal
import sys
from collections.abc import Iterator
from multiprocessing import resource_tracker
from typing import Any

from slimlite.errors import import_extra
from slimlite.kernels.settings import core_count
from slimlite.training.loops.terminal import interrupts_held

__all__ = ["connected", "dask_setup"]

_CONNECT_SECONDS = 15
_SETTINGS = {
    # Dask has the C library give memory back at once, so every large array would be faulted in.
    "distributed.nanny.pre-spawn-environ": {},
    "distributed.admin.low-level-log-length": 10,  # The scheduler's logs are the driver's memory.
    "distributed.worker.profile.enabled": False,
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}
# M_TRIM_THRESHOLD, M_MMAP_THRESHOLD and M_ARENA_MAX. Each step frees a set of weights and one of
# gradients, which the next would otherwise have to fault in again.
_KEEP_FREED_MEMORY = {-1: 1 << 30, -3: 1 << 30, -8: 1}


def dask_setup(worker: object) -> None:
    """Run by each local worker as it starts. Ctrl-C reaches them all, and is the driver's."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if platform.libc_ver()[0] == "glibc":
        for option, value in _KEEP_FREED_MEMORY.items():
            ctypes.CDLL(None).mallopt(option, value)


@contextlib.contextmanager
def connected(workers: int | None, scheduler: Any) -> Iterator[Any]:
    """A client of a new local cluster of `workers` processes, or else of `scheduler`.

    That is an address, a cluster or a `Client`. Only what is opened here is closed afterwards.
    """
    distributed = import_extra("distributed", "dask", "Training on several workers")
    if isinstance(scheduler, distributed.Client):
        yield scheduler
        return
    with contextlib.ExitStack() as stack:
        if workers is not None:
            stack.enter_context(import_extra("dask", "dask", "Dask").config.set(_SETTINGS))
            with interrupts_held(), _interrupts_masked():
                scheduler = stack.enter_context(_local_cluster(distributed, workers))
        try:
            client = distributed.Client(
                scheduler,
                timeout=_CONNECT_SECONDS,
                set_as_default=False,
                direct_to_workers=True if workers else None,
            )
        except OSError as error:
            raise ConnectionError(
                f"No Dask scheduler answers at {scheduler}: {str(error).rstrip('.')}. Start one "
                "with `dask scheduler`, and give the address that it prints."
            ) from error
        stack.callback(client.close)
        yield client


@contextlib.contextmanager
def _interrupts_masked() -> Iterator[None]:
    """Processes started in a `with` block inherit a mask, which serves until `dask_setup`."""
    with contextlib.ExitStack() as stack:
        if sys.platform != "win32":
            resource_tracker.ensure_running()  # Starting it would clear the mask.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        yield


def _local_cluster(distributed: Any, workers: int) -> Any:
    try:
        return distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=max(core_count() // workers, 1),
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            memory_limit=0,  # A worker has nothing to spill, so pausing it would free nothing.
            silence_logs=logging.CRITICAL,
            preload=[__name__],
        )
    except RuntimeError as error:
        raise ChildProcessError(
            "The workers could not start. Each imports the main script, so a script must call fit "
            'under `if __name__ == "__main__":`.'
        ) from error
