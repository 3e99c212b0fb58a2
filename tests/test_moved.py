"""Module paths of earlier releases keep working."""

import importlib
import pickle
import re
from pathlib import Path

import pytest

import slimlite as slim
from slimlite._moved import MOVED


@pytest.mark.parametrize("old", MOVED)
def test_an_old_path_has_the_names_of_its_new_homes(old):
    module = importlib.import_module(f"slimlite.{old}")
    for path in MOVED[old].split():
        home = importlib.import_module(f"slimlite.{path}")
        for name in getattr(home, "__all__", ()):
            assert getattr(module, name) is getattr(home, name)


def test_an_old_path_is_an_attribute_of_its_package():
    assert slim.ops.loops.while_loop is slim.ops.while_loop
    with pytest.raises(AttributeError, match="nowhere"):
        _ = slim.ops.nowhere


def test_a_pickle_that_names_an_old_path_opens():
    assert pickle.loads(b"cslimlite.ops.activations\nrelu\n.") is slim.nn.relu


def test_the_package_uses_no_old_path():
    pattern = re.compile(rf"slimlite\.({'|'.join(map(re.escape, MOVED))})\b")
    for path in Path(slim.__file__).parent.rglob("*.py"):
        assert not pattern.findall(path.read_text("utf-8")), path
