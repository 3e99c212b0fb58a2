"""Adding an op to a graph: converting its inputs, checking them and inferring its outputs."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, ClassVar, TypeVar

import numpy as np
from typing_extensions import Self, dataclass_transform

from slimlite._types import Array
from slimlite.graph import (
    Definition,
    DType,
    DTypeLike,
    Operand,
    Operation,
    Spec,
    Tensor,
    TensorLike,
    as_dtype,
    as_sizes,
    dtypes,
    graph_of,
    name_scope,
)
from slimlite.graph.definition import field_names
from slimlite.graph.folding import is_partial, known_outputs
from slimlite.graph.hooks import hooks
from slimlite.graph.registry import declare
from slimlite.graph.sizes import Sizes, as_int, count, defined, show
from slimlite.ops.core.conversion import holds_tensors, to_array

__all__ = [
    "Const",
    "Op",
    "as_ints",
    "constant",
    "constant_value",
    "convert_to_tensor",
    "convert_together",
    "declare",
    "describe_inputs",
    "either",
    "known_axis",
    "known_entries",
    "known_ints",
    "known_shape",
    "static_ints",
]

T = TypeVar("T")
Kind = TypeVar("Kind", bound="Op")


@dataclass_transform(eq_default=False)
class Op(Definition):
    """A `Definition` that can add itself to a graph: `Reshape()(x, shape, name=name)`.

    Annotated fields of a subclass are the op's attributes, as in a dataclass.

    Attributes:
        derived: Attributes of the schema that are properties, not fields. `from_node` is given
            these too.
    """

    derived: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        if cls.__annotations__:
            dataclasses.dataclass(eq=False, repr=False)(cls)

    @classmethod
    def from_node(
        cls, op_type: str, inputs: Sequence[Tensor], attributes: dict[str, Any], name: str | None
    ) -> Operation:
        """Add the op of a declared type, given the attributes that are its fields or `derived`."""
        return cls(**attributes).as_type(op_type).build(*inputs, name=name)

    def as_type(self, op_type: str) -> Self:
        """The same op as another of its class's declared types, such as "AddV2" for "Add"."""
        if op_type == self.type:
            return self
        other = copy.copy(self)
        other._version = op_type
        return other

    def sibling(self, kind: type[Kind]) -> Kind:
        """An op of another class, such as this one's gradient, with this one's attributes."""
        return kind(**{name: getattr(self, name) for name in field_names(kind)})

    def lowered(self, *inputs: Tensor) -> Sequence[Tensor] | None:
        """The outputs made from other ops, if TensorFlow has no such op; otherwise None."""
        return None

    def __call__(self, *inputs: TensorLike, name: str | None = None) -> Tensor:
        """Add the op, and return its first output."""
        return self.build(*inputs, name=name).outputs[0]

    def build(self, *inputs: TensorLike, name: str | None = None) -> Operation:
        """Add the op to the graph of its inputs.

        Raises:
            TypeError: If their dtypes do not fit.
            ValueError: If their shapes do not.
        """
        graph = graph_of(inputs)
        name = graph.claim_name(name or self.type)
        if all(isinstance(each, Tensor) for each in inputs):
            tensors = list(inputs)
        else:
            with graph.as_default(), graph.within(name_scope=name):
                tensors = self._converted(inputs, name)
        self._check_dtypes(tensors, name)
        frame = graph.frame
        if frame.tracers:
            tensors = [graph.readable(tensor) for tensor in tensors]
        guard = tuple(dict.fromkeys((*frame.guard, *self.inherited_guard(tensors))))
        types: Any = self.output_dtype(*(tensor.dtype for tensor in tensors))
        types = types if self.several else [types]
        try:
            shapes = self._shapes(tensors)
            told = self.known_output(*tensors)
            values = [told] if told is not None else known_outputs(self, tensors, shapes, types)
        except ValueError as error:
            if not any(_is_never(*pair) for pair in guard):
                shown = describe_inputs([tensor.sizes for tensor in tensors])
                raise ValueError(f"{name} ({self.type}{shown}): {error}") from None
            shapes, values = self._shapes_from_ranks(tensors, len(types)), [None] * len(types)
        outputs = [
            {"value_index": index, "dtype": dtype, "sizes": sizes, "known": known}
            for index, (dtype, sizes, known) in enumerate(zip(types, shapes, values))
        ]
        op = Operation(graph, name, self, tensors, outputs, frame.control_inputs, guard)
        graph.add(op)
        return op

    def inherited_guard(self, inputs: Sequence[Tensor]) -> list[tuple[Tensor, bool]]:
        """The branches that the op is in, because it cannot run without inputs that are."""
        return [pair for tensor in inputs for pair in tensor.op.guard]

    def known_output(self, *inputs: Any, **_: Any) -> Array | None:
        """The output's value while building, for an op that can tell it from less than usual."""
        return None

    def entries_as_vector(self, *inputs: Tensor) -> Sizes:
        """`known_entries` of an output whose length is open, given that it must be a vector."""
        return None

    def _shapes(self, inputs: Sequence[Spec]) -> list[Sizes]:
        found = self.shape(*inputs)
        return list(found) if self.several else [found]

    def _shapes_from_ranks(self, inputs: Sequence[Tensor], outputs: int) -> list[Sizes]:
        """Shapes for an op that does not fit its inputs, in a branch that is never taken.

        More sizes are known here than in TensorFlow, where such a branch may well build.
        """
        vague: list[Any] = [
            x
            if role == "I"
            else SimpleNamespace(sizes=x.sizes and (None,) * len(x.sizes), known=None)
            for x, role in zip(inputs, self.roles(len(inputs)))
        ]
        try:
            return self._shapes(vague)
        except ValueError:
            return [None] * outputs

    def _converted(self, inputs: Sequence[Any], name: str) -> list[Tensor]:
        roles = self.roles(len(inputs))
        shared = _common_dtype([x for x, role in zip(inputs, roles) if role in "TV"])
        tensors = []
        for value, role, label in zip(inputs, roles, self._input_names(inputs)):
            try:
                if role == "V" and isinstance(value, Operand):
                    tensor = value.graph_element()
                elif isinstance(value, Operand):
                    tensor = value.as_tensor()
                elif role == "I" and not holds_tensors(value):
                    wide = getattr(value, "dtype", None) == np.int64
                    tensor = constant(value, dtypes.int64 if wide else dtypes.int32, name=label)
                else:
                    tensor = convert_to_tensor(value, shared if role == "T" else None, label)
            except (TypeError, ValueError) as error:
                raise type(error)(f"{name} ({self.type}): {error}") from None
            if role in "TV":
                shared = shared or tensor.dtype
            tensors.append(tensor)
        return tensors

    def _input_names(self, inputs: Sequence[TensorLike]) -> list[str | None]:
        """The names of the constants that are made for inputs, such as "axis" or "values_1"."""
        schema = self.schema
        if schema is None or sum(each.is_list for each in schema.inputs) > 1:
            return [None] * len(inputs)
        return [
            f"{each.name}_{place}" if each.is_list else each.name
            for each, group in zip(schema.inputs, schema.grouped(schema.inputs, inputs, {}))
            for place in range(len(group))
        ]

    def _check_dtypes(self, inputs: Sequence[Tensor], name: str) -> None:
        first = None
        for tensor, role in zip(inputs, self.roles(len(inputs))):
            kinds = {"I": "iu", "B": "b", "A": Definition.accepts}.get(role, self.accepts)
            if tensor.dtype.numpy.kind not in kinds:
                wanted = "a float type" if "f" in kinds else "bool" if "b" in kinds else "integers"
                remedy = "It needs strings." if kinds == "O" else f"Cast it to {wanted}."
                raise TypeError(
                    f"{name} ({self.type}) cannot take {tensor.name}, which is {tensor.dtype}. "
                    + remedy
                )
            if role == "V" and not tensor.op.definition.is_variable:
                raise TypeError(f"{name} ({self.type}) needs a variable, not {tensor.name}.")
            if role in "TV":
                first = tensor if first is None else first
                if tensor.dtype is not first.dtype:
                    raise TypeError(
                        f"{name} ({self.type}) needs inputs of one type, but {first.name} is "
                        f"{first.dtype} and {tensor.name} is {tensor.dtype}. Cast one of them."
                    )


