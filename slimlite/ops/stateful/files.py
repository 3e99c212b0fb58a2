"""Reading, writing and listing files inside the graph."""

from __future__ import annotations

import os

import numpy as np

from slimlite._paths import local_path, matching_paths
from slimlite._types import Array
from slimlite.checkpoint.files import explained
from slimlite.graph import Operation, Spec, Tensor, TensorLike
from slimlite.graph.sizes import Sizes, with_rank
from slimlite.ops.base import Op, declare
from slimlite.ops.stateful.resources import note_origins

__all__ = ["matching_files", "read_file", "write_file"]


class _FileOp(Op):
    accepts = "O"
    stateful = True


@declare("ReadFile(filename: string) -> contents: string")
class ReadFile(_FileOp):
    def shape(self, filename: Spec) -> Sizes:
        return with_rank(filename.sizes, 0, "filename")

    def compute(self, filename: Array) -> Array:
        path = local_path(filename.item())
        with explained("read", path), open(path, "rb") as file:
            note_origins(filename.item())
            return np.array(file.read(), object)


@declare("WriteFile(filename: string, contents: string) -> ")
class WriteFile(_FileOp):
    several = True

    def output_dtype(self, *inputs: object) -> tuple[()]:
        return ()

    def shape(self, filename: Spec, contents: Spec) -> list[Sizes]:
        with_rank(filename.sizes, 0, "filename")
        with_rank(contents.sizes, 0, "contents")
        return []

    def compute(self, filename: Array, contents: Array) -> tuple[()]:
        path = local_path(filename.item())
        with explained("write", path):
            os.makedirs(os.path.dirname(path) or os.curdir, exist_ok=True)
            with open(path, "wb") as file:
                file.write(contents.item())
        return ()


@declare("MatchingFiles(pattern: string) -> filenames: string")
class MatchingFiles(_FileOp):
    def shape(self, pattern: Spec) -> Sizes:
        return (None,)

    def compute(self, pattern: Array) -> Array:
        found = [os.fsencode(path) for each in pattern.flat for path in matching_paths(each)]
        return np.array(sorted(found), object)


def read_file(filename: TensorLike, name: str | None = None) -> Tensor:
    """A file's bytes, read anew in each run."""
    return ReadFile()(filename, name=name)


def write_file(filename: TensorLike, contents: TensorLike, name: str | None = None) -> Operation:
    """An op that writes a file, having made its folder."""
    return WriteFile().build(filename, contents, name=name)


def matching_files(pattern: TensorLike, name: str | None = None) -> Tensor:
    """The sorted paths that match a pattern, or any of a vector of patterns."""
    return MatchingFiles()(pattern, name=name)
