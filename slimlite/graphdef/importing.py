"""`import_graph_def`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from slimlite import protos
from slimlite.errors import UnimplementedError
from slimlite.graph import TensorLike, graph_of
from slimlite.graph.hooks import hooks
from slimlite.graphdef.reading.builder import Builder
from slimlite.graphdef.reading.contents import Contents
from slimlite.graphdef.reading.job import Job
from slimlite.graphdef.reading.nodes import edge_of
from slimlite.ops.base import convert_to_tensor
from slimlite.protos import Message
from slimlite.runtime.collector import collector_paused

__all__ = ["Imported", "as_message", "import_graph_def"]


def as_message(kind: type[Message], value: object, what: str) -> Message:
    """An argument that must be a message of this kind, though perhaps of another library."""
    if isinstance(value, kind):
        return value
    if type(value).__name__ != kind.__name__:
        hint = f" Use {kind.__name__}.FromString." * isinstance(value, bytes)
        raise TypeError(f"{what} must be a {kind.__name__}, not a {type(value).__name__}.{hint}")
    return protos.copy_of(kind, value)


class Imported:
    """A copy of a file's nodes in the default graph, or in the graph of `input_map`'s tensors.

    Args:
        contents: The nodes.
        input_map: Tensors to read in place of some of the nodes' outputs, by their names.
        scope: The name scope to build in. "" is the current one.

    Attributes:
        names: The name that each node has in the graph.
    """

    @collector_paused()
    def __init__(
        self, contents: Contents, input_map: Mapping[Any, TensorLike] | None, scope: str
    ) -> None:
        if not isinstance(input_map, Mapping | None):
            raise TypeError("input_map must be a dict from the file's names to tensors.")
        given = {_text(name): value for name, value in (input_map or {}).items()}
        self.contents = contents
        nodes, self.graph = contents.listing.nodes, graph_of(given.values())
        for name in given:
            if name.startswith("^"):
                raise UnimplementedError(f"input_map cannot replace the control input {name!r}.")
            contents.listing.check(edge_of(name).node, "input_map")
        with self.graph.as_default():
            outer = self.graph.get_name_scope()
            with self.graph.name_scope(scope or (outer and f"{outer}/")) as prefix:
                reserved = self.graph.reserve(prefix + name for name in nodes)
                self.names = {name: reserved[prefix + name] for name in nodes}
                replaced = {edge_of(name): convert_to_tensor(x) for name, x in given.items()}
            self._builder = Builder(Job(contents), contents.listing, self.names, replaced=replaced)
            with self.graph.name_scope(None), self.graph.recorded() as added:
                self._builder.add_all(contents.steps)
            for edge in replaced:
                self._builder.tensor(edge)  # It is checked even if nothing reads it.
            for listener in hooks.on_imported:
                listener(added)

    def element(self, name: str, what: str = "return_elements") -> Any:
        """The tensor of a name such as "conv:0" in the file, or the op of one such as "conv"."""
        edge = edge_of(name)
        self._builder.listing.check(edge.node, what)
        if ":" in name:
            return self._builder.tensor(edge)
        built = self._builder.built[name]
        return built.op or built.outputs[0].op


def _text(name: object) -> str:
    if not isinstance(name, str | bytes):
        raise TypeError(f"Expected the name of a tensor or an op of the file, not {name!r}.")
    return name.decode() if isinstance(name, bytes) else name


def import_graph_def(
    graph_def: Message,
    input_map: Mapping[Any, TensorLike] | None = None,
    return_elements: Iterable[str] | None = None,
    name: str | None = None,
    op_dict: None = None,
    producer_op_list: Message = None,
) -> Any:
    """Add the nodes of a `GraphDef` to the default graph.

    A node that slimlite cannot build imports too, and fails only if it must run.

    >>> with slim.Graph().as_default() as graph:
    ...     y = slim.math.square(slim.placeholder("float32", name="x"), name="y")
    >>> import_graph_def(graph.as_graph_def(), {"x:0": 3.0}, ["y:0"])[0].numpy().item()
    9.0

    Args:
        graph_def: The message.
        input_map: Tensors to read in place of some of the file's, by name.
        return_elements: The names of tensors and ops to return.
        name: The scope of the new ops: "import" by default, and none for "".
        op_dict: A hint with no effect, as in TensorFlow.
        producer_op_list: The writer's definitions of ops. Attributes that are at the defaults
            which it gives, and that slimlite does not know, are left out.

    Returns:
        A list of `return_elements`, if those were given.

    Raises:
        ValueError: If the nodes are not a graph, or a name is not among them.
    """
    graph_def = as_message(protos.GraphDef, graph_def, "graph_def")
    if isinstance(return_elements, str | bytes):
        raise TypeError(f"return_elements must be a list of names: [{return_elements!r}].")
    wanted = None if return_elements is None else [_text(each) for each in return_elements]
    contents = Contents.of(graph_def, producer_op_list)
    for each in wanted or ():
        contents.listing.check(edge_of(each).node, "return_elements")
    imported = Imported(contents, input_map, "import" if name is None else name)
    return None if wanted is None else [imported.element(each) for each in wanted]
