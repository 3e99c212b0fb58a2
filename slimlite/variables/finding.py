"""Finding variables by scope and by name. Patterns are regular expressions."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Sequence

from slimlite.errors import suggest
from slimlite.graph import GraphKeys, get_collection
from slimlite.scoping import warn
from slimlite.variables.core import Variable
from slimlite.variables.scopes import VariableScope

__all__ = [
    "filter_variables",
    "get_local_variables",
    "get_model_variables",
    "get_trainable_variables",
    "get_unique_variable",
    "get_variable_full_name",
    "get_variables",
    "get_variables_by_name",
    "get_variables_by_suffix",
    "get_variables_to_restore",
]

Scope = str | VariableScope | None


def get_variables(
    scope: Scope = None, suffix: str | None = None, collection: str = GraphKeys.GLOBAL_VARIABLES
) -> list[Variable]:
    """The variables of a collection whose names start with `scope` and end with `suffix`."""
    pattern = scope.name if isinstance(scope, VariableScope) else scope
    if suffix is not None:
        pattern = f"{pattern or ''}.*{suffix}{'' if ':' in suffix else ':'}"
    return get_collection(collection, pattern)


def get_model_variables(scope: Scope = None, suffix: str | None = None) -> list[Variable]:
    """The model variables whose names start with `scope` and end with `suffix`."""
    return get_variables(scope, suffix, GraphKeys.MODEL_VARIABLES)


def get_local_variables(scope: Scope = None, suffix: str | None = None) -> list[Variable]:
    """The local variables whose names start with `scope` and end with `suffix`."""
    return get_variables(scope, suffix, GraphKeys.LOCAL_VARIABLES)


def get_trainable_variables(scope: Scope = None, suffix: str | None = None) -> list[Variable]:
    """The trainable variables whose names start with `scope` and end with `suffix`."""
    return get_variables(scope, suffix, GraphKeys.TRAINABLE_VARIABLES)


def get_variables_by_suffix(suffix: str, scope: Scope = None) -> list[Variable]:
    """The variables whose names end with `suffix`."""
    return get_variables(scope, suffix)


def get_variables_by_name(given_name: str, scope: Scope = None) -> list[Variable]:
    """The variables that were given this name, in any scope under `scope`."""
    named = re.compile(f"(.*/)?{given_name}:")
    return [each for each in get_variables(scope) if named.match(each.name)]


def get_unique_variable(var_op_name: str) -> Variable:
    """The variable with this full name.

    Raises:
        ValueError: If there is none.
    """
    variables = {each.op.name: each for each in get_variables()}
    if var_op_name not in variables:
        raise ValueError(f"Couldn't find variable {var_op_name}.{suggest(var_op_name, variables)}")
    return variables[var_op_name]


def get_variable_full_name(var: Variable) -> str:
    """The name under which a checkpoint holds a variable."""
    return var.op.name


def get_variables_to_restore(
    include: Sequence[Scope] | None = None, exclude: Sequence[Scope] | None = None
) -> list[Variable]:
    """The variables in the `include` scopes (by default, all), less those in `exclude`."""
    for what, scopes in (("include", include), ("exclude", exclude)):
        if not isinstance(scopes, list | tuple | None):
            raise TypeError(f"{what} must be a list of scopes, such as [{scopes!r}].")
        for scope in scopes or ():
            _warn_of_near_miss(what, scope)
    left_out = {each for scope in exclude or () for each in get_variables(scope)}
    chosen = (
        each for scope in ([None] if include is None else include) for each in get_variables(scope)
    )
    return [each for each in dict.fromkeys(chosen) if each not in left_out]


def _warn_of_near_miss(what: str, pattern: Scope) -> None:
    """Matching nothing is fine in itself: the pattern may be for a head that was not built."""
    if not isinstance(pattern, str) or not (meant := pattern.strip(" \t\r\n/")):
        return
    if get_variables(pattern):
        return
    names = [each.op.name.split("/") for each in get_variables()]
    scopes = dict.fromkeys("/".join(x[:end]) for x in names for end in range(1, len(x) + 1))
    near = [each for each in scopes if f"/{each}".lower().endswith(f"/{meant}".lower())]
    # Another number is another layer, and not a slip of the finger.
    numbers = re.findall(r"\d+", meant)
    alike = [each for each in scopes if re.findall(r"\d+", each) == numbers]
    near = near or [
        x for x in difflib.get_close_matches(meant, alike, 1, 0.9) if abs(len(x) - len(meant)) < 2
    ]
    if near:
        warn(
            f"The {what} pattern {pattern!r} matches no variable, since it is matched against the "
            f"start of each name. Did you mean {' or '.join(map(repr, near[:3]))}?"
        )


def filter_variables(
    var_list: Iterable[Variable],
    include_patterns: Sequence[str] | None = None,
    exclude_patterns: Sequence[str] | None = None,
    reg_search: bool = True,
) -> list[Variable]:
    """The variables whose names match any include pattern and no exclude pattern.

    A pattern may match anywhere in the name, or without `reg_search` only at its start.
    """
    find = re.search if reg_search else re.match

    def matches(variable: Variable, patterns: Sequence[str]) -> bool:
        return any(find(pattern, variable.name) for pattern in patterns)

    return [
        each
        for each in var_list
        if (include_patterns is None or matches(each, include_patterns))
        and not matches(each, exclude_patterns or ())
    ]
