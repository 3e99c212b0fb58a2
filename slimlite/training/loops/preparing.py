"""Making a Session whose variables have values: scaffolds, managers and creators."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from slimlite._members import lacks
from slimlite._paths import local_path
from slimlite.graph import Graph, GraphKeys, Operation, get_collection, get_default_graph
from slimlite.ops import group
from slimlite.runtime import Session
from slimlite.training import summary
from slimlite.training.loops.startup import (
    Checkpoints,
    initialize,
    local_initializers,
    refuse_distribution,
    require_ready,
    unready,
)
from slimlite.training.loops.waiting import wait_for_new_checkpoint
from slimlite.variables import (
    Saver,
    get_global_step,
    global_variables,
    global_variables_initializer,
    report_uninitialized_variables,
)
from slimlite.variables.restoring import Path

__all__ = ["ChiefSessionCreator", "Scaffold", "SessionCreator", "SessionManager"]


class Scaffold:
    """The ops and the saver that start a Session. `finalize` supplies those that are left out.

    Args:
        init_op: Gives the variables their first values, unless a checkpoint is restored.
        init_feed_dict: Its feeds.
        init_fn: Called after it, as `init_fn(scaffold, session)`.
        ready_op: Gives the names of the variables that still have no value.
        ready_for_local_init_op: The same, for those that `local_init_op` needs.
        local_init_op: Initializes local variables and tables, also after restoring.
        summary_op: What a `SummarySaverHook` writes.
        saver: Restores and saves the checkpoints.
        copy_from_scaffold: Supplies whatever is None.
    """

    def __init__(
        self,
        init_op: Any = None,
        init_feed_dict: Mapping[Any, Any] | None = None,
        init_fn: Callable[[Scaffold, Session], Any] | None = None,
        ready_op: Any = None,
        ready_for_local_init_op: Any = None,
        local_init_op: Any = None,
        summary_op: Any = None,
        saver: Any = None,
        copy_from_scaffold: Scaffold | None = None,
    ) -> None:
        if not isinstance(copy_from_scaffold, Scaffold | None):
            raise TypeError(f"copy_from_scaffold is not a Scaffold, but {copy_from_scaffold!r}.")

        def own(value: Any, name: str) -> Any:
            return getattr(copy_from_scaffold, name, None) if value is None else value

        self.init_op = own(init_op, "init_op")
        self.init_feed_dict = own(init_feed_dict, "init_feed_dict")
        self._user_init_fn = own(init_fn, "_user_init_fn")
        self.init_fn = self._user_init_fn and functools.partial(self._user_init_fn, self)
        self.ready_op = own(ready_op, "ready_op")
        self.ready_for_local_init_op = own(ready_for_local_init_op, "ready_for_local_init_op")
        self.local_init_op = own(local_init_op, "local_init_op")
        self.summary_op = own(summary_op, "summary_op")
        self.saver = own(saver, "saver")

    def finalize(self) -> Scaffold:
        """Take what is missing from the graph's collections, or else build it."""
        makers: dict[str, Callable[[], Any]] = {
            GraphKeys.INIT_OP: global_variables_initializer,
            GraphKeys.READY_OP: report_uninitialized_variables,
            GraphKeys.READY_FOR_LOCAL_INIT_OP: lambda: report_uninitialized_variables(
                global_variables()
            ),
            GraphKeys.LOCAL_INIT_OP: self.default_local_init_op,
            GraphKeys.SUMMARY_OP: summary.merge_all,
        }
        for name, make in makers.items():
            # What is built here is not collected, since the graph may grow before the next Session.
            if getattr(self, name) is None:
                setattr(
                    self,
                    name,
                    self.get_or_default(name, name, make) if get_collection(name) else make(),
                )
        if self.saver is None:
            self.saver = default_saver()
        return self

    @staticmethod
    def get_or_default(
        arg_name: str, collection_key: str, default_constructor: Callable[[], Any]
    ) -> Any:
        """The only item of a collection. If it has none, one is made and added to it."""
        found = get_collection(collection_key)
        if len(found) > 1:
            raise RuntimeError(
                f"More than one item in the collection {collection_key!r}. Say which to use, as in "
                f"Scaffold({arg_name}=...)."
            )
        if not found and (made := default_constructor()) is not None:
            get_default_graph().add_to_collection(collection_key, made)
            return made
        return found[0] if found else None

    @staticmethod
    def default_local_init_op() -> Operation:
        """An op that initializes the local variables and the tables."""
        return group(local_initializers(get_default_graph()))


class _DefaultSaver:
    """The saver that a graph's scaffolds and hooks share, so that `max_to_keep` counts it all."""

    def __init__(self, graph: Graph) -> None:
        self._made: tuple[int, Saver] | None = None

    def current(self) -> Saver:
        if get_collection(GraphKeys.SAVERS):
            collected: Saver = Scaffold.get_or_default("saver", GraphKeys.SAVERS, Saver)
            return collected
        count = len(global_variables())
        if self._made is None or self._made[0] != count:
            self._made = count, Saver(allow_empty=True)
        return self._made[1]


