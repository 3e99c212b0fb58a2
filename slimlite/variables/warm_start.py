"""Making a checkpoint's values the initial values of variables."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from slimlite.errors import suggest
from slimlite.ops import assign, constant
from slimlite.ops.stateful.variables import VariableV2
from slimlite.variables.core import Variable, global_variables
from slimlite.variables.restoring import Path, by_name, read_for
from slimlite.variables.sharing import shared_variables

__all__ = ["init_from_checkpoint"]


def init_from_checkpoint(ckpt_dir_or_file: Path, assignment_map: Mapping[str, Any]) -> None:
    """Replace the initializers of some variables by values from a checkpoint.

    Args:
        ckpt_dir_or_file: The checkpoint.
        assignment_map: From a stored name to a variable or its name; or from a stored scope to a
            scope of the model, each ending in "/". "/" alone is the root. As in TensorFlow, a
            scope covers what layers and `get_variable` made in it, and no plain `Variable`.

    Raises:
        ValueError: If the checkpoint or the model lacks a variable, or their shapes differ.
    """
    pairs = [pair for item in assignment_map.items() for pair in _pairs(*item)]
    for variable, value in read_for(ckpt_dir_or_file, pairs, error_type=ValueError).items():
        graph = variable.graph
        with graph.as_default(), graph.control_dependencies(None):
            with graph.name_scope(f"{variable.op.name}/"):
                variable.initial_value = constant(value, name="checkpoint_initializer")
                variable.initializer = assign(variable, variable.initial_value).op
        assert isinstance(variable.op.definition, VariableV2)
        variable.op.definition.initializer = variable.initializer


def _pairs(stored: str, target: Any) -> Iterator[tuple[str, Variable]]:
    if not isinstance(target, str):
        yield from by_name({stored: target})
        return
    variables = {each.op.name: each for each in global_variables()} | shared_variables()
    if target in variables:
        yield stored, variables[target]
        return
    if not stored.endswith("/"):
        raise ValueError(
            f"The model has no variable {target!r}.{suggest(target, variables, 1)} To map a whole "
            f"scope, end both names with '/'."
        )
    scope = target[: target.rfind("/") + 1].lstrip("/")
    inside = {name: each for name, each in shared_variables().items() if name.startswith(scope)}
    if not inside:
        raise ValueError(
            f"The model has no variables in the scope {target!r} that a layer or get_variable "
            "made. Map a plain Variable by itself: {stored_name: variable}."
        )
    for name, variable in inside.items():
        yield stored.lstrip("/") + name.removeprefix(scope), variable
