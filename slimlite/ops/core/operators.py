"""The ops behind Python's operators on tensors, under the names that TensorFlow gives them."""

from __future__ import annotations

from functools import partial
from typing import Any

from slimlite.graph import Operand, Tensor, as_dtype, dtypes
from slimlite.graph.hooks import hooks
from slimlite.ops.arithmetic import elementwise
from slimlite.ops.arrays import gathering, indexing, joining
from slimlite.ops.matrices import products

__all__: list[str] = []


def _getitem(tensor: Operand, key: Any) -> Tensor:
    dtype = key.graph_element().dtype if isinstance(key, Operand) else getattr(key, "dtype", None)
    if dtype is not None and as_dtype(dtype).is_bool:
        return gathering.boolean_mask(tensor, key)
    return indexing.getitem(tensor, key)


_ADD_NUMBERS = elementwise.Add().as_type("AddV2")


def _add(x: Any, y: Any) -> Tensor:
    tensor = (x if isinstance(x, Operand) else y).graph_element()
    return (elementwise.add if tensor.dtype is dtypes.string else _ADD_NUMBERS)(x, y, name="add")


hooks.operators = {
    "add": _add,
    "sub": partial(elementwise.subtract, name="sub"),
    "mul": partial(elementwise.multiply, name="mul"),
    "truediv": elementwise.divide,
    "floordiv": elementwise.floordiv,
    "mod": partial(elementwise.floormod, name="mod"),
    "pow": partial(elementwise.pow_, name="pow"),
    "matmul": partial(products.matmul, name="matmul"),
    "and": partial(elementwise.logical_and, name="and"),
    "or": partial(elementwise.logical_or, name="or"),
    "xor": partial(elementwise.logical_xor, name="xor"),
    "lt": elementwise.less,
    "le": elementwise.less_equal,
    "gt": elementwise.greater,
    "ge": elementwise.greater_equal,
    "neg": elementwise.negative,
    "abs": elementwise.abs_,
    "invert": elementwise.logical_not,
    "getitem": _getitem,
    "stack": joining.stack,
}
