"""`tensorflow.python.lib.io.file_io`: the functions of `tf.gfile`, under their private names."""

from __future__ import annotations

from slimlite.compat.adapters import gfile
from slimlite.compat.adapters.files import GFile, Path

__all__ = [
    "FileIO",
    "copy",
    "create_dir",
    "delete_file",
    "delete_recursively",
    "file_exists",
    "get_matching_files",
    "is_directory",
    "list_directory",
    "read_file_to_string",
    "recursive_create_dir",
    "rename",
    "stat",
    "walk",
    "write_string_to_file",
]

FileIO = GFile
copy, rename, stat, walk = gfile.Copy, gfile.Rename, gfile.Stat, gfile.Walk
create_dir, recursive_create_dir = gfile.MkDir, gfile.MakeDirs
delete_file, delete_recursively = gfile.Remove, gfile.DeleteRecursively
file_exists, is_directory = gfile.Exists, gfile.IsDirectory
get_matching_files, list_directory = gfile.Glob, gfile.ListDirectory


def read_file_to_string(filename: Path, binary_mode: bool = False) -> str | bytes:
    """All that is in a file."""
    with GFile(filename, "rb" if binary_mode else "r") as file:
        contents: str | bytes = file.read()
    return contents


def write_string_to_file(filename: Path, file_content: str | bytes) -> None:
    """Replace all that is in a file."""
    with GFile(filename, "w") as file:
        file.write(file_content)
