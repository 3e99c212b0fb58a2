"""Run a model on an image or an array, and show what each layer gives."""

from __future__ import annotations

import argparse
import os
from collections.abc import Sequence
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
    parser.add_argument(
        "--saliency",
        nargs="?",
        const="gradcam",
        choices=["gradcam", "gradient", "guided", "integrated"],
        help="lay maps of what drives the score over the report's picture (default: gradcam)",
    )
    parser.add_argument(
        "--class",
        type=int,
        dest="unit",
        metavar="N",
        help="the class whose score --saliency explains (default: the highest)",
    )


def _preview(array: Array, classes: Sequence[str] = ()) -> str:
    """The first example's values if they are few, or the largest if they are one vector."""
    from slimlite.inspection.tables import number_text, printable, shape_text

    values = np.squeeze(array[0] if array.ndim > 1 and len(array) else array)
    if values.ndim > 1 or not values.size or values.dtype.kind not in "biuf":
        return shape_text(array.shape)
    values = values.ravel().astype(float)
    names = list(map(printable, classes)) if len(classes) == values.size else range(values.size)
    if values.size <= _MOST_LISTED and len(classes) != values.size:
        return " ".join(map(number_text, values.tolist()))
    ranked = np.argsort(-values, kind="stable")[:_MOST_RANKED]
    return "largest " + ", ".join(f"[{names[unit]}] {number_text(values[unit])}" for unit in ranked)


def _saliency(
    model: models.Built, batch: Array, result: Array, options: argparse.Namespace
) -> tuple[dict[str, Array], str]:
    """Maps for the input and the last layer of each size, and a sentence about them."""
    from slimlite.inspection import saliency
    from slimlite.ops import array, math

    name, output = next(iter(model.outputs.items()))
    axis = 1 if options.layout == "NCHW" and result.ndim == 4 else result.ndim - 1
    if axis < 1:
        raise ValueError(f"--saliency needs a score for each class, but {name} is {output.shape}.")
    others = [each for each in range(1, result.ndim) if each != axis]
    scores = result.mean(tuple(others))[0]
    unit = int(scores.argmax()) if options.unit is None else options.unit
    if not 0 <= unit < len(scores):
        raise ValueError(f"--class must be from 0 to {len(scores) - 1}, not {unit}.")
    score = array.gather(math.reduce_mean(output, others), unit, axis=1)
    sized = (
        (tensor.sizes[2:] if options.layout == "NCHW" else tensor.sizes[1:3], label)
        for label, tensor in model.layers.items()
        if tensor.sizes and len(tensor.sizes) == 4 and tensor.op.id < output.op.id
    )
    last = {label: model.layers[label] for size, label in dict(sized).items() if size != (1, 1)}
    maps = saliency(
        score, {"images": model.inputs, **last}, {model.inputs: batch}, options.saliency
    )
    return maps, f" The {options.saliency} maps are for class {unit} of {name}."


def main(options: argparse.Namespace) -> int:
    """Print the statistics and the outputs, and write the files that were asked for."""
    from slimlite.inspection import pictures
    from slimlite.inspection.files import check_writable, write_npz
    from slimlite.inspection.measures import Statistics, evaluate
    from slimlite.inspection.page import write_report

    if options.saliency and not options.report:
        raise ValueError("--saliency draws in the report, so give --report OUT.html too.")
    if options.unit is not None and not options.saliency:
        raise ValueError("--class chooses what --saliency explains, so give that too.")
    if options.report:
        pictures.pillow()
        check_writable(options.report, ".html", ".htm")
    if options.npz:
        check_writable(options.npz, ".npz")
        if options.report and os.path.realpath(options.report) == os.path.realpath(options.npz):
            raise ValueError(f"--report and --npz would both write {options.npz}.")
    source = models.source_of(options)
    batch, account = inputs.read(options, source)
    model = models.build(options, batch.shape, source)
    models.load_weights(model, options)

    feeds = {model.inputs: batch}
    found = evaluate(model.layers, feeds)
    values = {each.entry.value: each.array for each in found}
    print(f"{account}\n\n{Statistics(found, feeds)}\n")
    classes = source.run.classes if source.run else None
    for name, tensor in model.outputs.items():
        print(f"{name}: {_preview(values[tensor], classes or ())}")
    if options.npz:
        write_npz(options.npz, ((each.entry.name, each.array) for each in found))
        print(f"Wrote {options.npz}.")
    if options.report:
        checkpoint = options.checkpoint or model.checkpoint
        weights = f"are from {checkpoint}" if checkpoint else "are random"
        shown = np.flip(batch, options.layout.index("C")) if options.bgr else batch
        maps, about = None, ""
        if options.saliency:
            maps, about = _saliency(
                model, batch, values[next(iter(model.outputs.values()))], options
            )
        note = f"{account} The weights {weights}.{about}"
        write_report(found, options.report, {model.inputs: shown}, model.name, note, maps)
        print(f"Wrote {options.report}.")
    return 0
