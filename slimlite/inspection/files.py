"""Writing result files whole, so that a failure leaves an earlier file as it was."""

from __future__ import annotations

import contextlib
import os
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from slimlite._paths import local_path
from slimlite._types import Array

__all__ = ["check_writable", "replacing", "write_npz"]


def check_writable(path: str | os.PathLike[str], *suffixes: str) -> None:
    """Raise now, rather than after the work, if there is no place for this file.

    With `suffixes`, a file that exists is replaced only if it has one, and so is no mistyped input.
    """
    target = Path(local_path(path))
    if suffixes and target.is_file() and target.suffix.lower() not in ("", *suffixes):
        raise FileExistsError(
            f"{target} exists and is not an {suffixes[0]} file; it is left alone."
        )
    if target.is_dir():
        raise IsADirectoryError(f"{target} is a folder. Give the name of a file to write.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {target}: there is no folder {target.parent}.")
    if not os.access(target if target.exists() else target.parent, os.W_OK):
        raise PermissionError(f"Cannot write {target}: permission denied.")


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete."""
    path = local_path(path)
    if os.path.exists(path) and not os.path.isfile(path):  # A pipe or a device must stay one.
        with open(path, "wb") as file:
            yield file
        return
    target = Path(path).resolve()
    partial = target.with_name(f".{os.urandom(6).hex()}.partial")
    try:
        with open(partial, "xb") as file:
            yield file
        os.replace(partial, target)
    finally:
        partial.unlink(missing_ok=True)


def write_npz(path: str | os.PathLike[str], arrays: Iterable[tuple[str, Array]]) -> None:
    """Like `np.savez`, but for any names, under exactly this path, and never with pickles."""
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays:
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                plain = array.astype(bytes) if array.dtype == object else array
                np.save(member, plain, allow_pickle=False)
