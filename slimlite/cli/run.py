"""Run a TensorFlow 1 or TF-Slim script, unchanged, on slimlite."""

from __future__ import annotations

import argparse
import builtins
import os
import runpy
import sys
from importlib.machinery import SourceFileLoader
from types import ModuleType

from slimlite._paths import local_path
from slimlite.errors import UnimplementedError
from slimlite.scoping.sites import past_modules

__all__ = ["configure", "main"]


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments."""
    parser.usage = "%(prog)s [-h] [-m] SCRIPT [ARGS ...]"
    parser.add_argument("-m", dest="module", action="store_true", help="SCRIPT is a module's name")
    # One list for both, since argparse would drop a "--" that followed the script.
    parser.add_argument(
        "argv", nargs=argparse.REMAINDER, metavar="SCRIPT ARGS", help="as you would give python"
    )


def _execute(script: str, module: ModuleType) -> None:
    path = os.path.abspath(script)
    loader = SourceFileLoader("__main__", path)
    vars(module).update(__file__=path, __loader__=loader, __cached__=None)
    exec(compile(loader.get_data(path), path, "exec", dont_inherit=True), vars(module))


def _show(error: BaseException) -> None:
    """Print a traceback that starts in the script."""
    trace = past_modules(error.__traceback__, __name__, "runpy")
    sys.excepthook(type(error), error.with_traceback(trace), trace)


def _module_behind(name: str) -> str | None:
    """The module to run under a name. None if that is TensorFlow's, and slimlite has no script."""
    from slimlite.compat.importer.modules import ROOTS
    from slimlite.compat.importer.paths import PATHS

    if name.partition(".")[0] not in ROOTS:
        return name
    reference = PATHS.get(name)
    return f"slimlite{reference}" if isinstance(reference, str) and reference[0] == "." else None


def _refuse(message: str) -> int:
    print(f"slimlite run: error: {message}", file=sys.stderr)
    return 2


def main(options: argparse.Namespace) -> int:
    """Run the script in this process, as `python` would. Its `SystemExit` passes through."""
    from slimlite.compat.importer.finder import install, pass_on

    argv = options.argv[options.argv[:1] == ["--"] :]
    if not argv:
        return _refuse("give a script, as in: slimlite run demo.py ARGS")
    try:
        script = argv[0] if options.module else local_path(argv[0])
    except UnimplementedError as error:
        return _refuse(error.message)
    if os.path.isdir(script) and not options.module:
        script = os.path.join(script, "__main__.py")
    if not options.module and not os.access(script, os.R_OK):
        problem = "may not be read" if os.path.exists(script) else "does not exist"
        return _refuse(f"{script} {problem}.")
    if options.module:
        if (behind := _module_behind(script)) is None:
            return _refuse(f"slimlite cannot run {script} as a script.")
        script = behind
    if not install():
        return _refuse("TensorFlow was imported as Python started, so slimlite cannot replace it.")

    folder = os.getcwd() if options.module else os.path.dirname(os.path.realpath(script))
    if not getattr(sys.flags, "safe_path", sys.flags.isolated):
        sys.path[0] = folder
    pass_on()
    sys.argv = argv
    module = sys.modules["__main__"] = ModuleType("__main__")
    vars(module)["__builtins__"] = builtins
    try:
        if options.module:
            runpy.run_module(script, run_name="__main__", alter_sys=True)
        else:
            _execute(script, module)
    except (Exception, KeyboardInterrupt) as error:
        _show(error)
        return 130 if isinstance(error, KeyboardInterrupt) else 1
    return 0
