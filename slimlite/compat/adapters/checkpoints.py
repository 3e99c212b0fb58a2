"""`tf.train`'s checkpoint reader, which gives TensorFlow's types where slim's gives NumPy's."""

from __future__ import annotations

from typing import Any

from slimlite import checkpoint
from slimlite._paths import PathLike
from slimlite.graph import DType, as_dtype

__all__ = ["CheckpointReader", "load_checkpoint", "load_variable"]


class CheckpointReader(checkpoint.CheckpointReader):
    """The entries of a checkpoint. See `slim.CheckpointReader`."""

    def get_tensor(self, name: str | bytes) -> Any:
        """An entry as an array or, if it has no axes, as a NumPy scalar or bytes."""
        value = super().get_tensor(name)
        return value if value.ndim else value[()]

    def get_variable_to_dtype_map(self) -> dict[str, DType]:  # type: ignore[override]
        """Each entry's type, sorted by name."""
        return {name: as_dtype(each) for name, each in super().get_variable_to_dtype_map().items()}


def load_checkpoint(ckpt_dir_or_file: PathLike) -> CheckpointReader:
    """A reader for a checkpoint, or for the latest one in a folder."""
    return CheckpointReader(ckpt_dir_or_file)


def load_variable(ckpt_dir_or_file: PathLike, name: str | bytes) -> Any:
    """One entry, as `CheckpointReader.get_tensor` gives it. Its name may end in `:0`."""
    value = checkpoint.load_variable(ckpt_dir_or_file, name)
    return value if value.ndim else value[()]
