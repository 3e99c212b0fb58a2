"""Answering `import tensorflow` and `import tf_slim`."""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

from slimlite.compat.importer.lacking import Placeholder
from slimlite.compat.importer.modules import ROOTS, Namespace, module_at
from slimlite.compat.importer.old_names import restore_old_names
from slimlite.compat.importer.old_protos import OldProtoFinder
from slimlite.graph import keep_every_op
from slimlite.scoping import warn

__all__ = ["install", "pass_on", "take_over"]


class _Importer:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name.partition(".")[0] not in ROOTS:
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, blank: ModuleType) -> None:
        # Swapping the entry, rather than creating the module, keeps Python from renaming a module
        # that several paths share. `from a import b` falls back on the entry under its own name.
        module = sys.modules[blank.__name__] = module_at(blank.__name__)
        if isinstance(module, Namespace | Placeholder):
            sys.modules.setdefault(module.__name__, module)


_FINDERS = (_Importer(), OldProtoFinder())


def install() -> bool:
    """Make `import tensorflow` and `import tf_slim` give slimlite, for the rest of this process.

    From then on the default graph keeps every op, as TensorFlow's does, old generated `_pb2.py`
    files can be imported, and names that NumPy and Python have since dropped, such as `np.float`,
    are back. Calling it again does no harm.

    If the real TensorFlow is already imported, it warns and changes nothing.

    Returns:
        Whether those imports now give slimlite.
    """
    for root in ROOTS:
        if not isinstance(sys.modules.get(root), Namespace | None):
            warn(
                f"The real {root} is already imported, so slimlite.compat.install() changed "
                "nothing. Call it before that import, or start the program with `slimlite run`."
            )
            return False
    sys.meta_path[:0] = [each for each in _FINDERS if each not in sys.meta_path]
    keep_every_op()
    restore_old_names()
    return True


def pass_on() -> None:
    """Make the Python processes that this one starts get slimlite when they import TensorFlow."""
    folder = os.path.join(os.path.dirname(os.path.abspath(__file__)), "stand_ins")
    sys.path.insert(1, folder)  # Which multiprocessing hands to the processes that it spawns.
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [folder, os.getenv("PYTHONPATH")]))


def take_over(name: str) -> None:
    """Install, and replace the stand-in that is being imported under this name."""
    if name in ROOTS:
        del sys.modules[name]
        install()
        sys.modules[name] = module_at(name)
