"""TensorFlow's graph files: GraphDefs, MetaGraphs and SavedModels."""

from slimlite.graphdef.collections import adopt_variable, variable_def_of
from slimlite.graphdef.exporting import graph_def_of, node_def_of, versions
from slimlite.graphdef.files import encoded, write_graph
from slimlite.graphdef.freezing import (
    convert_variables_to_constants,
    extract_sub_graph,
    remove_training_nodes,
)
from slimlite.graphdef.importing import import_graph_def
from slimlite.graphdef.meta_graph import export_meta_graph, import_meta_graph
from slimlite.graphdef.restoring import restored_by, run_unasked

__all__ = [
    "adopt_variable",
    "convert_variables_to_constants",
    "encoded",
    "export_meta_graph",
    "extract_sub_graph",
    "graph_def_of",
    "import_graph_def",
    "import_meta_graph",
    "node_def_of",
    "remove_training_nodes",
    "restored_by",
    "run_unasked",
    "variable_def_of",
    "versions",
    "write_graph",
]
