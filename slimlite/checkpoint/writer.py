"""Writing V2 checkpoints so that a crash at any moment leaves a whole one, the old or the new.

An index and its data file cannot be renamed at once. But the data file's name depends on the shard
count in the index, so renaming an index alone can switch from one data file to another:

1. The new data is written as shard 0 of 2, beside the old shard 0 of 1.
2. An index that says "2 shards" replaces the old one. The new checkpoint is now the live one.
3. Shard 0 of 1 is replaced by a hard link to the new data (or, failing that, a copy).
4. An index that says "1 shard" replaces the interim one, and shard 0 of 2 is removed.

Every state on the way is an ordinary checkpoint, which TensorFlow reads too. When no index relies
on shard 0 of 1, the data goes straight there and the index follows.
"""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import struct
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slimlite import errors, protos
from slimlite.checkpoint import crc, files, table
from slimlite.checkpoint.encoding import varint
from slimlite.checkpoint.files import PathLike, as_path
from slimlite.checkpoint.prefixes import v1_files
from slimlite.checkpoint.records import STRING, type_code
from slimlite.checkpoint.v2 import data_path, lengths_crc, shard_count

__all__ = ["remove_checkpoint", "write_checkpoint"]

_NEW_DATA, _NEW_INDEX, _INTERIM_INDEX = ".data.tmp", ".index.tmp", ".interim.tmp"
_NEW_COMPANION = ".meta.tmp"
_TEMPORARY = (_NEW_DATA, _NEW_INDEX, _INTERIM_INDEX, _NEW_COMPANION)


def write_checkpoint(
    prefix: PathLike,
    tensors: Mapping[str, ArrayLike],
    companions: Mapping[str, bytes | None] | None = None,
) -> None:
    """Write arrays as `prefix.index` and `prefix.data-00000-of-00001`, creating the folder.

    If this fails or the process is killed, the prefix holds either the checkpoint that it held
    before or the new one. The next call removes what was left over, at whatever step.

    `companions` are files such as the MetaGraph, by their endings. Each is replaced whole once the
    checkpoint is, or is removed for None.

    Raises:
        TypeError: An array has a type that checkpoints cannot hold.
        ResourceExhaustedError: The disk is full.
        PermissionDeniedError: The folder may not be written to.
    """
    prefix = as_path(prefix)
    folder = os.path.dirname(prefix)
    with files.explained("save", prefix):
        os.makedirs(folder or ".", exist_ok=True)
        with files.folder_lock(folder) as locked:
            for each in {prefix, *_interrupted(prefix, locked)}:
                _sweep(each)
            try:
                with files.create(prefix + _NEW_DATA) as file:
                    entries = [_write_tensor(file, name, tensors[name]) for name in tensors]
                _write_index(prefix + _NEW_INDEX, entries, shards=1)
                if _live_shards(prefix) == 1:
                    _switch_to_interim(prefix, entries)
                files.replace(prefix + _NEW_DATA, data_path(prefix, 0, 1))
                files.replace(prefix + _NEW_INDEX, prefix + ".index")
                for ending, contents in (companions or {}).items():
                    if contents is None:
                        files.discard(f"{prefix}.{ending}")
                        continue
                    with files.create(prefix + _NEW_COMPANION) as file:
                        file.write(contents)
                    files.replace(prefix + _NEW_COMPANION, f"{prefix}.{ending}")
            finally:
                with contextlib.suppress(OSError):
                    _sweep(prefix)


def remove_checkpoint(
    checkpoint_prefix: PathLike, checkpoint_format_version: int = 2, meta_graph_suffix: str = "meta"
) -> None:
    """Remove the files of the checkpoint at exactly this prefix, if there are any.

    Where both formats share the prefix, only the files of `checkpoint_format_version` go.
    """
    prefix = as_path(checkpoint_prefix)
    with files.explained("remove", prefix), files.folder_lock(os.path.dirname(prefix)):
        if checkpoint_format_version == 1 or not os.path.lexists(prefix + ".index"):
            doomed = list(filter(table.is_table, v1_files(prefix)))
        else:
            # A crash now leaves no index without its data, and the next save clears the rest away.
            os.replace(prefix + ".index", prefix + _NEW_INDEX)
            doomed = []
        if not os.path.lexists(prefix + ".index"):
            doomed += [f"{prefix}.{meta_graph_suffix}", *_data_files(prefix)]
        for path in doomed:
            files.discard(path)
        _sweep(prefix)


def _switch_to_interim(prefix: str, entries: list[tuple[bytes, bytes]]) -> None:
    """Make the new data live under another name, leaving a twin of it to take the usual one."""
    interim = data_path(prefix, 0, 2)
    _write_index(prefix + _INTERIM_INDEX, entries, shards=2)
    files.replace(prefix + _NEW_DATA, interim)
    files.replace(prefix + _INTERIM_INDEX, prefix + ".index")
    try:
        os.link(interim, prefix + _NEW_DATA)
    except OSError:
        files.discard(data_path(prefix, 0, 1))  # Nothing needs it now, and the copy needs room.
        with open(interim, "rb") as source, files.create(prefix + _NEW_DATA) as copy:
            shutil.copyfileobj(source, copy)


