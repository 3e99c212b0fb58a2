"""A model function in a user's Python file."""

from __future__ import annotations

import ast
import contextlib
import dataclasses
import functools
import importlib.util
import inspect
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from slimlite.errors import suggest

__all__ = ["FileFunction", "blamed"]

_NEVER_TENSORFLOW = {"slimlite", "numpy", *sys.stdlib_module_names}


@dataclasses.dataclass(frozen=True)
class FileFunction:
    """A function with the text of its file, so that it can be built where that file is not.

    Attributes:
        file: Where the file was. The modules that it imports are looked for there.
        name: The function's name.
        text: The file's text, which is run on first use.
    """

    file: Path
    name: str
    text: str = dataclasses.field(repr=False)

    @classmethod
    def read(cls, file: Path, name: str) -> FileFunction:
        """The function of this name in a file as it is now."""
        content = file.read_bytes()
        if content.startswith((b"\xff\xfe", b"\xfe\xff")):
            raise ValueError(
                f"{file} is saved as UTF-16, which Python cannot read. Save it as UTF-8."
            )
        with blamed(file):
            ast.parse(content, str(file))  # It gives the line of a byte that cannot be decoded.
            return cls(file, name, importlib.util.decode_source(content))

    @classmethod
    def of(cls, function: Callable[..., Any]) -> FileFunction | None:
        """The same for a function in use, unless importing its file would not simply give it."""
        module, name = inspect.getmodule(function), getattr(function, "__name__", "")
        file = Path(getattr(module, "__file__", None) or "")
        if getattr(module, name, None) is not function or file.suffix != ".py" or not file.exists():
            return None
        found = cls.read(file, name)
        return None if function.__module__ == "__main__" and not found._is_guarded() else found

    def _is_guarded(self) -> bool:
        """Whether the script has an `if __name__` block, and defines the function outside it."""
        body = ast.parse(self.text).body
        return any(isinstance(x, ast.FunctionDef) and x.name == self.name for x in body) and any(
            isinstance(x, ast.If) and "__name__" in ast.unparse(x.test) for x in body
        )

    @functools.cached_property
    def function(self) -> Callable[..., Any]:
        """The function itself."""
        from slimlite.model.wrapper import Model

        file, name, module = self.file, self.name, _run(self.file, self.text)
        function: Callable[..., Any] | None = getattr(module, name, None)
        if not callable(function):
            own = [
                key
                for key, value in vars(module).items()
                if inspect.isfunction(value) and value.__module__ == module.__name__
            ]
            known = f" Its functions are {', '.join(own)}." if own else " It defines none."
            if not name:
                raise ValueError(f"Say which function builds the model: {file}:FUNCTION.{known}")
            remedy = suggest(name, own, 1) or known
            raise ValueError(f"{file} has no function named {name!r}.{remedy}")
        if isinstance(function, Model):
            raise ValueError(f"{name} is a slim.Model. Name the function that it was made from.")
        return function

    @property
    def __signature__(self) -> inspect.Signature:
        return inspect.signature(self.function)

    @property
    def __name__(self) -> str:
        return self.name

    def __call__(self, *inputs: Any, **keywords: Any) -> Any:
        function = self.function
        with blamed(self.file):
            return function(*inputs, **keywords)

    def __reduce__(self) -> tuple[Any, ...]:
        return FileFunction, (self.file.absolute(), self.name, self.text)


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


def _run(file: Path, text: str) -> ModuleType:
    with blamed(file):
        tree = ast.parse(text, str(file))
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
