"""Op types that only files hold. Importing this package declares them."""

from slimlite.graphdef.ops import lists, optionals, restoring, stacks, tensor_arrays, unknown

__all__ = ["lists", "optionals", "restoring", "stacks", "tensor_arrays", "unknown"]