def _live_shards(prefix: str) -> int | None:
    try:
        return shard_count(prefix)
    except (errors.NotFoundError, errors.DataLossError):
        return None


def _data_files(prefix: str) -> dict[str, int]:
    """Return the data files at a prefix, each with the shard count in its name."""
    folder, stem = os.path.split(prefix)
    if not os.path.isdir(folder or "."):
        return {}
    pattern = re.compile(re.escape(stem) + r"\.data-\d{5}-of-(\d{5})")
    matches = filter(None, map(pattern.fullmatch, os.listdir(folder or ".")))
    return {os.path.join(folder, match[0]): int(match[1]) for match in matches}


def _interrupted(prefix: str, locked: bool) -> set[str]:
    """Return the prefixes of this series at which a save or a removal was cut short.

    They differ from `prefix` in their numbers. Without a lock, `model0` and `model1` may be two
    saves under way, so only the step may differ.
    """
    folder, stem = os.path.split(prefix)
    numbers = re.compile(r"-?\d+" if locked else r"-\d+$")
    names, found = set(os.listdir(folder or ".")), set()
    for name in names:
        for suffix in (*_TEMPORARY, data_path("", 0, 2)):
            other = name.removesuffix(suffix)
            if other != name and (suffix.endswith(".tmp") or data_path(other, 0, 1) in names):
                found.add(other)
    series = numbers.sub("", stem)
    return {os.path.join(folder, other) for other in found if numbers.sub("", other) == series}


def _sweep(prefix: str) -> None:
    """Remove temporary files, and data files that a sound index does not speak of."""
    left = [end for end in (".index", _NEW_INDEX, _NEW_DATA) if os.path.lexists(prefix + end)]
    if left == [_NEW_INDEX]:  # The data has its name, and its index never got or has lost its own.
        for path in (*_data_files(prefix), f"{prefix}.meta"):
            files.discard(path)
    for suffix in _TEMPORARY:
        files.discard(prefix + suffix)
    live = _live_shards(prefix)
    for path, count in _data_files(prefix).items():
        if live is not None and count != live:
            files.discard(path)


def _write_index(path: str, entries: list[tuple[bytes, bytes]], shards: int) -> None:
    header = protos.BundleHeaderProto(num_shards=shards, version={"producer": 1})
    with files.create(path) as file:
        file.write(table.build([(b"", header.SerializeToString()), *entries]))


def _write_tensor(file: BinaryIO, name: str, value: ArrayLike) -> tuple[bytes, bytes]:
    """Append an array to the data file, and return its key and value in the index."""
    if not isinstance(name, str) or not name or name.startswith("\0"):
        raise ValueError(f"An entry's name must be a non-empty string of text, not {name!r}.")
    # NumPy's own bytes type would drop trailing zeros.
    array = np.asarray(value, object if isinstance(value, bytes) else None)
    code = type_code(array.dtype)
    if code is None:
        raise TypeError(f"{name!r} has the type {array.dtype}, which a checkpoint cannot hold.")
    offset = file.tell()
    checksum = _write_strings(file, name, array) if code == STRING else _write_numbers(file, array)
    entry = protos.BundleEntryProto(
        dtype=code,
        shape={"dim": [{"size": size} for size in array.shape]},
        offset=offset,
        size=file.tell() - offset,
        crc32c=crc.mask(checksum),
    )
    return name.encode(errors="surrogateescape"), entry.SerializeToString()


def _write_numbers(file: BinaryIO, array: NDArray[Any]) -> int:
    data = np.ascontiguousarray(array, array.dtype.newbyteorder("<")).reshape(-1).view(np.uint8)
    checksum = 0
    # Each chunk is copied, so that it matches its checksum even while a thread trains the array.
    for start in range(0, data.size, 1 << 20):
        chunk = data[start : start + (1 << 20)].tobytes()
        checksum = crc.extend(checksum, chunk)
        file.write(chunk)
    return checksum


def _write_strings(file: BinaryIO, name: str, array: NDArray[Any]) -> int:
    strings = [item.encode() if isinstance(item, str) else item for item in array.ravel().tolist()]
    for item in strings:
        if not isinstance(item, bytes):
            raise TypeError(f"{name!r} holds a {type(item).__name__}, not numbers or strings.")
    lengths = [len(item) for item in strings]
    checksum = lengths_crc(lengths)
    rest = b"".join([struct.pack("<I", crc.mask(checksum)), *strings])
    file.write(b"".join(map(varint, lengths)))
    file.write(rest)
    return crc.extend(checksum, rest)
