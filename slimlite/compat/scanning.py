"""Finding the TensorFlow names that source code uses and slimlite lacks, without running it."""

from __future__ import annotations

import ast
import functools
import inspect
import re
import warnings
from collections import ChainMap
from types import ModuleType
from typing import NamedTuple

from slimlite.compat.dropped import LIBRARIES, dropped_name
from slimlite.compat.importer.lacking import Placeholder
from slimlite.compat.importer.modules import ROOTS, module_at

__all__ = ["Finding", "has", "scan"]

_LACKING_METHODS = {"gradient_override_map": "tensorflow.Graph"}
# Keywords that are refused unless they have this value.
_ONLY_VALUES = {
    **dict.fromkeys(["partitioner", "sync_optimizer"]),
    "acceptable_fraction": 1,
    "fancy_upscaling": True,
    "try_recover_truncated": False,
}
_ONLY_IN_TF_LAYERS = {"adjustment": None, "renorm": False, "virtual_batch_size": None}
_USUAL_NAMES = {"tf": "tensorflow", "slim": "tf_slim"}
_MENTIONS = re.compile(rb"tensorflow|slim|\btf\b|numpy|scipy")
_LEAVES = (ast.Constant, ast.expr_context, ast.operator)


class Finding(NamedTuple):
    """A lacking name, or an argument, as in "f(x=)". If `only_imported`, it does no harm."""

    line: int
    path: str
    only_imported: bool = False


def has(path: str) -> bool:
    """Whether slimlite has the thing with this dotted name.

    >>> has("tensorflow.contrib.slim.conv2d"), has("tensorflow.keras.Model")
    (True, False)
    """
    return not isinstance(_found(path), Placeholder)


@functools.cache
def _found(path: str) -> object:
    root, *names = path.split(".")
    found: object = module_at(root)
    for place, name in enumerate(names, 1):
        if not isinstance(found, ModuleType | type):
            return None  # The attributes of an object, such as FLAGS, are made as the program runs.
        # Where a function has its module's name, the module may be the one that is meant.
        module = module_at(".".join([root, *names[:place]]))
        inner = not isinstance(module, Placeholder) and place < len(names)
        found = module if inner else getattr(found, name, module)
    return found


def _is_refused(path: str, keyword: str, value: ast.expr) -> bool:
    """Whether a call with this argument is sure to fail."""
    function = _found(path)
    if not (inspect.isfunction(function) or inspect.isclass(function)):
        return False
    try:
        inspect.signature(function).bind_partial(**{keyword: None})
    except TypeError:
        return True
    except ValueError:
        return False  # A built-in class has no signature.
    only = _ONLY_VALUES | (_ONLY_IN_TF_LAYERS if ".adapters.layers" in function.__module__ else {})
    if keyword not in only:
        return False
    return isinstance(value, ast.Call) or (
        isinstance(value, ast.Constant) and value.value != only[keyword]
    )


