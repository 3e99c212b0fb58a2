"""Any kind of graph file, imported whole into a graph of its own."""

from __future__ import annotations

import contextvars
import os
from collections.abc import Sequence

from slimlite import checkpoint, protos
from slimlite._paths import PathLike, local_path
from slimlite._types import Array
from slimlite.checkpoint.prefixes import is_prefix, prefixes_in
from slimlite.errors import NotFoundError
from slimlite.graph import Graph, GraphKeys, Operation
from slimlite.graphdef.files import naming, read_message
from slimlite.graphdef.meta_graph import imported_with_saver
from slimlite.graphdef.saved_model import constants, loader
from slimlite.protos import Message
from slimlite.runtime import Session
from slimlite.scoping import warn
from slimlite.variables import Saver

__all__ = ["Opened"]


class Opened:
    """A frozen graph, a MetaGraph or a SavedModel.

    Args:
        path: The file, a SavedModel's folder, or a checkpoint that has a `.meta` file.

    Attributes:
        signatures: A SavedModel's, by name.
        assets: The path of each of its assets, by the name of the tensor for it.
        setup: The names of the ops that initialize its tables.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = _graph_file(os.path.expanduser(local_path(path)))
        self._folder = os.path.dirname(self.path) or os.curdir
        self._prefix: str | None = self.path.removesuffix(".meta")
        meta_graph = self._read()
        self.signatures = {
            name: protos.copy_of(protos.SignatureDef, each)
            for name, each in meta_graph.signature_def.items()
            if not name.startswith("__")
        }
        self.assets = loader.assets_of(meta_graph, self._folder)
        self.graph = Graph()
        contextvars.Context().run(self._import, meta_graph)  # It is no part of a capture().
        main = loader.main_op_of(meta_graph)
        tables = self.graph.get_collection(GraphKeys.TABLE_INITIALIZERS)
        self.setup = [main.partition(":")[0]] if main else [each.name for each in tables]

    def _read(self) -> Message:
        if os.path.isdir(self.path):
            self._folder, message = self.path, loader.parse_saved_model(self.path)
        else:
            kinds = ["GraphDef", "MetaGraphDef", "SavedModel"]
            first = 1 if self.path.endswith(".meta") else 2 * ("saved_model" in self.path[-17:])
            message = read_message(self.path, kinds.pop(first), *kinds)
        if isinstance(message, protos.GraphDef):
            return protos.MetaGraphDef(graph_def=message)
        if isinstance(message, protos.MetaGraphDef):
            return message
        self._prefix = loader.variables_path(self._folder)
        if len(message.meta_graphs) == 1:
            return message.meta_graphs[0]
        return loader.meta_graph_in(message, [constants.SERVING], self._folder)

    def _import(self, meta_graph: Message) -> None:
        with naming(self.path), self.graph.as_default():
            self.imported, self._saver = imported_with_saver(meta_graph, None, None)

    def values(
        self, variables: Sequence[Operation], path: PathLike | None
    ) -> tuple[dict[str, Array], str]:
        """Some variables' values, and the checkpoint that has them: `path`, or else the file's."""
        prefix = checkpoint.resolve(path) if path else self._own_checkpoint(variables[0])
        local = {each.op: each for each in self.graph.get_collection(GraphKeys.LOCAL_VARIABLES)}
        with Session(graph=self.graph) as session:
            stored = {op.name: op.outputs[0] for op in variables if op not in local}
            saver = self._saver or Saver(stored, allow_empty=True)
            saver.narrowed(stored.values()).restore(session, prefix)
            session.run([local[op].op.definition.initializer for op in variables if op in local])
            found = session.peek(op.outputs[0] for op in variables)
        return {op.name: value for op, value in zip(variables, found)}, prefix

    def _own_checkpoint(self, variable: Operation) -> str:
        if self._prefix not in (None, self.path) and is_prefix(str(self._prefix)):
            return str(self._prefix)
        if self._prefix == loader.variables_path(self._folder) or not prefixes_in(self._folder):
            raise NotFoundError(
                f"{self.path} has variables, such as {variable.name}, but no checkpoint beside it "
                "holds their values. Give one as the checkpoint, or use a frozen graph."
            )
        prefix = checkpoint.resolve(self._folder)
        if len(prefixes_in(self._folder)) > 1:
            warn(f"{self.path} has no checkpoint of its own name, so the weights are {prefix}'s.")
        return prefix


def _graph_file(path: str) -> str:
    """The MetaGraph's file if the path is of a checkpoint, and otherwise the path."""
    if os.path.isdir(path):
        if loader.contains_saved_model(path) or not prefixes_in(path):
            return path
        prefix = checkpoint.resolve(path)
    elif os.path.isfile(f"{path}.meta"):
        prefix = path
    else:
        return path
    if not os.path.isfile(f"{prefix}.meta"):
        raise NotFoundError(
            f"{prefix} is a checkpoint with no .meta file, so it holds weights and no graph. Build "
            "the model with its Python code, and restore it."
        )
    return f"{prefix}.meta"
