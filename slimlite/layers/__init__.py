"""The slim layers, by family, and `utils` for writing more."""

from slimlite.layers import utils
from slimlite.layers.batch_normalization import batch_norm
from slimlite.layers.convolutional import (
    convolution2d,
    convolution2d_transpose,
    separable_convolution2d,
)
from slimlite.layers.dense import (
    bias_add,
    dropout,
    flatten,
    fully_connected,
    one_hot_encoding,
    softmax,
)
from slimlite.layers.pooling import avg_pool2d, max_pool2d
from slimlite.layers.resizing import resize2d
from slimlite.layers.sequences import repeat, stack

__all__ = [
    "avg_pool2d",
    "batch_norm",
    "bias_add",
    "conv2d",
    "conv2d_transpose",
    "convolution2d",
    "convolution2d_transpose",
    "dropout",
    "flatten",
    "fully_connected",
    "max_pool2d",
    "one_hot_encoding",
    "repeat",
    "resize2d",
    "separable_conv2d",
    "separable_convolution2d",
    "softmax",
    "stack",
    "utils",
]

conv2d = convolution2d
conv2d_transpose = convolution2d_transpose
separable_conv2d = separable_convolution2d
