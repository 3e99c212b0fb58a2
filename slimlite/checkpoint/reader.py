"""Reading arrays by name from a checkpoint of either format."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slimlite import errors, protos
from slimlite.checkpoint import files
from slimlite.checkpoint.files import PathLike
from slimlite.checkpoint.prefixes import v1_files
from slimlite.checkpoint.records import TYPES
from slimlite.checkpoint.state import resolve
from slimlite.checkpoint.v1 import V1Checkpoint
from slimlite.checkpoint.v2 import V2Checkpoint

__all__ = ["CheckpointReader", "list_variables", "load_checkpoint", "load_variable"]

_OBJECT_GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"


class CheckpointReader:
    """The entries of a V1 or V2 checkpoint, read on demand. No file stays open between calls.

    Args:
        filepattern: A prefix, any file of a checkpoint, a state file, or a folder.

    Attributes:
        prefix: The prefix (or V1 file) that it led to.

    Raises:
        NotFoundError: There is no such checkpoint.
        DataLossError: Its list of entries is damaged.
    """

    def __init__(self, filepattern: PathLike) -> None:
        self.prefix = resolve(filepattern)
        # Reading comes later, perhaps from another working directory.
        where = os.path.join("" if os.path.isabs(self.prefix) else os.getcwd(), self.prefix)
        self._source: V1Checkpoint | V2Checkpoint
        if os.path.isfile(where + ".index"):
            self._source = V2Checkpoint(where)
        else:
            self._source = V1Checkpoint(where, v1_files(where) or [where])
        self._layouts = dict(sorted(self._source.layouts.items()))

    def __repr__(self) -> str:
        return f"<CheckpointReader {self.prefix!r} with {len(self._layouts)} entries>"

    def has_tensor(self, name: str | bytes) -> bool:
        """Tell whether there is an entry of this name."""
        return _as_name(name) in self._layouts

    def get_tensor(self, name: str | bytes) -> NDArray[Any]:
        """Return an entry as a new array, its checksum verified.

        Strings come as an object array of bytes, bfloat16 as float32, quantized types as integers.

        Raises:
            NotFoundError: There is no such entry, or its data file is missing.
            DataLossError: Its file is truncated or altered.
            UnimplementedError: It is not an array (an iterator's state, for example).
        """
        name = _as_name(name)
        if name not in self._layouts:
            hint = errors.suggest(name, self._layouts)
            raise errors.NotFoundError(f"Key {name} not found in checkpoint {self.prefix}.{hint}")
        layout = self._layouts[name]
        if layout.code not in TYPES:
            raise errors.UnimplementedError(
                f"{name!r} in {self.prefix} has the type {layout.type_name}, "
                "which is not an array. The other entries can be read."
            )
        try:
            return self._source.read(name)
        except (errors.DataLossError, errors.NotFoundError) as error:
            for path, identity in self._source.identities.items():
                if files.identity(path) != identity:
                    raise type(error)(
                        f"{path} was saved over or removed after it was opened. Open it again."
                    ) from error
            raise

    def get_variable_to_shape_map(self) -> dict[str, list[int]]:
        """Return each entry's shape, sorted by name."""
        return {name: list(layout.shape) for name, layout in self._layouts.items()}

    def get_variable_to_dtype_map(self) -> dict[str, np.dtype[Any]]:
        """Return the type that `get_tensor` gives for each entry, sorted by name."""
        return {name: layout.dtype for name, layout in self._layouts.items()}

    def keys_by_variable_name(self) -> dict[str, str]:
        """Return the key of each variable of an object-based checkpoint, and {} for any other.

        A name that several variables share is left out.
        """
        if not self.has_tensor(_OBJECT_GRAPH):
            return {}
        try:
            graph = protos.parse(
                protos.TrackableObjectGraph, self._source.read(_OBJECT_GRAPH).item()
            )
        except (TypeError, ValueError):
            raise errors.DataLossError(f"The object graph of {self.prefix} is damaged.") from None
        keys: dict[str, set[str]] = {}
        for node in graph.nodes:
            for each in node.attributes:
                if each.full_name and self.has_tensor(each.checkpoint_key):
                    keys.setdefault(each.full_name, set()).add(each.checkpoint_key)
        return {name: found.pop() for name, found in keys.items() if len(found) == 1}

    def debug_string(self) -> bytes:
        """Return a line like `conv/biases (DT_FLOAT) [16]` for each entry, as TensorFlow does."""
        lines = [
            f"{name} ({layout.type_name}) [{','.join(map(str, layout.shape))}]\n"
            for name, layout in self._layouts.items()
        ]
        return "".join(lines).encode(errors="surrogateescape")


def _as_name(name: str | bytes) -> str:
    if not isinstance(name, str | bytes):
        raise TypeError(
            f"An entry's name must be a string, such as variable.op.name, not {name!r}."
        )
    return name if isinstance(name, str) else name.decode(errors="surrogateescape")


def load_checkpoint(ckpt_dir_or_file: PathLike) -> CheckpointReader:
    """Return a reader for a checkpoint, or for the latest one in a folder."""
    return CheckpointReader(ckpt_dir_or_file)


def list_variables(ckpt_dir_or_file: PathLike) -> list[tuple[str, list[int]]]:
    """Return the name and shape of each entry, sorted by name."""
    return list(CheckpointReader(ckpt_dir_or_file).get_variable_to_shape_map().items())


def load_variable(ckpt_dir_or_file: PathLike, name: str | bytes) -> NDArray[Any]:
    """Return one entry. Its name may end in `:0`, as a variable's does."""
    return CheckpointReader(ckpt_dir_or_file).get_tensor(_as_name(name).removesuffix(":0"))
