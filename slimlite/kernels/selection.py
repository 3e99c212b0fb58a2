"""Which kernels run: the native ones if they are built and wanted, or else NumPy's."""

from __future__ import annotations

import os
from functools import lru_cache
from typing import NamedTuple

from slimlite.kernels import native
from slimlite.kernels.backend import Backend
from slimlite.kernels.settings import thread_count

__all__ = ["backend", "describe"]


class _Choice(NamedTuple):
    threads: int
    instruction_set: str | None
    why_not_native: str = ""


def backend() -> Backend:
    """The backend that the environment asks for. Equal settings give the same object."""
    return _backend(_choose())


def describe() -> dict[str, str]:
    """The path, instruction set and thread count in use, and why native kernels are off if so."""
    choice = _choose()
    facts = {
        "path": "native" if choice.instruction_set else "numpy",
        "instruction set": choice.instruction_set or "chosen by NumPy",
        "threads": str(choice.threads),
    }
    if choice.why_not_native:
        facts["native kernels"] = f"off: {choice.why_not_native}"
    return facts


def _choose() -> _Choice:
    threads = thread_count()
    switch = os.environ.get("SLIMLITE_NATIVE", "").strip()
    forced = os.environ.get("SLIMLITE_ISA", "").strip().lower()
    if switch not in ("", "0", "1"):
        raise ValueError(f"SLIMLITE_NATIVE must be 0 (off) or 1 (on if built), not {switch!r}.")
    if forced and forced not in native.INSTRUCTION_SETS:
        known = ", ".join(native.INSTRUCTION_SETS)
        raise ValueError(f"SLIMLITE_ISA must be one of {known}, not {forced!r}.")
    if switch == "0":
        return _Choice(threads, None, "SLIMLITE_NATIVE is 0")
    try:
        supported = native.instruction_sets()
    except ImportError as error:
        missing = isinstance(error, ModuleNotFoundError)
        cause = "was not built" if missing else f"failed to load ({error})"
        reason = f"the C extension {cause}; reinstall slimlite where GCC or Clang is available"
        if forced:
            raise ValueError(f"SLIMLITE_ISA asks for {forced}, but {reason}.") from None
        return _Choice(threads, None, reason)
    if forced and forced not in supported:
        raise ValueError(
            f"SLIMLITE_ISA asks for {forced}, which this CPU does not support. "
            f"Unset it, or choose from: {', '.join(supported)}."
        )
    return _Choice(threads, forced or supported[0])


@lru_cache(maxsize=8)
def _backend(choice: _Choice) -> Backend:
    if choice.instruction_set is None:
        from slimlite.kernels.tuned import TunedBackend

        return TunedBackend(choice.threads)
    from slimlite.kernels.native.backend import NativeBackend

    return NativeBackend(choice.threads, choice.instruction_set)
