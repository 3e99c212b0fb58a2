"""`tf.io.gfile`: local files, with TensorFlow's error types."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

from typing_extensions import Self

from slimlite import errors
from slimlite._paths import local_path, matching_paths

__all__ = [
    "GFile",
    "copy",
    "exists",
    "glob",
    "isdir",
    "listdir",
    "makedirs",
    "mkdir",
    "remove",
    "rename",
    "rmtree",
    "stat",
    "walk",
]

Path = str | bytes | os.PathLike[str]

_ERRORS = {
    FileNotFoundError: errors.NotFoundError,
    FileExistsError: errors.AlreadyExistsError,
    PermissionError: errors.PermissionDeniedError,
    IsADirectoryError: errors.FailedPreconditionError,
    NotADirectoryError: errors.FailedPreconditionError,
}


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _ERRORS.get(type(error), errors.UnknownError)(str(error)) from None


class GFile:
    """A file that is opened on first use. Text is UTF-8.

    `read` leaves line ends as they are, and reading by lines drops every carriage return.
    """

    def __init__(self, name: Path, mode: str = "r") -> None:
        if mode.replace("b", "") not in ("r", "w", "a", "r+", "w+", "a+"):
            raise errors.InvalidArgumentError(f"mode must be r, w or a, and b or +, not {mode!r}.")
        self.name, self.mode = local_path(name), mode
        self._opened: IO[Any] | None = None

    @property
    def _file(self) -> IO[Any]:
        if self._opened is None:
            text: dict[str, Any] = (
                {} if "b" in self.mode else {"encoding": "utf-8", "newline": "\n"}
            )
            with _translated():
                self._opened = open(self.name, self.mode, **text)  # noqa: SIM115
        return self._opened

    def _require(self, letters: str, use: str) -> None:
        if not set(letters) & set(self.mode):
            raise errors.PermissionDeniedError(f"{self.name} is not open for {use}.")

    def read(self, n: int = -1) -> Any:
        """The rest of the file, or at most `n` bytes or characters of it."""
        self._require("r+", "reading")
        return self._file.read(n)

    def readline(self) -> Any:
        """The next line, which is empty at the end of the file."""
        self._require("r+", "reading")
        line = self._file.readline()
        return line.replace(b"\r", b"") if "b" in self.mode else line.replace("\r", "")

    def readlines(self) -> list[Any]:
        """The rest of the lines."""
        return list(self)

    def write(self, file_content: str | bytes) -> int:
        """Write text or bytes, whatever the mode."""
        self._require("wa+", "writing")
        if isinstance(file_content, str):
            return self._file.write(file_content.encode() if "b" in self.mode else file_content)
        if "b" in self.mode:
            return self._file.write(file_content)
        self._file.flush()
        return int(self._file.buffer.write(file_content))  # type: ignore[attr-defined]

    def seek(self, offset: int | None = None, whence: int = 0, position: int | None = None) -> int:
        """Go to a byte, counted from the start (0), from here (1) or from the end (2)."""
        if (offset is None) == (position is None):
            raise TypeError("seek takes one of offset and position, which is its older name.")
        if whence not in (0, 1, 2):
            raise errors.InvalidArgumentError(f"whence must be 0, 1 or 2, not {whence!r}.")
        self._file.flush()
        origin = 0 if whence == 0 else self._file.tell() if whence == 1 else self.size()
        return self._file.seek(origin + (offset or position or 0))

    def tell(self) -> int:
        """The number of bytes before the next one to be read or written."""
        return self._file.tell()

    def seekable(self) -> bool:
        """True."""
        return True

    def flush(self) -> None:
        """Hand what was written to the operating system."""
        if self._opened is not None:
            self._opened.flush()

    def next(self) -> Any:
        """The next line."""
        return next(self)

    def size(self) -> int:
        """The number of bytes in the file."""
        return stat(self.name).length

    def close(self) -> None:
        """Close the file."""
        if self._opened is not None:
            self._opened.close()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._file, name)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if line := self.readline():
            return line
        raise StopIteration

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Statistics(NamedTuple):
    """What `stat` gives."""

    length: int
    mtime_nsec: int
    is_directory: bool


def exists(path: Path) -> bool:
    """Whether there is such a file or folder."""
    return os.path.exists(local_path(path))


def isdir(path: Path) -> bool:
    """Whether there is such a folder."""
    return os.path.isdir(local_path(path))


def glob(pattern: Path | list[Path] | tuple[Path, ...]) -> list[str]:
    """The paths that match a pattern, or any of several."""
    patterns = pattern if isinstance(pattern, list | tuple) else [pattern]
    return [path for each in patterns for path in matching_paths(each)]


@_translated()
def listdir(path: Path) -> list[str]:
    """The names in a folder."""
    return os.listdir(local_path(path))


@_translated()
def makedirs(path: Path) -> None:
    """Make a folder and its parents, unless they exist."""
    os.makedirs(local_path(path) or ".", exist_ok=True)


@_translated()
def mkdir(path: Path) -> None:
    """Make a folder, unless it exists."""
    if not isdir(path):
        os.mkdir(local_path(path))


@_translated()
def remove(path: Path) -> None:
    """Delete a file."""
    os.remove(local_path(path))


@_translated()
def rmtree(path: Path) -> None:
    """Delete a folder and all that is in it, or a file."""
    (shutil.rmtree if isdir(path) else os.remove)(local_path(path))


def _target(path: Path, overwrite: bool) -> str:
    if not overwrite and exists(path):
        raise errors.AlreadyExistsError(
            f"{local_path(path)} exists. Pass overwrite=True to replace it."
        )
    return local_path(path)


@_translated()
def copy(src: Path, dst: Path, overwrite: bool = False) -> None:
    """Copy a file."""
    shutil.copyfile(local_path(src), _target(dst, overwrite))


@_translated()
def rename(src: Path, dst: Path, overwrite: bool = False) -> None:
    """Move a file or a folder."""
    os.replace(local_path(src), _target(dst, overwrite))


@_translated()
def stat(path: Path) -> Statistics:
    """A file's size and time of change."""
    found = os.stat(local_path(path))
    return Statistics(found.st_size, found.st_mtime_ns, isdir(path))


def walk(
    top: Path, topdown: bool = True, onerror: Callable[[OSError], object] | None = None
) -> Iterator[tuple[str, list[str], list[str]]]:
    """Each folder under `top`, with the names of its folders and of its files."""
    return os.walk(local_path(top), topdown, onerror)
