"""The `slimlite` command.

Each command is a module here. Its docstring is its help, `configure(parser)` adds its arguments,
and `main(options)` returns the exit status. It reports a user's mistake by raising.
"""

from __future__ import annotations

import argparse
import importlib
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from slimlite.errors import OpError, UnimplementedError

__all__ = ["main"]

_COMMANDS = (
    "train",
    "predict",
    "describe",
    "checkpoint",
    "inspect",
    "audit",
    "info",
    "export",
    "run",
    "check",
)
_MISTAKES = (OpError, OSError, ValueError, TypeError, KeyError, ImportError, MemoryError)
_MOST_LISTED = 3


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see {self.prog} --help)\n")


def _parser(arguments: Sequence[str]) -> argparse.ArgumentParser:
    parser = _Parser(prog="slimlite", description="Train, run, inspect and export slim models.")
    parser.add_argument("--traceback", action="store_true", help="show errors in full")
    parser.add_argument("--version", action="store_true", help="show the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", title="commands")
    for name in [name for name in arguments[:1] if name in _COMMANDS] or _COMMANDS:
        module = importlib.import_module(f"{__name__}.{name}")
        summary = (module.__doc__ or "").partition("\n")[0]
        module.configure(commands.add_parser(name, help=summary, description=summary))
    return parser


def _one_line(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}."
    message = error.args[0] if isinstance(error, KeyError) and error.args else error
    lines = str(message).splitlines()
    listed = [place for place, line in enumerate(lines) if line.startswith("  ")]
    if len(listed) > 2 * _MOST_LISTED:  # Such as each variable that a checkpoint lacks.
        lines[listed[_MOST_LISTED] : listed[-1] + 1] = [f"And {len(listed) - _MOST_LISTED} more."]
    return " ".join(" ".join(lines).split()) or type(error).__name__


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, by default the one in `sys.argv`, and return its exit status."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    parser = _parser(arguments)
    try:
        options = parser.parse_args(arguments)
    except SystemExit as stop:
        return int(stop.code or 0)
    except UnimplementedError as error:  # From an argument whose type is `local_path`.
        print(f"slimlite: error: {error}", file=sys.stderr)
        return 1
    if options.version:
        from slimlite.inspection.configuration import version

        print(f"slimlite {version()}")
        return 0
    if options.command is None:
        parser.print_help()
        return 0
    command = importlib.import_module(f"{__name__}.{options.command}")
    if options.command == "run" or options.traceback:  # A script's own errors are its to show.
        return int(command.main(options))
    try:
        status = int(command.main(options))
        sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except _MISTAKES as error:
        print(f"slimlite {options.command}: error: {_one_line(error)}", file=sys.stderr)
        return 1
    return status
