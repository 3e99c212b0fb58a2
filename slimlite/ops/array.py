"""Ops that make, reshape, join and index tensors."""

from slimlite.ops.arithmetic.ordering import (
    argsort,
    searchsorted,
    setdiff1d,
    sort,
    unique,
    unique_with_counts,
)
from slimlite.ops.arithmetic.quantization import (
    fake_quant_with_min_max_args,
    fake_quant_with_min_max_vars,
    fake_quant_with_min_max_vars_per_channel,
)
from slimlite.ops.arrays.blocks import (
    batch_to_space,
    batch_to_space_nd,
    depth_to_space,
    required_space_to_batch_paddings,
    space_to_batch,
    space_to_batch_nd,
    space_to_depth,
)
from slimlite.ops.arrays.filling import (
    broadcast_dynamic_shape,
    broadcast_static_shape,
    broadcast_to,
    fill,
    one_hot,
    ones,
    ones_like,
    range_,
    zeros,
    zeros_like,
)
from slimlite.ops.arrays.gathering import (
    boolean_mask,
    repeat,
    reverse_sequence,
    roll,
)
from slimlite.ops.arrays.grids import eye, linspace, meshgrid, sequence_mask, unravel_index
from slimlite.ops.arrays.indexing import batch_gather, gather, slice_, strided_slice
from slimlite.ops.arrays.joining import concat, parallel_stack, split, stack, unstack
from slimlite.ops.arrays.padding import pad
from slimlite.ops.arrays.partitioning import dynamic_partition, dynamic_stitch
from slimlite.ops.arrays.reshaping import expand_dims, reshape, reverse, squeeze, tile, transpose
from slimlite.ops.arrays.scattering import (
    gather_nd,
    scatter_nd,
    tensor_scatter_nd_add,
    tensor_scatter_nd_sub,
    tensor_scatter_nd_update,
)
from slimlite.ops.arrays.selection import where, where_v2
from slimlite.ops.base import constant
from slimlite.ops.core.sources import (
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
from slimlite.ops.matrices.diagonals import (
    matrix_band_part,
    matrix_diag,
    matrix_diag_part,
    matrix_set_diag,
    matrix_transpose,
    tensor_diag,
    tensor_diag_part,
)
from slimlite.ops.neural.patches import extract_image_patches
from slimlite.ops.stateful.random import (
    categorical,
    multinomial,
    random_gamma,
    random_normal,
    random_poisson,
    random_shuffle,
    random_uniform,
    truncated_normal,
)
from slimlite.ops.vision.cropping import random_crop

__all__ = [
    "argsort",
    "batch_gather",
    "batch_to_space",
    "batch_to_space_nd",
    "boolean_mask",
    "broadcast_dynamic_shape",
    "broadcast_static_shape",
    "broadcast_to",
    "cast",
    "categorical",
    "concat",
    "constant",
    "depth_to_space",
    "diag",
    "diag_part",
    "dynamic_partition",
    "dynamic_stitch",
    "ensure_shape",
    "expand_dims",
    "extract_image_patches",
    "eye",
    "fake_quant_with_min_max_args",
    "fake_quant_with_min_max_vars",
    "fake_quant_with_min_max_vars_per_channel",
    "fill",
    "gather",
    "gather_nd",
    "identity",
    "identity_n",
    "lin_space",
    "linspace",
    "matrix_band_part",
    "matrix_diag",
    "matrix_diag_part",
    "matrix_set_diag",
    "matrix_transpose",
    "meshgrid",
    "multinomial",
    "one_hot",
    "ones",
    "ones_like",
    "pad",
    "parallel_stack",
    "random_crop",
    "random_gamma",
    "random_normal",
    "random_poisson",
    "random_shuffle",
    "random_uniform",
    "range",
    "rank",
    "repeat",
    "required_space_to_batch_paddings",
    "reshape",
    "reverse",
    "reverse_sequence",
    "reverse_v2",
    "roll",
    "scatter_nd",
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
    "tensor_scatter_add",
    "tensor_scatter_nd_add",
    "tensor_scatter_nd_sub",
    "tensor_scatter_nd_update",
    "tensor_scatter_sub",
    "tensor_scatter_update",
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

diag = tensor_diag
diag_part = tensor_diag_part
lin_space = linspace
range = range_
reverse_v2 = reverse
slice = slice_
tensor_scatter_add = tensor_scatter_nd_add
tensor_scatter_sub = tensor_scatter_nd_sub
tensor_scatter_update = tensor_scatter_nd_update
