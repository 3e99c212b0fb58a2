"""Running a model over more examples than fit in memory, a batch at a time."""

from __future__ import annotations

import contextlib
import importlib.util
import operator
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np

from slimlite._paths import local_path
from slimlite._types import Array
from slimlite.checkpoint.files import replacing
from slimlite.errors import import_extra
from slimlite.graph import nest
from slimlite.graph.sizes import show
from slimlite.parallel.batches import Batched, checked_results, labelled, release
from slimlite.parallel.cluster import Blocks

__all__ = ["map_batches"]

Write = Callable[[int, Array], None]


def map_batches(
    model: Callable[..., Any],
    outline: Callable[[Sequence[Array]], Any],
    inputs: Sequence[Any],
    batch_size: int,
    out: Any,
    progress: bool | None,
) -> Any:
    """`Model.map`. `outline(batch)` gives a result of the right shapes, perhaps without running."""
    if not hasattr(batch_size, "__index__") or operator.index(batch_size) < 1:
        raise ValueError(f"batch_size must be a positive whole number, not {batch_size!r}.")
    # An xarray has Dask's methods whatever it holds, so take what it holds.
    inputs = [x.data if hasattr(x, "dims") and hasattr(x, "data") else x for x in inputs]
    total = _count(inputs)
    sample = min(batch_size, total) or 1
    blanks = [np.broadcast_to(np.zeros((), x.dtype), (sample, *x.shape[1:])) for x in inputs]
    structure = outline(blanks)
    rows = [
        np.empty((0, *each.shape[1:]), each.dtype) for each in checked_results(structure, sample)
    ]
    batched = Batched(model, batch_size, rows)

    def packed(arrays: Sequence[Any]) -> Any:
        rest = iter(arrays)
        return nest.map_structure(lambda x: None if x is None else next(rest), structure)

    if any(hasattr(each, "__dask_graph__") for each in inputs):
        blocks = Blocks(batched, inputs)
        if out is None and progress:
            raise ValueError(
                "progress has nothing to show for lazy Dask arrays. Pass out= to compute them "
                "now, or use Dask's own progress bar when you do."
            )
        if out is None:
            return packed(blocks.arrays())
        pieces = blocks.computed()
    else:
        pieces = batched.batches(inputs)

    with contextlib.ExitStack() as stack:
        stack.callback(pieces.close)
        advance = stack.enter_context(_progress(total, progress))
        if isinstance(out, str | os.PathLike):
            paths = _paths(local_path(out), structure)
            opened = (stack.enter_context(replacing(path)) for path in paths)
            writers = [_file_writer(file, row, total) for file, row in zip(opened, rows)]
        else:
            arrays = _targets(out, structure, rows, total)
            writers = [_array_writer(each) for each in arrays]
        for start, results in pieces:
            for write, result in zip(writers, results):
                write(start, result)
            advance(len(results[0]))
    if isinstance(out, str | os.PathLike):
        return packed([np.load(path, mmap_mode="r") for path in paths])
    for each in arrays:
        if isinstance(each, np.memmap):
            each.flush()
    return packed(arrays)


def _count(inputs: Sequence[Any]) -> int:
    shapes = [tuple(each.shape) for each in inputs]
    if any(size != size for shape in shapes for size in shape):  # Dask has NaN for an open size.
        raise ValueError("The Dask array's shape is not known. Call its compute_chunk_sizes().")
    if not all(shapes) or len({shape[0] for shape in shapes}) > 1:
        raise ValueError(
            "map needs the same number of examples along axis 0 of every input, but their shapes "
            f"are {', '.join(map(show, shapes))}. Give the function its other arguments with "
            "functools.partial."
        )
    return int(shapes[0][0])


def _paths(out: str, structure: Any) -> list[str]:
    """The file for each result."""
    labels = [label or "output" for label, _ in labelled(structure)]
    if out.endswith(".npy") and len(labels) == 1:
        return [out]
    if out.endswith((".npy", ".npz")) or os.path.isfile(out):
        raise ValueError(
            f"out cannot be {out!r}: give a folder, or a .npy file if there is one output. The "
            f"model has {len(labels)}."
        )
    names = [re.sub(r"[^\w.-]", "_", label) for label in labels]
    if len({name.casefold() for name in names}) < len(names):
        names = [f"{place}_{name}" for place, name in enumerate(names)]
    return [os.path.join(out, f"{name}.npy") for name in names]


def _file_writer(file: BinaryIO, row: Array, total: int) -> Write:
    """Writes a `.npy` file directly: pages of a memmap would count as this process's memory."""
    if row.dtype.hasobject:
        raise ValueError("Strings cannot be written to out. Leave them out of the result.")
    header = {"descr": row.dtype.str, "fortran_order": False, "shape": (total, *row.shape[1:])}
    np.lib.format.write_array_header_1_0(file, header)
    first = file.tell()

    def write(start: int, result: Array) -> None:
        file.seek(first + start * (result.nbytes // len(result)))
        file.write(np.ascontiguousarray(result).data)

    return write


def _targets(out: Any, structure: Any, rows: Sequence[Array], total: int) -> list[Any]:
    """The array for each result: a new one, or the caller's once it is known to fit."""
    if out is None:
        return [np.empty((total, *row.shape[1:]), row.dtype) for row in rows]
    given, labels = dict(labelled(out)), [label for label, _ in labelled(structure)]
    if given.keys() != set(labels):
        wanted = "one array" if labels == [""] else f"an array for each of {labels}"
        raise ValueError(f"out must be a path, or match the model's result: {wanted}.")
    for label, row in zip(labels, rows):
        target, shape = given[label], (total, *row.shape[1:])
        name = f"out[{label!r}]" if label else "out"
        if getattr(target, "shape", None) != shape or not np.can_cast(
            row.dtype, target.dtype, "same_kind"
        ):
            found = f"{getattr(target, 'dtype', type(target).__name__)}{show(np.shape(target))}"
            raise ValueError(f"{name} must hold {row.dtype}{show(shape)}, but is {found}.")
        if isinstance(target, np.ndarray) and not target.flags.writeable:
            raise ValueError(f"{name} is read-only. Open a memmap with mode 'w+' or 'r+'.")
    return [given[label] for label in labels]


def _array_writer(array: Any) -> Write:
    def write(start: int, result: Array) -> None:
        array[start : start + len(result)] = result
        release(array)

    return write


@contextlib.contextmanager
def _progress(total: int, wanted: bool | None) -> Iterator[Callable[[int], object]]:
    if wanted is None:
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        wanted = watched and importlib.util.find_spec("tqdm") is not None
    if not wanted:
        yield lambda count: None
        return
    tqdm = import_extra("tqdm.auto", "progress", "A progress bar").tqdm
    with tqdm(total=total, unit=" examples") as bar:
        yield bar.update