hooks.build = Op.build


def _is_never(predicate: Tensor, taken: bool) -> bool:
    return predicate.known is not None and bool(predicate.known.all()) is not taken


def _common_dtype(values: Sequence[Any]) -> DType | None:
    """The dtype of the first tensor among nested values."""
    for value in values:
        if isinstance(value, Operand):
            return value.graph_element().dtype
        if holds_tensors(value):
            return _common_dtype(value)
    return None


def describe_inputs(shapes: Sequence[Sizes]) -> str:
    """The words in which an error gives an op's input shapes."""
    listed = ", ".join(map(show, shapes[:6])) + (", ..." if len(shapes) > 6 else "")
    return f" on {listed}" if shapes else ""


@declare("Const(; value: tensor) -> output: dtype")
class Const(Op):
    """A fixed value."""

    value: Array

    def output_dtype(self, *inputs: DType) -> DType:
        return as_dtype(self.value.dtype)

    def shape(self) -> Sizes:
        return tuple(self.value.shape)

    def known_output(self) -> Array:
        return self.value

    def compute(self) -> Array:
        return self.value


def constant(
    value: Any,
    dtype: DTypeLike | None = None,
    shape: Any = None,
    name: str | None = "Const",
    verify_shape: bool = False,
) -> Tensor:
    """A tensor holding a copy of `value`, with its last value repeated to fill any `shape`."""
    if holds_tensors(value):
        raise TypeError("constant needs values, not tensors. Use convert_to_tensor or stack.")
    array = to_array(value, None if dtype is None else as_dtype(dtype))
    if shape is not None:
        sizes, elements = defined(as_sizes(shape)), count(as_sizes(shape))
        if verify_shape and array.shape != sizes:
            raise TypeError(f"Expected a value of shape {show(sizes)}, not {show(array.shape)}.")
        if sizes is None or elements is None or array.size > max(elements, array.ndim == 0):
            raise ValueError(f"{array.size} values do not fit the shape {show(as_sizes(shape))}.")
        if array.size == 1:
            array = np.broadcast_to(array.reshape(()), sizes)
        else:
            missing = (0, elements - array.size)
            array = np.pad(array.ravel(), missing, "edge" if array.size else "constant")
            array = array.reshape(sizes)
            array.flags.writeable = False
    return Const(array)(name=name)


