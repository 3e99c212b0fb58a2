"""Names that NumPy and Python had in TensorFlow 1's day, and have dropped since."""

from __future__ import annotations

import collections
import collections.abc
import ctypes
import gc
import inspect
import math
import time
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

__all__ = ["OLD_NAMES", "restore_old_names"]


class ArgSpec(NamedTuple):
    """What `inspect.getargspec` gave."""

    args: list[str]
    varargs: str | None
    keywords: str | None
    defaults: tuple[Any, ...] | None


OLD_NAMES: dict[ModuleType, dict[str, Any]] = {
    np: {
        **{kind.__name__: kind for kind in (bool, complex, float, int, object, str)},
        "Inf": np.inf,
        "NAN": np.nan,
        "NINF": -np.inf,
        "PINF": np.inf,
        "NaN": np.nan,
        "alltrue": np.all,
        "asscalar": lambda a: a.item(),
        "asfarray": lambda a, dtype=float: np.asarray(a, np.result_type(dtype, 1.0)),
        "cumproduct": np.cumprod,
        "float_": np.float64,
        "infty": np.inf,
        "int0": np.intp,
        "mat": np.asmatrix,
        "math": math,
        "product": np.prod,
        "round_": np.round,
        "row_stack": np.vstack,
        "string_": np.bytes_,
        "unicode": str,
        "unicode_": np.str_,
    },
    np.lib: {"pad": np.pad},
    collections: {
        name: kind
        for name, kind in vars(collections.abc).items()
        if name[0].isupper() and name != "ByteString"
    },
    inspect: {"getargspec": lambda func: ArgSpec(*inspect.getfullargspec(func)[:4])},
    time: {"clock": time.perf_counter},
}


def restore_old_names() -> None:
    """Put back those that are missing. No name that exists is changed."""
    for module, names in OLD_NAMES.items():
        for name, value in names.items():
            vars(module).setdefault(name, value)
    if "tostring" not in vars(np.ndarray):
        # Most scripts that write records call it. A type written in C refuses `setattr`, so its
        # dict is reached through the read-only view of it.
        (members,) = gc.get_referents(vars(np.ndarray))
        members["tostring"] = np.ndarray.tobytes
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(np.ndarray))
