"""MetaGraphs: a graph with its collections and its Saver, as a `.meta` file holds them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

from slimlite import protos
from slimlite._paths import PathLike
from slimlite.errors import UnimplementedError
from slimlite.graph import Graph, GraphKeys, TensorLike, get_default_graph
from slimlite.graph.schema import REQUIRED
from slimlite.graphdef.attributes import write_attribute
from slimlite.graphdef.collections import prefix_of, read_collections, write_collections
from slimlite.graphdef.exporting import Exported, exported
from slimlite.graphdef.files import naming, read_message, write_message
from slimlite.graphdef.importing import Imported, as_message
from slimlite.graphdef.reading.contents import Contents
from slimlite.ops.base import convert_to_tensor
from slimlite.ops.core.raw import schema_of
from slimlite.protos import Message
from slimlite.variables.saver import Saver, renamed

__all__ = ["export_meta_graph", "import_meta_graph", "imported_with_saver", "read_meta_graph_file"]

_UNBOUND = "$unbound_inputs_"


def read_meta_graph_file(filename: PathLike) -> Message:
    """The `MetaGraphDef` in a binary or a text file."""
    return read_message(filename, "MetaGraphDef")


def import_meta_graph(
    meta_graph_or_file: Message | PathLike,
    clear_devices: bool = False,
    import_scope: str | None = None,
    *,
    graph: Graph | None = None,
    input_map: Mapping[str, TensorLike] | None = None,
) -> Saver | None:
    """Add a MetaGraph's nodes and collections to the default graph.

    Args:
        meta_graph_or_file: A `.meta` file, or its message.
        clear_devices: A hint with no effect: everything runs on the CPU.
        import_scope: The name scope to import it under.
        graph: The graph to add it to, instead of the default one.
        input_map: Tensors to read in place of some of the file's, by name.

    Returns:
        A Saver that restores its variables, or None if it has none.

    Raises:
        ValueError: If the graph has variables of the same names already.
    """
    is_file = isinstance(meta_graph_or_file, str | bytes | os.PathLike)
    given = read_meta_graph_file(meta_graph_or_file) if is_file else meta_graph_or_file
    meta_graph = as_message(protos.MetaGraphDef, given, "meta_graph_or_file")
    with naming(meta_graph_or_file), (graph or get_default_graph()).as_default():
        return imported_with_saver(meta_graph, import_scope, input_map)[1]


def imported_with_saver(
    meta_graph: Message, scope: str | None, input_map: Mapping[str, TensorLike] | None
) -> tuple[Imported, Saver | None]:
    """The work of `import_meta_graph`."""
    graph, graph_def, replaced = get_default_graph(), meta_graph.graph_def, dict(input_map or {})
    if "unbound_inputs" in meta_graph.collection_def:
        graph_def = _bound(graph_def, replaced)
    contents = Contents.of(graph_def, meta_graph.meta_info_def.stripped_op_list)
    with graph.name_scope(scope or prefix_of(graph.get_name_scope())) as prefix:
        _check_no_clash(graph, contents, prefix)
    imported = Imported(contents, replaced, prefix)

    def find(name: str) -> Any:
        return imported.element(name, "A collection or the Saver")

    collections = {k: v for k, v in meta_graph.collection_def.items() if k != "unbound_inputs"}
    read_collections(graph, collections, find, prefix)
    if meta_graph.HasField("saver_def"):
        saver_def = renamed(meta_graph.saver_def, lambda name: str(find(name).name))
        return imported, Saver(saver_def=saver_def)
    variables = graph.get_collection(GraphKeys.GLOBAL_VARIABLES)
    own = {imported.names[name]: name for name in contents.listing.nodes}
    stored = {own[x.op.name]: x for x in variables if x.op.name in own}
    return imported, Saver(stored) if stored else None


def _check_no_clash(graph: Graph, contents: Contents, prefix: str) -> None:
    nodes = contents.listing.nodes.values()
    names = [prefix + node.name for node in nodes if node.type in ("VarHandleOp", "VariableV2")]
    if taken := [name for name in names if graph.has_op(name)]:
        raise ValueError(
            f"The graph has {taken[0]} already, built at "
            f"{graph.get_operation_by_name(taken[0]).site}"
            + f", and {len(taken) - 1} more of the file's variables"
            * (len(taken) > 1)
            + ". Importing would make a second copy of the model. To restore the one that is "
            "built, use Saver().restore; to have both, pass import_scope or use a new Graph."
        )


def _bound(graph_def: Message, input_map: dict[str, TensorLike]) -> Message:
    """A graph that was cut at a scope, with a placeholder for each input from outside."""
    graph_def, names = protos.copy_of(protos.GraphDef, graph_def), dict[str, str]()
    for node in graph_def.node:
        for place, name in enumerate(node.input):
            if name.startswith(_UNBOUND):
                node.input[place] = names.setdefault(name, f"unbound_input_{len(names)}")
    for name, own in names.items():
        key = next((x for x in (name, f"{name}:0") if x in input_map), None)
        if key is None:
            raise ValueError(f"It has the unbound input {name!r}, which input_map must give.")
        input_map[own] = x = convert_to_tensor(input_map.pop(key))
        graph_def.node.add(name=own, op="Placeholder").attr["dtype"].type = x.dtype.as_datatype_enum
    return graph_def


def export_meta_graph(
    filename: PathLike | None = None,
    meta_info_def: Message = None,
    graph_def: Message = None,
    saver_def: Message = None,
    collection_list: Iterable[str] | None = None,
    as_text: bool = False,
    graph: Graph | None = None,
    export_scope: str | None = None,
    clear_devices: bool = False,
    clear_extraneous_savers: bool = False,
    strip_default_attrs: bool = False,
    save_debug_info: bool = False,
) -> Message:
    """A `MetaGraphDef` of a graph, which is also written to `filename` if that is given.

    Args:
        filename: The file to write.
        meta_info_def: Tags and the like.
        graph_def: The nodes, instead of the graph's.
        saver_def: What `Saver.as_saver_def` gives.
        collection_list: The names of the collections to keep; by default, all.
        as_text: Write text, not binary.
        graph: The graph; by default, the default one.
        export_scope: Keep only what is within this name scope, and drop it from the names.
        clear_devices: A hint with no effect, like `save_debug_info`.
        clear_extraneous_savers: Leave out every Saver but that of `saver_def`.
        strip_default_attrs: Leave out attributes that have their default values.
    """
    graph, prefix = graph or get_default_graph(), prefix_of(export_scope)
    meta_graph = protos.MetaGraphDef()
    if meta_info_def is not None:
        meta_graph.meta_info_def.MergeFromString(meta_info_def.SerializeToString())
    meta_graph.meta_info_def.tensorflow_version = "1.15.5"
    meta_graph.meta_info_def.tensorflow_git_version = "slimlite"
    if graph_def is None:
        own = [saver_def.restore_op_name.rpartition("/")[0]] if saver_def else []
        written = exported(graph, True, savers=own if clear_extraneous_savers else None)
    else:
        written = Exported(as_message(protos.GraphDef, graph_def, "graph_def"), {})
    meta_graph.graph_def.CopyFrom(written.graph_def)
    if prefix:
        _cut(meta_graph, prefix)
    if strip_default_attrs:
        _strip_defaults(meta_graph)
    if saver_def is not None and saver_def.restore_op_name.startswith(prefix):
        meta_graph.saver_def.CopyFrom(renamed(saver_def, lambda name: name.removeprefix(prefix)))
    keys = graph.get_all_collection_keys() if collection_list is None else collection_list
    kept = (key for key in keys if not (clear_extraneous_savers and key == GraphKeys.SAVERS))
    collections = {key: graph.get_collection(key) for key in kept}
    write_collections(meta_graph, collections, written.snapshots, export_scope)
    if filename:
        write_message(filename, meta_graph, as_text)
    return meta_graph


def _cut(meta_graph: Message, prefix: str) -> None:
    """Keep the nodes within a scope, and mark the inputs that they have from outside."""
    nodes, unbound = meta_graph.graph_def.node, dict[bytes, None]()
    for place in reversed(range(len(nodes))):
        if not nodes[place].name.startswith(prefix):
            del nodes[place]
    for node in nodes:
        node.name = node.name.removeprefix(prefix)
        for place, name in enumerate(node.input):
            mark, name = ("^", name[1:]) if name.startswith("^") else ("", name)
            if name.startswith(prefix):
                node.input[place] = mark + name.removeprefix(prefix)
            elif mark:
                raise UnimplementedError(
                    f"{prefix}{node.name} waits for {name}, which is outside export_scope."
                )
            else:
                node.input[place] = _UNBOUND + name
                unbound[node.input[place].encode()] = None
    if unbound:
        meta_graph.collection_def["unbound_inputs"].bytes_list.value.extend(unbound)


def _strip_defaults(meta_graph: Message) -> None:
    meta_graph.meta_info_def.stripped_default_attrs = True
    for node in meta_graph.graph_def.node:
        schema = schema_of(node.op)
        for name, each in schema.attributes.items() if schema else ():
            if name in node.attr and each.default is not REQUIRED:
                write_attribute(default := protos.AttrValue(), each.kind, each.default)
                if node.attr[name] == default:
                    del node.attr[name]
