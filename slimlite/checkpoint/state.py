"""Which checkpoint a path or a folder means, and recording the latest one."""

from __future__ import annotations

import dataclasses
import os
import re
import unicodedata
import warnings
from collections.abc import Iterable

from slimlite import errors
from slimlite.checkpoint import files, statefile, table
from slimlite.checkpoint.files import PathLike, as_path
from slimlite.checkpoint.prefixes import describe_folder, is_prefix, prefix_of, prefixes_in

__all__ = [
    "CheckpointState",
    "checkpoint_exists",
    "get_checkpoint_state",
    "latest_checkpoint",
    "resolve",
    "update_checkpoint_state",
]

_STATE_NAME = "checkpoint"
_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:[/\\]|\w+://")


@dataclasses.dataclass
class CheckpointState:
    """The prefixes that a state file names: the latest, and all that are kept, oldest first."""

    model_checkpoint_path: str
    all_model_checkpoint_paths: list[str] = dataclasses.field(default_factory=list)


def resolve(path: PathLike) -> str:
    """Return the prefix (or V1 file) of the checkpoint that `path` means.

    Args:
        path: A prefix, any file of a checkpoint, a state file, or a folder. A folder means the
            checkpoint that its state file names or, if it has none, the only one in it.

    Raises:
        NotFoundError: There is no such checkpoint. The message lists those that are there.
        DataLossError: The state file cannot be understood.
    """
    path = as_path(path)
    if not path:
        raise errors.NotFoundError("The checkpoint path is an empty string.")
    if os.path.isdir(path) and not os.path.isfile(path + ".index"):
        return _resolve_folder(path)
    prefix = prefix_of(path)
    if prefix is None:
        what = f"There is no checkpoint at {path}."
        stem, extension = os.path.splitext(path)
        if os.path.isfile(path + ".data-00000-of-00001"):
            what = f"The checkpoint {path} lacks its .index file."
        elif os.path.isfile(path):
            what = f"{path} is not a checkpoint without {stem}.index, which is missing."
        elif extension == ".data":
            what += " Give the prefix, without .data."
        raise errors.NotFoundError(f"{what} {describe_folder(os.path.dirname(path))}")
    if prefix == path and not os.path.isfile(path + ".index") and _is_state_file(path):
        return _resolve_state(path)
    return prefix


def _is_state_file(path: str) -> bool:
    if not os.path.isfile(path) or table.is_table(path):
        return False
    return os.path.basename(path) == _STATE_NAME or statefile.is_state_file(path)


def _resolve_folder(folder: str) -> str:
    if _is_state_file(state_path := os.path.join(folder, _STATE_NAME)):
        return _resolve_state(state_path)
    names = prefixes_in(folder)
    if len(names) == 1:
        return os.path.join(folder, names[0])
    if not names and is_prefix(saved_model := os.path.join(folder, "variables", "variables")):
        return saved_model
    raise errors.NotFoundError(
        f"{folder} has no `checkpoint` state file to say which checkpoint is meant. "
        f"{describe_folder(folder)}"
    )


def _resolve_state(path: str) -> str:
    folder = os.path.dirname(path)
    try:
        prefix = _load_state(path).model_checkpoint_path
    except errors.DataLossError as error:
        raise errors.DataLossError(f"{error} {describe_folder(folder)}") from None
    if not is_prefix(prefix):
        raise errors.NotFoundError(_missing_step(path, prefix))
    return prefix


def _missing_step(path: str, prefix: str) -> str:
    return f"{path} names {prefix}, which is not there. {describe_folder(os.path.dirname(path))}"


def _load_state(path: str) -> CheckpointState:
    folder = os.path.dirname(path)
    recorded, history = statefile.read_state(path)
    recorded, *history = (_respell(folder, entry) for entry in [recorded, *history])
    latest = _locate_latest(folder, recorded)
    return CheckpointState(
        prefix_of(latest) or latest,
        [_locate_earlier(folder, entry, recorded, latest) for entry in history],
    )


