"""`tf.test.TestCase`: a new graph, fixed seeds, Sessions and folders for each test."""

from __future__ import annotations

import functools
import os
import random
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeVar

import numpy as np

from slimlite import ops
from slimlite._members import LackingMemberError, lacks
from slimlite.compat.adapters.testing.array_assertions import ArrayAssertions
from slimlite.graph import Graph, reset_default_graph
from slimlite.runtime import Session, get_default_session

__all__ = ["LEFT_TO_ABSL", "TestCase", "get_temp_dir"]

T = TypeVar("T")

_SEED = 87654321

LEFT_TO_ABSL = """assertCommandFails assertCommandSucceeds assertContainsExactSubsequence
assertContainsInOrder assertContainsSubsequence assertDataclassEqual assertJsonEqual
assertRegexMatch assertSameStructure assertTotallyOrdered assertUrlEqual create_tempdir
create_tempfile tempfile_cleanup"""
"""What TensorFlow's class inherits from absl, and a test gets by deriving from absl's too."""


@functools.cache
def _folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(dir=os.getenv("TEST_TMPDIR"), ignore_cleanup_errors=True)


def get_temp_dir() -> str:
    """A folder that all tests share. It is removed when the process ends."""
    return _folder().name


class CheckedThread(threading.Thread):
    """A thread whose `join` fails the test if its function raised an exception."""

    _error: Exception | None = None
    _joined = False

    def run(self) -> None:
        try:
            super().run()
        except Exception as error:
            self._error = error

    def join(self, timeout: float | None = None) -> None:
        super().join(timeout)
        self._joined = not self.is_alive()
        if self._error is not None:
            raise AssertionError(f"A checked thread raised {self._error!r}.") from self._error

    def check_termination(self) -> None:
        """Fail unless it has been joined."""
        if not self._joined:
            raise AssertionError("A checked thread was not joined.")


@lacks("assertDeviceEqual", "Everything runs on the CPU, and ops do not record devices.")
@lacks("assertProtoEqualsVersion", "Use assertProtoEquals.")
@lacks("captureWritesToStream", "Use contextlib.redirect_stderr.")
class TestCase(ArrayAssertions):
    """A `unittest.TestCase` for graphs.

    The argument `use_gpu` is a hint with no effect, and a test that gives `force_gpu` is skipped.
    """

    def __init__(self, methodName: str = "runTest") -> None:
        super().__init__(methodName)
        self._cached_session: Session | None = None
        self._tempdir: str | None = None

    def __getattr__(self, name: str) -> Any:
        # These are not members, which would hide those of an absl class among the later bases.
        if name in LEFT_TO_ABSL.split():
            raise LackingMemberError(
                f"slimlite lacks TestCase.{name}. Derive the test's class from "
                "absl.testing.absltest.TestCase too."
            )
        return object.__getattribute__(self, name)

    def setUp(self) -> None:
        super().setUp()
        random.seed(_SEED)
        np.random.seed(_SEED)
        reset_default_graph()
        ops.set_random_seed(_SEED)

    def get_temp_dir(self) -> str:
        """A folder for this test alone."""
        if self._tempdir is None:
            self._tempdir = tempfile.mkdtemp(dir=get_temp_dir())
        return self._tempdir

    def enter_context(self, manager: AbstractContextManager[T]) -> T:
        """Enter a `with` block that ends with the test."""
        entered = manager.__enter__()
        self.addCleanup(manager.__exit__, None, None, None)
        return entered

    def _new_session(self, graph: Graph | None, config: object, force_gpu: bool) -> Session:
        if force_gpu:
            self.skipTest("force_gpu needs a GPU, and slimlite runs on the CPU.")
        return Session(graph=graph, config=config)

    @contextmanager
    def session(
        self,
        graph: Graph | None = None,
        config: object = None,
        use_gpu: bool = False,
        force_gpu: bool = False,
    ) -> Iterator[Session]:
        """A new Session, which is the default one in a `with` block and is closed after it."""
        with self._new_session(graph, config, force_gpu) as session:
            yield session

    @contextmanager
    def cached_session(
        self,
        graph: Graph | None = None,
        config: object = None,
        use_gpu: bool = False,
        force_gpu: bool = False,
    ) -> Iterator[Session]:
        """Like `session`, but every block of the test gets the same Session."""
        session = self._cached_session
        if session is None or force_gpu:
            session = self._cached_session = self._new_session(graph, config, force_gpu)
            self.addCleanup(self._close_cached_session)
        if graph not in (None, session.graph):
            raise ValueError("The cached Session runs another graph. Use self.session(graph).")
        with session.graph.as_default(), session.as_default():
            yield session

    def _close_cached_session(self) -> None:
        session, self._cached_session = self._cached_session, None
        if session is not None:
            session.close()

    @property
    def test_session(self) -> Callable[..., AbstractContextManager[Session]]:
        """`session` if it is given a graph, and otherwise `cached_session`.

        A method of this name would be collected as a test.
        """

        def test_session(
            graph: Graph | None = None, *args: Any, **kwargs: Any
        ) -> AbstractContextManager[Session]:
            return (self.cached_session if graph is None else self.session)(graph, *args, **kwargs)

        return test_session

    def evaluate(self, tensors: Any) -> Any:
        """The values of a nest of tensors, in the default Session or else in the cached one."""
        if session := get_default_session():
            return session.run(tensors)
        with self.cached_session() as session:
            return session.run(tensors)

    def checkedThread(
        self,
        target: Callable[..., object],
        args: Iterable[Any] | None = None,
        kwargs: Mapping[str, Any] | None = None,
    ) -> CheckedThread:
        """A thread that the test must start and join, and whose exception fails the test."""
        thread = CheckedThread(target=target, args=args or (), kwargs=kwargs)
        self.addCleanup(thread.check_termination)
        return thread
