"""Ops that make, reshape, join and index tensors."""

from slimlite.ops.base import constant
from slimlite.ops.basic import cast, identity, rank, shape, size, stop_gradient
from slimlite.ops.filling import (
    broadcast_to,
    fill,
    one_hot,
    ones,
    ones_like,
    range_,
    zeros,
    zeros_like,
)
from slimlite.ops.indexing import gather, slice_, strided_slice
from slimlite.ops.joining import concat, split, stack, unstack
from slimlite.ops.layout import expand_dims, reshape, reverse, squeeze, tile, transpose
from slimlite.ops.padding import pad
from slimlite.ops.random import random_normal, random_uniform, truncated_normal
from slimlite.ops.selection import where, where_v2

__all__ = [
    "broadcast_to",
    "cast",
    "concat",
    "constant",
    "expand_dims",
    "fill",
    "gather",
    "identity",
    "one_hot",
    "ones",
    "ones_like",
    "pad",
    "random_normal",
    "random_uniform",
    "range",
    "rank",
    "reshape",
    "reverse",
    "shape",
    "size",
    "slice",
    "split",
    "squeeze",
    "stack",
    "stop_gradient",
    "strided_slice",
    "tile",
    "transpose",
    "truncated_normal",
    "unstack",
    "where",
    "where_v2",
    "zeros",
    "zeros_like",
]

range = range_
slice = slice_
