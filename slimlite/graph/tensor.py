"""Tensors: the symbolic results of ops."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

import numpy as np

from slimlite._members import lacks
from slimlite._types import Array
from slimlite.errors import InvalidArgumentError, OpError
from slimlite.graph.dtypes import DType
from slimlite.graph.hooks import hooks
from slimlite.graph.numpy_calls import call_numpy
from slimlite.graph.shapes import TensorShape, as_sizes
from slimlite.graph.sizes import Sizes, merge, show
from slimlite.scoping.calls import brief, current_call
from slimlite.scoping.sites import in_a_list_that_numpy_reduces

if TYPE_CHECKING:
    from slimlite.graph.graph import Graph
    from slimlite.graph.operation import Operation

__all__ = ["Operand", "Tensor", "TensorLike"]

TensorLike: TypeAlias = Any
"""A tensor, a variable, an array, a number, a shape, or nested lists of these."""


def _binary(name: str, flip: bool = False) -> Callable[[Operand, TensorLike], Tensor]:
    def method(self: Operand, other: TensorLike) -> Tensor:
        left, right = (other, self) if flip else (self, other)
        result: Tensor = hooks.operators[name](left, right)
        return result

    return method


def _unary(name: str) -> Callable[[Operand], Tensor]:
    def method(self: Operand) -> Tensor:
        result: Tensor = hooks.operators[name](self)
        return result

    return method


@lacks("OVERLOADABLE_OPERATORS", "A subclass of Operand gets all the operators.")
@lacks("experimental_ref", "A tensor or a variable can be a dict's key as it is.")
class Operand:
    """What tensors and variables share. Operators make ops, but `==` compares identity.

    A subclass takes part in graphs by saying which tensor stands for it.
    """

    __slots__ = ()
    __array_priority__ = 100  # Makes `ndarray * tensor` come here instead of evaluating.

    def graph_element(self) -> Tensor:
        """The tensor that stands for this object in fetches, feeds and gradients."""
        raise NotImplementedError

    def as_tensor(self) -> Tensor:
        """The tensor that an op made now should read."""
        return self.graph_element()

    @property
    def name(self) -> str:
        """The op's name and the output's index, such as `conv1/Relu:0`."""
        tensor = self.graph_element()
        return f"{tensor.op.name}:{tensor.value_index}"

    @property
    def graph(self) -> Graph:
        """The graph that this belongs to."""
        return self.graph_element().op.graph

    @property
    def device(self) -> str:
        """Always empty: everything runs on the CPU."""
        return ""

    @property
    def shape(self) -> TensorShape:
        """What is known of the shape before the graph runs."""
        return TensorShape(self.graph_element().sizes)

    def get_shape(self) -> TensorShape:
        """The same as `shape`."""
        return self.shape

    # Old programs use these two, though they are private.
    _shape = shape

    def _shape_as_list(self) -> list[Any] | None:
        return self.shape.as_list() if self.shape else None

    def set_shape(self, shape: Any) -> None:
        """Add to what is known of the shape.

        Raises:
            ValueError: If `shape` contradicts it.
        """
        tensor = self.graph_element()
        tensor.sizes = merge(tensor.sizes, as_sizes(shape))

    def numpy(self) -> Array:
        """Compute the value, in the default Session if there is one, else in the graph's own."""
        value = hooks.evaluate(self, None, None)
        return np.asarray(value, self.graph_element().dtype.numpy)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if self.graph_element().sizes == () and in_a_list_that_numpy_reduces():
            boxed = np.empty((), object)
            boxed[()] = self
            return boxed
        if call := current_call():
            raise TypeError(
                f"{self.name} was given to NumPy within {brief(call.function)}, but it has no "
                "value while a layer is built. Use the ops in slim.math, slim.nn and slim.array, "
                "or slim.py_func."
            )
        try:
            return np.asarray(self.numpy(), dtype)
        except OpError as error:
            if not self.graph_element().op.needs_feed or "must feed" not in error.message:
                raise
            raise InvalidArgumentError(
                f"{self.name} was given to NumPy, but it has no value until its placeholder is "
                "fed. To build on it, use the ops in slim.math, slim.nn and slim.array; to compute "
                f"it, use slim.run.\n{error.message}",
                op=error.op,
            ) from None

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return call_numpy(function, types, args, kwargs, Operand)

    def __iter__(self) -> Iterator[Tensor]:
        sizes = self.graph_element().sizes
        if not sizes or sizes[0] is None:
            raise TypeError(f"Cannot iterate over {self.name}, whose shape is {show(sizes)}.")
        return (self[index] for index in range(sizes[0]))

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        raise TypeError(
            f"{self.name} does not support item assignment. Build the new value with where, "
            "concat or pad."
        )

    def __brief__(self) -> str:
        tensor = self.graph_element()
        return f"{self.name} {tensor.dtype}{show(tensor.sizes)}"

    __add__, __radd__ = _binary("add"), _binary("add", flip=True)
    __sub__, __rsub__ = _binary("sub"), _binary("sub", flip=True)
    __mul__, __rmul__ = _binary("mul"), _binary("mul", flip=True)
    __truediv__, __rtruediv__ = _binary("truediv"), _binary("truediv", flip=True)
    __floordiv__, __rfloordiv__ = _binary("floordiv"), _binary("floordiv", flip=True)
    __mod__, __rmod__ = _binary("mod"), _binary("mod", flip=True)
    __pow__, __rpow__ = _binary("pow"), _binary("pow", flip=True)
    __matmul__, __rmatmul__ = _binary("matmul"), _binary("matmul", flip=True)
    __and__, __rand__ = _binary("and"), _binary("and", flip=True)
    __or__, __ror__ = _binary("or"), _binary("or", flip=True)
    __xor__, __rxor__ = _binary("xor"), _binary("xor", flip=True)
    __lt__, __le__, __gt__, __ge__ = _binary("lt"), _binary("le"), _binary("gt"), _binary("ge")
    __neg__, __abs__, __invert__ = _unary("neg"), _unary("abs"), _unary("invert")
    __getitem__ = _binary("getitem")


