"""Running a model on consecutive batches of its inputs."""

from __future__ import annotations

import contextlib
import mmap
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.graph.sizes import show

__all__ = ["Batched", "Pieces", "checked_results", "labelled", "release"]

Pieces = Generator[tuple[int, list[Array]], None, None]


class Batched:
    """Runs a model on consecutive batches, and checks that each result has a row per example.

    Attributes:
        rows: An empty array like each of the model's results.
    """

    def __init__(self, model: Callable[..., Any], size: int, rows: Sequence[Array]) -> None:
        self.model, self.size, self.rows = model, size, rows

    def batches(self, inputs: Sequence[Any]) -> Pieces:
        """The index of each batch's first example, and its results."""
        for start in range(0, inputs[0].shape[0], self.size):
            batch = [np.asarray(each[start : start + self.size]) for each in inputs]
            results = checked_results(self.model(*batch), len(batch[0]))
            for result, row in zip(results, self.rows, strict=True):
                if result.shape[1:] != row.shape[1:]:
                    raise ValueError(
                        f"The results of two batches cannot be joined: their rows have shapes "
                        f"{show(row.shape[1:])} and {show(result.shape[1:])}."
                    )
            for each in inputs:
                release(each)
            yield start, results


def checked_results(structure: Any, examples: int) -> list[Array]:
    results = []
    for label, result in labelled(structure):
        shape = getattr(result, "shape", ())
        if shape[:1] != (examples,):
            raise ValueError(
                f"map joins results along axis 0, but for a batch of {examples} the model's "
                f"{f'output {label!r}' if label else 'output'} has shape {show(shape)}. Return "
                "only tensors that have a row for each example."
            )
        results.append(result)
    return results


def release(array: Any) -> None:
    """Unmap the pages of a memmap that have been used. The file's data is not affected."""
    mapping = getattr(array, "_mmap", None)
    # In copy-on-write mode, changes exist only in those pages.
    if mapping is not None and array.mode != "c" and hasattr(mmap, "MADV_DONTNEED"):
        with contextlib.suppress(OSError):
            mapping.madvise(mmap.MADV_DONTNEED)


def labelled(structure: Any, label: str = "") -> Iterator[tuple[str, Any]]:
    """Each result, with the keys and positions that lead to it."""
    if isinstance(structure, Mapping | list | tuple):
        keys = getattr(structure, "_fields", range(len(structure)))
        for key, item in (
            structure.items() if isinstance(structure, Mapping) else zip(keys, structure)
        ):
            yield from labelled(item, f"{label}/{key}" if label else str(key))
    elif structure is not None:
        yield label, structure
