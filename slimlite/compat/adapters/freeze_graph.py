"""Join a graph and its checkpoint into one frozen GraphDef: TensorFlow's `freeze_graph` tool."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from typing import Any

from slimlite.errors import OpError
from slimlite.graph import Graph, ancestors
from slimlite.graphdef import convert_variables_to_constants, import_graph_def, import_meta_graph
from slimlite.graphdef.files import naming, read_message, write_message
from slimlite.graphdef.freezing import extract_sub_graph
from slimlite.graphdef.saved_model.loader import load
from slimlite.ops.stateful.variables import Assign
from slimlite.protos import Message
from slimlite.runtime import Session
from slimlite.variables import Saver

__all__ = ["freeze_graph", "freeze_graph_with_def_protos", "main"]


def _names(text: str) -> list[str]:
    return [name for name in (text or "").replace(" ", "").split(",") if name]


def freeze_graph_with_def_protos(
    input_graph_def: Message,
    input_saver_def: Message,
    input_checkpoint: str,
    output_node_names: str,
    restore_op_name: object,
    filename_tensor_name: object,
    output_graph: str,
    clear_devices: bool,
    initializer_nodes: str,
    variable_names_whitelist: str = "",
    variable_names_blacklist: str = "",
    input_meta_graph_def: Message = None,
    input_saved_model_dir: str | None = None,
    saved_model_tags: Sequence[str] | None = None,
    checkpoint_version: int = 2,
) -> Message:
    """The frozen `GraphDef`, which is also written to `output_graph` unless that is empty.

    The graph is `input_meta_graph_def`, the SavedModel, or else `input_graph_def`. Lists of names
    are parted by commas. As in TensorFlow, `restore_op_name` and `filename_tensor_name` have no
    effect; nor have `clear_devices` and `checkpoint_version`.
    """
    outputs, initializers = _names(output_node_names), _names(initializer_nodes)
    if not outputs:
        raise ValueError("You need to supply the name of a node to --output_node_names.")
    if not (input_checkpoint or input_saved_model_dir):
        raise ValueError("Give --input_checkpoint or --input_saved_model_dir.")
    with Session(graph=Graph()) as session:
        saver = None
        if input_meta_graph_def is not None:
            graph_def, saver = (
                input_meta_graph_def.graph_def,
                import_meta_graph(input_meta_graph_def),
            )
        elif input_saved_model_dir:
            graph_def = load(
                session, saved_model_tags or ["serve"], input_saved_model_dir
            ).graph_def
        elif input_graph_def is None:
            raise ValueError("Give --input_graph, --input_meta_graph or --input_saved_model_dir.")
        else:
            import_graph_def(graph_def := input_graph_def, name="")
            saver = _by_own_names(
                session.graph, extract_sub_graph(graph_def, outputs), initializers
            )
        if input_saver_def is not None:
            saver = Saver(saver_def=input_saver_def)
        if saver is not None:
            saver.restore(session, input_checkpoint)
        session.run(initializers)
        only, but = _names(variable_names_whitelist) or None, _names(variable_names_blacklist)
        frozen = convert_variables_to_constants(session, graph_def, outputs, only, but)
    if output_graph:
        write_message(output_graph, frozen)
    return frozen


def _by_own_names(graph: Graph, needed: Message, initializers: Sequence[str]) -> Saver:
    """A Saver of the variables that the outputs need, less those that initializers will set."""
    runs = ancestors(map(graph.get_operation_by_name, initializers))
    set_later = {op.inputs[0].op for op in runs if type(op.definition) is Assign}
    ops = (graph.get_operation_by_name(x.name) for x in needed.node if graph.has_op(x.name))
    variables: dict[str, Any] = {
        op.name: op.outputs[0] for op in ops if op.definition.is_variable and op not in set_later
    }
    return Saver(variables, allow_empty=True)


def freeze_graph(
    input_graph: str,
    input_saver: str,
    input_binary: bool,
    input_checkpoint: str,
    output_node_names: str,
    restore_op_name: object,
    filename_tensor_name: object,
    output_graph: str,
    clear_devices: bool,
    initializer_nodes: str,
    variable_names_whitelist: str = "",
    variable_names_blacklist: str = "",
    input_meta_graph: str | None = None,
    input_saved_model_dir: str | None = None,
    saved_model_tags: str = "serve",
    checkpoint_version: int = 2,
) -> Message:
    """`freeze_graph_with_def_protos` on files. Each may be text or binary, whatever is said."""
    graph_def = read_message(input_graph, "GraphDef") if input_graph else None
    meta_graph = read_message(input_meta_graph, "MetaGraphDef") if input_meta_graph else None
    with naming(input_meta_graph or input_graph or None):
        return freeze_graph_with_def_protos(
            graph_def,
            read_message(input_saver, "SaverDef") if input_saver else None,
            input_checkpoint,
            output_node_names,
            restore_op_name,
            filename_tensor_name,
            output_graph,
            clear_devices,
            initializer_nodes,
            variable_names_whitelist,
            variable_names_blacklist,
            meta_graph,
            input_saved_model_dir,
            _names(saved_model_tags),
        )


def main(argv: Sequence[str] | None = None) -> int:
    """Run the tool with TensorFlow's flags, and return its exit status."""
    parser = argparse.ArgumentParser(prog="freeze_graph", description=__doc__)
    for name in """input_graph input_saver input_checkpoint input_meta_graph input_saved_model_dir
    output_node_names initializer_nodes variable_names_whitelist variable_names_blacklist
    restore_op_name filename_tensor_name""".split():  # noqa: SIM905
        parser.add_argument(f"--{name}", default="")
    parser.add_argument("--output_graph", required=True)
    parser.add_argument("--saved_model_tags", default="serve")
    for name in ("input_binary", "clear_devices", "checkpoint_version"):
        parser.add_argument(f"--{name}", nargs="?", help="has no effect")
    try:
        freeze_graph(**vars(parser.parse_args(argv)))
    except (OpError, RuntimeError, ValueError) as error:
        print(f"freeze_graph: error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
