"""The types and shapes of a dataset's elements.

An element is a nest of tuples and dicts. A list is not part of the nest, but a tensor's value. Its
tensors are taken in the order of the dicts' keys.
"""

from __future__ import annotations

import copy
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from typing_extensions import Self

from slimlite.graph import (
    DType,
    DTypeLike,
    Tensor,
    TensorShape,
    as_dtype,
    as_sizes,
    composite,
    dtypes,
    nest,
)
from slimlite.graph.sizes import Sizes, compatible, relax
from slimlite.ops.sparse.tensor import SparseTensor, convert_to_tensor_or_sparse_tensor, is_sparse

__all__ = [
    "DatasetSpec",
    "SparseTensorSpec",
    "TensorSpec",
    "TypeSpec",
    "as_element",
    "check_fit",
    "described",
    "flat_specs",
    "from_parts",
    "leaves",
    "packed",
    "paired",
    "relaxed",
    "specs_of",
]


class TypeSpec:
    """What is known of one leaf of an element."""

    value_type: Any

    def __init__(self, shape: Any, dtype: DTypeLike) -> None:
        self.sizes, self.dtype = as_sizes(shape), as_dtype(dtype)

    @classmethod
    def from_value(cls, value: Any) -> Any:
        """The spec of a tensor, a sparse tensor or a dataset."""
        return specs_of(as_element(value))

    @property
    def shape(self) -> TensorShape:
        """Its static shape."""
        return TensorShape(self.sizes)

    def with_sizes(self, sizes: Sizes) -> Self:
        """The same spec with another shape."""
        other = copy.copy(self)
        other.sizes = sizes
        return other

    def parts(self) -> list[tuple[DType, Sizes]]:
        """The type and shape of each tensor that holds such a value."""
        return [(self.dtype, self.sizes)]

    def rebuilt(self, *tensors: Tensor) -> Any:
        """The value that these tensors hold."""
        return tensors[0]

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        """Whether one value could have both specs."""
        other = (
            spec_or_value if isinstance(spec_or_value, TypeSpec) else self.from_value(spec_or_value)
        )
        alike = type(other) is type(self) and other.dtype is self.dtype
        return alike and compatible(self.sizes, other.sizes)

    def most_specific_compatible_type(self, other: Self) -> Self:
        """The spec that values of both have."""
        if not self.with_sizes(None).is_compatible_with(other):
            raise ValueError(f"No spec is compatible with both {self} and {other}.")
        return self.with_sizes(relax(self.sizes, other.sizes))

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash((self.dtype, self.sizes))

    def __repr__(self) -> str:
        return f"{type(self).__name__}(shape={self.shape}, dtype={self.dtype})"


class TensorSpec(TypeSpec):
    """A tensor's shape and type."""

    value_type = Tensor

    def __init__(self, shape: Any, dtype: DTypeLike = dtypes.float32, name: str | None = None):
        super().__init__(shape, dtype)
        self.name = name

    def is_compatible_with(self, spec_or_tensor: Any) -> bool:
        """Whether one tensor could have both specs."""
        return super().is_compatible_with(spec_or_tensor)

    @classmethod
    def from_tensor(cls, tensor: Tensor, name: str | None = None) -> TensorSpec:
        """The spec of a tensor, named after its op."""
        return cls(tensor.shape, tensor.dtype, name or tensor.op.name)

    @classmethod
    def from_spec(cls, spec: TensorSpec, name: str | None = None) -> TensorSpec:
        """A copy, perhaps with another name."""
        return cls(spec.shape, spec.dtype, name or spec.name)


class SparseTensorSpec(TypeSpec):
    """A sparse tensor's shape and type."""

    value_type = SparseTensor

    def __init__(self, shape: Any = None, dtype: DTypeLike = dtypes.float32) -> None:
        super().__init__(shape, dtype)

    def parts(self) -> list[tuple[DType, Sizes]]:
        """The types and shapes of its indices, values and dense shape."""
        rank = None if self.sizes is None else len(self.sizes)
        return [(dtypes.int64, (None, rank)), (self.dtype, (None,)), (dtypes.int64, (rank,))]

    def rebuilt(self, *tensors: Tensor) -> SparseTensor:
        """The sparse tensor of these parts."""
        return SparseTensor(*tensors).shaped(self.sizes)


class DatasetSpec(TypeSpec):
    """The spec of a dataset that is itself an element, as a window is."""

    def __init__(self, element_spec: Any, dataset_shape: Any = ()) -> None:
        super().__init__(dataset_shape, dtypes.variant)
        self.element_spec = element_spec

    @property
    def value_type(self) -> Any:
        """The class `Dataset`."""
        from slimlite.data.datasets.dataset import Dataset  # It is built on this module.

        return Dataset

    def rebuilt(self, *tensors: Tensor) -> Any:
        """The dataset that this tensor holds."""
        return self.value_type(tensors[0], self.element_spec)

    def __repr__(self) -> str:
        return f"DatasetSpec({self.element_spec})"


