"""An optimizer's step on one variable, in one pass of a native kernel."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.graph.sizes import defined
from slimlite.kernels.backend import Backend, Rule
from slimlite.ops.stateful import optimizer_steps as steps
from slimlite.runtime.fused.base import Fused, Shapes
from slimlite.runtime.nodes import Node, Values

__all__ = ["Update", "has_native_rule"]


def _adam(op: Any, s: dict[str, Any]) -> Rule:
    rate = s["lr"] * np.sqrt(1 - s["beta2_power"]) / (1 - s["beta1_power"])
    return Rule("adam", rate, s["beta1"], s["beta2"], s["epsilon"])


_RULES: dict[type, Callable[[Any, dict[str, Any]], Rule]] = {
    steps.ApplyGradientDescent: lambda op, s: Rule("descent", s["alpha"]),
    steps.ApplyMomentum: lambda op, s: Rule(
        "nesterov" if op.use_nesterov else "momentum", s["lr"], s["momentum"]
    ),
    steps.ApplyAdam: _adam,
    steps.ApplyRMSProp: lambda op, s: Rule(
        "rmsprop", s["lr"], s["rho"], s["momentum"], s["epsilon"]
    ),
}


def has_native_rule(node: Node) -> bool:
    """Whether `Update` can compute a float32 node."""
    op = node.definition
    if not isinstance(op, steps.Apply) or node.kind not in _RULES or "indices" in op.names:
        return False
    return not (isinstance(op, steps.ApplyAdam) and op.use_nesterov)


class Update(Fused):
    """One node that `has_native_rule`. Its buffer becomes the variable's value."""

    stateful = True
    is_heavy = False

    def __init__(self, node: Node) -> None:
        super().__init__([node], "NHWC")
        assert isinstance(node.definition, steps.Apply)
        self._names, self._count = node.definition.names, node.definition.roles(0).count("V")
        self.retained, self.views = [self.result], True

    def pays(self, shapes: Shapes, native: bool) -> bool:
        return native and defined(shapes[self.result]) is not None

    def __call__(self, backend: Backend, values: Values, out: Array) -> bool:
        (node,) = self.parts
        inputs = [values[slot] for slot in node.inputs]
        cells, given = inputs[: self._count], dict(zip(self._names, inputs))
        with cells[0].changed:
            before = [cell.read() for cell in cells]
            after = [out, *(np.empty_like(out) for _ in cells[1:])]
            rule, gradient = _RULES[node.kind](node.definition, given), given["grad"]
            if any(x.shape != out.shape for x in (*before, gradient)):
                return False
            if not backend.update(rule, gradient, before, after):
                return False
            for cell, value in zip(cells[::-1], after[::-1]):
                cell.write(value)
        return True
