"""`show_config`: which kernels are in use, and the versions around them."""

from __future__ import annotations

import platform
from importlib import metadata

import numpy as np

from slimlite.kernels import selection

__all__ = ["show_config"]


def show_config() -> None:
    """Print the kernel path, instruction set and thread count in use, and versions."""
    try:
        version = metadata.version("slimlite")
    except metadata.PackageNotFoundError:
        version = "not installed"
    facts = {
        "slimlite": version,
        **selection.describe(),
        "python": platform.python_version(),
        "numpy": np.__version__,
        "platform": f"{platform.system()} {platform.machine()}",
    }
    width = max(map(len, facts))
    print("\n".join(f"{name:{width}}  {value}" for name, value in facts.items()))
