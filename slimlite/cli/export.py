"""Write a model and its weights as an ONNX file, or as a frozen graph if OUT ends in .pb."""

from __future__ import annotations

import argparse
import os

from slimlite._paths import local_path
from slimlite.cli import models

__all__ = ["configure", "main"]


def configure(parser: argparse.ArgumentParser) -> None:
    """Add MODEL, its options, and the file to write."""
    models.add_arguments(parser)
    add = parser.add_argument
    add(
        "-o",
        "--output",
        required=True,
        metavar="OUT",
        help="the .onnx, .pb or .pbtxt file to write",
    )
    add("--dynamic", action="store_true", help="leave the image size open, like the batch size")
    add(
        "--layer",
        action="append",
        dest="layers",
        metavar="NAME",
        help="output this layer instead of the function's result; may be repeated",
    )


def main(options: argparse.Namespace) -> int:
    """Build the model, restore it and export it."""
    from slimlite.errors import import_extra
    from slimlite.export import export_onnx
    from slimlite.graph.sizes import show
    from slimlite.inspection.files import check_writable

    path = local_path(options.output)
    is_frozen = path.lower().endswith((".pb", ".pbtxt"))
    if not is_frozen:
        import_extra("onnx", "onnx", "Exporting to ONNX")
    if os.path.exists(path):
        check_writable(path, ".onnx", ".pb", ".pbtxt")
        if os.path.realpath(path) == os.path.realpath(options.model):
            raise ValueError(f"{path} is MODEL itself. Write to another file.")
    source, shape = models.source_of(options), None
    if options.dynamic:
        if options.size:
            raise ValueError("--dynamic leaves the image size open and --size fixes it. Give one.")
        channels = options.channels or source.default_channels
        first = options.layout == "NCHW"
        shape = (None, channels, None, None) if first else (None, None, None, channels)
    model = models.build(options, shape, source)
    outputs = {name: model.layers[name] for name in options.layers or ()} or model.outputs
    models.load_weights(model, options)
    if is_frozen:
        from slimlite.graphdef.freezing import write_frozen

        outputs = write_frozen(outputs, path)
    else:
        export_onnx(outputs, path, inputs=model.inputs)

    print(f"Wrote {options.output}")
    print(f"  input   {model.inputs.op.name}  {model.inputs.dtype}{show(model.inputs.sizes)}")
    for name, tensor in outputs.items():
        print(f"  output  {name}  {tensor.dtype}{show(tensor.sizes)}")
    if source.run and source.run.preprocessing:
        print(f"The file does no preprocessing. The run's is {source.run.preprocessing}.")
    return 0
