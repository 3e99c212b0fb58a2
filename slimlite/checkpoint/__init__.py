"""TensorFlow's checkpoint files to `{name: ndarray}` and back, knowing nothing of graphs."""

from slimlite.checkpoint.reader import (
    CheckpointReader,
    list_variables,
    load_checkpoint,
    load_variable,
)
from slimlite.checkpoint.state import (
    CheckpointState,
    checkpoint_exists,
    get_checkpoint_state,
    latest_checkpoint,
    resolve,
    update_checkpoint_state,
)
from slimlite.checkpoint.writer import remove_checkpoint, write_checkpoint

__all__ = [
    "CheckpointReader",
    "CheckpointState",
    "checkpoint_exists",
    "get_checkpoint_state",
    "latest_checkpoint",
    "list_variables",
    "load_checkpoint",
    "load_variable",
    "remove_checkpoint",
    "resolve",
    "update_checkpoint_state",
    "write_checkpoint",
]
