import zipfile

import pytest

from tests.graphdef.record import PATH


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    """A folder of the files that TensorFlow wrote."""
    folder = tmp_path_factory.mktemp("recorded")
    with zipfile.ZipFile(PATH) as archive:
        archive.extractall(folder)
    return folder
