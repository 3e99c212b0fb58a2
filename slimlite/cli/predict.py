"""Classify pictures with a trained model: a line each, with path, class and probability."""

from __future__ import annotations

import argparse
import os
import re
import sys

from slimlite._paths import local_path
from slimlite.cli import models

__all__ = ["configure", "main"]

# Other characters stay as they are, such as the narrow space in the names of macOS's screenshots.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def configure(parser: argparse.ArgumentParser) -> None:
    """Add MODEL and the pictures."""
    add = parser.add_argument
    add("model", metavar="MODEL", help="a run folder, or with --pretrained a net's name")
    add("pictures", metavar="PICTURE", nargs="+", type=local_path, help="a file, or a folder")
    add("--pretrained", action="store_true", help="use MODEL's ImageNet weights and classes")
    add("--top", type=models.positive, default=1, metavar="N", help="show the N likeliest classes")
    add("--batch-size", type=models.positive, default=32, metavar="N", help="pictures run at once")


def main(options: argparse.Namespace) -> int:
    """Print the predictions. The status is 1 if some picture cannot be read."""
    from slimlite.data.folders import find_pictures
    from slimlite.inspection.tables import counted, printable
    from slimlite.model import Model
    from slimlite.model.hub import REPOSITORIES, pretrained
    from slimlite.model.prediction import each_prediction
    from slimlite.model.runs import Run, is_run

    paths: list[str] = []
    for given in options.pictures:
        found = list(find_pictures(given)) if os.path.isdir(given) else [given]
        if not found:
            raise ValueError(f"{given} holds no pictures.")
        paths += found
    if options.model in REPOSITORIES and not (options.pretrained or is_run(options.model)):
        raise ValueError(f"Give a run folder, or --pretrained for {options.model}'s own classes.")
    if options.pretrained:
        model = pretrained(options.model)
    else:
        model = Model.load(Run.read(options.model).folder)  # Graph files have no preprocessing.
    if model.preprocessing is None:
        raise ValueError(
            f"{options.model} was not trained on pictures, so it has no preprocessing for them. "
            "Use slim.Model.load in Python."
        )
    skipped = 0
    for path, result in zip(paths, each_prediction(model, paths, options.batch_size)):
        if isinstance(result, str):
            print(printable(result), file=sys.stderr)
            skipped += 1
            continue
        cells = [path]
        for label in (-result.probabilities).argsort(kind="stable")[: options.top]:
            name = model.classes[label] if model.classes else str(label)
            cells += [name, f"{result.probabilities[label]:.4f}"]
        print("\t".join(_CONTROL.sub(lambda found: printable(found[0]), x) for x in cells))
    if skipped:
        print(f"Skipped {counted(skipped, 'picture')} that could not be read.", file=sys.stderr)
    return int(bool(skipped))
