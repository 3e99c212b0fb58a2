"""What a path that a user gives means. Every function that takes one passes it through here."""

from __future__ import annotations

import fnmatch
import glob
import os
import re
from typing import TypeAlias

from slimlite.errors import UnimplementedError

__all__ = ["PathLike", "local_path", "matching_paths"]

PathLike: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]

# pathlib and normpath turn "gs://bucket" into "gs:/bucket", so the common schemes need one slash.
# A single letter is a Windows drive.
_SCHEME = re.compile(
    r"([a-z][a-z0-9+.-]+)://|(file|gs|s3a?|hdfs|viewfs|az|https?|ftp):(?=/)", re.IGNORECASE
)


def local_path(path: PathLike) -> str:
    """The name of a local file or folder, as a string.

    As in TensorFlow, what follows `file://` is taken literally, without percent-decoding.

    >>> local_path("file:///data/run"), local_path(b"run/model.ckpt")
    ('/data/run', 'run/model.ckpt')

    Raises:
        UnimplementedError: If it has any other scheme, such as `gs://` or `https://`.
    """
    name = os.fsdecode(path)
    match = _SCHEME.match(name)
    if match is None:
        return name
    scheme = match[1] or match[2]
    if scheme.lower() != "file":
        raise UnimplementedError(
            f"slimlite reads and writes only local files, so it cannot use {scheme}:// in {name}. "
            "Work in a local folder and copy the files, or mount the storage as a folder."
        )
    return re.sub(r"^localhost(?=/)", "", name[match.end() :])


def matching_paths(pattern: PathLike) -> list[str]:
    """The paths that match one of TensorFlow's patterns, in order.

    These are a shell's, but `*` matches a leading dot too, `[^a]` negates and a backslash escapes.
    """
    text = local_path(pattern)
    if not text:
        return []
    special = re.search(r"[*?\[\\]" if os.sep == "/" else r"[*?\[]", text)
    folder = os.path.dirname(text[: special.start()] if special else text)
    paths = [folder or os.curdir]
    for part in filter(None, text[len(folder) :].replace(os.sep, "/").split("/")):
        part = re.sub(
            r"\\(.)|\[\^", lambda found: glob.escape(found[1]) if found[1] else "[!", part
        )
        paths = [os.path.join(path, name) for path in paths for name in _matching_names(path, part)]
    return sorted(paths)


def _matching_names(folder: str, pattern: str) -> list[str]:
    if glob.escape(pattern) == pattern:
        return [pattern] if os.path.lexists(os.path.join(folder, pattern)) else []
    try:
        return fnmatch.filter(os.listdir(folder), pattern)
    except OSError:
        return []