class Tensor(Operand):
    """One output of an op. Nothing is computed until its value is asked for.

    Attributes:
        op: The op that computes it.
        value_index: Which of that op's outputs it is.
        dtype: Its element type.
        sizes: Its static shape, as a tuple.
        known: Its value, if that is small and follows from constants and static shapes. In an
            integer vector that is only partly known, such as a shape, the other entries are None.
        aliases: The names that `collect_named_outputs` gave it. Set only once it has one.
    """

    # The op owns the attribute dict and refers to its tensors weakly. With no cycle between them,
    # an op and the arrays behind it are freed the moment that their last user is.
    __slots__ = ("__dict__", "__weakref__", "op")

    op: Operation
    value_index: int
    dtype: DType
    sizes: Sizes
    known: Array | None
    aliases: list[str]
    feedable = True

    def __init__(self, op: Operation, attributes: dict[str, Any]) -> None:
        self.op = op
        self.__dict__ = attributes

    def graph_element(self) -> Tensor:
        """This tensor."""
        return self

    def consumers(self) -> list[Operation]:
        """The ops that read this tensor."""
        return [op for op in self.graph.get_operations() if self in op.inputs]

    def eval(self, feed_dict: Mapping[Any, Any] | None = None, session: Any = None) -> Any:
        """Compute the value in `session`, or else in the one that `numpy` uses."""
        return hooks.evaluate(self, feed_dict, session)

    def __bool__(self) -> NoReturn:
        raise TypeError(
            f"Using a Tensor ({self.name}) as a Python bool is not allowed: it has no value while "
            "the graph is built. Write `if x is not None` to see whether it was given, or use "
            "cond or where to choose by its value."
        )

    def __copy__(self) -> Tensor:
        return self

    def __deepcopy__(self, memo: Any) -> Tensor:
        return self

    def __repr__(self) -> str:
        return f"<Tensor {self.name!r} shape={self.shape} dtype={self.dtype}>"

    def __str__(self) -> str:
        shape = "" if self.sizes is None else f", shape={self.shape}"
        return f'Tensor("{self.name}"{shape}, dtype={self.dtype})'
