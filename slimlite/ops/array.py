"""Ops that make, reshape, join and index tensors."""

from slimlite.ops.base import constant
from slimlite.ops.basic import (
    cast,
    ensure_shape,
    identity,
    identity_n,
    rank,
    shape,
    shape_n,
    size,
    stop_gradient,
    to_double,
    to_float,
    to_int32,
    to_int64,
)
from slimlite.ops.blocks import (
    batch_to_space,
    batch_to_space_nd,
    depth_to_space,
    required_space_to_batch_paddings,
    space_to_batch,
    space_to_batch_nd,
    space_to_depth,
)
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
from slimlite.ops.grids import eye, linspace, meshgrid, sequence_mask, unravel_index
from slimlite.ops.indexing import gather, slice_, strided_slice
from slimlite.ops.joining import concat, split, stack, unstack
from slimlite.ops.layout import expand_dims, reshape, reverse, squeeze, tile, transpose
from slimlite.ops.ordering import (
    argsort,
    searchsorted,
    setdiff1d,
    sort,
    unique,
    unique_with_counts,
)
from slimlite.ops.padding import pad
from slimlite.ops.random import random_normal, random_uniform, truncated_normal
from slimlite.ops.selection import where, where_v2

__all__ = [
    "argsort",
    "batch_to_space",
    "batch_to_space_nd",
    "broadcast_to",
    "cast",
    "concat",
    "constant",
    "depth_to_space",
    "ensure_shape",
    "expand_dims",
    "eye",
    "fill",
    "gather",
    "identity",
    "identity_n",
    "lin_space",
    "linspace",
    "meshgrid",
    "one_hot",
    "ones",
    "ones_like",
    "pad",
    "random_normal",
    "random_uniform",
    "range",
    "rank",
    "required_space_to_batch_paddings",
    "reshape",
    "reverse",
    "reverse_v2",
    "searchsorted",
    "sequence_mask",
    "setdiff1d",
    "shape",
    "shape_n",
    "size",
    "slice",
    "sort",
    "space_to_batch",
    "space_to_batch_nd",
    "space_to_depth",
    "split",
    "squeeze",
    "stack",
    "stop_gradient",
    "strided_slice",
    "tile",
    "to_double",
    "to_float",
    "to_int32",
    "to_int64",
    "transpose",
    "truncated_normal",
    "unique",
    "unique_with_counts",
    "unravel_index",
    "unstack",
    "where",
    "where_v2",
    "zeros",
    "zeros_like",
]

lin_space = linspace
range = range_
reverse_v2 = reverse
slice = slice_
