import signal
import sys

import pytest

from slimlite.compat.importer import finder
from slimlite.compat.importer.modules import ROOTS

# A background job inherits "ignore", and would wait for ever in the tests of Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def uninstalled(monkeypatch):
    """Undoes `compat.install()`, which loading a model's file may call too."""
    finders = sys.meta_path
    monkeypatch.setattr(sys, "meta_path", list(finders))
    monkeypatch.setattr(finder, "keep_every_op", lambda: None)
    monkeypatch.setattr(finder, "restore_old_names", lambda: None)
    yield
    if sys.meta_path != finders or "tensorflow" in sys.modules:
        for name in [name for name in sys.modules if name.partition(".")[0] in ROOTS]:
            del sys.modules[name]
