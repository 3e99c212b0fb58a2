"""Graphs of symbolic tensors: ops, shapes, dtypes, name scopes and collections."""

from slimlite.graph.context import (
    GraphKeys,
    add_to_collection,
    add_to_collections,
    control_dependencies,
    get_collection,
    get_collection_ref,
    graph_of,
    name_scope,
)
from slimlite.graph.definition import Definition, Spec
from slimlite.graph.dtypes import DType, DTypeLike, as_dtype
from slimlite.graph.graph import Graph, get_default_graph, keep_every_op, reset_default_graph
from slimlite.graph.operation import Operation, ancestors
from slimlite.graph.shapes import Dimension, TensorShape, as_sizes, dimension_value
from slimlite.graph.tensor import Operand, Tensor, TensorLike

__all__ = [
    "DType",
    "DTypeLike",
    "Definition",
    "Dimension",
    "Graph",
    "GraphKeys",
    "Operand",
    "Operation",
    "Spec",
    "Tensor",
    "TensorLike",
    "TensorShape",
    "add_to_collection",
    "add_to_collections",
    "ancestors",
    "as_dtype",
    "as_sizes",
    "control_dependencies",
    "dimension_value",
    "get_collection",
    "get_collection_ref",
    "get_default_graph",
    "graph_of",
    "keep_every_op",
    "name_scope",
    "reset_default_graph",
]
