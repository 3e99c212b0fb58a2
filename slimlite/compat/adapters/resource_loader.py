"""`tf.resource_loader`: files that lie beside the code that asks for them."""

from __future__ import annotations

import os
import sys

__all__ = ["get_data_files_path", "get_path_to_datafile"]


def _callers_folder() -> str:
    return os.path.dirname(sys._getframe(2).f_code.co_filename)


def get_data_files_path() -> str:
    """The folder of the file that calls this."""
    return _callers_folder()


def get_path_to_datafile(path: str) -> str:
    """A path that is relative to the folder of the file that calls this."""
    return os.path.join(_callers_folder(), path)
