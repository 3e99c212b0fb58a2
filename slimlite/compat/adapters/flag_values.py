"""A set of command-line flags, parsed by the rules of absl, on which `tf.flags` is built."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from slimlite._paths import local_path
from slimlite.errors import suggest

__all__ = [
    "DuplicateFlagError",
    "Error",
    "Flag",
    "FlagValues",
    "IllegalFlagValueError",
    "UnrecognizedFlagError",
]


class Error(Exception):
    """A flag was defined or given wrongly."""


class DuplicateFlagError(Error):
    """Two flags have one name."""


class IllegalFlagValueError(Error):
    """A flag cannot have the value that it was given."""


class UnrecognizedFlagError(Error):
    """No flag has the name that was given."""


@dataclass(eq=False)
class Flag:
    """One flag. `present` counts the times that the command line gave it."""

    name: str
    default: Any
    help: str
    convert: Callable[[Any], Any]
    boolean: bool = False
    repeated: bool = False
    short_name: str | None = None
    present: int = 0

    def __post_init__(self) -> None:
        self.value = self.default = None if self.default is None else self._converted(self.default)

    def _converted(self, given: Any) -> Any:
        try:
            if not self.repeated:
                return self.convert(given)
            several = given if isinstance(given, list | tuple) else [given]
            return [self.convert(each) for each in several]
        except (TypeError, ValueError) as error:
            raise IllegalFlagValueError(f"flag --{self.name}={given}: {error}") from None

    def spelt(self, value: Any) -> str:
        """The argument that gives this value."""
        if self.boolean:
            return f"--{'no' * (not value)}{self.name}"
        if isinstance(value, list):
            value = ("," if self.convert("a,b") == ["a", "b"] else " ").join(map(str, value))
        return f"--{self.name}={value}"

    def parse(self, argument: Any) -> None:
        """Take a value from the command line."""
        value = self._converted(argument)
        self.value = self.value + value if self.repeated and self.present else value
        self.present += 1


class FlagValues:
    """Flags by name, with their values as attributes. The first one read parses `sys.argv`."""

    _by_name: dict[str, Flag]
    _checks: list[tuple[str, Callable[[Any], object], str]]

    def __init__(self) -> None:
        flags: dict[str, Flag] = {}
        # Old scripts print FLAGS.__flags.
        vars(self).update({"_by_name": flags, "__flags": flags, "_checks": [], "_parsed": False})

    def __call__(self, argv: Sequence[str], known_only: bool = False) -> list[str]:
        """Parse a command line, and return the program's name with what is not a flag.

        Args:
            argv: The program's name and its arguments.
            known_only: Whether to return unknown flags too, instead of raising an error.
        """
        arguments, left = _expanded(argv[1:]), list(argv[:1])
        for argument in arguments:
            if argument == "--":
                left += [*[argument] * known_only, *arguments]
            elif not argument.startswith("-") or argument == "-":
                left.append(argument)
            elif not self._take(argument, arguments):
                if not known_only:
                    name = argument.lstrip("-").partition("=")[0]
                    near = suggest(name, self._by_name, 1)
                    raise UnrecognizedFlagError(f"Unknown command line flag {name!r}.{near}")
                left.append(argument)
        self.mark_as_parsed()
        for name, accepts, message in self._checks:
            if not accepts(self[name].value):
                raise IllegalFlagValueError(f"flag --{name}={self[name].value}: {message}")
        return left

    def _take(self, argument: str, following: Iterator[str]) -> bool:
        name, equals, value = argument.lstrip("-").partition("=")
        flag, negated = self._by_name.get(name), self._by_name.get(name.removeprefix("no"))
        if flag and (equals or flag.boolean):
            flag.parse(value if equals else True)
        elif flag:
            given = next(following, None)
            if given is None:
                raise Error(f"Missing value for flag {argument}")
            flag.parse(given)
        elif negated and negated.boolean:
            if equals:
                raise IllegalFlagValueError(f"{argument} does not take a value")
            negated.parse(False)
        else:
            return False
        return True

    def is_parsed(self) -> bool:
        """Whether a command line has been parsed."""
        return bool(self._parsed)

    def mark_as_parsed(self) -> None:
        """Keep `sys.argv` from being parsed when a flag is read."""
        vars(self)["_parsed"] = True

    def _parse_flags(self) -> None:
        if not self.is_parsed():
            self(sys.argv, known_only=True)

    def _flags(self) -> dict[str, Flag]:
        return self._by_name  # Notebooks go through this to delete the flags.

    def remove_flag_values(self, flag_values: Iterable[str]) -> None:
        """Delete the flags with these names."""
        for name in list(flag_values):
            delattr(self, name)

    def flags_into_string(self) -> str:
        """The values as the text of a flag file."""
        lines = []
        for name, value in sorted(self.flag_values_dict().items()):
            flag = self[name]
            if name == flag.name and value is not None:
                lines += [flag.spelt(each) for each in (value if flag.repeated else [value])]
        return "".join(f"{line}\n" for line in lines)

    def append_flags_into_file(self, filename: str) -> None:
        """Add the values to a flag file."""
        with open(local_path(filename), "a", encoding="utf-8") as file:
            file.write(self.flags_into_string())

    def flag_values_dict(self) -> dict[str, Any]:
        """Each flag's value, by name."""
        return {name: flag.value for name, flag in self._by_name.items()}

    def get_flag_value(self, name: str, default: Any) -> Any:
        """A flag's value, or `default` if that is None."""
        value = getattr(self, name)
        return default if value is None else value

    def set_default(self, name: str, value: Any) -> None:
        """Change a flag's default, and its value unless it has been given one."""
        flag = self._known(name)
        untouched = not flag.present and flag.value is flag.default
        flag.default = None if value is None else flag._converted(value)
        flag.value = flag.default if untouched else flag.value

    def get_help(self) -> str:
        """A line or two about each flag."""
        return "\n".join(
            f"  --{'[no]' * flag.boolean}{name}: {flag.help}\n    (default: {flag.default!r})"
            for name, flag in sorted(self._by_name.items())
            if name != flag.short_name
        )

    __str__ = get_help

    def _known(self, name: str) -> Flag:
        if name not in self._by_name:
            near = suggest(name, self._by_name, 1)
            raise UnrecognizedFlagError(f"No flag {name!r} has been defined.{near}")
        return self._by_name[name]

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("_by_name", ()):
            raise AttributeError(name)
        self._parse_flags()
        return self._by_name[name].value

    def __setattr__(self, name: str, value: Any) -> None:
        self._known(name).value = value

    def __delattr__(self, name: str) -> None:
        if self._by_name.pop(name, None) is None:
            raise AttributeError(name)
        self._checks[:] = [check for check in self._checks if check[0] != name]

    def __getitem__(self, name: str) -> Flag:
        return self._by_name[name]

    def __setitem__(self, name: str, flag: Flag) -> None:
        if name in self._by_name:
            raise DuplicateFlagError(f"The flag {name!r} is defined twice.")
        self._by_name[name] = flag

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name)

    def __len__(self) -> int:
        return len(self._by_name)

    def __dir__(self) -> list[str]:
        return sorted(self._by_name)


def _expanded(arguments: Sequence[str], within: tuple[str, ...] = ()) -> Iterator[str]:
    """The arguments, with each `--flagfile` replaced by the lines of that file."""
    remaining = iter(arguments)
    for argument in remaining:
        name, equals, path = argument.partition("=")
        if name not in ("--flagfile", "-flagfile"):
            yield argument
            yield from remaining if argument == "--" else ()
            continue
        path = os.path.expanduser(path if equals else next(remaining, ""))
        if path in within:
            raise Error(f"The flag file {path} includes itself.")
        try:
            with open(local_path(path), encoding="utf-8-sig") as file:
                lines = [line.strip() for line in file]
        except (OSError, UnicodeError) as error:
            raise Error(f"Cannot read the flag file {path!r}: {error}") from None
        kept = [line for line in lines if line and not line.startswith(("#", "//"))]
        yield from _expanded(kept, (*within, path))