def _respell(folder: str, written: str) -> str:
    """Return the spelling of a path that the files have, or else the likeliest one."""
    readings = [_spellings(each) for each in statefile.readings(written)]
    spellings = [text for each in readings for text in each]
    if len(spellings) > 1:
        for text in spellings:
            if any(is_prefix(os.path.join(folder, name)) for name in (text, _parts(text)[-1])):
                return text
    return readings[-1][0]


def _spellings(name: str) -> list[str]:
    """macOS decomposes accents, Windows has one byte for each, and a locale may not have them."""
    if name.isascii():
        return [name]
    texts = [name, name.encode(errors="surrogateescape").decode("cp1252", "replace")]
    texts += [unicodedata.normalize(form, text) for text in texts for form in ("NFC", "NFD")]
    if os.name == "posix":
        return [os.fsdecode(text.encode(errors="surrogateescape")) for text in texts]
    return texts


def _parts(recorded: str) -> list[str]:
    return re.split(r"[/\\]+", recorded.lstrip("/\\"))


def _as_recorded(folder: str, recorded: str) -> str:
    # Saving to "folder/" makes "folder/.index", which TensorFlow records as ".".
    path = os.path.join(folder, "" if recorded in (".", "./") else recorded)
    if "\\" in recorded and not is_prefix(path):
        return os.path.join(folder, recorded.replace("\\", "/"))
    return path


def _is_within(path: str, folder: str) -> bool:
    parent = os.path.join(os.path.realpath(os.path.dirname(path)), "")
    return parent.startswith(os.path.join(os.path.realpath(folder), ""))


def _locate_latest(folder: str, recorded: str) -> str:
    """Find a recorded checkpoint, given that its folder may have been moved or copied since."""
    direct = _as_recorded(folder, recorded)
    absolute = _ABSOLUTE.match(recorded)
    exists = prefix_of(direct) is not None
    if exists and (not absolute or _is_within(direct, folder)):
        return direct
    parts = _parts(recorded)
    # A step missing from a subfolder ("best/", "0151/") must not be taken for a namesake here.
    subfolder = parts[0] if len(parts) == 2 and not absolute else "."
    if subfolder.strip(".") and (subfolder.isdigit() or os.path.isdir(os.path.dirname(direct))):
        return direct
    for start in reversed(range(len(parts))):
        nearby = os.path.join(folder, *parts[start:])
        if prefix_of(nearby) is not None:
            return nearby
    # A state file that stands alone points elsewhere on purpose. One among checkpoints is a copy.
    if not absolute or (exists and not prefixes_in(folder)):
        return direct
    return os.path.join(folder, parts[-1])


def _locate_earlier(folder: str, recorded: str, recorded_latest: str, latest: str) -> str:
    """Move an entry as the latest moved. It never becomes the latest, as old ones get deleted."""
    if recorded == recorded_latest:
        return prefix_of(latest) or latest
    direct = _as_recorded(folder, recorded)
    parts, origin = _parts(recorded), _parts(recorded_latest)[:-1]
    if origin and parts[: len(origin)] == origin:
        if latest != _as_recorded(folder, recorded_latest):
            return os.path.join(os.path.dirname(latest), *parts[len(origin) :])
        return direct
    beside = os.path.join(folder, parts[-1])
    moved = _ABSOLUTE.match(recorded) and not (is_prefix(direct) and _is_within(direct, folder))
    return beside if moved and beside != latest and is_prefix(beside) else direct


def _state_path(folder: PathLike, latest_filename: PathLike | None) -> str:
    name = _STATE_NAME if latest_filename is None else as_path(latest_filename)
    return os.path.join(as_path(folder), name)


