"""The decorators of `test_util`, which choose the modes and devices that a test runs with."""

from __future__ import annotations

import unittest
from collections.abc import Callable
from typing import Any

from slimlite.compat.adapters.testing.case import TestCase as TensorFlowTestCase

__all__ = [
    "TensorFlowTestCase",
    "deprecated_graph_mode_only",
    "run_all_in_graph_and_eager_modes",
    "run_cuda_only",
    "run_deprecated_v1",
    "run_gpu_only",
    "run_in_graph_and_eager_modes",
    "run_v1_only",
    "run_v2_only",
]


def run_deprecated_v1(func: Any = None, **_: object) -> Any:
    """Run the test as it is, in graph mode. The decorator may be called first, or not."""
    return func if callable(func) else lambda test: test


deprecated_graph_mode_only = run_in_graph_and_eager_modes = run_deprecated_v1
run_all_in_graph_and_eager_modes = run_v1_only = run_deprecated_v1


def _skipping(reason: str) -> Callable[..., Any]:
    def decorator(func: Any = None) -> Any:
        """Skip the test. The decorator may be called first, or not."""
        return unittest.skip(reason)(func) if func else unittest.skip(reason)

    return decorator


run_v2_only = _skipping("It needs TensorFlow 2.")
run_gpu_only = run_cuda_only = _skipping("It needs a GPU.")
