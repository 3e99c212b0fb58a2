"""The element types of tensors."""

from __future__ import annotations

import builtins
from typing import Any, TypeAlias

import numpy as np

__all__ = [
    "DType",
    "DTypeLike",
    "as_dtype",
    "bool_",
    "complex64",
    "complex128",
    "float16",
    "float32",
    "float64",
    "int8",
    "int16",
    "int32",
    "int64",
    "resource",
    "string",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "variant",
]

DTypeLike: TypeAlias = "DType | str | type | np.dtype[Any]"


# By TensorFlow's number for each. The gaps are types that slimlite lacks.
_NUMBERED = """- float32 float64 int32 uint8 int16 int8 string complex64 int64 bool - - - - - -
uint16 complex128 float16 resource variant uint32 uint64""".split()  # noqa: SIM905


class DType:
    """An element type. It equals any spelling of itself: `float32 == np.float32 == "float32"`."""

    is_quantized = False

    def __new__(cls, name: str | int = "", numpy: Any = None, *, type_enum: int = 0) -> DType:
        numbered = type_enum or isinstance(name, int)
        return as_dtype(type_enum or name) if numbered else super().__new__(cls)

    def __init__(self, name: str | int = "", numpy: Any = None, *, type_enum: int = 0) -> None:
        if type_enum or isinstance(name, int):
            return  # As in TensorFlow, a number gives the type that there is already.
        self.name = name
        self.as_datatype_enum = _NUMBERED.index(name) if name in _NUMBERED else 0
        self.numpy: np.dtype[Any] = np.dtype(numpy or name)
        self.as_numpy_dtype = self.numpy.type
        self.size = self.numpy.itemsize
        self.is_bool = self.numpy.kind == "b"
        self.is_complex = self.numpy.kind == "c"
        self.is_floating = self.numpy.kind == "f"
        self.is_integer = self.numpy.kind in "iu"
        self.is_unsigned = self.numpy.kind == "u"
        _KNOWN[name] = self
        _KNOWN.setdefault(self.numpy, self)

    @property
    def base_dtype(self) -> DType:
        """This type. TensorFlow has separate reference types for variables; slimlite does not."""
        return self

    @property
    def real_dtype(self) -> DType:
        """The type of a value's real part."""
        return as_dtype(np.zeros((), self.numpy).real.dtype)

    @property
    def min(self) -> Any:
        """The lowest finite value."""
        return self._limits().min

    @property
    def max(self) -> Any:
        """The highest finite value."""
        return self._limits().max

    @property
    def limits(self) -> tuple[Any, Any]:
        """The range of a picture's values in this type: from 0 to its `max`, or to 1 for floats."""
        return 0, self.max if self.is_integer else 1

    @property
    def is_numpy_compatible(self) -> builtins.bool:
        """Whether NumPy has this type."""
        return self not in (resource, variant)

    def _limits(self) -> Any:
        if not (self.is_floating or self.is_integer):
            raise TypeError(f"{self.name} has no lowest or highest value.")
        return np.finfo(self.numpy) if self.is_floating else np.iinfo(self.numpy)

    def is_compatible_with(self, other: DTypeLike) -> builtins.bool:
        """Whether `other` is this type."""
        return self is as_dtype(other)

    def __eq__(self, other: Any) -> builtins.bool:
        try:
            return self is as_dtype(other)
        except TypeError:
            return False

    def __hash__(self) -> int:
        return hash(self.name)

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.name,)

    def __repr__(self) -> str:
        return self.name

    __brief__ = __repr__


_KNOWN: dict[Any, DType] = {}

bool_ = DType("bool")
float16, float32, float64 = DType("float16"), DType("float32"), DType("float64")
int8, int16, int32, int64 = DType("int8"), DType("int16"), DType("int32"), DType("int64")
uint8, uint16, uint32, uint64 = DType("uint8"), DType("uint16"), DType("uint32"), DType("uint64")
complex64, complex128 = DType("complex64"), DType("complex128")
string = DType("string", object)
resource = DType("resource", object)
"""Something that a Session holds, such as a queue or a table."""
variant = DType("variant", object)
"""A value that is not an array, such as a dataset or a list of tensors."""

_KNOWN.update({"float": float32, float: float32, "half": float16, "double": float64})


def as_dtype(type_value: DTypeLike | int) -> DType:
    """The DType for a name, a NumPy or Python type, or TensorFlow's number. `float` is float32."""
    if isinstance(type_value, DType):
        return type_value
    try:
        if type(type_value) is int and 0 < type_value < 200:  # References are numbered from 101.
            return _KNOWN[_NUMBERED[type_value % 100]]
        if type_value in _KNOWN:
            return _KNOWN[type_value]
        if isinstance(type_value, str | type | np.dtype):
            numpy = np.dtype(type_value)
            return string if numpy.kind in "SU" else _KNOWN[numpy.newbyteorder("=")]
    except (LookupError, TypeError):
        pass
    raise TypeError(f"{type_value!r} is not a dtype that a tensor can have.")
