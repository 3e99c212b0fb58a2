"""Loading `_pb2.py` files that were generated before protoc 3.19, which protobuf now refuses.

Such a file builds each descriptor by hand, but also holds its whole `.proto` file in one string.
Only that string and the file's imports of others are used.
"""

from __future__ import annotations

import ast
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

__all__ = ["OldProtoFinder"]


class OldProtoFinder:
    """An entry of `sys.meta_path`. It leaves every other module to the finders after it."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """The spec of an old generated module, or None."""
        if not name.endswith("_pb2") or name.startswith("google.protobuf."):
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None or not isinstance(spec.loader, SourceFileLoader):
            return None
        if b"DESCRIPTOR = _descriptor.FileDescriptor(" not in spec.loader.get_data(
            spec.loader.path
        ):
            return None
        spec.loader = _Loader(name, spec.loader.path)
        return spec


def _imports_messages(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Import | ast.ImportFrom) and "_pb2" in ast.unparse(statement)


def _serialized(tree: ast.Module) -> bytes:
    """The file's descriptor, which is written as bytes, as text or as `_b(text)`."""
    for statement in tree.body:
        for keyword in getattr(getattr(statement, "value", None), "keywords", ()):
            if keyword.arg == "serialized_pb":
                node = keyword.value
                value = ast.literal_eval(node.args[0] if isinstance(node, ast.Call) else node)
                return bytes(value.encode("latin1") if isinstance(value, str) else value)
    raise ImportError("This generated file holds no descriptor. Generate it again with protoc.")


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        from google.protobuf import descriptor_pool
        from google.protobuf.internal import builder

        tree, names = ast.parse(self.get_data(self.path), self.path), vars(module)
        imports = ast.Module(list(filter(_imports_messages, tree.body)), [])
        exec(compile(imports, self.path, "exec"), names)
        file = names["DESCRIPTOR"] = descriptor_pool.Default().AddSerializedFile(_serialized(tree))
        builder.BuildMessageAndEnumDescriptors(file, names)
        builder.BuildTopDescriptorsAndMessages(file, module.__name__, names)
