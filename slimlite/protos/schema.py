"""Protocol buffer messages declared at run time, so that no generated code pins a version."""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

__all__ = ["Enum", "Message", "Schema", "copy_of", "parse"]

Message: TypeAlias = Any
"""A protobuf message. Its class is made at run time, so a type checker cannot know its fields."""

_Field: TypeAlias = tuple[int, str] | tuple[int, str, str]
_SCALARS = frozenset(
    ["bool", "bytes", "double", "fixed32", "float", "int32", "int64", "string", "uint32", "uint64"]
)

_lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


class Enum:
    """An enum's values, of which the first must be zero."""

    def __init__(self, **values: int) -> None:
        self.values = values


class Schema:
    """A family of proto3 messages and enums, by name. A nested one is named `"Outer.Inner"`.

    A message is `{field: (number, type)}`, or `(number, type, oneof)` for a member of a oneof. A
    type is a scalar (`"int64"`), a name in this family or one that it imports, `"repeated TYPE"`
    or `"map KEY TYPE"`. protobuf is imported on first use.

    >>> schema = Schema("demo", {"Point": {"x": (1, "int32"), "tags": (2, "map string bool")}})
    >>> data = schema["Point"](x=3, tags={"a": True}).SerializeToString()
    >>> parse(schema["Point"], data).tags["a"]
    True
    """

    def __init__(
        self,
        name: str,
        types: Mapping[str, Mapping[str, _Field] | Enum],
        imports: Sequence[Schema] = (),
        package: str = "tensorflow",
    ) -> None:
        self._file_name = f"slimlite/{name}.proto"
        self._imports = imports
        self._package = package
        self._built: dict[str, Any] = {}
        self.types = types

    @functools.cached_property
    def names(self) -> list[str]:
        """The outermost messages and enums, and the values of those enums."""
        outer = {name: kind for name, kind in self.types.items() if "." not in name}
        enums = (kind for kind in outer.values() if isinstance(kind, Enum))
        return [*outer, *(value for enum in enums for value in enum.values)]

    def __getitem__(self, name: str) -> Any:
        """A message's class, an enum's wrapper or an outermost enum's value."""
        return self._contents()[name]

    def attribute(self, name: str) -> Any:
        """The same for one of `names`, as a module's `__getattr__`."""
        if name not in self.names:
            raise AttributeError(f"{self._file_name} has no {name!r}")
        return self[name]

    def _contents(self) -> dict[str, Any]:
        with _lock:
            if not self._built:
                for schema in self._imports:
                    schema._contents()
                _pool().AddSerializedFile(self._file().SerializeToString())
                self._built = self._classes()
        return self._built

    def _file(self) -> Message:
        from google.protobuf import descriptor_pb2

        file = descriptor_pb2.FileDescriptorProto(
            name=self._file_name,
            package=self._package,
            syntax="proto3",
            dependency=[schema._file_name for schema in self._imports],
        )
        messages: dict[str, Message] = {}
        for name, kind in self.types.items():
            outer, _, own = name.rpartition(".")
            if isinstance(kind, Enum):
                values = [{"name": key, "number": value} for key, value in kind.values.items()]
                (messages[outer] if outer else file).enum_type.add(name=own, value=values)
                continue
            siblings = messages[outer].nested_type if outer else file.message_type
            messages[name] = siblings.add(name=own)
            for field, declared in kind.items():
                self._add_field(messages[name], f".{self._package}.{name}", field, *declared)
        return file

    def _add_field(
        self, message: Message, path: str, name: str, number: int, declared: str, oneof: str = ""
    ) -> None:
        *words, kind = declared.split()
        field = message.field.add(name=name, number=number)
        field.label = field.LABEL_REPEATED if words else field.LABEL_OPTIONAL
        if words[:1] == ["map"]:
            entry = message.nested_type.add(name=name.title().replace("_", "") + "Entry")
            entry.options.map_entry = True
            self._add_field(entry, path, "key", 1, words[1])
            self._add_field(entry, path, "value", 2, kind)
            field.type, field.type_name = field.TYPE_MESSAGE, f"{path}.{entry.name}"
        elif kind in _SCALARS:
            field.type = getattr(field, f"TYPE_{kind.upper()}")
        else:
            [home] = [schema for schema in (self, *self._imports) if kind in schema.types]
            is_enum = isinstance(home.types[kind], Enum)
            field.type = field.TYPE_ENUM if is_enum else field.TYPE_MESSAGE
            field.type_name = f".{home._package}.{kind}"
        if oneof:
            if all(each.name != oneof for each in message.oneof_decl):
                message.oneof_decl.add(name=oneof)
            field.oneof_index = [each.name for each in message.oneof_decl].index(oneof)

    def _classes(self) -> dict[str, Any]:
        from google.protobuf import message_factory
        from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper

        built: dict[str, Any] = {}
        for name, kind in self.types.items():
            outer, _, own = name.rpartition(".")
            full_name = f"{self._package}.{name}"
            if isinstance(kind, Enum):
                built[name] = EnumTypeWrapper(_pool().FindEnumTypeByName(full_name))
                built.update({} if outer else kind.values)
                continue
            message = message_factory.GetMessageClass(_pool().FindMessageTypeByName(full_name))
            # Pickle finds a class by these, where protobuf would look in its default pool.
            message.__module__, message.__qualname__ = "slimlite.protos", name
            message.__reduce__ = _reduce  # type: ignore[method-assign, assignment]
            if outer:
                setattr(built[outer], own, message)
            built[name] = message
        return built


@functools.cache
def _pool() -> Any:
    """A pool of its own cannot clash with TensorBoard's files, or a program's own `_pb2` files."""
    from google.protobuf import descriptor_pool

    return descriptor_pool.DescriptorPool()


def _reduce(message: Message) -> tuple[object, ...]:
    return parse, (type(message), message.SerializeToString())


def parse(kind: type[Message], data: bytes) -> Message:
    """Decode a message of the class `kind`, or raise ValueError."""
    from google.protobuf.message import DecodeError

    try:
        return kind.FromString(data)
    except (DecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"a {kind.__name__} record cannot be decoded") from error


def copy_of(kind: type[Message], message: Message) -> Message:
    """A `kind` with the fields of a message, which may be of another library's class."""
    if not isinstance(message, kind):
        return parse(kind, message.SerializeToString())
    copy = kind()
    copy.CopyFrom(message)
    return copy
