"""Finding the function that MODEL names, among the bundled nets or in a user's file."""

from __future__ import annotations

import ast
import contextlib
import importlib
import inspect
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from slimlite._paths import local_path
from slimlite.errors import suggest
from slimlite.layers.utils import two_element_tuple

__all__ = ["Source", "blamed", "find_model"]

_NEVER_TENSORFLOW = {"slimlite", "numpy", *sys.stdlib_module_names}


class Source(NamedTuple):
    """A model's function.

    Attributes:
        scope: The arg scope to call it in.
        file: The user's file, if it is from one.
        scaling: The `--scale` that suits it: for a bundled net, that of its published weights.
    """

    name: str
    function: Callable[..., Any]
    scope: Mapping[str, Any]
    file: Path | None = None
    scaling: str = "unit"

    @property
    def default_size(self) -> tuple[int, ...] | None:
        """The height and width that the function's `default_image_size` gives, if it has one."""
        size = getattr(self.function, "default_image_size", None)
        return None if size is None else two_element_tuple(size)


def find_model(model: str) -> Source:
    """The function that a bundled net's name, or `file.py:function`, stands for."""
    model = local_path(model)
    file, _, name = model.rpartition(":")
    if model.lower().endswith(".py"):
        file, name = model, ""
    if file:
        path = Path(file).expanduser()
        if not path.exists() and Path(f"{path}.py").is_file():
            path = Path(f"{path}.py")
        return _from_file(path, name)
    from slimlite.nets import NETS

    if model not in NETS:
        hint = suggest(model.lower(), NETS, 2) or f" The bundled nets are {', '.join(NETS)}."
        raise ValueError(
            f"There is no bundled net named {model!r}.{hint} For your own, write file.py:function."
        )
    scaling = "vgg" if model.startswith(("vgg", "resnet_v1")) else "signed"
    return Source(model, NETS[model].function, NETS[model].arg_scope(), None, scaling)


@contextlib.contextmanager
def blamed(file: Path | None, hint: str = "") -> Iterator[None]:
    """Run a model's code. Whatever it raises becomes a ValueError that gives the user's line."""
    # Old files parse the command line as they are imported, and would refuse ours.
    arguments, sys.argv = sys.argv, [str(file)] if file else sys.argv
    try:
        yield
    except (Exception, SystemExit) as error:
        where, message = "", str(error)
        if isinstance(error, SyntaxError):
            where, message = f"{error.filename or file}:{error.lineno or 1}: ", error.msg
        elif isinstance(error, SystemExit):
            message = "the file exits. Put its script under `if __name__ == '__main__':`"
        if file and not where:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [each.lineno for each in frames if each.filename == str(file)]
            where = f"{file}:{lines[-1]}: " if lines else f"{file}: "
        kind = "" if type(error) in (ValueError, SystemExit) else f"{type(error).__name__}: "
        hint = hint if isinstance(error, ValueError | TypeError) else ""
        if hint and not message.endswith((".", "?")):
            message += "."
        raise ValueError(f"{where}{kind}{message}{hint}") from error
    finally:
        sys.argv = arguments


def _may_import_tensorflow(tree: ast.AST) -> bool:
    """Whether the file imports TensorFlow, or some other module that might."""
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names.append("" if node.level else node.module or "")
    return any(name.partition(".")[0] not in _NEVER_TENSORFLOW for name in names)


def _load(file: Path) -> ModuleType:
    content = file.read_bytes()
    if content.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise ValueError(f"{file} is saved as UTF-16, which Python cannot read. Save it as UTF-8.")
    with blamed(file):
        tree = ast.parse(content, str(file))
    if _may_import_tensorflow(tree):
        importlib.import_module("slimlite.compat").install()

    # Old repositories import from the file's folder, the top of its package or the working folder.
    root, package = file.resolve().parent, list[str]()
    while (root / "__init__.py").is_file() and root != root.parent:
        root, package = root.parent, [root.name, *package]
    for folder in map(str, (Path.cwd(), root, file.resolve().parent)):
        if folder not in sys.path:
            sys.path.insert(0, folder)

    module = ModuleType(".".join([*package, file.stem]))
    module.__file__, module.__package__ = str(file), ".".join(package)
    sys.modules.setdefault(module.__name__, module)
    with blamed(file):
        exec(compile(tree, str(file), "exec", dont_inherit=True), vars(module))
    return module


def _from_file(file: Path, name: str) -> Source:
    from slimlite.model import Model

    module = _load(file)
    function = getattr(module, name, None)
    if not callable(function):
        own = [
            key
            for key, value in vars(module).items()
            if inspect.isfunction(value) and value.__module__ == module.__name__
        ]
        known = f" Its functions are {', '.join(own)}." if own else " It defines none."
        if not name:
            raise ValueError(f"Say which function builds the model: {file}:FUNCTION.{known}")
        raise ValueError(f"{file} has no function named {name!r}.{suggest(name, own, 1) or known}")
    if isinstance(function, Model):
        raise ValueError(f"{name} is a slim.Model. Name the function that it was made from.")
    return Source(name, function, {}, file)
