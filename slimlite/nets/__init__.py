"""Well-known networks, with the variable and end-point names of their published checkpoints."""

from slimlite.nets import (
    alexnet,
    inception,
    inception_v1,
    inception_v2,
    inception_v3,
    mobilenet_v1,
    mobilenet_v2,
    overfeat,
    resnet_utils,
    resnet_v1,
    resnet_v2,
    timm_resnet,
    vgg,
)
from slimlite.nets.factory import NETS, Net, get_net

__all__ = [
    "NETS",
    "Net",
    "alexnet",
    "get_net",
    "inception",
    "inception_v1",
    "inception_v2",
    "inception_v3",
    "mobilenet_v1",
    "mobilenet_v2",
    "overfeat",
    "resnet_utils",
    "resnet_v1",
    "resnet_v2",
    "timm_resnet",
    "vgg",
]
