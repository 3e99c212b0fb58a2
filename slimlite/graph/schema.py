"""Schemas: the inputs, attributes and outputs that TensorFlow gives an op type."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

from slimlite.graph.dtypes import DType, as_dtype

__all__ = ["REQUIRED", "Argument", "Attribute", "Attributes", "Schema"]

T = TypeVar("T")

Attributes: TypeAlias = Mapping[str, Any]
"""Values by name: an int, float, bool, str, DType, `Sizes` or array, or a tuple of one of these."""

REQUIRED: Any = object()
"""The default of an attribute that has none."""

_DTYPE = re.compile(r"bool|string|resource|variant|(q?u?int|float|complex)\d+")
_COMMA = re.compile(r",\s*(?![^\[]*\])(?=(?:[^']*'[^']*')*[^']*$)")  # Not in a list or in quotes.
_ARGUMENT = re.compile(r"(\w+): (ref )?(?:(\w*)(\*))?(\w+)")
_ATTRIBUTE = re.compile(r"(hint )?(\w+)(?: as (\w+))?(?:: ([\w()]+))?(?: ?= ?(.+))?")
_KINDS = {bool: "bool", int: "int", float: "float", str: "string", DType: "type"}


class Argument(NamedTuple):
    """An input or an output, which is one tensor or a list of them.

    Attributes:
        type: The name of a dtype, or of the attribute that holds it.
        length: For a list of tensors of one dtype, the attribute that counts them.
        mixed: It is a list of tensors, and `type` is an attribute that lists their dtypes.
        ref: It is a variable, not a variable's value.
    """

    name: str
    type: str
    length: str | None = None
    mixed: bool = False
    ref: bool = False

    @property
    def is_list(self) -> bool:
        """Whether it is a list of tensors."""
        return self.mixed or self.length is not None

    @property
    def is_fixed(self) -> bool:
        """Whether `type` names a dtype, not an attribute."""
        return _DTYPE.fullmatch(self.type) is not None

    def dtypes(self, attributes: Attributes) -> list[DType]:
        """The dtype of each of its tensors, in an op that has these attributes."""
        if self.mixed:
            return list(attributes[self.type])
        dtype = as_dtype(self.type) if self.is_fixed else attributes[self.type]
        return [dtype] * (1 if self.length is None else int(attributes[self.length]))


class Attribute(NamedTuple):
    """An attribute of an op type.

    Attributes:
        kind: TensorFlow's name for what it holds, such as "float", "type" or "list(int)".
        default: Its value if none is given, or `REQUIRED`.
        field: The field of the op's class that holds it, if the class has such a field.
        hint: It has no effect on results.
    """

    kind: str
    default: Any
    field: str
    hint: bool = False


class Schema:
    """An op type as TensorFlow 1.15.5 defines it, written like a function's signature.

    >>> text = "ConcatV2(values: N*T, axis: Tidx; Tidx=int32) -> output: T"
    >>> {name: each.kind for name, each in Schema(text, object).attributes.items()}
    {'N': 'int', 'T': 'type', 'Tidx': 'type'}

    Inputs come before the semicolon, and outputs after the arrow:

    - `x: int32` has a fixed dtype, and `x: T` the one in the attribute `T`.
    - `x: N*T` is a list of `N` tensors, and `x: *T` a list with a dtype for each in `T`.
    - `x: ref T` is a variable.

    Attributes come after the semicolon. Those that inputs and outputs name need no entry.

    - `axis: int` has no default. `axis=0` has one, which shows its kind; `axes: list(int) = []`
      gives both.
    - `shape as sizes: shape` is held in a field of another name.
    - `hint use_locking=False` has no effect on results.

    Attributes:
        type: The name of the op type.
        builder: The op's class, or a function that builds the same results from other ops.
    """

    def __init__(self, text: str, builder: Callable[..., Any]) -> None:
        self.type, _, rest = text.partition("(")
        self.builder = builder
        parameters, _, self._outputs = rest.partition(" -> ")
        self._inputs, _, self._attributes = parameters.removesuffix(")").partition(";")

    # The text is read on first use, so that importing hundreds of ops costs nothing.
    @functools.cached_property
    def inputs(self) -> tuple[Argument, ...]:
        """The inputs, in order."""
        return tuple(map(_argument, self._entries(_ARGUMENT, self._inputs)))

    @functools.cached_property
    def outputs(self) -> tuple[Argument, ...]:
        """The outputs, in order."""
        return tuple(map(_argument, self._entries(_ARGUMENT, self._outputs)))

    @functools.cached_property
    def attributes(self) -> dict[str, Attribute]:
        """Every attribute, by name."""
        found = {}
        for each in (*self.inputs, *self.outputs):
            if each.length:
                found[each.length] = Attribute("int", REQUIRED, each.length)
            if not each.is_fixed:
                kind = "list(type)" if each.mixed else "type"
                found[each.type] = Attribute(kind, REQUIRED, each.type)
        for entry in self._entries(_ATTRIBUTE, self._attributes):
            hint, name, field, kind, text = entry.groups()
            default = REQUIRED if text is None else _literal(ast.parse(text, mode="eval").body)
            kind = kind or (found[name].kind if name in found else _kind(default))
            found[name] = Attribute(kind, default, field or name, bool(hint))
        return found

    def _entries(self, pattern: re.Pattern[str], text: str) -> list[re.Match[str]]:
        entries = []
        for part in filter(None, _COMMA.split(text.strip())):
            if not (entry := pattern.fullmatch(part)):
                raise ValueError(f"Cannot read {part!r} in the schema of {self.type}.")
            entries.append(entry)
        return entries

    def grouped(
        self, arguments: Sequence[Argument], items: Sequence[T], attributes: Attributes
    ) -> list[list[T]]:
        """An op's flat inputs or outputs, as a list for each of `arguments`.

        Lists whose lengths are not in `attributes` share the remaining items equally.
        """
        lengths = [_length(each, attributes) for each in arguments]
        rest = len(items) - sum(filter(None, lengths))
        share = max(rest, 0) // max(lengths.count(None), 1)
        sizes = [share if length is None else length for length in lengths]
        if sum(sizes) != len(items):
            names = ", ".join(each.name for each in arguments)
            raise ValueError(f"{self.type} has ({names}), which {len(items)} tensors do not fit.")
        remaining = iter(items)
        return [[next(remaining) for _ in range(size)] for size in sizes]

    def implied(
        self, arguments: Sequence[Argument], dtypes: Sequence[DType], attributes: Attributes
    ) -> dict[str, Any]:
        """The attributes, such as `T` and `N`, that follow from the dtypes of inputs or outputs."""
        found: dict[str, Any] = {}
        for each, group in zip(arguments, self.grouped(arguments, dtypes, attributes)):
            if each.length:
                found.setdefault(each.length, len(group))
            if each.mixed:
                found.setdefault(each.type, tuple(group))
            elif group and not each.is_fixed:
                found.setdefault(each.type, group[0])
        return found

    def __repr__(self) -> str:
        return f"<Schema {self.type}>"


def _argument(entry: re.Match[str]) -> Argument:
    name, ref, length, star, type_name = entry.groups()
    return Argument(name, type_name, length or None, bool(star) and not length, bool(ref))


def _length(argument: Argument, attributes: Attributes) -> int | None:
    if argument.mixed:
        return len(attributes[argument.type]) if argument.type in attributes else None
    return 1 if argument.length is None else attributes.get(argument.length)


def _literal(node: ast.expr) -> Any:
    if isinstance(node, ast.List):
        return tuple(map(_literal, node.elts))
    return as_dtype(node.id) if isinstance(node, ast.Name) else ast.literal_eval(node)


def _kind(value: object) -> str:
    return f"list({_kind(value[0])})" if isinstance(value, tuple) else _KINDS[type(value)]
