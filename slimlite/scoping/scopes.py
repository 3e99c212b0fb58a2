"""`arg_scope`: default keyword arguments for chosen functions, within a block."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple, ParamSpec, TypeVar

from slimlite.scoping.calls import Call, Setting, brief, on_return, running
from slimlite.scoping.keywords import REQUIRED, keyword_advice, required_signature
from slimlite.scoping.sites import Site, caller_site, warn
from slimlite.scoping.stacks import Stack

__all__ = [
    "ArgScope",
    "add_arg_scope",
    "arg_scope",
    "arg_scope_func_key",
    "arg_scoped_arguments",
    "current_arg_scope",
    "has_arg_scope",
]

P = ParamSpec("P")
R = TypeVar("R")


class _Key(str):
    """A function's key. The text holds an address, so it is pickled with its function."""

    function: object

    def __reduce__(self) -> tuple[Any, ...]:
        return _key, (self.function, str(self))


def _key(function: object, text: str) -> _Key:
    # A function that cloudpickle is still filling in will have the text that it had.
    key = _Key(getattr(function, "_key_op", text))
    key.function = function
    return key


class ArgScope(dict[str, dict[str, Any]]):
    """Defaults by function: `{arg_scope_func_key(function): {keyword: value}}`.

    It is the dict that TF-Slim has, and also remembers which block gave each value.
    """

    def __init__(self, defaults: Mapping[str, Mapping[str, Any]] | None = None) -> None:
        super().__init__((key, dict(values)) for key, values in (defaults or {}).items())
        self.settings: dict[str, dict[str, Setting]] = dict(getattr(defaults, "settings", {}))

    def copy(self) -> ArgScope:
        """A copy whose defaults can be changed without changing these."""
        return ArgScope(self)

    def _set(self, key: str, values: Mapping[str, Any], site: Site) -> None:
        self[key] = {**self.get(key, {}), **values}
        outer = self.settings.get(key, {})
        inner = {name: Setting(brief(values[name]), site, outer.get(name)) for name in values}
        self.settings[key] = outer | inner


class _Parameters(NamedTuple):
    """What a decorated function accepts."""

    positional: tuple[str, ...]
    keywords: tuple[str, ...]
    any_keyword: bool
    required: tuple[str, ...] = ()

    @classmethod
    def of(cls, function: Callable[..., Any]) -> _Parameters:
        try:
            found = inspect.signature(function).parameters.values()
        except ValueError:  # Some builtins have no signature.
            return cls((), (), True)
        return cls(
            tuple(p.name for p in found if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)),
            tuple(p.name for p in found if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)),
            any(p.kind is p.VAR_KEYWORD for p in found),
            tuple(p.name for p in found if p.default is REQUIRED),
        )

    def takes(self, keyword: str) -> bool:
        return self.any_keyword or keyword in self.keywords


_scopes = Stack[ArgScope]("slimlite.arg_scope", nested=True)


def current_arg_scope() -> ArgScope:
    """The defaults now in force in this thread or task."""
    scope = _scopes.top()
    return ArgScope() if scope is None else scope


def arg_scope(
    list_ops_or_scope: Sequence[Callable[..., Any]] | Mapping[str, Mapping[str, Any]],
    **kwargs: Any,
) -> AbstractContextManager[ArgScope]:
    """Give some functions default keyword arguments for the length of a `with` block.

    >>> @add_arg_scope
    ... def pool(size, padding="VALID"):
    ...     return size, padding
    >>> with arg_scope([pool], size=2, padding="SAME") as saved:
    ...     with arg_scope([pool], size=3):
    ...         pool(), pool(padding="VALID")
    ((3, 'SAME'), (3, 'VALID'))
    >>> with arg_scope(saved):
    ...     pool()
    (2, 'SAME')

    Args:
        list_ops_or_scope: A list of `@add_arg_scope` functions, whose defaults are added to those
            in force. Or a scope saved from an earlier block, which replaces them all.
        **kwargs: The defaults, given to every function in the list.

    Returns:
        A context manager that yields the scope, for entering again later.

    Raises:
        TypeError: If the first argument is neither a list nor a scope.
        ValueError: If a function is not decorated, or keywords come with a saved scope.
    """
    return _entered(list_ops_or_scope, kwargs, caller_site())


@contextmanager
def _entered(target: Any, defaults: dict[str, Any], site: Site) -> Iterator[ArgScope]:
    if isinstance(target, Mapping):
        scope = _resumed(target, defaults, site)
    elif isinstance(target, list | tuple):
        scope = _extended(target, defaults, site)
    else:
        hint = f" Put it in a list: arg_scope([{brief(target)}], ...)." if callable(target) else ""
        hint = _scope_advice(target) or hint
        raise TypeError(
            f"arg_scope needs a list of functions or a saved scope, not {brief(target)!r}.{hint}"
        )
    with _scopes.pushed(scope):
        yield scope


def _scope_advice(target: object) -> str:
    """The remedy for a saved scope, or a function that makes one, given where a layer belongs."""
    if isinstance(target, Mapping):
        return " Give a saved scope by itself, not in a list: arg_scope(scope)."
    name = brief(target)
    if callable(target) and not has_arg_scope(target) and "scope" in name.lower():
        return f" Call it, and give the scope that it returns: arg_scope({name}())."
    return ""


