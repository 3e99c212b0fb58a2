"""Well-known networks, with the variable and end-point names of their published checkpoints."""

from slimlite.nets import resnet_utils, resnet_v1, resnet_v2, vgg

__all__ = ["resnet_utils", "resnet_v1", "resnet_v2", "vgg"]
