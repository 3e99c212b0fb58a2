"""Which files make up a checkpoint. Names are matched literally, never as glob patterns."""

from __future__ import annotations

import os
import re

from slimlite.checkpoint import table

__all__ = [
    "describe_folder",
    "is_prefix",
    "prefix_of",
    "prefixes_in",
    "step_in",
    "steps_of",
    "v1_files",
]

_COMPANION = re.compile(r"(.*)\.(?:index|meta|data-\d{5}-of-\d{5})", re.DOTALL)
_V1_SHARD = re.compile(r"(.*)-(?:\d{5}|\?{5})-of-(\d{5})", re.DOTALL)


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder or ".")
    except (OSError, ValueError):
        return []


def v1_files(prefix: str) -> list[str]:
    """Return the files that a V1 file name or `NAME-?????-of-00002` pattern stands for."""
    if os.path.isfile(prefix):
        return [prefix]
    match = _V1_SHARD.fullmatch(prefix)
    if not match or "?????-of-" not in prefix:
        return []
    return [f"{match[1]}-{shard:05d}-of-{match[2]}" for shard in range(int(match[2]))]


def is_prefix(prefix: str) -> bool:
    """Tell whether a V2 index or a V1 file, sound or not, is at exactly this prefix."""
    return os.path.isfile(prefix + ".index") or any(map(os.path.isfile, v1_files(prefix)))


def prefix_of(path: str) -> str | None:
    """Return the prefix that `path` is, or that it names a file of."""
    if os.path.isfile(path + ".index"):
        return path
    if companion := _COMPANION.fullmatch(path):
        if os.path.isfile(companion[1] + ".index"):
            return companion[1]
        if path.endswith(".meta") or not table.is_table(path):
            return _v1_prefix(companion[1])
    return _v1_prefix(path)


def _v1_prefix(path: str) -> str | None:
    if shard := _V1_SHARD.fullmatch(path):
        pattern = f"{shard[1]}-?????-of-{shard[2]}"
        return pattern if is_prefix(pattern) else None
    if os.path.isfile(path):
        return path
    folder, name = os.path.split(path)
    shards = filter(None, map(_V1_SHARD.fullmatch, _names_in(folder)))
    counts = {shard[2] for shard in shards if shard[1] == name}
    return f"{path}-?????-of-{counts.pop()}" if len(counts) == 1 else None


def prefixes_in(folder: str) -> list[str]:
    """Return the names of the checkpoints in a folder, with step 9 before step 10."""
    found = set()
    for name in _names_in(folder):
        path = os.path.join(folder, name)
        if name.startswith("._") or not os.path.isfile(path):  # macOS adds "._" twins to archives.
            continue
        if name.endswith(".index"):
            found.add(name.removesuffix(".index"))
        elif _COMPANION.fullmatch(name) or name.endswith(".tmp"):
            continue
        # A damaged file with a checkpoint's name counts, so that reading it says what is wrong.
        elif re.search(r"\.ckpt(-\d+)?$", name) or table.is_table(path):
            shard = _V1_SHARD.fullmatch(name)
            found.add(f"{shard[1]}-?????-of-{shard[2]}" if shard else name)
    return sorted(found, key=lambda name: re.sub(r"\d+", lambda run: run[0].zfill(20), name))


def step_in(path: str, prefix: str) -> int | None:
    """Return N if `path` is `prefix-N`, however its folder is spelt."""
    rest = os.path.realpath(path).removeprefix(os.path.realpath(prefix) + "-")
    return int(rest) if rest.isdecimal() else None


def steps_of(prefix: str) -> list[str]:
    """Return the checkpoints `prefix-N` that are on the disk, in the order of their steps."""
    folder = os.path.dirname(prefix)
    paths = (os.path.join(folder, name) for name in prefixes_in(folder))
    return [path for path in paths if step_in(path, prefix) is not None]


def describe_folder(folder: str) -> str:
    """Return a sentence listing the checkpoints in a folder or, failing that, just below it."""
    shown = folder or "."
    if not os.path.isdir(shown):
        return f"The folder {shown} does not exist."
    names = prefixes_in(folder) or [
        os.path.join(child, name)
        for child in sorted(_names_in(folder))[:100]
        if len(_names_in(os.path.join(folder, child))) < 1000  # Leave data sets alone.
        for name in prefixes_in(os.path.join(folder, child))
    ]
    if not names:
        return f"The folder {shown} holds no checkpoint."
    listed = ", ".join(name or ".index" for name in names[-30:])
    earlier = f"{len(names) - 30} others, " if len(names) > 30 else ""
    return f"The checkpoints in {shown} are: {earlier}{listed}."
