"""Reading arrays by name from `.npz` and `.safetensors` files."""

from __future__ import annotations

import os
import zipfile
import zlib
from typing import BinaryIO

import numpy as np

from slimlite import errors
from slimlite._types import Array
from slimlite.checkpoint import files

__all__ = ["is_array_file", "read_arrays"]

_SAFETENSORS_TYPES = {
    "BOOL": "?",
    "C64": "<c8",
    **{f"F{bits}": f"<f{bits // 8}" for bits in (16, 32, 64)},
    **{f"{kind}{bits}": f"<{kind.lower()}{bits // 8}" for kind in "IU" for bits in (8, 16, 32, 64)},
}


def is_array_file(path: str) -> bool:
    """Tell whether a path names such a file, and is not the prefix of a checkpoint."""
    return path.lower().endswith((".npz", ".safetensors")) and not os.path.isfile(path + ".index")


def read_arrays(path: str) -> dict[str, Array]:
    """Return every array in a file. bfloat16 comes as float32, and nothing is unpickled.

    Raises:
        NotFoundError: There is no such file.
        DataLossError: It is damaged, or holds something other than arrays.
    """
    with files.reading(path, archive=True) as file:
        return _read_npz(file) if path.lower().endswith(".npz") else _read_safetensors(file, path)


def _read_npz(file: BinaryIO) -> dict[str, Array]:
    try:
        with np.lib.npyio.NpzFile(file) as archive:
            entries = dict(archive)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise ValueError(str(error)) from None
    return {name: value for name, value in entries.items() if isinstance(value, np.ndarray)}


def _read_safetensors(file: BinaryIO, path: str) -> dict[str, Array]:
    safetensors = errors.import_extra("safetensors", "pretrained", "Reading a .safetensors file")
    try:
        entries = safetensors.deserialize(file.read())
    except safetensors.SafetensorError as error:
        raise ValueError(str(error)) from None
    arrays = {}
    for name, entry in sorted(entries):
        kind, data = entry["dtype"], entry["data"]
        if kind == "BF16":
            flat = (np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32)
        elif kind in _SAFETENSORS_TYPES:
            flat = np.frombuffer(data, _SAFETENSORS_TYPES[kind])
        else:
            raise errors.UnimplementedError(f"{name!r} in {path} is {kind}, which NumPy lacks.")
        arrays[name] = flat.reshape(entry["shape"])
    return arrays
