"""What old code calls `tf`."""

import importlib
from types import SimpleNamespace
from typing import Any

from slimlite import errors, graph, ops, runtime, variables
from slimlite.compat.aliases import public
from slimlite.compat.v1 import train
from slimlite.graph import dtypes
from slimlite.ops import array, image, math, nn
from slimlite.variables import initializers as _initializers

globals().update(public(graph, dtypes, ops, array, math, runtime, variables))
globals().update(
    bool=dtypes.bool_,
    zeros_initializer=_initializers.Zeros,
    ones_initializer=_initializers.Ones,
    constant_initializer=_initializers.Constant,
    random_uniform_initializer=_initializers.RandomUniform,
    random_normal_initializer=_initializers.RandomNormal,
    truncated_normal_initializer=_initializers.TruncatedNormal,
)
raw_ops = SimpleNamespace(ResizeNearestNeighborGrad=image.resize_nearest_neighbor_grad)

__all__ = ["errors", "image", "math", "nn", "raw_ops", "train"]


def __getattr__(name: str) -> Any:
    if name in ("losses", "metrics", "summary"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"slimlite lacks tf.{name}")
