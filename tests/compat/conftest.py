import sys

import pytest

from slimlite.compat.importer import finder
from slimlite.compat.importer.modules import ROOTS


@pytest.fixture
def uninstalled(monkeypatch):
    """Lets a test call install() and leave the process as it was."""
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    monkeypatch.setattr(finder, "keep_every_op", lambda: None)
    monkeypatch.setattr(finder, "restore_old_names", lambda: None)
    yield
    for name in [name for name in sys.modules if name.partition(".")[0] in ROOTS]:
        del sys.modules[name]


@pytest.fixture
def installed(uninstalled):
    assert finder.install()
