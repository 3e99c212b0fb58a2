"""`show_config`: which kernels are in use, and the versions around them."""

from __future__ import annotations

import platform
from importlib import metadata

import numpy as np

from slimlite.kernels import selection

__all__ = ["show_config", "version"]


def version() -> str:
    """The installed version of slimlite."""
    try:
        return metadata.version("slimlite")
    except metadata.PackageNotFoundError:
        return "not installed"


def show_config() -> None:
    """Print the kernel path, instruction set and thread count in use, and versions."""
    facts = {
        "slimlite": version(),
        **selection.describe(),
        "python": platform.python_version(),
        "numpy": np.__version__,
        "platform": f"{platform.system()} {platform.machine()}",
    }
    width = max(map(len, facts))
    print("\n".join(f"{name:{width}}  {value}" for name, value in facts.items()))
