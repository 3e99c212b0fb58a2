"""Look for mistakes in a model that raise no error."""

from __future__ import annotations

import argparse

from slimlite.cli import models

__all__ = ["configure", "main"]


def configure(parser: argparse.ArgumentParser) -> None:
    """Add MODEL, its options and `--steps`."""
    models.add_arguments(parser, checkpoint=False)
    parser.add_argument(
        "--steps",
        type=int,
        metavar="N",
        help="build the model for training, and check batch norm's decay against N steps",
    )


def main(options: argparse.Namespace) -> int:
    """Build the model and print the findings. The status is 1 if there are any."""
    from slimlite.inspection import audit

    model = models.build(options, training=options.steps is not None)
    findings = audit([*model.outputs.values(), *model.layers.values()], steps=options.steps)
    print(findings)
    return int(bool(findings))