def convert_to_tensor(
    value: TensorLike,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    preferred_dtype: DTypeLike | None = None,
    dtype_hint: DTypeLike | None = None,
) -> Tensor:
    """A tensor for a tensor, a variable, an array, a number, a shape or nested lists of these.

    >>> convert_to_tensor([[1.0, 2.0]], name="row")
    <Tensor 'row:0' shape=(1, 2) dtype=float32>

    Raises:
        ValueError: If `value` is a tensor of another type than `dtype`.
    """
    if isinstance(value, Operand):
        tensor = value.as_tensor()
        if dtype is not None and tensor.dtype is not as_dtype(dtype):
            raise ValueError(
                f"Tensor conversion requested dtype {as_dtype(dtype)} for {tensor.name}, which "
                f"is {tensor.dtype}. Use cast to change a tensor's type."
            )
        return tensor
    if holds_tensors(value):
        with name_scope(name, "packed", value) as scope:
            packed: Tensor = hooks.operators["stack"](convert_together(value, dtype), name=scope)
        return packed
    preferred = either(dtype_hint, preferred_dtype, "dtype_hint", "preferred_dtype")
    if dtype is None and preferred is not None:
        try:
            value = to_array(value, as_dtype(preferred))
        except (TypeError, ValueError):
            return constant(value, name=name)
    return constant(value, dtype, name=name)


