"""`tf.resource_loader`: files that lie beside the code that asks for them."""

from __future__ import annotations

import os

from slimlite.scoping.sites import caller_site

__all__ = ["get_data_files_path", "get_path_to_datafile"]


def get_data_files_path() -> str:
    """The folder of the file that calls this."""
    return os.path.dirname(caller_site().file)


def get_path_to_datafile(path: str) -> str:
    """A path that is relative to the folder of the file that calls this."""
    return os.path.join(os.path.dirname(caller_site().file), path)
