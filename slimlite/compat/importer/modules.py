"""Modules that stand for TensorFlow's, and find each name in slimlite on first use."""

from __future__ import annotations

import functools
import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from slimlite.compat.importer.lacking import Placeholder, explain, is_special
from slimlite.compat.importer.paths import MENTIONED, PATHS, Contents
from slimlite.errors import suggest
from slimlite.scoping.sites import among_bases, at_a_dot

__all__ = ["ROOTS", "Namespace", "adopt", "module_at"]

ROOTS = ("tensorflow", "tf_slim")

_ABSENT: Any = object()


class Namespace(ModuleType):
    """One of the modules in `PATHS`. It has an attribute only if slimlite has the thing."""

    _path: str

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return [each for each in dir(self) if not each.startswith("_")]
        value = _find(self._path, name)
        if value is not _ABSENT:
            vars(self)[name] = value
            return value
        if is_special(name):
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        path = f"{self._path}.{name}"
        if at_a_dot() and (path in MENTIONED or among_bases()):
            return module_at(path)
        # Naming no object keeps Python from adding a guess of its own to the traceback.
        raise AttributeError(self._explain(name), name="", obj=None)

    def _explain(self, name: str) -> str:
        known = [each for part in _parts(self._path) for each in part.only.split()]
        near = suggest(name, known, 1) if known and name not in known else ""
        return explain(f"{self._path}.{name}", near)

    def __setattr__(self, name: str, value: Any) -> None:
        # Importing a.b sets b on a. That must not hide a function b, or pass off a placeholder.
        imported = isinstance(value, ModuleType) and (
            value.__name__ == f"{self.__name__}.{name}"
            or value is sys.modules.get(f"{self.__name__}.{name}")
        )
        if not imported:
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        found = (name for name in _candidates(self._path) if _find(self._path, name) is not _ABSENT)
        return sorted({*vars(self), *found})

    def __repr__(self) -> str:
        return f"<module {self._path!r} from slimlite>"


def adopt(module_name: str, path: str) -> None:
    """Turn an imported module into a stand-in for the module at `path`."""
    module = sys.modules[module_name]
    vars(module)["_path"] = path
    module.__class__ = Namespace


@functools.cache
def module_at(path: str) -> ModuleType:
    """What importing `path` gives: a module, or a placeholder if slimlite has none."""
    parent, _, name = path.rpartition(".")
    if parent and (above := module_at(parent).__name__) != parent:
        path = f"{above}.{name}"  # Under the parent's own name, of the several that it may have.
        if above.startswith(ROOTS):
            return module_at(path)
    entry = PATHS.get(path)
    if isinstance(entry, Contents):
        module = Namespace(path)
        vars(module).update(_path=path, __path__=[], __package__=path)
        module.__spec__ = ModuleSpec(path, None, is_package=True)
        return module
    found = _follow(entry) if entry else getattr(module_at(parent), name, None)
    return found if isinstance(found, ModuleType) else Placeholder(path)


def _parts(path: str) -> list[Contents]:
    contents = PATHS[path]
    assert isinstance(contents, Contents)
    return contents.parts


def _follow(reference: str) -> Any:
    """What "module" or "module:name" refers to. A leading dot stands for the slimlite package."""
    path, _, name = reference.partition(":")
    module = importlib.import_module(path, "slimlite") if path[0] == "." else module_at(path)
    return getattr(module, name) if name else module


def _find(path: str, name: str) -> Any:
    child = f"{path}.{name}"
    for part in _parts(path):
        if name in part.names:
            return _follow(part.names[name])
        if name in part.values:
            return part.values[name]
        if not is_special(name) and part.allows(name) and (child not in PATHS or part.shadows):
            for source in map(_follow, part.sources):
                if isinstance(source, Namespace):
                    if (value := _find(source._path, name)) is not _ABSENT:
                        return value
                elif name in getattr(source, "__all__", ()):
                    return getattr(source, name)
    return module_at(child) if child in PATHS else _ABSENT


def _candidates(path: str) -> set[str]:
    names = {each.rpartition(".")[2] for each in PATHS if each.rpartition(".")[0] == path}
    for part in _parts(path):
        names.update(part.names, part.values)
        for source in map(_follow, part.sources):
            offered = isinstance(source, Namespace)
            names.update(_candidates(source._path) if offered else getattr(source, "__all__", ()))
    return names
