"""Protocol buffer messages declared at run time, so that no generated code pins a version."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import Any

__all__ = ["Schema"]


class Schema:
    """A family of messages, each given as `{field name: (number, type)}`.

    A type is a protobuf scalar (`"int64"`, `"bytes"`) or another message of the family, with
    `"repeated "` before it for a list. Declare an enum as `"int32"` and a oneof as its fields: a
    field that was set is always written, even if it is zero. protobuf is imported on first use.

    >>> schema = Schema("demo", {"Point": {"x": (1, "int32"), "tags": (2, "repeated string")}})
    >>> data = schema["Point"](x=3, tags=["a"]).SerializeToString()
    >>> schema.parse("Point", data).x
    3
    """

    def __init__(self, package: str, messages: Mapping[str, Mapping[str, tuple[int, str]]]) -> None:
        self._package = package
        self._messages = messages
        self._classes: dict[str, Any] = {}
        self._lock = threading.Lock()

    def __getitem__(self, name: str) -> Any:
        """Return the class of a message."""
        with self._lock:
            if not self._classes:
                self._classes = self._build()
        return self._classes[name]

    def parse(self, name: str, data: bytes) -> Any:
        """Decode a message, or raise ValueError."""
        from google.protobuf.message import DecodeError

        try:
            return self[name].FromString(data)
        except DecodeError as error:
            raise ValueError(f"a {name} record cannot be decoded") from error

    def _build(self) -> dict[str, Any]:
        from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

        package = self._package
        file = descriptor_pb2.FileDescriptorProto(name=f"{package}.proto", package=package)
        for message_name, fields in self._messages.items():
            message = file.message_type.add(name=message_name)
            for field_name, (number, declared) in fields.items():
                kind = declared.removeprefix("repeated ")
                repeated = kind != declared
                field = message.field.add(name=field_name, number=number)
                field.label = field.LABEL_REPEATED if repeated else field.LABEL_OPTIONAL
                if kind in self._messages:
                    field.type = field.TYPE_MESSAGE
                    field.type_name = f".{package}.{kind}"
                else:
                    field.type = getattr(field, f"TYPE_{kind.upper()}")
                    if repeated and kind not in ("string", "bytes"):
                        field.options.packed = True
        # A pool of its own cannot clash with TensorFlow or TensorBoard in the same process.
        pool: Any = descriptor_pool.DescriptorPool()
        pool.AddSerializedFile(file.SerializeToString())
        return {
            name: message_factory.GetMessageClass(pool.FindMessageTypeByName(f"{package}.{name}"))
            for name in self._messages
        }
