"""`tf.profiler`: counts of parameters and of floating-point operations. It measures no runs."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from slimlite._paths import local_path
from slimlite.compat.adapters.profiler import views
from slimlite.compat.adapters.profiler.options import ProfileOptionBuilder, completed
from slimlite.errors import UnimplementedError
from slimlite.graph import Graph, get_default_graph
from slimlite.protos.profiler import SCHEMA
from slimlite.protos.schema import Message

__all__ = [
    "FLOAT_OPS_OPTIONS",
    "TRAINABLE_VARS_PARAMS_STAT_OPTIONS",
    "GraphNodeProto",
    "MultiGraphNodeProto",
    "ProfileOptionBuilder",
    "print_model_analysis",
    "profile",
]

GraphNodeProto, MultiGraphNodeProto = SCHEMA["GraphNodeProto"], SCHEMA["MultiGraphNodeProto"]
FLOAT_OPS_OPTIONS = ProfileOptionBuilder.float_operation()
TRAINABLE_VARS_PARAMS_STAT_OPTIONS = ProfileOptionBuilder.trainable_variables_parameter()


def profile(
    graph: Graph | None = None,
    run_meta: Message = None,
    op_log: Message = None,
    cmd: str = "scope",
    options: Mapping[str, Any] | None = None,
) -> Message:
    """Print a graph's counts, by name scope or by op type. By default it counts parameters.

    As in TensorFlow, an op whose static shapes are incomplete counts for nothing.

    Args:
        graph: By default, the default graph.
        run_meta: None or an empty `RunMetadata`, since runs are not traced.
        op_log: Must be None.
        cmd: "scope" or "op".
        options: From `ProfileOptionBuilder`.

    Returns:
        The root of the tree, with `total_parameters` and `total_float_ops`.
    """
    if op_log is not None or (run_meta is not None and run_meta.ByteSize()):
        raise UnimplementedError("slimlite's profiler reads no op_log, and no filled run_meta.")
    if cmd not in ("scope", "op"):
        raise UnimplementedError(f"slimlite's profiler has the cmd 'scope' and 'op', not {cmd!r}.")
    chosen = completed(options or ProfileOptionBuilder.trainable_variables_parameter())
    counts, incomplete = views.counts_of(graph or get_default_graph(), chosen)
    root, lines = (views.by_scope if cmd == "scope" else views.by_type)(counts, chosen)
    if incomplete and "float_ops" in chosen["select"]:
        print(f"{incomplete} ops no flops stats due to incomplete shapes.", file=sys.stderr)
    text = "\n".join(["Profile:", *lines, ""])
    if chosen["output"].startswith("file:outfile="):
        Path(local_path(chosen["output"].partition("=")[2])).write_text(text, "utf-8")
    elif chosen["output"] != "none":
        print(text)
    return root


def print_model_analysis(
    graph: Graph | None,
    run_meta: Message = None,
    op_log: Message = None,
    tfprof_cmd: str = "scope",
    tfprof_options: Mapping[str, Any] | None = None,
) -> Message:
    """`profile`, with contrib's keywords."""
    return profile(graph, run_meta, op_log, tfprof_cmd, tfprof_options)