def convert_together(values: Sequence[TensorLike], dtype: DTypeLike | None = None) -> list[Tensor]:
    """Convert values, giving those that are not tensors yet the type of those that are."""
    dtype = dtype or _common_dtype(values)
    tensors = []
    with graph_of(values).as_default():
        for value in values:
            tensors.append(convert_to_tensor(value, None if isinstance(value, Operand) else dtype))
            dtype = dtype or tensors[0].dtype
    return tensors


def constant_value(tensor: TensorLike, partial: bool = False) -> Array | None:
    """The value of a tensor if it is known while building, and otherwise None.

    What is built from the answer relies on it, so that tensor can no longer be fed. With `partial`,
    a vector of sizes that is known in part has None for the rest.
    """
    if not isinstance(tensor, Operand):
        if not holds_tensors(tensor):
            return to_array(tensor)
        tensor = convert_to_tensor(tensor)
    element: Tensor = tensor.graph_element()
    if element.known is None:
        return None
    if is_partial(element.known, element.dtype):
        return element.known.copy() if partial else None
    element.feedable = False
    return element.known.copy()


def static_ints(value: TensorLike, what: str) -> tuple[int, ...]:
    """One whole number or several, such as axes, which must be known while building."""
    if holds_tensors(value):
        value = constant_value(value)
        if value is None:
            raise ValueError(f"{what} must be known while the graph is built, not computed or fed.")
    items = value if np.iterable(value) and not isinstance(value, str) else [value]
    return tuple(as_int(item, what) for item in items)


def as_ints(value: TensorLike, what: str) -> TensorLike:
    """An input such as an axis or a permutation, from tensors or any collection of numbers."""
    if holds_tensors(value):
        return value
    return list(static_ints(value, what)) if np.iterable(value) else as_int(value, what)


def known_ints(vector: Spec) -> tuple[int, ...] | None:
    """The entries of an integer scalar or vector, if all of them are known."""
    return defined(known_entries(vector))


def known_axis(axis: Spec) -> int | None:
    """The number in an input that names one axis, if it is known."""
    if count(axis.sizes) not in (1, None):
        raise ValueError(f"the axis must be one number, but has shape {show(axis.sizes)}.")
    return None if axis.known is None else axis.known.item()


def known_entries(vector: Spec) -> Sizes:
    """What is known of an integer vector: its entries, with None for each that is not."""
    if vector.sizes is not None and len(vector.sizes) > 1:
        raise ValueError(f"sizes must be given as a vector, not with shape {show(vector.sizes)}.")
    if vector.known is not None:
        return tuple(None if entry is None else int(entry) for entry in vector.known.flat)
    length = count(vector.sizes)
    if length is None and isinstance(vector, Tensor) and isinstance(vector.op.definition, Op):
        return vector.op.definition.entries_as_vector(*vector.op.inputs)
    return None if length is None else (None,) * length


def known_shape(vector: Spec) -> Sizes:
    """The static shape that an integer vector describes."""
    sizes = known_entries(vector)
    if any(size is not None and size < 0 for size in sizes or ()):
        raise ValueError(f"sizes cannot be negative, but are {show(sizes)}.")
    return sizes


def either(new: T | None, old: T | None, new_name: str, old_name: str) -> T | None:
    """The value of an argument that has two names."""
    if new is not None and old is not None:
        raise ValueError(f"Cannot specify both {new_name!r} and {old_name!r}: they are the same.")
    return old if new is None else new
