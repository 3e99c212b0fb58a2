"""Passes: functions from a program to one that computes the same, but for the last bits."""

from collections.abc import Callable

from slimlite.runtime.passes.choose_kernels import choose_kernels, fuse_batch_norms
from slimlite.runtime.passes.defer_decoding import defer_decoding
from slimlite.runtime.passes.fuse_dilations import fuse_dilations
from slimlite.runtime.passes.fuse_layers import fuse_layers, fuse_scalings
from slimlite.runtime.passes.simplify import drop_unused, simplify
from slimlite.runtime.program import Program

__all__ = ["PASSES", "rewritten"]

PASSES: list[Callable[[Program], Program]] = [
    simplify,
    drop_unused,
    defer_decoding,
    fuse_dilations,
    fuse_layers,
    fuse_batch_norms,
    fuse_scalings,
    choose_kernels,
]


def rewritten(program: Program) -> Program:
    """The program after every pass."""
    for each in PASSES:
        program = each(program)
    return program
