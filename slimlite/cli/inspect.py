"""Run a model on an image or an array, and show what each layer gives."""

from __future__ import annotations

import argparse
import os
from typing import TYPE_CHECKING

import numpy as np

from slimlite._paths import local_path
from slimlite.cli import inputs, models

if TYPE_CHECKING:
    from slimlite._types import Array

__all__ = ["configure", "main"]

_MOST_LISTED = 10
_MOST_RANKED = 5


def configure(parser: argparse.ArgumentParser) -> None:
    """Add MODEL, the input's options and the files to write."""
    models.add_arguments(parser)
    inputs.add_arguments(parser)
    parser.add_argument(
        "--report", type=local_path, metavar="OUT.html", help="write a page with feature maps"
    )
    parser.add_argument(
        "--npz", type=local_path, metavar="OUT", help="write each layer's output, for slim.compare"
    )


def _preview(array: Array) -> str:
    """The first example's values if they are few, or the largest if they are one vector."""
    from slimlite.inspection.tables import number_text, shape_text

    values = np.squeeze(array[0] if array.ndim > 1 and len(array) else array)
    if values.ndim > 1 or not values.size or values.dtype.kind not in "biuf":
        return shape_text(array.shape)
    values = values.ravel().astype(float)
    if values.size <= _MOST_LISTED:
        return " ".join(map(number_text, values.tolist()))
    ranked = np.argsort(-values, kind="stable")[:_MOST_RANKED]
    return "largest " + ", ".join(f"[{unit}] {number_text(values[unit])}" for unit in ranked)


def main(options: argparse.Namespace) -> int:
    """Print the statistics and the outputs, and write the files that were asked for."""
    from slimlite.cli.sources import find_model
    from slimlite.inspection import pictures
    from slimlite.inspection.files import check_writable, write_npz
    from slimlite.inspection.measures import Statistics, evaluate
    from slimlite.inspection.page import write_report

    if options.report:
        pictures.pillow()
        check_writable(options.report, ".html", ".htm")
    if options.npz:
        check_writable(options.npz, ".npz")
        if options.report and os.path.realpath(options.report) == os.path.realpath(options.npz):
            raise ValueError(f"--report and --npz would both write {options.npz}.")
    source = find_model(options.model)
    batch, account = inputs.read(options, source)
    model = models.build(options, batch.shape, source)
    models.load_weights(model, options)

    feeds = {model.inputs: batch}
    found = evaluate(model.layers, feeds)
    values = {each.entry.value: each.array for each in found}
    print(f"{account}\n\n{Statistics(found, feeds)}\n")
    for name, tensor in model.outputs.items():
        print(f"{name}: {_preview(values[tensor])}")
    if options.npz:
        write_npz(options.npz, ((each.entry.name, each.array) for each in found))
        print(f"Wrote {options.npz}.")
    if options.report:
        weights = f"are from {options.checkpoint}" if options.checkpoint else "are random"
        shown = np.flip(batch, options.layout.index("C")) if options.bgr else batch
        feeds = {model.inputs: shown}
        write_report(found, options.report, feeds, model.name, f"{account} The weights {weights}.")
        print(f"Wrote {options.report}.")
    return 0
