"""The nodes with which TensorFlow saves and restores, which slimlite's Saver does without."""

from __future__ import annotations

import numpy as np

from slimlite.graph import dtypes
from slimlite.graphdef.writing.frames import Nodes
from slimlite.variables.saver import Saved

__all__ = ["write_saver"]


def write_saver(nodes: Nodes, scope: str, saved: Saved) -> None:
    """Write the nodes that `Saver.as_saver_def` names."""

    def constant(name: str, value: object) -> str:
        tensor = "tensor", np.array(value, object)
        return str(nodes.add(name, "Const", dtype=dtypes.string, value=tensor).name)

    pairs = sorted(saved.pairs, key=lambda pair: pair[0])
    path, unique = f"{scope}/Const", nodes.unique
    default = constant(unique(f"{scope}/filename"), b"model")
    nodes.add(path, "PlaceholderWithDefault", [default], dtype=dtypes.string, shape=("shape", ()))
    names = constant(unique(f"{scope}/tensor_names"), [name.encode() for name, _ in pairs])
    inputs = [path, names, constant(unique(f"{scope}/shape_and_slices"), [b""] * len(pairs))]
    types = "list(type)", [variable.dtype for _, variable in pairs]

    save, restore = unique(f"{scope}/SaveV2"), unique(f"{scope}/RestoreV2")
    nodes.add(save, "SaveV2", [*inputs, *(x.op.name for _, x in pairs)], dtypes=types)
    nodes.add(f"{scope}/control_dependency", "Identity", [path, f"^{save}"], T=dtypes.string)
    nodes.add(restore, "RestoreV2", inputs, dtypes=types)
    assignments = []
    for place, (_, variable) in enumerate(pairs):
        value, is_defined = f"{restore}:{place}", variable.shape.is_fully_defined()
        if saved.reshape and is_defined:
            sizes = "tensor", np.array(variable.shape.as_list(), np.int32)
            shape = nodes.add(unique(f"{scope}/shape"), "Const", dtype=dtypes.int32, value=sizes)
            name = unique(f"{scope}/Reshape")
            value = nodes.add(name, "Reshape", [value, shape.name], T=variable.dtype).name
        name, both = unique(f"{scope}/Assign"), [variable.op.name, value]
        nodes.add(name, "Assign", both, T=variable.dtype, validate_shape=is_defined)
        assignments.append(f"^{name}")
    nodes.add(f"{scope}/restore_all", "NoOp", assignments)
