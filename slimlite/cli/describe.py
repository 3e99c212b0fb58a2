"""Print a model's layers: shapes, parameters, multiply-adds and receptive fields."""

from __future__ import annotations

import argparse

from slimlite.cli import models

__all__ = ["configure", "main"]


def configure(parser: argparse.ArgumentParser) -> None:
    """Add MODEL and its options."""
    models.add_arguments(parser, checkpoint=False)


def main(options: argparse.Namespace) -> int:
    """Build the model and print its table."""
    from slimlite.inspection import describe

    print(describe(models.build(options).layers))
    return 0
