"""An object on every worker of a Dask cluster, called on them all in step."""

from __future__ import annotations

import concurrent.futures
import contextlib
import itertools
import logging
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import cloudpickle
import distributed

from slimlite.errors import DeadlineExceededError, ResourceExhaustedError
from slimlite.kernels.settings import default_threads

__all__ = ["Replicas"]

T = TypeVar("T")

_log = logging.getLogger("slimlite")

_ATTEMPTS = 6
_POLL_SECONDS, _WAIT_SECONDS = 5, 300
_LOST = (OSError, concurrent.futures.CancelledError)


class _Holder(distributed.WorkerPlugin):
    """The scheduler gives a plugin to every worker, also to those that join or restart later.

    The replica is unpickled by the first task, so that a failure is that task's error.
    """

    def __init__(self, make: bytes) -> None:
        self._make = make
        self._replica: Any = None

    def setup(self, worker: Any) -> None:
        self._lock, self._threads = threading.Lock(), worker.state.nthreads

    def call(self, *arguments: Any) -> Any:
        with self._lock, default_threads(self._threads):
            if self._replica is None:
                self._replica, self._make = cloudpickle.loads(self._make)(), b""
            return self._replica(*arguments)

    def teardown(self, worker: Any) -> None:
        if self._replica is not None:
            self._replica.close()


def _call(plugin: str, shared: Any, arguments: bytes) -> Any:
    holder: Any = distributed.get_worker().plugins[plugin]
    return holder.call(shared, *cloudpickle.loads(arguments))


class _TaskError(Exception):
    """Carries an error of the replica's own past the handler for lost workers."""


class Replicas:
    """What `make` returns, kept on each worker until `close`.

    A call must depend on its arguments alone: if a worker is lost, another repeats its call.
    """

    def __init__(self, client: Any, make: Callable[[], Any]) -> None:
        self._client, self._name = client, f"slimlite-{uuid.uuid4().hex}"
        holder = _Holder(cloudpickle.dumps(make))
        self._known: set[str] = set()
        self._turns = itertools.count()
        # The scheduler keeps a record of each group of keys that it has seen. This task keeps one
        # group alive for every call, which would otherwise add a record each.
        self._anchor = client.submit(int, key=(self._name, -1, -1))
        self._repeated(lambda: client.register_plugin(holder, self._name))

    def map(self, shared: Any, calls: Callable[[int], Sequence[tuple[Any, ...]]]) -> list[Any]:
        """The results of `replica(shared, *arguments)`, for each of `calls(number of workers)`."""
        return self._repeated(lambda: self._map(shared, calls))

    def _repeated(self, attempt: Callable[[], T]) -> T:
        for pause in range(_ATTEMPTS):
            time.sleep(pause / 2)  # The scheduler takes a moment to learn of a loss.
            try:
                return attempt()
            except _TaskError as error:
                raise error.args[0] from None
            except distributed.KilledWorker as error:
                raise ResourceExhaustedError(
                    "Every worker that took up this batch died. They may be short of memory: try "
                    "a smaller batch size."
                ) from error
            except _LOST as error:
                problem = error
                if self._client.status != "running":
                    break
        raise ConnectionError(f"The Dask cluster was lost: {problem}") from problem

    def _map(self, shared: Any, calls: Callable[[int], Sequence[tuple[Any, ...]]]) -> list[Any]:
        client, workers, turn = self._client, self._workers(), next(self._turns)
        (sent,) = client.scatter({(self._name, turn, -1): shared}).values()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # It holds a batch of arrays.
            futures = [
                client.submit(
                    _call,
                    self._name,
                    sent,
                    cloudpickle.dumps(arguments),
                    key=(self._name, turn, place),
                    workers=[worker],  # It has begun to read this share.
                    allow_other_workers=True,
                )
                for place, (worker, arguments) in enumerate(zip(workers, calls(len(workers))))
            ]
        try:
            for each in futures:
                self._wait(each)
            return list(client.gather(futures))
        finally:
            for each in (sent, *futures):
                each.release()

    def _wait(self, future: Any) -> None:
        while True:
            try:
                error = future.exception(timeout=_POLL_SECONDS)
                break
            except distributed.TimeoutError:
                self._workers()  # With none left, the task would wait for ever.
        if future.status == "error" and not isinstance(error, distributed.KilledWorker):
            raise _TaskError(error)

    def _workers(self) -> list[str]:
        """Their addresses, once there are any."""
        workers = set(self._client.nthreads())
        for lost in self._known - workers:
            _log.warning("Lost the worker %s. Training goes on without it.", lost)
        self._known = workers
        if workers:
            return sorted(workers)
        _log.warning("The cluster has no workers. Waiting %d seconds for one.", _WAIT_SECONDS)
        try:
            self._client.wait_for_workers(1, timeout=_WAIT_SECONDS)
        except (TimeoutError, distributed.TimeoutError):  # They are one from Python 3.11 on.
            raise DeadlineExceededError(
                f"The Dask cluster has had no workers for {_WAIT_SECONDS} seconds. Start some "
                "with `dask worker ADDRESS`."
            ) from None
        return self._workers()

    def close(self) -> None:
        """Take the replicas off the workers, if the cluster is still there."""
        self._anchor.release()
        if self._client.status == "running":
            with contextlib.suppress(*_LOST):
                self._client.unregister_worker_plugin(self._name)
