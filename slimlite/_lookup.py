"""The names of `slimlite` that are loaded on first use, and advice for those that it lacks."""

from __future__ import annotations

import importlib
import importlib.util
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from slimlite import inspection  # Importing it starts the recording that `explain` needs.
from slimlite.errors import suggest

__all__ = ["load"]

_OPS = ("nn", "math", "array", "image", "linalg")
_PROVIDERS = "data_provider dataset dataset_data_provider parallel_reader prefetch_queue queues"
_MODULES = {
    **{name: name for name in ("compat", "data", "nets")},
    **{name: f"ops.{name}" for name in _OPS},
    **{name: f"data.{name}" for name in ("data_decoder", "tfexample_decoder")},
    **{name: f"data.providers.{name}" for name in _PROVIDERS.split()},
}
_SOURCES = {
    "Model": "model",
    "pretrained": "model.hub",
    "export_onnx": "export",
    **dict.fromkeys(inspection.__all__, "inspection"),
}


def _part(path: str) -> ModuleType:
    return importlib.import_module(f"slimlite.{path}")


def load(name: str, public: Sequence[str]) -> Any:
    """The value of `slimlite.name`. Public names with no other source belong to `training`."""
    if name in _MODULES:
        return _part(_MODULES[name])
    if name in public:
        return getattr(_part(_SOURCES.get(name, "training")), name)
    if name == "__version__":
        return _part("inspection.configuration").version()
    # `from slimlite import part` asks here first, and must not load anything else.
    plain = name.isidentifier() and not name.startswith("_")
    is_missing = plain and not importlib.util.find_spec(f"slimlite.{name}")
    if is_missing and name in _part("compat.importer.paths").LEAKED:  # Such as `slim.init_ops`.
        return getattr(_part("compat.importer.modules").module_at("tf_slim"), name)
    remedy = _remedy(name, public) if is_missing else ""
    # Naming no object keeps Python from adding a guess of its own to the traceback.
    raise AttributeError(f"slimlite has no {name!r}.{remedy}", name="", obj=None)


def _remedy(name: str, public: Sequence[str]) -> str:
    homes = {each: _MODULES[each] for each in _OPS} | {"optimizers": "training.optimizers"}
    for home, path in homes.items():
        if name in _part(path).__all__:
            return f" It is slim.{home}.{name}."
    kind = name.removesuffix("_initializer").title().replace("_", "")
    if kind in _part("variables.initializers").__all__:
        return f" It is slim.initializers.{kind}."
    advice: str = _part("compat.importer.lacking").advice(f"tf_slim.{name}")
    return f" {advice}" if advice else suggest(name, public, 1)
