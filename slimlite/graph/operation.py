"""Operations: the nodes of a graph."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from slimlite._members import lacks
from slimlite._types import Array
from slimlite.graph.definition import Definition, fields_of
from slimlite.graph.dtypes import DType
from slimlite.graph.hooks import hooks
from slimlite.graph.schema import REQUIRED
from slimlite.graph.sizes import Sizes
from slimlite.graph.tensor import Tensor
from slimlite.scoping import current_call, user_site

if TYPE_CHECKING:
    from slimlite.graph.graph import Graph

__all__ = ["Gate", "Guard", "Operation", "ancestors"]

Guard: TypeAlias = tuple[tuple[Tensor, bool], ...]
"""The branches of `cond` that an op is in, outermost first: each predicate, and its value there."""

_ids = itertools.count()


class Gate(Definition):
    """Waits for many ops, so that each op of a `control_dependencies` block waits for only one."""

    type = "NoOp"
    several = True

    def shape(self) -> list[Sizes]:
        return []

    def compute(self) -> list[Array]:
        return []


@lacks("colocation_groups", "Everything runs on the CPU.")
@lacks("op_def", "Use type, inputs and get_attr.")
@lacks("traceback traceback_with_start_lines", "op.site is the line that built the op.")
class Operation:
    """A node of a graph.

    Attributes:
        id: Its place in order of creation. Inputs always come earlier, and ops run in this order.
        definition: What it computes, with its attributes.
        waits_for: The ops that must run first. A `Gate` among them stands for many.
        guard: The op runs only if each of these predicates has the value beside it.
        site: The user's line that built it.
        call: The innermost layer call that was running then.
    """

    device = ""

    def __init__(
        self,
        graph: Graph,
        name: str,
        definition: Definition,
        inputs: Sequence[Tensor],
        outputs: list[dict[str, Any]],
        control_inputs: Sequence[Operation],
        guard: Guard,
    ) -> None:
        self.id = next(_ids)
        self.graph = graph
        self.name = name
        self.definition = definition
        self.inputs = tuple(inputs)
        self.waits_for = tuple(control_inputs)
        self.guard = guard
        self.site = user_site()
        self.call = current_call()
        self.needs_feed: bool = definition.is_fed or any(
            op.needs_feed for op in self.dependencies()
        )
        self._attributes = outputs
        self._tensors: list[Callable[[], Tensor | None]] = [lambda: None] * len(outputs)

    @property
    def type(self) -> str:
        """The op type, such as "Conv2D"."""
        return self.definition.type

    @property
    def outputs(self) -> list[Tensor]:
        """The tensors that the op computes."""
        found = []
        with self.graph.lock:
            for index, reference in enumerate(self._tensors):
                tensor = reference()
                if tensor is None:
                    tensor = object.__new__(self.definition.output_class or Tensor)
                    Tensor.__init__(tensor, self, self._attributes[index])
                    self._tensors[index] = weakref.ref(tensor)
                found.append(tensor)
        return found

    @property
    def control_inputs(self) -> list[Operation]:
        """The ops that must run before this one, though it reads nothing of theirs."""
        groups = (x.control_inputs if type(x.definition) is Gate else [x] for x in self.waits_for)
        return list(dict.fromkeys(itertools.chain(*groups)))

    @property
    def node_def(self) -> Any:
        """A `NodeDef` of its name, type, inputs and attributes. Changing that changes nothing."""
        return hooks.graphdef.node_def_of(self)

    def extend(self, definition: Definition, outputs: Sequence[tuple[DType, Sizes]]) -> None:
        """Take a definition that gives the same outputs from the same inputs, and these more."""
        with self.graph.lock:
            for dtype, sizes in outputs:
                place = len(self._attributes)
                self._attributes.append(
                    {"value_index": place, "dtype": dtype, "sizes": sizes, "known": None}
                )
                self._tensors.append(lambda: None)
            self.definition = definition

    def values(self) -> tuple[Tensor, ...]:
        """The same as `outputs`."""
        return tuple(self.outputs)

    def dependencies(self) -> Iterator[Operation]:
        """The ops that must run before this one."""
        yield from (tensor.op for tensor in self.inputs)
        yield from self.waits_for
        yield from (predicate.op for predicate, _ in self.guard)

    def attributes(self) -> dict[str, Any]:
        """Every attribute in the op's schema. An op without one has its fields, and `T`."""
        definition, schema = self.definition, self.definition.schema
        if schema is None:
            found = {name: y.dtype for name in ("T", "dtype") for y in self.outputs[:1]}
            return found | fields_of(definition)
        held = {
            name: value
            for name, each in schema.attributes.items()
            if (value := getattr(definition, each.field, REQUIRED)) is not REQUIRED
        }
        found = {name: each.default for name, each in schema.attributes.items()} | held
        for arguments, tensors in ((schema.outputs, self.outputs), (schema.inputs, self.inputs)):
            found |= schema.implied(arguments, [each.dtype for each in tensors], held)
        return found

    def get_attr(self, name: str) -> Any:
        """An attribute such as "strides", in the form that TensorFlow gives it."""
        found = self.attributes()
        if name not in found:
            raise ValueError(f"Operation {self.name!r} has no attr named {name!r}.")
        return _as_in_tensorflow(found[name])

    def run(self, feed_dict: Mapping[Any, Any] | None = None, session: Any = None) -> None:
        """Run the op in `session`, or else in the one that `slim.run` uses."""
        hooks.evaluate(self, feed_dict, session)

    def __repr__(self) -> str:
        return f"<Operation {self.name!r} type={self.type}>"


def _as_in_tensorflow(value: object) -> object:
    if isinstance(value, tuple):
        return [_as_in_tensorflow(item) for item in value]
    return value.encode(errors="surrogateescape") if isinstance(value, str) else value


def ancestors(
    ops: Iterable[Operation],
    before: Callable[[Operation], Iterable[Operation]] = Operation.dependencies,
) -> list[Operation]:
    """`ops` and all that they need, in an order in which they can run.

    `before` gives the ops that one op needs directly.
    """
    found = set(ops)
    pending = list(found)
    while pending:
        for op in before(pending.pop()):
            if op not in found:
                found.add(op)
                pending.append(op)
    return sorted(found, key=lambda op: op.id)
