"""Op types that only files hold. Importing this package declares them."""

from slimlite.graphdef.ops import (
    lists,
    optionals,
    printing,
    restoring,
    stacks,
    tensor_arrays,
    unknown,
)

__all__ = ["lists", "optionals", "printing", "restoring", "stacks", "tensor_arrays", "unknown"]
