"""Offering the names of one module in another."""

from __future__ import annotations

from types import ModuleType
from typing import Any

__all__ = ["public"]


def public(*modules: ModuleType) -> dict[str, Any]:
    """Everything that these modules export, by name."""
    return {name: getattr(module, name) for module in modules for name in module.__all__}
