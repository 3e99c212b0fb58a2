"""Keeps the lists in docs/migrating.md true."""

import dis
import functools
import inspect
import re
from pathlib import Path
from types import FunctionType, ModuleType

import pytest

from slimlite.compat.importer.lacking import advice
from slimlite.compat.importer.modules import module_at
from slimlite.compat.importer.old_names import OLD_NAMES
from slimlite.compat.importer.paths import PATHS
from slimlite.compat.scanning import has

PAGE = (Path(__file__).parents[2] / "docs" / "migrating.md").read_text("utf-8")
ROOTS = {"tf": "tensorflow", "slim": "tensorflow.contrib.slim"}

# Unread, but no hints: what a subclass's method is given, and questions about GPUs, of which there
# are none.
NO_HINTS = re.compile(
    r"Composite.invariants|Layer.build|DataDecoder.decode|ItemHandler.tensors_to_item"
    r"|\w+(Hook|Listener|Waiter)\.(?!__init__)\w+|is_gpu_available"
)


def quoted(title, column=None):
    """The names in backticks in one section's table."""
    section = PAGE.partition(f"\n## {title}\n")[2].partition("\n## ")[0]
    rows = [line.split("|")[1:] for line in section.splitlines() if line.startswith("|")]
    text = " ".join(" ".join(row) if column is None else row[column] for row in rows)
    names = re.findall(r"`([\w.]+)`", text)
    assert names
    return names


def path(name):
    root, dot, rest = name.partition(".")
    return ROOTS.get(root, root) + dot + rest


@functools.cache
def offered():
    """Every function, class and method of slimlite's that old code can reach, by name."""
    found = {}
    for module in {module_at(each) for each in PATHS}:
        for name in module.__all__:
            if not isinstance(value := getattr(module, name), ModuleType) and callable(value):
                found.setdefault(inspect.unwrap(value), set()).add(name)
    for kind in [each for each in found if isinstance(each, type)]:
        for name, method in inspect.getmembers(kind, inspect.isfunction):
            if name == "__init__" or not name.startswith("_"):
                found.setdefault(inspect.unwrap(method), set()).add(name)
    return {key: names for key, names in found.items() if "slimlite" in str(key.__module__)}


def unread(function):
    """The parameters that a function never looks at, unless all that it does is to raise."""
    code, steps = function.__code__, list(dis.get_instructions(function))
    if "locals" in code.co_names or not any("RETURN" in step.opname for step in steps):
        return set()
    read = {"_", "self", "cls", *code.co_cellvars}
    for step in steps:
        if "LOAD_FAST" in step.opname:
            read.update([step.argval] if isinstance(step.argval, str) else step.argval)
    return set(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]) - read


def test_unread_finds_an_ignored_argument():
    assert unread(lambda used, inner, ignored: (used, lambda: inner)) == {"ignored"}


@pytest.mark.parametrize("name", quoted("What works"))
def test_what_is_said_to_work_is_there(name):
    assert has(path(name))


@pytest.mark.parametrize("name", quoted("What is missing", 1))
def test_what_is_said_to_be_missing_is_refused_with_advice(name):
    assert not has(path(name))
    assert advice(path(name))


def test_every_hint_is_listed():
    listed = {name.rpartition(".")[2] for name in quoted("Hints with no effect")}
    missing = set()
    for thing, names in offered().items():
        if re.match(r"(A hint|Hints) with no effect", thing.__doc__ or ""):
            missing |= {(thing.__qualname__, name) for name in names - listed}
        elif isinstance(thing, FunctionType) and not NO_HINTS.fullmatch(thing.__qualname__):
            missing |= {(thing.__qualname__, name) for name in unread(thing) - listed}
    assert sorted(missing) == []


def test_every_listed_hint_is_accepted():
    known = set()
    for thing, names in offered().items():
        known |= names
        known.update(inspect.signature(thing).parameters if type(thing) is FunctionType else ())
    names = quoted("Hints with no effect")
    assert [n for n in names if not (has(path(n)) if "." in n else n in known)] == []


def test_the_restored_names_are_those_listed():
    short = {"numpy": "np", "numpy.lib": "np.lib"}
    restored = {
        f"{short.get(module.__name__, module.__name__)}.{name}"
        for module, names in OLD_NAMES.items()
        for name in names
    }
    assert set(quoted("Old Python", 0)) <= restored
