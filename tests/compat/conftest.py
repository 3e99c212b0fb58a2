import pytest

from slimlite.compat.importer import finder


@pytest.fixture
def installed():
    assert finder.install()
