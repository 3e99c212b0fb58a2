"""`tf.app.run`."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from slimlite.compat.adapters import logs
from slimlite.compat.adapters.flags import FLAGS, Error

__all__ = ["run"]

_HELP = {"-?", "-h", "-help", "--help", "--helpshort", "--helpfull"}


def run(
    main: Callable[[list[str]], Any] | None = None, argv: Sequence[str] | None = None
) -> NoReturn:
    """Parse the flags, call `main` with the other arguments, and exit with what it returns.

    Args:
        main: By default, the function `main` of the running script.
        argv: By default, `sys.argv`.
    """
    script, argv = sys.modules["__main__"], sys.argv if argv is None else argv
    # Under TensorFlow, flags that a program defines through absl itself are parsed here too.
    absl = sys.modules.get("absl.flags")
    every = [FLAGS, absl.FLAGS] if absl else [FLAGS]
    options = itertools.takewhile("--".__ne__, argv[1:])
    if any(each in _HELP and each.lstrip("-") not in FLAGS for each in options):
        print(script.__doc__ or f"USAGE: {argv[0]} [flags]", "flags:", *every, sep="\n")
        sys.exit(1)
    mistakes = (Error, absl.Error) if absl else (Error,)
    try:
        for flags in every:
            argv = flags(argv, known_only=True)
    except mistakes as error:
        sys.exit(f"FATAL Flags parsing error: {error}\nPass --help to see help on flags.")
    if not logs.get_logger().level:
        logs.set_verbosity(logs.INFO)
    sys.exit((main or script.main)(list(argv)))
