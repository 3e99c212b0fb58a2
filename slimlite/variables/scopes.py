"""Variable scopes: they name variables, share them, and carry defaults for making them."""

from __future__ import annotations

import copy
import enum
import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from slimlite.errors import UnimplementedError
from slimlite.graph import DTypeLike, Graph, GraphKeys, dtypes, get_default_graph, graph_of
from slimlite.variables import sharing
from slimlite.variables.core import Variable
from slimlite.variables.naming import OpenedScopes

__all__ = [
    "AUTO_REUSE",
    "Reuse",
    "VariableScope",
    "get_variable",
    "get_variable_scope",
    "no_regularizer",
    "variable_scope",
]


class _ReuseMode(enum.Enum):
    AUTO_REUSE = 1

    def __repr__(self) -> str:
        return self.name

    __brief__ = __repr__


AUTO_REUSE = _ReuseMode.AUTO_REUSE
"""As `reuse`: get a variable if it exists, and make it if not."""

Reuse = bool | _ReuseMode | None
Getter = Callable[..., Any]


def no_regularizer(_: object) -> None:
    """A regularizer that turns off the one a variable scope would give."""


class VariableScope:
    """A prefix for variable names, and the defaults of `get_variable` under it."""

    partitioner = None
    caching_device: object = None
    use_resource: bool | None = None

    def __init__(
        self,
        reuse: Reuse,
        name: str = "",
        initializer: Any = None,
        regularizer: Any = None,
        caching_device: object = None,
        partitioner: None = None,
        custom_getter: Getter | None = None,
        name_scope: str = "",
        dtype: DTypeLike = dtypes.float32,
        use_resource: bool | None = None,
        constraint: Any = None,
    ) -> None:
        _refuse_partitioner(partitioner)
        self.reuse, self.name, self.original_name_scope = reuse, name, name_scope
        self.initializer, self.regularizer, self.constraint = initializer, regularizer, constraint
        self.custom_getter, self.dtype = custom_getter, dtype
        self.caching_device, self.use_resource = caching_device, use_resource

    def get_variable(
        self,
        var_store: object,
        name: str,
        shape: Any = None,
        dtype: DTypeLike | None = None,
        initializer: Any = None,
        regularizer: Any = None,
        reuse: Reuse = None,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        """`get_variable` within this scope. `var_store` must be None: each graph has one store."""
        if var_store is not None:
            raise UnimplementedError(
                "Each graph has one variable store, so var_store must be None."
            )
        with variable_scope(self, reuse=reuse, auxiliary_name_scope=False):
            return get_variable(name, shape, dtype, initializer, regularizer, *args, **kwargs)

    def reuse_variables(self) -> None:
        """From now on, get existing variables in this scope instead of making them."""
        self.reuse = True

    @property
    def _reuse(self) -> Reuse:  # Old programs set this to False, which nothing public does.
        return self.reuse

    @_reuse.setter
    def _reuse(self, reuse: Reuse) -> None:
        self.reuse = reuse

    def set_initializer(self, initializer: Any) -> None:
        """Set the default initializer."""
        self.initializer = initializer

    def set_regularizer(self, regularizer: Any) -> None:
        """Set the default regularizer."""
        self.regularizer = regularizer

    def set_custom_getter(self, custom_getter: Getter | None) -> None:
        """Set the function through which variables are got."""
        self.custom_getter = custom_getter

    def set_dtype(self, dtype: DTypeLike) -> None:
        """Set the default dtype."""
        self.dtype = dtype

    def set_caching_device(self, caching_device: object) -> None:
        """A hint with no effect."""
        self.caching_device = caching_device

    def set_use_resource(self, use_resource: bool | None) -> None:
        """A hint with no effect."""
        self.use_resource = use_resource

    def set_partitioner(self, partitioner: None) -> None:
        """Only None is supported."""
        _refuse_partitioner(partitioner)

    def get_collection(self, name: str) -> list[Any]:
        """The items of a collection that are in this scope."""
        return get_default_graph().get_collection(name, self.name and self.name + "/")

    def global_variables(self) -> list[Variable]:
        """The global variables in this scope."""
        return self.get_collection(GraphKeys.GLOBAL_VARIABLES)

    def local_variables(self) -> list[Variable]:
        """The local variables in this scope."""
        return self.get_collection(GraphKeys.LOCAL_VARIABLES)

    def trainable_variables(self) -> list[Variable]:
        """The trainable variables in this scope."""
        return self.get_collection(GraphKeys.TRAINABLE_VARIABLES)

    def path(self, name: str) -> str:
        """The full name of something in this scope."""
        return f"{self.name}/{name}" if self.name else name

    def __repr__(self) -> str:
        return f"<VariableScope {self.name!r} reuse={self.reuse!r}>"

    __brief__ = __repr__


class _Entered(NamedTuple):
    scope: VariableScope
    opened: OpenedScopes


class _Root(threading.local):
    """Each thread has its own root scope. Default names are numbered across them all."""

    def __init__(self, opened: OpenedScopes) -> None:
        self.entered = _Entered(VariableScope(False), opened)


def _root(graph: Graph) -> _Root:
    return _Root(OpenedScopes())


def _entered(graph: Graph) -> _Entered:
    return graph.frame.variable_scope or graph.attached(_root).entered


def get_variable_scope() -> VariableScope:
    """The innermost variable scope."""
    return _entered(get_default_graph()).scope


def _refuse_partitioner(partitioner: object) -> None:
    if partitioner is not None:
        raise UnimplementedError(
            "slimlite has no partitioned variables, so partitioner must be None. Checkpoints that "
            "were saved with one can still be restored."
        )


def _chained(inner: Getter, outer: Getter | None) -> Getter:
    if outer is None:
        return inner
    return lambda getter, *args, **kwargs: inner(functools.partial(outer, getter), *args, **kwargs)


@contextmanager
def variable_scope(
    name_or_scope: str | VariableScope | None,
    default_name: str | None = None,
    values: Iterable[Any] | None = None,
    initializer: Any = None,
    regularizer: Any = None,
    caching_device: object = None,
    partitioner: None = None,
    custom_getter: Getter | None = None,
    reuse: Reuse = None,
    dtype: DTypeLike | None = None,
    use_resource: bool | None = None,
    constraint: Any = None,
    auxiliary_name_scope: bool = True,
) -> Iterator[VariableScope]:
    """Prefix the names of the variables got in a `with` block, and of its ops.

    >>> with variable_scope("block"):
    ...     first = get_variable("weights", [3])
    >>> with variable_scope("block", reuse=True):
    ...     first.name, get_variable("weights") is first
    ('block/weights:0', True)

    Args:
        name_or_scope: A name within the current scope, or an earlier scope to enter again.
        default_name: The name to use if that is None, numbered if it is taken.
        values: The block's inputs. It builds in their graph.
        initializer: The default for variables in it, like `regularizer`, `dtype` and `constraint`.
        partitioner: Must be None.
        custom_getter: `custom_getter(getter, name, **options)` stands in for `get_variable`.
        reuse: True to get existing variables, or `AUTO_REUSE` to get them if they exist. Inner
            scopes inherit it.
        auxiliary_name_scope: Whether to open a name scope too.

    `caching_device` and `use_resource` are hints with no effect.
    """
    _refuse_partitioner(partitioner)
    if not isinstance(name_or_scope, str | VariableScope | None):
        raise TypeError(f"A scope must be a string or a VariableScope, not {name_or_scope!r}.")
    if name_or_scope is None and default_name is None:
        raise TypeError("variable_scope needs a name, or else a default_name.")
    if name_or_scope is None and reuse:
        raise ValueError(
            f"reuse=True cannot be used without a name_or_scope: a new {default_name!r} scope has "
            "nothing to reuse. Name it with scope=..."
        )
    if reuse not in (None, False, True, AUTO_REUSE):
        raise ValueError(f"reuse must be True, False, None or AUTO_REUSE, not {reuse!r}.")

    graph = graph_of(values)
    outer, opened = _entered(graph)
    with ExitStack() as stack:
        if graph is not get_default_graph():
            stack.enter_context(graph.as_default())
        if isinstance(name_or_scope, VariableScope):
            scope, label = copy.copy(name_or_scope), name_or_scope.name.rpartition("/")[2]
        else:
            scope, label = (
                copy.copy(outer),
                str(default_name if name_or_scope is None else name_or_scope),
            )
        if auxiliary_name_scope and label:
            stack.enter_context(graph.name_scope(label))
        with graph.lock:
            if not isinstance(name_or_scope, VariableScope):
                scope.name = outer.path(label)
                scope.name += opened.suffix(scope.name) if name_or_scope is None else ""
                scope.original_name_scope = graph.get_name_scope() and graph.get_name_scope() + "/"
                stack.callback(opened.close_within, scope.name)
            opened.open(scope.name)
            inner = OpenedScopes(opened)

        scope.reuse = reuse if reuse is AUTO_REUSE else bool(reuse) or scope.reuse
        given = {"initializer": initializer, "regularizer": regularizer, "constraint": constraint}
        given |= {"dtype": dtype, "caching_device": caching_device, "use_resource": use_resource}
        vars(scope).update({key: value for key, value in given.items() if value is not None})
        if custom_getter is not None:
            scope.custom_getter = _chained(custom_getter, scope.custom_getter)
        with graph.within(variable_scope=_Entered(scope, inner)):
            yield scope


def get_variable(
    name: str,
    shape: Any = None,
    dtype: DTypeLike | None = None,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool | None = None,
    collections: Iterable[str] | None = None,
    caching_device: object = None,
    partitioner: None = None,
    validate_shape: bool = True,
    use_resource: bool | None = None,
    custom_getter: Getter | None = None,
    constraint: Any = None,
    synchronization: object = None,
    aggregation: object = None,
) -> Any:
    """Make a variable in the current variable scope, or under `reuse` get the one that is there.

    Args:
        name: Its name within the scope.
        shape: Its shape, which must be fully known, unless `initializer` is a value.
        dtype: Its element type; by default the scope's, or that of a given value.
        initializer: A function `(shape, dtype)`, or a value. By default the scope's, and then
            Glorot uniform for floats and zeros for the rest.
        regularizer: A function of the new variable, whose result joins the regularization losses.
        custom_getter: Stands in for the scope's.

    The other arguments are those of `Variable`.

    Returns:
        The `Variable`, or whatever a custom getter makes of it.

    Raises:
        ValueError: If it exists without `reuse`, is missing with `reuse`, or has another shape.
    """
    _refuse_partitioner(partitioner)
    scope = get_variable_scope()
    initializer = scope.initializer if initializer is None else initializer
    if dtype is None and (initializer is None or callable(initializer)):
        dtype = scope.dtype
    options = {
        "name": scope.path(name),
        "shape": shape,
        "dtype": dtype,
        "initializer": initializer,
        "regularizer": regularizer or scope.regularizer,
        "reuse": scope.reuse,
        "trainable": trainable is None or trainable,
        "collections": collections,
        "caching_device": caching_device,
        "partitioner": partitioner,
        "validate_shape": validate_shape,
        "use_resource": use_resource,
        "constraint": constraint or scope.constraint,
    }
    getter = custom_getter or scope.custom_getter
    if getter is None:
        return sharing.get_or_make(**options)
    return getter(sharing.get_or_make, **options)