def get_checkpoint_state(
    checkpoint_dir: PathLike, latest_filename: PathLike | None = None
) -> CheckpointState | None:
    """Return what a folder's state file says, or None if it has none.

    Paths recorded on Windows, or before the folder was moved or copied, become paths in the folder.

    Raises:
        DataLossError: The state file cannot be understood.
    """
    path = _state_path(checkpoint_dir, latest_filename)
    return _load_state(path) if os.path.isfile(path) and not table.is_table(path) else None


def latest_checkpoint(
    checkpoint_dir: PathLike, latest_filename: PathLike | None = None
) -> str | None:
    """Return the prefix that a folder's state file names, or None if either is missing.

    Raises:
        DataLossError: The state file cannot be understood.
    """
    state = get_checkpoint_state(checkpoint_dir, latest_filename)
    if state is None:
        return None
    if is_prefix(state.model_checkpoint_path):
        return state.model_checkpoint_path
    path = _state_path(checkpoint_dir, latest_filename)
    warnings.warn(_missing_step(path, state.model_checkpoint_path), stacklevel=2)
    return None


def checkpoint_exists(checkpoint_prefix: PathLike) -> bool:
    """Tell whether a path leads to a checkpoint, without verifying it."""
    try:
        resolve(checkpoint_prefix)
    except (errors.NotFoundError, errors.DataLossError):
        return False
    return True


def update_checkpoint_state(
    save_dir: PathLike,
    model_checkpoint_path: PathLike,
    all_model_checkpoint_paths: Iterable[PathLike] | None = None,
    latest_filename: PathLike | None = None,
    all_model_checkpoint_timestamps: None = None,
    last_preserved_timestamp: None = None,
) -> None:
    """Replace a folder's state file atomically, with paths relative to the folder.

    Args:
        save_dir: The folder, which is created if need be.
        model_checkpoint_path: The prefix of the latest checkpoint.
        all_model_checkpoint_paths: The prefixes that are kept, oldest first. The latest goes last.
        latest_filename: The state file's name, if not `checkpoint`.
        all_model_checkpoint_timestamps: Must be None, as must `last_preserved_timestamp`.
    """
    if all_model_checkpoint_timestamps or last_preserved_timestamp:
        raise errors.UnimplementedError(
            "slimlite takes times from the files, so all_model_checkpoint_timestamps and "
            "last_preserved_timestamp must be None."
        )
    if isinstance(all_model_checkpoint_paths, str | bytes | os.PathLike):
        raise TypeError(
            f"all_model_checkpoint_paths must be a list of paths: {all_model_checkpoint_paths!r}"
        )
    path = _state_path(save_dir, latest_filename)
    folder = os.path.dirname(path)
    latest = _relative(as_path(model_checkpoint_path), folder)
    if latest == os.path.basename(path) or table.is_table(path):
        raise ValueError(
            f"{path} cannot be both a checkpoint and the state file. Save under another name, "
            "or give another latest_filename."
        )
    history = [_relative(as_path(entry), folder) for entry in all_model_checkpoint_paths or ()]
    history = [entry for entry in history if entry != latest] + [latest]
    with files.explained("write", path):
        os.makedirs(folder or ".", exist_ok=True)
        with files.folder_lock(folder):
            try:
                with files.create(path + ".tmp") as file:
                    file.write(statefile.format_state(latest, history))
                files.replace(path + ".tmp", path)
            finally:
                files.discard(path + ".tmp")


def _relative(prefix: str, folder: str) -> str:
    """Return a prefix as seen from `folder`. One that is so already is left alone."""
    parent, name = os.path.split(prefix)
    if not os.path.isabs(prefix) and not _is_within(prefix, folder):
        in_folder = is_prefix(os.path.join(folder, prefix))
        if in_folder or (os.path.isabs(folder) and not is_prefix(prefix)):
            return prefix.replace(os.sep, "/")
    try:
        path = os.path.relpath(os.path.realpath(parent), os.path.realpath(folder))
    except ValueError:  # Windows has no relative path to another drive.
        return os.path.abspath(prefix)
    return name if name and path == os.curdir else f"{path.replace(os.sep, '/')}/{name}"