def _resumed(saved: Mapping[str, Any], defaults: dict[str, Any], site: Site) -> ArgScope:
    if defaults:
        raise ValueError(
            f"A saved scope cannot be given keywords ({', '.join(defaults)}). Enter it, then open "
            "an arg_scope([functions], ...) inside it."
        )
    if isinstance(saved, ArgScope):
        return saved.copy()
    scope = ArgScope()
    for key, values in saved.items():
        if not isinstance(values, Mapping):
            raise TypeError(
                f"A scope maps each function to a dict of defaults, but {key!r} maps to "
                f"{brief(values)!r}. To set keywords, write arg_scope([functions], **keywords)."
            )
        scope._set(arg_scope_func_key(key), values, site)
    return scope


def _extended(functions: Sequence[Any], defaults: dict[str, Any], site: Site) -> ArgScope:
    accepted = [_parameters(function) for function in functions]
    for keyword in defaults:
        if accepted and not any(each.takes(keyword) for each in accepted):
            names = ", ".join(str(brief(function)) for function in functions)
            near = keyword_advice(keyword, {name for each in accepted for name in each.keywords})
            warn(f"arg_scope sets {keyword!r}, which none of [{names}] takes.{near}")
    scope = current_arg_scope().copy()
    for key in dict.fromkeys(map(arg_scope_func_key, functions)):
        scope._set(key, defaults, site)
    return scope


def add_arg_scope(func: Callable[P, R]) -> Callable[P, R]:
    """Decorate a function so that `arg_scope` can give it defaults.

    Arguments that the caller passes, by position or by keyword, win over those of a scope.
    Give a parameter the default `slim.REQUIRED` to tell type checkers that a scope may supply it.
    """
    key, parameters = str(arg_scope_func_key(func)), _Parameters.of(func)

    @functools.wraps(func)
    def scoped(*args: P.args, **kwargs: P.kwargs) -> R:
        return _call(func, key, parameters, caller_site(), args, kwargs)

    vars(scoped).update(_key_op=key, _scoped_parameters=parameters)
    if parameters.required:
        vars(scoped)["__signature__"] = required_signature(func)
    return scoped


def _call(
    func: Callable[..., R],
    key: str,
    parameters: _Parameters,
    site: Site,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> R:
    # Apart from the wrapper, so that cloudpickle can send a notebook's layers to other processes.
    scope = current_arg_scope()
    explicit = dict(zip(parameters.positional, args), **kwargs)
    supplied = {k: v for k, v in scope.get(key, {}).items() if k not in explicit}
    settings = scope.settings.get(key, {})
    for keyword in supplied:
        if not parameters.takes(keyword):
            raise TypeError(_refusal(func, keyword, settings.get(keyword), parameters))
    _check_keywords(func, parameters, kwargs, supplied.keys() | explicit)

    arguments = {name: brief(value) for name, value in (supplied | explicit).items()}
    call = Call(func, site, running.get(), arguments, settings, frozenset(explicit))
    token = running.set(call)
    try:
        result = func(*args, **supplied, **kwargs)
    finally:
        running.reset(token)
    for listener in on_return:
        result = listener(call, result)
    return result


def _check_keywords(
    function: Callable[..., Any], parameters: _Parameters, passed: Iterable[str], given: set[str]
) -> None:
    for keyword in passed:
        if not parameters.takes(keyword):
            raise TypeError(
                f"{brief(function)}() got an unexpected keyword argument {keyword!r}."
                + keyword_advice(keyword, parameters.keywords)
            )
    if missing := [repr(name) for name in parameters.required if name not in given]:
        several = len(missing) > 1
        raise TypeError(
            f"{brief(function)}() missing {len(missing)} required argument{'s' * several}: "
            f"{' and '.join(missing)}. Pass {'them' if several else 'it'} in the call, or in an "
            "arg_scope that lists this function."
        )


def _refusal(
    function: Callable[..., Any], keyword: str, setting: Setting | None, parameters: _Parameters
) -> str:
    scope = f"the arg_scope at {setting.site}" if setting else "an arg_scope"
    remedy = keyword_advice(keyword, parameters.keywords) or (
        f" Set {keyword!r} in a scope that does not list {brief(function)}."
    )
    return (
        f"{brief(function)}() got an unexpected keyword argument {keyword!r} from {scope}.{remedy}"
    )


def _parameters(function: Callable[..., Any]) -> _Parameters:
    if not has_arg_scope(function):
        raise ValueError(
            f"{brief(function)!r} is not decorated with @add_arg_scope, so arg_scope cannot give "
            f"it defaults.{_scope_advice(function)}"
        )
    parameters: _Parameters = function._scoped_parameters  # type: ignore[attr-defined]
    return parameters


def arg_scope_func_key(op: object) -> str:
    """The key under which a scope holds the defaults of a function."""
    if hasattr(op, "_key_op"):
        return _key(op, op._key_op)
    return op if isinstance(op, str) else str(op)


def has_arg_scope(func: object) -> bool:
    """Whether a function is decorated with `@add_arg_scope`."""
    return hasattr(func, "_scoped_parameters")


def arg_scoped_arguments(func: Callable[..., Any]) -> tuple[str, ...]:
    """The names of the optional arguments of a decorated function.

    Raises:
        ValueError: If the function is not decorated.
    """
    keywords, found = _parameters(func).keywords, inspect.signature(func).parameters
    defaults = ((name, found[name].default) for name in keywords)
    empty = inspect.Parameter.empty
    return tuple(name for name, value in defaults if value is not empty and value is not REQUIRED)
