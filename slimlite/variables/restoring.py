"""Giving variables values from checkpoints. Either all of them get one, or none does."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.graph import (
    GraphKeys,
    Operand,
    Operation,
    Tensor,
    graph_of,
    name_scope,
)
from slimlite.ops import assign, group, placeholder
from slimlite.runtime import Session, session_for
from slimlite.scoping import warn
from slimlite.variables.core import Variable, global_variables
from slimlite.variables.finding import get_unique_variable
from slimlite.variables.layouts import reshaped
from slimlite.variables.matching import Wanted, check_all_used, matched
from slimlite.variables.sources import Layout, Rename, Source, SourceLike, open_source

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
        if (
            not isinstance(variable, Operand)
            or not variable.graph_element().op.definition.is_variable
        ):
            raise TypeError(f"Only variables can be saved and restored, not {variable!r}.")
    return list(dict.fromkeys(pairs))


def read_for(
    source: Source | Path,
    pairs: list[tuple[str, Variable]],
    *,
    ignore_missing: bool = False,
    reshape: bool = False,
    error_type: type[Exception] | None = None,
) -> dict[Variable, Array]:
    """The stored value of each variable, after checking that all of them fit. See `matched`."""
    source = source if isinstance(source, Source) else open_source(source)
    absent = [name for name, _ in pairs if name not in source.entries]
    if ignore_missing and absent:
        warn(f"{source.name} lacks these variables, which are left alone: {', '.join(absent)}")
        pairs = [(name, variable) for name, variable in pairs if name in source.entries]
    wanted = [Wanted(name, each.dtype.numpy, each.shape.sizes) for name, each in pairs]
    values = matched(source, wanted, reshape=reshape, error_type=error_type, remedy=_EXCLUDE)
    if pairs and all(name == variable.op.name for name, variable in pairs):
        known = pairs[0][1].graph.get_collection(GraphKeys.GLOBAL_VARIABLES)
        check_all_used(source, {name for name, _ in pairs}, {each.op.name for each in known})
    return {variable: value for (_, variable), value in zip(pairs, values)}


def restore(
    path: SourceLike,
    var_list: VarList | None = None,
    *,
    rename: Rename | None = None,
    layout: Layout = "tensorflow",
) -> None:
    """Give the model's variables stored values, for `slim.run` and `numpy()`.

    Entries that the model lacks, such as an optimizer's, are ignored. Those that look like weights
    which the model should have had give a warning.

    >>> net = slim.fully_connected(np.ones((1, 3), "float32"), 2, scope="fc")
    >>> state = {"fc.weight": np.array([[1, 2, 3], [4, 5, 6]]), "fc.bias": np.zeros(2)}
    >>> restore(state, rename={r"\\.weight": "/weights", r"\\.bias": "/biases"}, layout="pytorch")
    >>> net.numpy().tolist()
    [[6.0, 15.0]]

    Args:
        path: A checkpoint's prefix, any of its files, its state file or its folder; an `.npz` or
            `.safetensors` file; or a mapping from names to arrays.
        var_list: The variables to restore; by default, all global variables.
        rename: From a stored name to the model's. It is a function, which gives None to leave an
            entry out; or a dict from regular expressions to their replacements (or None), which
            are applied in order.
        layout: "pytorch" says that kernels are stored as `[out, in, height, width]`.

    Raises:
        NotFoundError: If there is no checkpoint there, or it lacks some variables.
        InvalidArgumentError: If it holds some in another shape or dtype.
        DataLossError: If one of its files is damaged.
    """
    pairs = by_name(global_variables() if var_list is None else var_list)
    if not pairs:
        raise ValueError("There are no variables to restore. Build the model first.")
    source = open_source(path, rename, layout)
    session_for(pairs[0][1].graph).load(read_for(source, pairs), copy=False, origin=source.name)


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
        source = open_source(model_path)
        if not any(name in source.entries for name, _ in pairs):
            warn(f"{source.name} holds none of these variables, so there is nothing to restore.")
            return None

    def assign_to(session: Session) -> None:
        options = {"ignore_missing": ignore_missing_vars, "reshape": reshape_variables}
        values = read_for(model_path, pairs, **options)  # type: ignore[arg-type]
        session.load(values, copy=False, origin=str(model_path))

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