def scan(source: bytes | str) -> list[Finding]:
    """What a file's text uses and slimlite lacks, in order of lines.

    >>> scan("import tensorflow as tf\\nrnn = tf.contrib.rnn")
    [Finding(line=2, path='tensorflow.contrib.rnn', only_imported=False)]

    Raises:
        SyntaxError: If it is not Python 3.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Old files are full of invalid escapes.
        tree = ast.parse(source)
    if not _MENTIONS.search(source.encode() if isinstance(source, str) else source):
        return []
    scanner = _Scanner()
    scanner.visit(tree)
    for body, names in scanner.bodies:  # The list grows as inner functions are met.
        scanner.names = names
        for node in body:
            scanner.visit(node)
    return sorted(scanner.findings)


class _Scanner(ast.NodeVisitor):
    """Follows names from imports through assignments, in the order in which they are written."""

    def __init__(self) -> None:
        self.names: ChainMap[str, str | None] = ChainMap()
        self.findings: set[Finding] = set()
        # A function's body sees names that are bound after it, so it waits until the end.
        self.bodies: list[tuple[list[ast.AST], ChainMap[str, str | None]]] = []

    def generic_visit(self, node: ast.AST) -> None:
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, _LEAVES):
                self.visit(child)

    def path(self, node: ast.AST | None) -> str | None:
        if isinstance(node, ast.Attribute):
            holder = self.path(node.value)
            return holder and f"{holder}.{node.attr}"
        return self.names.get(node.id) if isinstance(node, ast.Name) else None

    def note(self, line: int, path: str | None, only_imported: bool = False) -> None:
        if path and path.startswith(LIBRARIES):
            if name := dropped_name(path):
                self.findings.add(Finding(line, name))
        elif path and not has(path):
            self.findings.add(Finding(line, path, only_imported))

    def imported(self, alias: ast.alias, name: str, bound: str, path: str) -> None:
        ours = path.partition(".")[0] in (*ROOTS, *LIBRARIES)
        if ours:
            self.note(alias.lineno, path, only_imported=True)
        self.names[name] = bound if ours else None

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            root = alias.name.partition(".")[0]
            bound = alias.name if alias.asname else root
            self.imported(alias, alias.asname or root, bound, alias.name)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        module = "." * node.level + (node.module or "")
        ours = module.partition(".")[0] in ROOTS
        for alias in node.names:
            name, path = alias.asname or alias.name, f"{module}.{alias.name}"
            if name == "*" and ours:
                self.note(alias.lineno, module, only_imported=True)
                self.names.update({each: f"{module}.{each}" for each in dir(module_at(module))})
            elif name == "*" and module.startswith(LIBRARIES):
                continue
            elif name == "*":  # A project's own module often passes these on.
                self.names.update({k: self.names.get(k, v) for k, v in _USUAL_NAMES.items()})
            elif path == "slimlite.compat.v1":
                self.names[name] = "tensorflow"
            elif alias.name in _USUAL_NAMES and not ours:
                self.names[name] = _USUAL_NAMES[alias.name]
            else:
                self.imported(alias, name, path, path)

    def visit_Call(self, node: ast.Call) -> None:
        self.generic_visit(node)
        path = self.path(node.func)
        for each in node.keywords:
            if (
                path
                and path.startswith(ROOTS)
                and each.arg
                and _is_refused(path, each.arg, each.value)
            ):
                self.findings.add(Finding(each.lineno, f"{path}({each.arg}=)"))

    def visit_Assign(self, node: ast.Assign) -> None:
        self.visit(node.value)
        for target in node.targets:
            self.bind(target, node.value)

    def bind(self, target: ast.expr, value: ast.expr) -> None:
        if isinstance(target, ast.Name):
            self.names[target.id] = self.path(value)
        elif isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
            for pair in zip(target.elts, value.elts):
                self.bind(*pair)
        else:
            self.visit(target)

    def visit_Name(self, node: ast.Name) -> None:
        if isinstance(node.ctx, ast.Load):
            self.note(node.lineno, self.path(node))
        else:
            self.names[node.id] = None

    def visit_Attribute(self, node: ast.Attribute) -> None:
        path = self.path(node)
        if path is None:
            self.visit(node.value)
            used = (each.startswith(ROOTS) for each in self.names.values() if each)
            if node.attr in _LACKING_METHODS and any(used):
                self.findings.add(
                    Finding(node.lineno, f"{_LACKING_METHODS[node.attr]}.{node.attr}")
                )
        elif isinstance(node.ctx, ast.Load):
            self.note(node.lineno, path)

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> None:
        # A fallback such as `tf = None` does not undo the import that it stands in for.
        before = {name: path for name, path in self.names.maps[0].items() if path}
        self.generic_visit(node)
        self.names.update(before)

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> None:
        for each in [node.args, *getattr(node, "decorator_list", ())]:
            self.visit(each)
        parameters = (each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg))
        body: list[ast.AST] = [node.body] if isinstance(node, ast.Lambda) else [*node.body]
        self.bodies.append((body, self.names.new_child(dict.fromkeys(parameters))))
        if not isinstance(node, ast.Lambda):
            self.names[node.name] = None

    visit_AsyncFunctionDef = visit_Lambda = visit_FunctionDef

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        outer, first = self.names, len(self.bodies)
        self.names = own = outer.new_child()
        self.generic_visit(node)
        self.names = outer
        for _, names in self.bodies[first:]:  # Methods do not see the names in their class's body.
            names.maps[:] = [each for each in names.maps if each is not own.maps[0]]
        outer[node.name] = None

    def visit_ListComp(
        self, node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
    ) -> None:
        outer, self.names = self.names, self.names.new_child()
        for generator in node.generators:
            self.visit(generator.iter)
            self.visit(generator.target)
        self.generic_visit(node)
        self.names = outer

    visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_ListComp
