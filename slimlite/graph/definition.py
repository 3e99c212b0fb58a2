"""The interface of an op's definition: its shape rule, kernel and gradient."""

from __future__ import annotations

import builtins
import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

from slimlite._types import Array
from slimlite.graph.dtypes import DType
from slimlite.graph.registry import own_schema
from slimlite.graph.schema import Schema
from slimlite.graph.sizes import Sizes

if TYPE_CHECKING:
    from slimlite.graph.tensor import Tensor

__all__ = ["Definition", "Spec", "field_names", "fields_of"]


class Spec(Protocol):
    """What a shape rule may know of an input: a tensor while building, an array while running."""

    @property
    def sizes(self) -> Sizes:
        """Its shape, as far as that is known."""

    @property
    def known(self) -> Array | None:
        """Its value, if that is known. While building, a vector of sizes may hold None."""


class Definition:
    """What an op computes. A subclass is an op type, and its instance holds the op's attributes.

    Attributes:
        signature: A letter for each input. "T" inputs share one dtype; "V" is a variable of that
            dtype, which the kernel gets as a `Cell`; "I" is an integer; "B" a bool; "A" anything.
            A "*" repeats the letter before it, as in "T*I".
        accepts: The NumPy kinds that "T" may have.
        several: The op has a list of outputs, so `shape`, `output_dtype` and `compute` give lists.
        stateful: The op is not a pure function of its inputs, so it is never folded or cached.
        random: The kernel's first argument is a NumPy generator, seeded by the op's `seeds`.
        contextual: The kernel's first argument, before any generator, is the `RunContext`.
        broadcasts: Inputs are broadcast, so `gradients` sums each gradient back to their shapes.
        moves: The kernel only moves the elements of its "T" inputs, so it also works on shapes that
            are partly known.
        measures: The kernel looks at nothing but its one input's shape.
        is_fed: The op is a placeholder, whose value a feed gives or may give.
        is_variable: The op is a variable, which a "V" input must be.
        views: The kernel may return an input, or a view of one. False lets an input's memory be
            used again sooner.
        allocates: The kernel returns arrays that nothing else refers to, so a fetch needs no copy.
        needs_fetching: The op runs only if a fetch names it, since it came from someone's file and
            writes files.
        output_class: The subclass of `Tensor` that its outputs have, if any.
    """

    signature = "T*"
    accepts = "fiucbO"
    several = False
    stateful = False
    random = False
    seeds: tuple[int, ...] | None
    contextual = False
    broadcasts = False
    moves = False
    measures = False
    is_fed = False
    is_variable = False
    views = True
    allocates = False
    needs_fetching = False
    output_class: builtins.type[Tensor] | None = None
    _version: str | None = None

    @property
    def keeps_inputs(self) -> bool:
        """Whether the kernel may hold on to an input after it returns, as a user's may."""
        return self.stateful or self.schema is None

    def declared_type(self) -> str | None:
        """Which of its class's declared types the op has. None means the first."""
        return self._version

    @property
    def schema(self) -> Schema | None:
        """TensorFlow's definition of the op. A user's op has none, whatever its name or base."""
        return own_schema(type(self), self.declared_type())

    @property
    def type(self) -> str:
        """The name of the op type, for people to read. Code knows an op by its class."""
        schema = self.schema
        return type(self).__name__ if schema is None else schema.type

    def roles(self, count: int) -> str:
        """The signature's letter for each of `count` inputs."""
        head, _, tail = self.signature.partition("*")
        return head[: count - len(tail)].ljust(count - len(tail), head[-1:] or "A") + tail

    def output_dtype(self, *inputs: DType) -> DType | Sequence[DType]:
        """The output's dtype: by default that of the "T" inputs."""
        roles = self.roles(len(inputs))
        return next(dtype for dtype, role in zip(inputs, roles) if role in "TV")

    def shape(self, *inputs: Any, **_: Any) -> Any:
        """The output's shape from a `Spec` of each input: by default that of the first.

        It runs while building and again once real sizes are known, and raises ValueError for
        inputs that do not fit, so kernels need not check shapes.
        """
        return inputs[0].sizes

    def compute(self, *inputs: Any, **_: Any) -> Any:
        """The plain kernel. It may return views of its inputs, but never writes to them."""
        raise NotImplementedError

    def gradient(self, *op_and_output_gradients: Any, **_: Any) -> Sequence[Any]:
        """`gradient(op, dy)` builds the gradient for each input; those left out get none.

        An op with several outputs gets one `dy` for each, None for those that were not used.
        """
        raise NotImplementedError


def field_names(kind: type) -> list[str]:
    """The names of an op class's annotated fields."""
    return (
        [each.name for each in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    )


def fields_of(definition: Definition) -> dict[str, Any]:
    """An op's fields. Two ops of one class with equal fields compute the same function."""
    return {name: getattr(definition, name) for name in field_names(type(definition))}
