"""Giving variables values from checkpoints. Either all of them get one, or none does."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.checkpoint import CheckpointReader
from slimlite.errors import InvalidArgumentError, NotFoundError, suggest
from slimlite.graph import (
    Operand,
    Operation,
    Tensor,
    graph_of,
    name_scope,
)
from slimlite.graph.sizes import compatible, count, show
from slimlite.ops import assign, group, placeholder
from slimlite.runtime import Session, session_for
from slimlite.scoping import warn
from slimlite.variables.core import Variable, global_variables
from slimlite.variables.finding import get_unique_variable
from slimlite.variables.layouts import reshaped

__all__ = [
    "Path",
    "VarList",
    "assign_from_checkpoint",
    "assign_from_checkpoint_fn",
    "assign_from_values",
    "assign_from_values_fn",
    "by_name",
    "read_for",
    "restore",
]

Path = str | os.PathLike[str]
VarList = Iterable[Variable] | Mapping[str, Any]
"""Variables, stored under their own names; or a mapping from stored names to variables."""

_EXCLUDE = "To restore the others, pass get_variables_to_restore(exclude=[...]) as var_list."
_NARROW = 'A layer\'s variables have the type of its input: convert that with astype("float32").'
_MOST_HINTS = 20  # Finding near names takes long enough to notice beyond this.


def by_name(var_list: VarList) -> list[tuple[str, Variable]]:
    """Each variable with its name in checkpoints."""
    if isinstance(var_list, Mapping):
        groups = ((name, v if isinstance(v, list | tuple) else [v]) for name, v in var_list.items())
        pairs = [(name, variable) for name, variables in groups for variable in variables]
    elif isinstance(var_list, Operand | str):
        raise TypeError(f"var_list must be a list or a dict of variables, not {var_list!r}.")
    else:
        pairs = [(getattr(getattr(each, "op", None), "name", ""), each) for each in var_list]
    for _, variable in pairs:
        if not isinstance(variable, Operand) or variable.graph_element().op.type != "VariableV2":
            raise TypeError(f"Only variables can be saved and restored, not {variable!r}.")
    return list(dict.fromkeys(pairs))


def read_for(
    path: Path,
    pairs: list[tuple[str, Variable]],
    *,
    ignore_missing: bool = False,
    reshape: bool = False,
    error_type: type[Exception] | None = None,
) -> dict[Variable, Array]:
    """The stored value of each variable, after checking that all of them fit.

    Raises:
        NotFoundError: If the checkpoint lacks some variables. It lists every problem.
        InvalidArgumentError: If it has them all, but some in another shape or dtype.
    """
    reader = CheckpointReader(path)
    shapes, dtypes = reader.get_variable_to_shape_map(), reader.get_variable_to_dtype_map()
    unused = shapes.keys() - {name for name, _ in pairs}
    present = [(name, variable) for name, variable in pairs if name in shapes]
    absent = [name for name, _ in pairs if name not in shapes]
    missing = [
        f"Key {name} not found in checkpoint." + (_near(name, unused) if n < _MOST_HINTS else "")
        for n, name in enumerate(absent)
    ]
    if ignore_missing and absent:
        warn(f"{reader.prefix} lacks these variables, which are left alone: {', '.join(absent)}")
        missing = []

    misfits = []
    for name, variable in present:
        stored, wanted = tuple(shapes[name]), variable.shape.sizes
        fits = compatible(stored, wanted) or (reshape and math.prod(stored) == count(wanted))
        if not fits or variable.dtype != dtypes[name]:
            misfits.append(
                f"{name} is {dtypes[name]}{show(stored)} in the checkpoint, but "
                f"{variable.dtype}{show(wanted)} in the model."
            )
    if missing or misfits:
        widened = any(dtypes[key] == "float32" and v.dtype == "float64" for key, v in present)
        kind = error_type or (NotFoundError if missing else InvalidArgumentError)
        raise kind(
            f"{reader.prefix} does not fit the model, so nothing was restored:\n  "
            + "\n  ".join(missing + misfits)
            + "\n"
            + (_NARROW if widened else _EXCLUDE)
        )
    values = {variable: reader.get_tensor(name) for name, variable in present}
    return {v: a.reshape(v.shape.as_list()) if reshape else a for v, a in values.items()}


def _near(name: str, unused: Iterable[str]) -> str:
    """A hint at the stored name that was meant: the same under another scope, or a similar one."""
    moved = [each for each in unused if each.endswith(f"/{name}") or name.endswith(f"/{each}")]
    return f" Did you mean {min(moved)!r}?" if moved else suggest(name, unused, 1)


def restore(path: Path, var_list: VarList | None = None) -> None:
    """Give the model's variables their values from a checkpoint, for `slim.run` and `numpy()`.

    Entries that the model lacks, such as an optimizer's, are ignored.

    Args:
        path: A checkpoint's prefix, any of its files, its state file or its folder.
        var_list: The variables to restore; by default, all global variables.

    Raises:
        NotFoundError: If there is no checkpoint there, or it lacks some variables.
        InvalidArgumentError: If it holds some in another shape or dtype.
        DataLossError: If one of its files is damaged.
    """
    pairs = by_name(global_variables() if var_list is None else var_list)
    if not pairs:
        raise ValueError("There are no variables to restore. Build the model first.")
    session_for(pairs[0][1].graph).load(read_for(path, pairs), copy=False)


def _assignments(values: Mapping[Variable, Any]) -> tuple[Operation, dict[Tensor, Array]]:
    feeds, updates = {}, []
    with graph_of(values).as_default(), name_scope("assign_from_values"):
        for variable, value in values.items():
            source = placeholder(variable.dtype, variable.shape, f"placeholder/{variable.op.name}")
            feeds[source] = value
            updates.append(assign(variable, source))
        return group(updates), feeds


def assign_from_checkpoint(
    model_path: Path, var_list: VarList, ignore_missing_vars: bool = False
) -> tuple[Operation, dict[Tensor, Array]]:
    """An op, and the feeds to run it with, that set variables from a checkpoint.

    Raises:
        ValueError: If the checkpoint lacks some variables, or holds some in another shape.
    """
    pairs = by_name(var_list)
    values = read_for(model_path, pairs, ignore_missing=ignore_missing_vars, error_type=ValueError)
    return _assignments(values)


def assign_from_checkpoint_fn(
    model_path: Path,
    var_list: VarList,
    ignore_missing_vars: bool = False,
    reshape_variables: bool = False,
) -> Callable[[Session], None] | None:
    """A function that restores variables into the Session that it is given, such as an `init_fn`.

    Args:
        model_path: The checkpoint.
        var_list: The variables, or a mapping from their stored names.
        ignore_missing_vars: Warn of variables that the checkpoint lacks, instead of raising.
        reshape_variables: Accept a stored value of another shape with as many elements.

    Returns:
        The function, or None if `ignore_missing_vars` leaves nothing to restore.
    """
    pairs = by_name(var_list)
    if not pairs:
        raise ValueError("var_list cannot be empty.")
    if ignore_missing_vars:
        reader = CheckpointReader(model_path)
        if not any(reader.has_tensor(name) for name, _ in pairs):
            warn(f"{reader.prefix} holds none of these variables, so there is nothing to restore.")
            return None

    def assign_to(session: Session) -> None:
        options = {"ignore_missing": ignore_missing_vars, "reshape": reshape_variables}
        session.load(read_for(model_path, pairs, **options), copy=False)  # type: ignore[arg-type]

    return assign_to


def assign_from_values(
    var_names_to_values: Mapping[str, Any],
) -> tuple[Operation, dict[Tensor, Array]]:
    """An op, and the feeds to run it with, that set the variables with these names.

    A value may be flat, or have axes merged or split, and is then reshaped.

    Raises:
        ValueError: If a value's axes are in another order, which reshaping would scramble.
    """
    values = {}
    for name, value in var_names_to_values.items():
        variable = get_unique_variable(name.removesuffix(":0"))
        values[variable] = reshaped(np.asarray(value), tuple(variable.shape.as_list()), name)
    return _assignments(values)


def assign_from_values_fn(var_names_to_values: Mapping[str, Any]) -> Callable[[Session], None]:
    """A function that sets the variables with these names in the Session that it is given."""
    op, feeds = assign_from_values(var_names_to_values)
    return lambda session: session.run(op, feeds)
