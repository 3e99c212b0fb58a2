"""Reading and writing the files themselves, as binary or as text."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator

from slimlite import protos
from slimlite._paths import PathLike, local_path
from slimlite.checkpoint import files, table
from slimlite.errors import DataLossError, NotFoundError, ResourceExhaustedError
from slimlite.graph import Graph
from slimlite.graphdef.exporting import graph_def_of
from slimlite.protos import Message

__all__ = ["encoded", "naming", "read_message", "write_graph", "write_message"]

_MOST_BYTES = 2**31 - 1  # Protocol buffers can hold no more.
_IS_WHOLE: dict[str, Callable[[Message], bool]] = {
    "SaverDef": lambda saver: bool(saver.restore_op_name),
    "GraphDef": lambda graph: bool(graph.node) and all(x.name and x.op for x in graph.node),
    "MetaGraphDef": lambda meta: _IS_WHOLE["GraphDef"](meta.graph_def),
    "SavedModel": lambda model: any(map(_IS_WHOLE["MetaGraphDef"], model.meta_graphs)),
}
_OPENED_BY = {
    "GraphDef": "a frozen graph, which import_graph_def and Model.load open",
    "MetaGraphDef": "a MetaGraph, which import_meta_graph and Model.load open",
    "SavedModel": "a SavedModel, whose folder saved_model.load and Model.load open",
}


class NoFileError(NotFoundError, OSError):
    """TensorFlow raises OSError for a graph file that is not there."""


@contextlib.contextmanager
def naming(path: object) -> Iterator[None]:
    """Have a ValueError about some contents say which file they came from, if they did."""
    try:
        yield
    except ValueError as error:
        if type(error) is not ValueError or not isinstance(path, str | os.PathLike):
            raise
        raise ValueError(f"{os.fspath(path)}: {error}") from None


def read_message(path: PathLike, *kinds: str) -> Message:
    """The message in a binary or a text file, of the first of these kinds that it is.

    Raises:
        NotFoundError: If there is no such file.
        DataLossError: If it is damaged, or is something else.
    """
    path = local_path(path)
    if not os.path.exists(path):
        raise NoFileError(f"File {path} does not exist.")
    with files.reading(path) as file:
        if os.fstat(file.fileno()).st_size > _MOST_BYTES:
            raise DataLossError(f"{path} is larger than 2 GiB, which no graph file can be.")
        head = file.read(256)
        if head[4:8] == b"TFL3":
            raise DataLossError(
                f"{path} is a TensorFlow Lite model, which slimlite does not read. Use the frozen "
                "graph or the SavedModel that it was converted from."
            )
        if table.is_table(path) or ".data-" in os.path.basename(path):
            raise DataLossError(
                f"{path} is a checkpoint, which holds weights and no graph. Use the .meta file "
                "beside it, or build the model with its Python code and restore it."
            )
        file.seek(0)
        data, problems = file.read(), []
        for kind in (*kinds, *(each for each in _OPENED_BY if each not in kinds)):
            try:
                message = _parsed(getattr(protos, kind), data)
            except ValueError as error:
                problems.append(str(error))
                continue
            if _IS_WHOLE[kind](message):
                if kind not in kinds:
                    raise DataLossError(f"{path} is not a {kinds[0]}. It is {_OPENED_BY[kind]}.")
                return message
        if path.lower().endswith((".onnx", ".pt", ".pth", ".caffemodel")):
            raise DataLossError(f"{path} is another framework's model, not a TensorFlow graph.")
        raise ValueError(problems[0] if problems else "it holds no nodes")


def _parsed(kind: type[Message], data: bytes) -> Message:
    from google.protobuf import text_format

    try:
        return protos.parse(kind, data)
    except ValueError:
        pass
    try:
        return text_format.Merge(data.decode("utf-8-sig"), kind(), allow_unknown_field=True)
    except UnicodeDecodeError:
        raise ValueError("it is cut short, or is not a graph") from None
    except text_format.ParseError as error:
        raise ValueError(f"it is cut short, or is not a graph (at {str(error)[:120]!r})") from None
    except RecursionError:
        raise ValueError("its text is nested too deeply") from None


def encoded(message: Message, as_text: bool = False) -> bytes:
    """The contents of a file that holds a message."""
    from google.protobuf import message as messages
    from google.protobuf import text_format

    if as_text:
        return text_format.MessageToString(message).encode()
    with contextlib.suppress(messages.EncodeError, ValueError):
        data: bytes = message.SerializeToString(deterministic=True)
        if len(data) <= _MOST_BYTES:
            return data
    raise ResourceExhaustedError(
        "The graph is larger than 2 GiB, which no file can hold. Keep large values in variables, "
        "or feed them."
    )


def write_message(path: PathLike, message: Message, as_text: bool = False) -> None:
    """Write a file, which appears only once it is whole."""
    data = encoded(message, as_text)
    with files.replacing(local_path(path)) as file:
        file.write(data)


def write_graph(
    graph_or_graph_def: Graph | Message, logdir: PathLike, name: PathLike, as_text: bool = True
) -> str:
    """Write a graph or a `GraphDef` to the file `name` in a folder, and return its path."""
    given = graph_or_graph_def
    if not (isinstance(given, Graph) or hasattr(given, "SerializeToString")):
        raise TypeError(f"write_graph needs a Graph or a GraphDef, not {type(given).__name__}.")
    path = os.path.join(local_path(logdir), local_path(name))
    write_message(path, graph_def_of(given) if isinstance(given, Graph) else given, as_text)
    return path
