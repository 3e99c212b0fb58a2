"""TensorBoard's event files."""

from __future__ import annotations

import itertools
import os
import platform
import struct
import threading
import time
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
from typing_extensions import Self

from slimlite import protos
from slimlite._members import lacks
from slimlite._paths import local_path
from slimlite.checkpoint.crc import masked_crc
from slimlite.errors import DataLossError, NotFoundError
from slimlite.graph import Graph, Operand
from slimlite.graph.hooks import hooks
from slimlite.ops.summaries import NOT_FINITE_HISTOGRAM
from slimlite.scoping import warn

__all__ = ["NOT_FINITE_HISTOGRAM", "FileWriter", "mark_start", "summary_iterator"]

_file_numbers = itertools.count()


def __getattr__(name: str) -> Any:
    """The classes `Summary`, `Event`, `HistogramProto` and `SessionLog`, made on first use."""
    if name not in ("Event", "HistogramProto", "SessionLog", "Summary"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(protos, name)


def _graph_def(graph: Any, graph_def: Any) -> protos.Message:
    if graph is not None and graph_def is not None:
        raise ValueError("Pass either graph or graph_def, and not both.")
    given = graph_def if graph is None else graph
    if isinstance(given, Graph):
        return hooks.graphdef.graph_def_of(given, add_shapes=True, drawing=True)
    if type(given).__name__ != "GraphDef":
        raise TypeError(f"graph must be a Graph, such as session.graph, not {given!r}.")
    return given


@lacks("add_run_metadata", "To time a run, use slim.profile.")
class FileWriter:
    """Writes summaries to a new event file in `logdir`, for `tensorboard --logdir`.

    Args:
        logdir: The folder, which is made if need be.
        graph: A graph for TensorBoard to draw.
        graph_def: The same, as a `GraphDef`.
        filename_suffix: The end of the file's name.

    If the folder is removed, the next event makes it again.
    Each event reaches the file at once, so `max_queue`, `flush_secs` and `session` have no effect.
    """

    def __init__(
        self,
        logdir: str | os.PathLike[str],
        graph: Graph | None = None,
        max_queue: int = 10,
        flush_secs: float = 120,
        graph_def: Any = None,
        filename_suffix: str | None = None,
        session: object = None,
    ) -> None:
        drawn = None if graph is None and graph_def is None else _graph_def(graph, graph_def)
        self._logdir = local_path(logdir)
        self._suffix = filename_suffix or ""
        self._lock = threading.Lock()
        self._path: str | None = None
        self.reopen()
        if drawn is not None:
            self.add_graph(drawn)

    def get_logdir(self) -> str:
        """The folder."""
        return self._logdir

    def reopen(self) -> None:
        """After `close`, go on in a new file."""
        if self._path is None:
            # TensorBoard reads a folder's files in the order of their names.
            seconds, nanoseconds = divmod(time.time_ns(), 10**9)
            unique = f"{nanoseconds:09d}.{platform.node()}.{os.getpid()}.{next(_file_numbers)}"
            name = f"events.out.tfevents.{seconds}.{unique}{self._suffix}"
            path = os.path.abspath(os.path.join(self._logdir, name))
            _append(path, b"")
            self._path = path

    def add_summary(self, summary: Any, global_step: int | None = None) -> None:
        """Write the value of a summary tensor, or a `Summary` message."""
        if isinstance(summary, np.ndarray) and not summary.ndim:
            summary = summary.item()
        if isinstance(summary, Operand) or not (
            isinstance(summary, bytes) or hasattr(summary, "SerializeToString")
        ):
            raise TypeError(
                f"add_summary needs the bytes that running a summary gives, not {summary!r}."
            )
        data = summary if isinstance(summary, bytes) else summary.SerializeToString()
        self._add(global_step, summary=protos.parse(protos.Summary, bytes(data)))

    def add_graph(
        self, graph: Graph | None, global_step: int | None = None, graph_def: Any = None
    ) -> None:
        """Write a graph for TensorBoard to draw."""
        self._add(global_step, graph_def=hooks.graphdef.encoded(_graph_def(graph, graph_def)))

    def add_meta_graph(self, meta_graph_def: Any, global_step: int | None = None) -> None:
        """Write a `MetaGraphDef`."""
        if type(meta_graph_def).__name__ != "MetaGraphDef":
            raise TypeError(f"add_meta_graph needs a MetaGraphDef, not {meta_graph_def!r}.")
        self._add(global_step, meta_graph_def=hooks.graphdef.encoded(meta_graph_def))

    def add_session_log(self, session_log: Any, global_step: int | None = None) -> None:
        """Write a `SessionLog`. At a START, TensorBoard drops what it has from that step on."""
        self._add(global_step, session_log=protos.copy_of(protos.SessionLog, session_log))

    def _add(self, step: int | None, **content: Any) -> None:
        step = None if step is None else int(step)
        self.add_event(protos.Event(wall_time=time.time(), step=step, **content))

    def add_event(self, event: Any) -> None:
        """Write an `Event` message."""
        record = _record(event)
        with self._lock:
            if self._path is None:
                warn("This FileWriter is closed, so the event is dropped. Call reopen() first.")
                return
            _append(self._path, record)

    def flush(self) -> None:
        """Nothing is ever waiting, so this returns at once."""

    def close(self) -> None:
        """End the file."""
        with self._lock:
            self._path = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def mark_start(writer: Any, step: int) -> None:
    """Have TensorBoard hide what a killed run wrote from this step on.

    A folder's first run needs the mark too, since TensorBoard passes over the first that it meets.
    """
    writer.add_session_log(protos.SessionLog(status="START"), step)


def _record(event: protos.Message) -> bytes:
    data = event.SerializeToString()
    return _checked(struct.pack("<Q", len(data))) + _checked(data)


def _append(path: str, record: bytes) -> None:
    """Add to an event file, beginning it anew if the logs were cleared while the program ran."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "ab") as file:
        if not file.tell():
            file.write(_record(protos.Event(wall_time=time.time(), file_version="brain.Event:2")))
        file.write(record)


def _checked(data: bytes) -> bytes:
    return data + struct.pack("<I", masked_crc(data))


def _read_checked(file: BinaryIO, size: int) -> bytes | None:
    record = file.read(size + 4)
    if len(record) < size + 4:
        return None
    if _checked(record[:size]) != record:
        raise DataLossError(
            f"{file.name} is damaged before byte {file.tell()}, or holds no events."
        )
    return record[:size]


def summary_iterator(path: str | os.PathLike[str]) -> Iterator[Any]:
    """The `Event` messages in an event file, less a last one that is still being written."""
    path = local_path(path)
    if not os.path.isfile(path):
        raise NotFoundError(f"{path} is not a file. Name one events.out.tfevents file.")
    with open(path, "rb") as file:
        while header := _read_checked(file, 8):
            data = _read_checked(file, struct.unpack("<Q", header)[0])
            if data is None:
                return
            yield protos.parse(protos.Event, data)
