"""The optional C kernels. These modules import whether or not the extension was built."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["INSTRUCTION_SETS", "_kernels", "instruction_sets"]

INSTRUCTION_SETS = ("avx512", "avx2", "baseline")
"""Every variant of the kernels, fastest first."""

_EXTENSION = f"{__name__}._kernels"

if TYPE_CHECKING:
    from slimlite.kernels.native import _kernels
else:
    try:
        _kernels = import_module(_EXTENSION)
    except ImportError:
        _kernels = None


def instruction_sets() -> tuple[str, ...]:
    """The variants that this CPU runs, fastest first. Raises ImportError if none is built."""
    return tuple(import_module(_EXTENSION).instruction_sets())
