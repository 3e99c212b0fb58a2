"""`explain`: which layer call made a tensor, and where each of its arguments came from."""

from __future__ import annotations

import inspect
import os
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from slimlite.graph import Operand, Tensor, ancestors
from slimlite.inspection.entries import function_name, makers
from slimlite.inspection.recording import Mark, Override, enclosing, marks
from slimlite.inspection.tables import Column, Table, Tabular
from slimlite.layers.utils import collect_named_outputs
from slimlite.scoping import Call, Setting, Site
from slimlite.scoping.calls import brief

__all__ = [
    "Argument",
    "Explanation",
    "arguments_of",
    "explain",
    "is_internal",
    "override_text",
    "site_text",
]

_PACKAGE = os.path.dirname(os.path.dirname(__file__))
_LONGEST_VALUE = 60


class Argument(NamedTuple):
    """An argument of a layer call.

    Attributes:
        value: Its value if that is small and plain, and otherwise a short description.
        source: "call", "arg_scope" or "default".
        site: The file and line of the call or the block; None for a default.
        overrode: The value and site of each `arg_scope` setting that lost to it, innermost first.
    """

    value: Any
    source: Literal["call", "arg_scope", "default"]
    site: Site | None
    overrode: tuple[tuple[Any, Site], ...] = ()

    def origin(self) -> list[str]:
        """Where it came from, then a line for each setting that it overrode."""
        first = self.source
        where = f" at {site_text(self.site)}" if self.site and first == "arg_scope" else ""
        lost = (f"overrides {value!r} from {site_text(site)}" for value, site in self.overrode)
        return [first + where, *lost]


def is_internal(site: Site) -> bool:
    """Whether a line is slimlite's own."""
    return site.file.startswith(_PACKAGE + os.sep)


def site_text(site: Site) -> str:
    """A line of code, by a short path: from the working folder, or from the package."""
    for root in (os.path.dirname(_PACKAGE) if is_internal(site) else "", os.getcwd()):
        if root and site.file.startswith(root + os.sep):
            return f"{site.file.removeprefix(root + os.sep)}:{site.line}"
    return str(site)


def override_text(override: Override) -> str:
    """A sentence about the replacement of an output."""
    return (
        f"Its output is replaced by {override.function}, through the override of "
        f"{override.pattern!r} at {site_text(override.site)}."
    )


def _chain(setting: Setting | None) -> Iterator[tuple[Any, Site]]:
    while setting is not None:
        yield setting.value, setting.site
        setting = setting.overrode


def arguments_of(call: Call) -> dict[str, Argument]:
    """Every argument of a call, in the order of its function's signature."""
    try:
        parameters = dict(inspect.signature(call.function).parameters)
    except ValueError:  # Some builtins have no signature.
        parameters = {}
    found = {}
    for name in dict.fromkeys([*parameters, *call.arguments]):
        settings = tuple(_chain(call.settings.get(name)))
        if name in call.explicit:
            found[name] = Argument(call.arguments[name], "call", call.site, settings)
        elif name in call.arguments:
            site = settings[0][1] if settings else None
            found[name] = Argument(call.arguments[name], "arg_scope", site, settings[1:])
        elif parameters[name].default is not inspect.Parameter.empty:
            found[name] = Argument(brief(parameters[name].default), "default", None)
    return found


class Explanation(Tabular):
    """A layer call and its arguments.

    Attributes:
        name: The layer's name.
        layer: The name of its function.
        site: The file and line of the call.
        arguments: Each `Argument`, by name.
        overrides: The pattern, function and site of each `override` of its output, in order.
        inner: The explanation of the layer whose output this one returned unchanged, if any.
    """

    def __init__(
        self,
        call: Call,
        name: str,
        inner: Explanation | None = None,
        overrides: tuple[Override, ...] = (),
    ) -> None:
        self.name = name
        self.overrides = overrides
        self.layer = function_name(call)
        self.site = call.site
        self.arguments = arguments_of(call)
        self.inner = inner
        self._around = list(enclosing(call.parent))

    def _tables(self) -> list[Table]:
        rows = []
        for name, argument in self.arguments.items():
            value, (first, *lost) = repr(argument.value), argument.origin()
            if len(value) > _LONGEST_VALUE:
                value = value[: _LONGEST_VALUE - 3] + "..."
            rows += [[name, value, first], *(["", "", f"  {line}"] for line in lost)]
        title = f"{self.name}: {self.layer}, called at {site_text(self.site)}"
        notes = [f"Inside {function_name(c)}, called at {site_text(c.site)}" for c in self._around]
        notes += map(override_text, self.overrides)
        if self.inner:
            notes.append(f"It returned the output of {self.inner.name}:")
        columns = [Column("Argument"), Column("Value"), Column("From")]
        table = Table(columns, rows, title=title, notes=notes)
        return [table, *(self.inner._tables() if self.inner else ())]


def explain(tensor: Tensor) -> Explanation:
    """Which layer call made a tensor, and for each argument, its value and where that came from.

    >>> with slim.arg_scope([slim.conv2d], padding="VALID"):
    ...     net = slim.conv2d(np.ones((1, 8, 8, 3), "float32"), 4, 3)
    >>> padding = slim.explain(net).arguments["padding"]
    >>> padding.value, padding.source
    ('VALID', 'arg_scope')

    Args:
        tensor: A layer's output, or a tensor or a variable made inside a layer.

    Returns:
        The explanation, which prints as a table.

    Raises:
        ValueError: If no layer made the tensor.
    """
    if not isinstance(tensor, Operand):
        raise TypeError(
            f"explain needs a tensor, such as outputs['conv1'] from slim.capture(), not "
            f"{brief(tensor)!r}."
        )
    tensor = tensor.graph_element()
    calls = makers(tensor) or list(enclosing(tensor.op.call))[:1]
    given = {each.call: each for each in marks(tensor)}
    if not calls and None in given and given[None].overrides:  # It was named outside any layer.
        call = Call(collect_named_outputs, tensor.op.site, None, {}, {}, frozenset())
        return Explanation(call, given[None].name, None, given[None].overrides)
    if not calls:
        layers = [m.name for op in ancestors([tensor.op]) for y in op.outputs for m in marks(y)]
        nearest = f" The last layer before it is {layers[-1]}." if layers else ""
        raise ValueError(
            f"No layer made {tensor.name}: it is from the {tensor.op.type} op built at "
            f"{site_text(tensor.op.site)}.{nearest} Only @add_arg_scope functions are recorded."
        )
    explanation = None
    for call in reversed(calls):
        name, _, overrides = given.get(call) or Mark(call.name or tensor.name, call)
        explanation = Explanation(call, name, explanation, overrides)
    assert explanation is not None
    return explanation
