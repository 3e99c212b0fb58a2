"""`tf.test`: what old test suites are written with."""

from __future__ import annotations

import sys
import unittest
from collections.abc import Sequence
from typing import NoReturn
from unittest import mock

from slimlite.compat.adapters import app
from slimlite.compat.adapters.testing.case import TestCase, get_temp_dir
from slimlite.compat.adapters.testing.gradients import compute_gradient, compute_gradient_error

__all__ = ["TestCase", "compute_gradient", "compute_gradient_error", "get_temp_dir", "main", "mock"]


def main(argv: Sequence[str] | None = None) -> NoReturn:
    """Parse the flags, run the script's tests, and exit. Other arguments go to `unittest`."""
    app.run(lambda rest: unittest.main(sys.modules["__main__"], argv=rest, verbosity=2), argv)
