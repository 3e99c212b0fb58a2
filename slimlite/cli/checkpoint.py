"""List the names, shapes and dtypes in a checkpoint, or convert it to .npz."""

from __future__ import annotations

import argparse
import math
import sys

__all__ = ["configure", "main"]


def configure(parser: argparse.ArgumentParser) -> None:
    """Add PATH and --npz."""
    parser.add_argument("path", metavar="PATH", help="its prefix, any of its files, or its folder")
    parser.add_argument("--npz", metavar="OUT", help="also write its arrays to this file")


def main(options: argparse.Namespace) -> int:
    """Print the table of entries, and write them if asked."""
    from slimlite.checkpoint import CheckpointReader
    from slimlite.errors import UnimplementedError
    from slimlite.inspection.files import check_writable, write_npz
    from slimlite.inspection.tables import Column, Table, bytes_text, printed, shape_text

    reader = CheckpointReader(options.path)
    shapes, dtypes = reader.get_variable_to_shape_map(), reader.get_variable_to_dtype_map()
    sizes = {name: math.prod(shape) for name, shape in shapes.items()}
    arrays = {}
    if options.npz:
        check_writable(options.npz, ".npz")
        for name in shapes:
            try:
                arrays[name] = reader.get_tensor(name)
            except UnimplementedError:
                print(f"Note: {name!r} is not an array, so it is left out.", file=sys.stderr)
        write_npz(options.npz, arrays.items())

    rows = []
    for name, shape in shapes.items():
        dtype = "string" if dtypes[name].kind == "O" else str(dtypes[name])
        rows.append([name, shape_text(tuple(shape)), dtype, f"{sizes[name]:,}"])
    size = bytes_text(sum(sizes[name] * dtypes[name].itemsize for name in shapes))
    notes = [
        f"{reader.prefix} has {len(rows):,} {'entry' if len(rows) == 1 else 'entries'}, {size}."
    ]
    notes += [f"Wrote {options.npz}."] if options.npz else []
    columns = [Column("Name"), Column("Shape", True), Column("Type"), Column("Values", True)]
    print(printed([Table(columns, rows, ["Total", "", "", f"{sum(sizes.values()):,}"], "", notes)]))
    return 0
