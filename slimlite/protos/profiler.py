"""The messages of `tf.profiler`, with the fields that hold counts."""

from __future__ import annotations

from slimlite.protos.schema import Schema

__all__ = ["SCHEMA"]

SCHEMA = Schema(
    "profiler",
    {
        "GraphNodeProto": {
            "name": (1, "string"),
            "parameters": (4, "int64"),
            "total_parameters": (8, "int64"),
            "children": (12, "repeated GraphNodeProto"),
            "float_ops": (13, "int64"),
            "total_float_ops": (14, "int64"),
        },
        "MultiGraphNodeProto": {
            "name": (1, "string"),
            "parameters": (4, "int64"),
            "float_ops": (5, "int64"),
            "total_parameters": (8, "int64"),
            "total_float_ops": (9, "int64"),
            "graph_nodes": (10, "repeated GraphNodeProto"),
            "children": (11, "repeated MultiGraphNodeProto"),
        },
    },
    package="tensorflow.tfprof",
)
