"""`tf.flags`, also named `tf.app.flags`: defining command-line flags."""

from __future__ import annotations

import csv
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from slimlite.compat.adapters.flag_values import (
    DuplicateFlagError,
    Error,
    Flag,
    FlagValues,
    IllegalFlagValueError,
    UnrecognizedFlagError,
)

__all__ = [
    "FLAGS",
    "DEFINE_alias",
    "DEFINE_bool",
    "DEFINE_boolean",
    "DEFINE_enum",
    "DEFINE_float",
    "DEFINE_integer",
    "DEFINE_list",
    "DEFINE_multi_float",
    "DEFINE_multi_integer",
    "DEFINE_multi_string",
    "DEFINE_spaceseplist",
    "DEFINE_string",
    "DuplicateFlagError",
    "Error",
    "Flag",
    "FlagValues",
    "IllegalFlagValueError",
    "UnrecognizedFlagError",
    "mark_flag_as_required",
    "mark_flags_as_required",
    "register_validator",
    "validator",
]

Check = TypeVar("Check", bound=Callable[[Any], object])

FLAGS = FlagValues()

_OLD_KEYWORDS = {"flag_name": "name", "default_value": "default", "docstring": "help"}
_TRUTHS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}


def _boolean(given: Any) -> bool:
    if str(given).lower() not in _TRUTHS:
        raise ValueError("it must be true or false")
    return _TRUTHS[str(given).lower()]


def _integer(given: Any) -> Any:
    if not isinstance(given, str):
        return given  # Before version 1.5, TensorFlow let a default such as np.inf stand.
    return int(given, {"0x": 16, "0o": 8}.get(given[:2], 10))


def _comma_list(given: Any) -> list[Any]:
    if not isinstance(given, str):
        return list(given)
    return [item.strip() for row in csv.reader([given]) for item in row]


def _space_list(given: Any) -> list[Any]:
    return given.split() if isinstance(given, str) else list(given)


def _definer(convert: Callable[[Any], Any], repeated: bool = False) -> Callable[..., None]:
    def define(
        name: str,
        default: Any,
        help: str,
        lower_bound: float | None = None,
        upper_bound: float | None = None,
        *,
        flag_values: FlagValues = FLAGS,
        short_name: str | None = None,
        required: bool = False,
        allow_override: bool = False,
    ) -> None:
        def bounded(given: Any) -> Any:
            value = convert(given)
            if lower_bound is not None and value < lower_bound:
                raise ValueError(f"it must be at least {lower_bound}")
            if upper_bound is not None and value > upper_bound:
                raise ValueError(f"it must be at most {upper_bound}")
            return value

        flag = Flag(name, default, help, bounded, convert is _boolean, repeated, short_name)
        for each in filter(None, [name, short_name]):
            if allow_override and each in flag_values:
                delattr(flag_values, each)
            flag_values[each] = flag
        if required:
            mark_flag_as_required(name, flag_values)

    def DEFINE(*args: Any, **kwargs: Any) -> None:
        """Define a flag, given its name, its default and its help."""
        define(*args, **{_OLD_KEYWORDS.get(key, key): value for key, value in kwargs.items()})

    return DEFINE


DEFINE_bool = DEFINE_boolean = _definer(_boolean)
DEFINE_float = _definer(float)
DEFINE_integer = _definer(_integer)
DEFINE_list = _definer(_comma_list)
DEFINE_multi_float = _definer(float, repeated=True)
DEFINE_multi_integer = _definer(_integer, repeated=True)
DEFINE_multi_string = _definer(str, repeated=True)
DEFINE_spaceseplist = _definer(_space_list)
DEFINE_string = _definer(lambda given: given)


def DEFINE_enum(
    name: str, default: str | None, enum_values: Iterable[str], help: str, **options: Any
) -> None:
    """Define a flag whose value is one of `enum_values`."""
    choices = list(enum_values)

    def chosen(given: str) -> str:
        if given not in choices:
            raise ValueError(f"it must be one of {', '.join(map(str, choices))}")
        return given

    _definer(chosen)(name, default, help, **options)


def DEFINE_alias(name: str, original_name: str, flag_values: FlagValues = FLAGS) -> None:
    """Give a flag a second name."""
    flag_values[name] = flag_values._known(original_name)


def register_validator(
    flag_name: str,
    checker: Callable[[Any], object],
    message: str = "Flag validation failed",
    flag_values: FlagValues = FLAGS,
) -> None:
    """Make parsing fail with `message` unless `checker(value)` is true."""
    flag_values._known(flag_name)
    flag_values._checks.append((flag_name, checker, message))


def validator(
    flag_name: str, message: str = "Flag validation failed", flag_values: FlagValues = FLAGS
) -> Callable[[Check], Check]:
    """`register_validator` as a decorator."""

    def register(checker: Check) -> Check:
        register_validator(flag_name, checker, message, flag_values)
        return checker

    return register


def mark_flag_as_required(flag_name: str, flag_values: FlagValues = FLAGS) -> None:
    """Make parsing fail if the flag's value is None."""
    message = f"Flag --{flag_name} must have a value other than None."
    register_validator(flag_name, lambda value: value is not None, message, flag_values)


def mark_flags_as_required(flag_names: Iterable[str], flag_values: FlagValues = FLAGS) -> None:
    """Make parsing fail if any of these flags is None."""
    for name in flag_names:
        mark_flag_as_required(name, flag_values)
