"""Names that NumPy and Python had in TensorFlow 1's day, and have dropped since."""

from __future__ import annotations

import collections
import collections.abc
import time
from types import ModuleType
from typing import Any

import numpy as np

__all__ = ["OLD_NAMES", "restore_old_names"]

OLD_NAMES: dict[ModuleType, dict[str, Any]] = {
    np: {
        **{kind.__name__: kind for kind in (bool, complex, float, int, object, str)},
        "Inf": np.inf,
        "NINF": -np.inf,
        "NaN": np.nan,
        "alltrue": np.all,
        "asscalar": lambda a: a.item(),
        "float_": np.float64,
        "infty": np.inf,
        "int0": np.intp,
        "product": np.prod,
        "round_": np.round,
        "string_": np.bytes_,
        "unicode_": np.str_,
    },
    collections: {
        name: getattr(collections.abc, name)
        for name in ("Callable", "Iterable", "Mapping", "MutableMapping", "Sequence")
    },
    time: {"clock": time.perf_counter},
}


def restore_old_names() -> None:
    """Put back those that are missing. No name that exists is changed."""
    for module, names in OLD_NAMES.items():
        for name, value in names.items():
            vars(module).setdefault(name, value)
