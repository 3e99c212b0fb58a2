"""The optional C kernels. This package imports whether or not its extension was built."""

from __future__ import annotations

from importlib import import_module

__all__ = ["INSTRUCTION_SETS", "instruction_sets"]

INSTRUCTION_SETS = ("avx512", "avx2", "baseline")
"""Every variant of the kernels, fastest first."""


def instruction_sets() -> tuple[str, ...]:
    """The variants that this CPU runs, fastest first. Raises ImportError if none is built."""
    return tuple(import_module("slimlite.kernels.native._kernels").instruction_sets())
