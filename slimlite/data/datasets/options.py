"""`Options`, all of which are hints with no effect: elements always come in a fixed order."""

from __future__ import annotations

import copy
from types import SimpleNamespace
from typing import Any

__all__ = ["Options"]


class Options:
    """Settings for how TensorFlow would run a pipeline."""

    __slots__ = (
        "experimental_deterministic",
        "experimental_distribute",
        "experimental_optimization",
        "experimental_slack",
        "experimental_stateful_whitelist",
        "experimental_stats",
        "experimental_threading",
    )

    def __init__(self) -> None:
        self.experimental_deterministic: bool | None = None
        self.experimental_slack: bool | None = None
        self.experimental_stateful_whitelist: Any = None
        self.experimental_distribute, self.experimental_stats = SimpleNamespace(), SimpleNamespace()
        self.experimental_optimization = SimpleNamespace(map_vectorization=SimpleNamespace())
        self.experimental_threading = SimpleNamespace()

    def merge(self, options: Options) -> Options:
        """These options, and in their place those that the others set."""
        merged, unset = copy.deepcopy(self), Options()
        for name in self.__slots__:
            if (value := getattr(options, name)) != getattr(unset, name):
                setattr(merged, name, value)
        return merged
