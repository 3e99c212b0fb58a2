"""`tf.make_template`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from slimlite.graph import GraphKeys, get_collection_ref
from slimlite.variables import Variable, VariableScope, variable_scope

__all__ = ["Template", "make_template"]


class Template:
    """A function that makes its variables on the first call, and reuses them on later ones.

    Attributes:
        variable_scope: The scope of its variables, or None until that has been opened.
    """

    def __init__(
        self, name: str, func: Callable[..., Any], unique_name: str | None, custom_getter: Any
    ) -> None:
        self.name, self.func = name, func
        self.variable_scope: VariableScope | None = None
        self._open = functools.partial(
            variable_scope, unique_name, name, custom_getter=custom_getter
        )
        self._called = False

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        known = self.variable_scope
        with variable_scope(known, reuse=self._called) if known else self._open() as scope:
            self.variable_scope = known or scope
            trainable = get_collection_ref(GraphKeys.TRAINABLE_VARIABLES)
            before = len(trainable)
            result = self.func(*args, **kwargs)
        if self._called and trainable[before:]:
            raise ValueError(
                f"Template {self.name} made {trainable[before].name} after its first call. To "
                "share a variable, make it with get_variable instead of Variable."
            )
        self._called = True
        return result

    @property
    def global_variables(self) -> list[Variable]:
        """The global variables that it has made."""
        return self.variable_scope.global_variables() if self.variable_scope else []

    @property
    def trainable_variables(self) -> list[Variable]:
        """The trainable variables that it has made."""
        return self.variable_scope.trainable_variables() if self.variable_scope else []

    @property
    def variables(self) -> list[Variable]:
        """The global and local variables that it has made."""
        scope = self.variable_scope
        return scope.global_variables() + scope.local_variables() if scope else []


def make_template(
    name_: str,
    func_: Callable[..., Any],
    create_scope_now_: bool = False,
    unique_name_: str | None = None,
    custom_getter_: Any = None,
    **kwargs: Any,
) -> Template:
    """Wrap a function so that all its calls share their variables.

    Args:
        name_: The name of its scope, which is numbered if it is taken.
        func_: The function.
        create_scope_now_: Whether the scope is within the current one, or that of the first call.
        unique_name_: A name for the scope that is never numbered.
        custom_getter_: The scope's custom getter.
        kwargs: Arguments to pass on every call.
    """
    if name_ is None:
        raise ValueError("A template's name cannot be None.")
    template = Template(name_, functools.partial(func_, **kwargs), unique_name_, custom_getter_)
    if create_scope_now_:
        with template._open(auxiliary_name_scope=False) as template.variable_scope:
            pass
    return template
