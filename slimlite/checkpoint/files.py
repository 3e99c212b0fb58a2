"""Opening and replacing files, with failures turned into errors that name the file."""

from __future__ import annotations

import contextlib
import errno
import os
import sys
import uuid
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from slimlite import errors
from slimlite._paths import PathLike, local_path

__all__ = [
    "PathLike",
    "as_path",
    "create",
    "discard",
    "explained",
    "folder_lock",
    "identity",
    "read_array",
    "reading",
    "replace",
    "replacing",
]

_ERRORS = {
    errno.ENOENT: errors.NotFoundError,
    errno.EACCES: errors.PermissionDeniedError,
    errno.EPERM: errors.PermissionDeniedError,
    errno.EROFS: errors.PermissionDeniedError,
    errno.ENOSPC: errors.ResourceExhaustedError,
    errno.EDQUOT: errors.ResourceExhaustedError,
    errno.EFBIG: errors.ResourceExhaustedError,
    errno.EEXIST: errors.FailedPreconditionError,
    errno.EISDIR: errors.FailedPreconditionError,
    errno.ENOTDIR: errors.FailedPreconditionError,
}
_IMPOSTORS = {
    (b"version https://git-lfs",): "a Git LFS pointer, not the data: run `git lfs pull`",
    (b"<!doctype html", b"<html", b"<head", b"<?xml"): (
        "an HTML page or a server's reply, not the data: download it again from a direct link"
    ),
    (b"\x1f\x8b\x08", b"pk\x03\x04"): "an archive: if it holds a checkpoint, unpack it first",
    (b"\x89hdf",): "an HDF5 (Keras) file, not a TensorFlow checkpoint",
    (b"\x93numpy",): "a NumPy file, not a TensorFlow checkpoint",
}


def as_path(path: PathLike) -> str:
    """Return the local path of a checkpoint."""
    if path is None:
        raise ValueError(
            "The checkpoint path is None. latest_checkpoint returns None for a folder with no "
            "usable `checkpoint` state file: pass the folder itself to see what it holds."
        )
    return local_path(path)


@contextlib.contextmanager
def explained(action: str, path: str) -> Iterator[None]:
    """Turn the operating system's errors into those that TensorFlow programs catch."""
    try:
        yield
    except OSError as error:
        kind = _ERRORS.get(error.errno or 0, errors.UnknownError)
        culprit = f" ({error.filename})" if error.filename not in (None, path) else ""
        raise kind(f"Cannot {action} {path}: {error.strerror or error}{culprit}.") from error


@contextlib.contextmanager
def reading(path: str, archive: bool = False) -> Iterator[BinaryIO]:
    """Open a file for a parser, whose ValueError becomes a DataLossError naming the file.

    `archive` says that the file is meant to be one, so that being one is not what is wrong.
    """
    with explained("read", path), open(path, "rb") as file:
        try:
            yield file
        except ValueError as error:
            file.seek(0)
            raise errors.DataLossError(
                _diagnose(path, file.read(256), str(error), archive)
            ) from None


def _diagnose(path: str, head: bytes, problem: str, archive: bool) -> str:
    if not head:
        return f"{path} is empty. Copy or download it again."
    head = head.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    for openings, description in _IMPOSTORS.items():
        if head.startswith(openings) and not (archive and head.startswith(b"pk")):
            return f"{path} is {description}."
    return f"{path} is damaged: {problem.rstrip('.')}."


def read_array(file: BinaryIO, size: int) -> NDArray[np.uint8]:
    """Read `size` bytes, which the caller knows the file to hold, straight into a new array."""
    data = np.empty(size, np.uint8)
    source: Any = file
    if source.readinto(data) != size:
        raise ValueError("it ends too soon")
    return data


def identity(path: str) -> tuple[int, int] | None:
    """Return something that changes when the file is rewritten or removed."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def discard(path: str) -> None:
    """Remove a file, if it is there."""
    with contextlib.suppress(FileNotFoundError):
        os.remove(path)


@contextlib.contextmanager
def create(path: str) -> Iterator[BinaryIO]:
    """Write a new file, which is on the disk once the block ends."""
    discard(path)  # A leftover may be a hard link to live data, so it is never truncated.
    with open(path, "xb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def replace(source: str, target: str) -> None:
    """Rename atomically, and so that a power cut cannot put a later rename before this one."""
    os.replace(source, target)
    # Windows and some network file systems cannot sync a folder.
    with contextlib.suppress(OSError), _opened_folder(os.path.dirname(target)) as descriptor:
        os.fsync(descriptor)


@contextlib.contextmanager
def folder_lock(folder: str) -> Iterator[bool]:
    """Make writers to one folder take turns, and tell whether the file system can do that."""
    locked = False
    with contextlib.ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            with contextlib.suppress(OSError):
                descriptor = stack.enter_context(_opened_folder(folder))
                fcntl.flock(descriptor, fcntl.LOCK_EX)
                # Closing is not enough: a child forked meanwhile would keep the lock.
                stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
                locked = True
        yield locked


@contextlib.contextmanager
def _opened_folder(folder: str) -> Iterator[int]:
    descriptor = os.open(folder or ".", os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """Write a file that appears at `path` only once the block has ended well."""
    temporary = f"{path}.{uuid.uuid4().hex[:8]}.partial"
    with explained("write", path):
        try:
            os.makedirs(os.path.dirname(path) or os.curdir, exist_ok=True)
            with create(temporary) as file:
                yield file
            replace(temporary, path)
        finally:
            with contextlib.suppress(OSError):
                os.remove(temporary)
