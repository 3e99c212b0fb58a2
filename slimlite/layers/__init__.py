"""The slim layers, by family, and `utils` for writing more."""

from slimlite.layers import utils
from slimlite.layers.batch_normalization import batch_norm
from slimlite.layers.convolutional import convolution, convolution1d, convolution2d, convolution3d
from slimlite.layers.dense import (
    bias_add,
    dropout,
    elu,
    fully_connected,
    linear,
    one_hot_encoding,
    relu,
    relu6,
    softmax,
)
from slimlite.layers.depthwise import convolution2d_in_plane, separable_convolution2d
from slimlite.layers.divisive import GDN, gdn
from slimlite.layers.gradient_rules import scale_gradient
from slimlite.layers.normalization import (
    group_norm,
    instance_norm,
    layer_norm,
    poincare_normalize,
    unit_norm,
)
from slimlite.layers.pooling import avg_pool2d, avg_pool3d, max_pool2d, max_pool3d, pool
from slimlite.layers.reshaping import _inner_flatten as _inner_flatten
from slimlite.layers.reshaping import (
    flatten,
    images_to_sequence,
    maxout,
    sequence_to_images,
    spatial_softmax,
)
from slimlite.layers.resizing import resize2d
from slimlite.layers.sequences import repeat, stack
from slimlite.layers.transposed import convolution2d_transpose, convolution3d_transpose

__all__ = [
    "GDN",
    "avg_pool2d",
    "avg_pool3d",
    "batch_norm",
    "bias_add",
    "conv1d",
    "conv2d",
    "conv2d_in_plane",
    "conv2d_transpose",
    "conv3d",
    "conv3d_transpose",
    "convolution",
    "convolution1d",
    "convolution2d",
    "convolution2d_in_plane",
    "convolution2d_transpose",
    "convolution3d",
    "convolution3d_transpose",
    "dropout",
    "elu",
    "flatten",
    "fully_connected",
    "gdn",
    "group_norm",
    "images_to_sequence",
    "instance_norm",
    "layer_norm",
    "linear",
    "max_pool2d",
    "max_pool3d",
    "maxout",
    "one_hot_encoding",
    "poincare_normalize",
    "pool",
    "relu",
    "relu6",
    "repeat",
    "resize2d",
    "scale_gradient",
    "separable_conv2d",
    "separable_convolution2d",
    "sequence_to_images",
    "softmax",
    "spatial_softmax",
    "stack",
    "unit_norm",
    "utils",
]

conv1d = convolution1d
conv2d = convolution2d
conv2d_in_plane = convolution2d_in_plane
conv2d_transpose = convolution2d_transpose
conv3d = convolution3d
conv3d_transpose = convolution3d_transpose
separable_conv2d = separable_convolution2d
