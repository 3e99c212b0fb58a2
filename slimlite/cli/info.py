"""Show which kernels, instruction set and thread count are in use."""

from __future__ import annotations

import argparse

__all__ = ["configure", "main"]


def configure(parser: argparse.ArgumentParser) -> None:
    """It takes no arguments."""


def main(options: argparse.Namespace) -> int:
    """Print the configuration."""
    from slimlite.inspection import show_config

    show_config()
    return 0