def default_saver() -> Saver:
    """The saver in `GraphKeys.SAVERS`, or else one for all of the default graph's variables."""
    return get_default_graph().attached(_DefaultSaver).current()


@contextlib.contextmanager
def closed_on_error(session: Session) -> Iterator[Session]:
    """Close a Session if the `with` block that starts it fails."""
    try:
        yield session
    except BaseException:
        session.close()
        raise


@lacks("wait_for_session", "No other process initializes the variables. Call prepare_session.")
class SessionManager:
    """Makes Sessions that are restored from a checkpoint if there is one, or else initialized.

    The ops are those of a `Scaffold`, but None means that there is none. `recovery_wait_secs` is
    how often it looks for a checkpoint that it waits for.
    """

    def __init__(
        self,
        local_init_op: Any = None,
        ready_op: Any = None,
        ready_for_local_init_op: Any = None,
        graph: Graph | None = None,
        recovery_wait_secs: float = 30,
        local_init_run_options: object = None,
    ) -> None:
        if ready_for_local_init_op is not None and local_init_op is None:
            raise ValueError("If you pass a ready_for_local_init_op, pass a local_init_op too.")
        self._graph, self._pause = graph or get_default_graph(), recovery_wait_secs
        self._local_init_op, self._options = local_init_op, local_init_run_options
        self._ready_op, self._ready_for_local_init_op = ready_op, ready_for_local_init_op

    def _restore(
        self, session: Session, saver: Any, folder: Path | None, path: Path | None, wait: float
    ) -> bool:
        if folder and path:
            raise ValueError("Give checkpoint_dir or checkpoint_filename_with_path, and not both.")
        if saver is None or not (folder or path):
            return False
        if path:
            saver.restore(session, path)
            return True
        assert folder is not None
        if wait:
            wait_for_new_checkpoint(folder, None, min(self._pause, wait / 2), wait)
        prefix = os.path.join(local_path(folder), "model.ckpt")
        exists = os.path.isdir(local_path(folder))
        return exists and Checkpoints(prefix, saver, get_global_step(self._graph), 0).resume(
            session
        )

    def start_locals(self, session: Session) -> list[str]:
        """Run `local_init_op` if it can be, and return the variables that still have no value."""
        missing = unready(session, self._ready_for_local_init_op)
        if not missing and self._local_init_op is not None:
            session.run(self._local_init_op, options=self._options)
        return missing or unready(session, self._ready_op)

    def prepare_session(
        self,
        master: str,
        init_op: Any = None,
        saver: Any = None,
        checkpoint_dir: Path | None = None,
        checkpoint_filename_with_path: Path | None = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        config: object = None,
        init_feed_dict: Mapping[Any, Any] | None = None,
        init_fn: Callable[[Session], Any] | None = None,
    ) -> Session:
        """A ready Session. If nothing is restored, it runs `init_op` and then calls `init_fn`."""
        refuse_distribution(master=master)
        source = checkpoint_dir, checkpoint_filename_with_path, max_wait_secs * wait_for_checkpoint
        with closed_on_error(Session(graph=self._graph, config=config)) as session:
            if not self._restore(session, saver, *source):
                if init_op is None and init_fn is None and self._local_init_op is None:
                    raise RuntimeError(
                        "Model is not initialized: give an init_op, an init_fn or a local_init_op."
                    )
                initialize(session, init_op, init_feed_dict, init_fn)
            require_ready(self.start_locals(session))
        return session

    def recover_session(
        self,
        master: str,
        saver: Any = None,
        checkpoint_dir: Path | None = None,
        checkpoint_filename_with_path: Path | None = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        config: object = None,
    ) -> tuple[Session, bool]:
        """A Session, and whether a checkpoint has made it ready."""
        refuse_distribution(master=master)
        source = checkpoint_dir, checkpoint_filename_with_path, max_wait_secs * wait_for_checkpoint
        with closed_on_error(Session(graph=self._graph, config=config)) as session:
            restored = self._restore(session, saver, *source)
            return session, not self.start_locals(session) and restored


class SessionCreator:
    """Makes the Session of a `MonitoredSession`."""

    def create_session(self) -> Session:
        """A Session whose variables have values."""
        raise NotImplementedError


class ChiefSessionCreator(SessionCreator):
    """Restores a folder's latest checkpoint or the one named, or else initializes by a scaffold."""

    def __init__(
        self,
        scaffold: Scaffold | None = None,
        master: str = "",
        config: object = None,
        checkpoint_dir: Path | None = None,
        checkpoint_filename_with_path: Path | None = None,
    ) -> None:
        self._scaffold, self._master, self._config = scaffold or Scaffold(), master, config
        self._source = checkpoint_dir, checkpoint_filename_with_path

    def create_session(self) -> Session:
        parts = self._scaffold.finalize()
        manager = SessionManager(parts.local_init_op, parts.ready_op, parts.ready_for_local_init_op)
        return manager.prepare_session(
            self._master,
            parts.init_op,
            parts.saver,
            *self._source,
            config=self._config,
            init_feed_dict=parts.init_feed_dict,
            init_fn=parts.init_fn,
        )