def _is_nest(value: Any) -> bool:
    return isinstance(value, Mapping | tuple) and not is_sparse(value)


def _like(structure: Any, item_at: Callable[[Any], Any]) -> Any:
    """A tuple or a dict like `structure`, with `item_at(key)` at each of its keys or places."""
    if isinstance(structure, Mapping):
        kind = OrderedDict if isinstance(structure, OrderedDict) else dict
        return kind((key, item_at(key)) for key in structure)
    return getattr(structure, "_make", tuple)(map(item_at, range(len(structure))))


def as_element(value: Any) -> Any:
    """The same nest, with tensors in place of arrays, numbers and lists."""
    if _is_nest(value):
        return _like(value, lambda key: as_element(value[key]))
    return value if hasattr(value, "element_spec") else convert_to_tensor_or_sparse_tensor(value)


def paired(structure: Any, values: Any, what: str) -> list[Any]:
    """What `values` has in the place of each leaf of `structure`, in order."""
    if not _is_nest(structure):
        return [values]
    if isinstance(structure, Mapping):
        fits = isinstance(values, Mapping) and values.keys() == structure.keys()
    else:
        fits = isinstance(values, list | tuple) and len(values) == len(structure)
    if not fits:
        found = type(values).__name__
        if isinstance(values, Mapping | list | tuple):
            found += f" of {list(values) if isinstance(values, Mapping) else len(values)}"
        raise TypeError(f"{what} must be nested like {structure}, but is a {found}.")
    keys = leaves(_like(structure, lambda key: key))
    return [x for key in keys for x in paired(structure[key], values[key], what)]


def leaves(structure: Any) -> list[Any]:
    """The leaves of an element or of its spec, in order."""
    return nest.flatten(structure, sort_keys=True)


def specs_of(element: Any) -> Any:
    """The spec of each leaf of an element."""

    def spec(x: Any) -> TypeSpec:
        if isinstance(x, composite.Composite) and not isinstance(x, SparseTensor):
            return DatasetSpec(x.element_spec)  # type: ignore[attr-defined]
        return (SparseTensorSpec if is_sparse(x) else TensorSpec)(x.sizes, x.dtype)

    return nest.map_structure(spec, element)


def from_parts(types: Any, shapes: Any = None, classes: Any = None) -> Any:
    """The specs that nests of types, shapes and classes describe. Shapes are unknown by default."""
    types = tuple(types) if isinstance(types, list) else types
    count = len(leaves(types))
    sizes = [None] * count if shapes is None else paired(types, shapes, "output_shapes")
    kinds = [Tensor] * count if classes is None else paired(types, classes, "output_classes")
    specs = [
        dtype
        if isinstance(dtype, TypeSpec)
        else (SparseTensorSpec if kind is SparseTensor else TensorSpec)(shape, dtype)
        for dtype, shape, kind in zip(leaves(types), sizes, kinds, strict=True)
    ]
    return nest.pack_sequence_as(types, specs, sort_keys=True)


def described(specs: Any, field: str) -> Any:
    """The nest of one field of each spec, such as "dtype". A dataset's spec stands for itself."""
    return nest.map_structure(
        lambda x: x if isinstance(x, DatasetSpec) else getattr(x, field), specs
    )


def flat_specs(specs: Any) -> list[tuple[DType, Sizes]]:
    """The type and shape of each tensor of an element."""
    return [part for spec in leaves(specs) for part in spec.parts()]


def packed(specs: Any, tensors: Sequence[Tensor]) -> Any:
    """The element that these tensors hold."""
    rest = iter(tensors)
    return nest.map_structure(
        lambda spec: spec.rebuilt(*[next(rest) for _ in spec.parts()]), specs, sort_keys=True
    )


def check_fit(wanted: Any, given: Any, what: str, shapes: bool = True) -> None:
    """Raise TypeError unless two specs have one nest and the same types, and perhaps shapes."""
    for spec, other in zip(leaves(wanted), paired(wanted, given, what)):
        loose = spec if shapes else spec.with_sizes(None)
        if not (isinstance(other, TypeSpec) and loose.is_compatible_with(other)):
            raise TypeError(f"{what} must be like {wanted}, but is {given}.")


def relaxed(first: Any, second: Any, what: str) -> Any:
    """The spec that elements of both kinds have. They may differ only in shape."""
    check_fit(first, second, what, shapes=False)
    specs = map(TypeSpec.most_specific_compatible_type, leaves(first), leaves(second))
    return nest.pack_sequence_as(first, specs, sort_keys=True)
