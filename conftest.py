"""Gives every test, and every docstring example, a fresh default graph."""

import numpy as np
import pytest

import slimlite as slim


@pytest.fixture(autouse=True)
def fresh_graph(doctest_namespace):
    doctest_namespace.update(np=np, slim=slim)
    slim.reset_default_graph()
