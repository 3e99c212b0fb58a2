"""Type names that every part uses."""

from typing import Any, TypeAlias

import numpy as np

__all__ = ["Array"]

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
