"""Python values to arrays, with TensorFlow's default types."""

from __future__ import annotations

from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.graph import Dimension, DType, Operand, TensorShape, as_dtype, dtypes
from slimlite.scoping.calls import brief

__all__ = ["as_strings", "holds_tensors", "to_array"]

_NUMBERS = (int, float, bool)


def holds_tensors(value: Any) -> bool:
    """Whether `value` is a tensor or a variable, or nested lists with one among them."""
    if isinstance(value, list | tuple):
        return any(type(item) not in _NUMBERS and holds_tensors(item) for item in value)
    return isinstance(value, Operand)


def _plain(value: Any) -> Any:
    """`value` with ints in place of shapes and dimensions."""
    if isinstance(value, TensorShape | Dimension):
        if not TensorShape(value).is_fully_defined():
            raise ValueError(
                f"Cannot convert a partially known shape or Dimension, {value}, to a tensor. Read "
                "sizes at run time with shape(x), or write -1 in a reshape."
            )
        return int(value) if isinstance(value, Dimension) else value.as_list()
    if isinstance(value, list | tuple):
        return [item if type(item) in _NUMBERS else _plain(item) for item in value]
    if value is None:
        raise ValueError(
            "None values not supported. If this is a size that is not known yet, read it with "
            "shape(x)[axis], or write -1 in a reshape."
        )
    return value


def as_strings(value: Any) -> Array:
    """An array of `bytes` objects, the form in which string tensors are held."""
    array = np.array(value, object)
    for index, item in np.ndenumerate(array):
        if not isinstance(item, str | bytes):
            raise TypeError(f"Cannot convert {brief(item)!r} to a string tensor.")
        array[index] = item.encode() if isinstance(item, str) else bytes(item)
    return array


def to_array(value: Any, dtype: DType | None = None) -> Array:
    """A new read-only array. Python floats become float32 and ints int32; arrays keep their type.

    Raises:
        TypeError: If the values are not of `dtype`'s kind, such as 0.5 for an integer.
        ValueError: If they are ragged, None, or too large for `dtype`.
    """
    source = _plain(value)
    typed = hasattr(value, "dtype")
    try:
        array = np.array(source, order="C")
    except ValueError as error:
        raise ValueError(f"Cannot convert {brief(value)!r} to a tensor: it is ragged.") from error
    if array.dtype.kind == "O" and array.size and not isinstance(array.flat[0], str | bytes):
        array, typed = np.array(_plain(array.tolist())), False  # Perhaps Dimensions.
        if array.dtype.kind == "O":
            hint = " If a net gave it, write `logits, end_points = net(...)`."
            raise TypeError(
                f"Cannot convert {brief(value)!r} to a tensor." + hint * isinstance(value, dict)
            )
    if array.dtype.kind in "OSU" or dtype is dtypes.string:
        if dtype not in (None, dtypes.string):
            raise TypeError(f"Expected {dtype}, but got the text {brief(value)!r}.")
        array = as_strings(source)
    elif dtype is not None:
        array = _cast(array, dtype, typed)
    elif typed or _starts_typed(source):
        array = array.astype(as_dtype(array.dtype).numpy, copy=False)
    elif array.dtype.kind == "f":
        array = array.astype(np.float32)
    elif array.dtype.kind == "i" and (array.astype(np.int32) == array).all():
        array = array.astype(np.int32)
    array.flags.writeable = False
    return array


def _starts_typed(source: Any) -> bool:
    """Whether nested lists are made of arrays, whose type they then keep."""
    while isinstance(source, list) and source:
        source = source[0]
    return isinstance(source, np.ndarray)


def _cast(array: Array, dtype: DType, typed: bool) -> Array:
    if array.dtype == dtype.numpy or not array.size:
        return array.astype(dtype.numpy, copy=False)
    if not typed and array.dtype.kind == "f" and (dtype.is_integer or dtype.is_bool):
        if not (array == np.floor(array)).all():
            raise TypeError(f"Expected {dtype}, but got the fraction {brief(array.tolist())!r}.")
    with np.errstate(all="ignore"):
        result = array.astype(dtype.numpy)
    if dtype.is_integer and not typed and not (result == array).all():
        raise ValueError(f"{brief(array.tolist())!r} does not fit in {dtype}.")
    return result
