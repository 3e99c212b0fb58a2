"""`tf.gfile`: the functions of `tf.io.gfile`, under their older names and keywords."""

from __future__ import annotations

from collections.abc import Iterator

from slimlite.compat.adapters import files
from slimlite.compat.adapters.files import GFile, Path, Statistics

__all__ = [
    "Copy",
    "DeleteRecursively",
    "Exists",
    "FastGFile",
    "GFile",
    "Glob",
    "IsDirectory",
    "ListDirectory",
    "MakeDirs",
    "MkDir",
    "Open",
    "Remove",
    "Rename",
    "Stat",
    "Walk",
]

FastGFile = Open = GFile


def Copy(oldpath: Path, newpath: Path, overwrite: bool = False) -> None:
    files.copy(oldpath, newpath, overwrite)


def DeleteRecursively(dirname: Path) -> None:
    files.rmtree(dirname)


def Exists(filename: Path) -> bool:
    return files.exists(filename)


def Glob(filename: Path | list[Path]) -> list[str]:
    return files.glob(filename)


def IsDirectory(dirname: Path) -> bool:
    return files.isdir(dirname)


def ListDirectory(dirname: Path) -> list[str]:
    return files.listdir(dirname)


def MakeDirs(dirname: Path) -> None:
    files.makedirs(dirname)


def MkDir(dirname: Path) -> None:
    files.mkdir(dirname)


def Remove(filename: Path) -> None:
    files.remove(filename)


def Rename(oldname: Path, newname: Path, overwrite: bool = False) -> None:
    files.rename(oldname, newname, overwrite)


def Stat(filename: Path) -> Statistics:
    return files.stat(filename)


def Walk(top: Path, in_order: bool = True) -> Iterator[tuple[str, list[str], list[str]]]:
    return files.walk(top, in_order)
