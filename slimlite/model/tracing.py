"""A model function built for some input shapes, and whether two such builds compute the same."""

from __future__ import annotations

import contextlib
import contextvars
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from slimlite._types import Array
from slimlite.graph import Graph, GraphKeys, Operand, Operation, Tensor, ancestors, nest
from slimlite.graph.sizes import Dims
from slimlite.graph.subgraph import HigherOrder, Subgraph
from slimlite.inspection import capture
from slimlite.ops import placeholder
from slimlite.ops.base import Op
from slimlite.ops.core.sources import Placeholder
from slimlite.ops.neural.normalization import FusedBatchNormV3
from slimlite.ops.stateful.variables import Updating
from slimlite.scoping import warn

__all__ = ["Input", "Signature", "Trace", "loosened"]


class Input(NamedTuple):
    """The type of one argument of a model."""

    dtype: np.dtype[Any]
    sizes: Dims


Signature: TypeAlias = tuple[Input, ...]


def loosened(signature: Signature) -> list[Signature]:
    """The signature with sizes left open: all but the last, all but the second, and the batch."""

    def keeping(kept: Callable[[int, int], bool]) -> Signature:
        return tuple(
            Input(
                dtype, tuple(n if i and kept(i, len(sizes)) else None for i, n in enumerate(sizes))
            )
            for dtype, sizes in signature
        )

    options = (
        keeping(lambda axis, rank: axis == rank - 1),
        keeping(lambda axis, rank: axis == 1),
        keeping(lambda axis, rank: True),
    )
    return [each for each in dict.fromkeys(options) if each != signature]


class Trace:
    """What a function builds from placeholders, in a graph of its own.

    Attributes:
        inputs: The placeholders.
        input_names: The names of the parameters that they were passed as.
        result: What the function returned.
        outputs: The tensors among that.
        end_points: The output of each layer, by name.
        variables: Every variable, by name.
        local: The names of the variables that checkpoints do not hold.
        writes: Whether running it may assign to a variable.
    """

    def __init__(self, fn: Callable[..., Any], signature: Signature) -> None:
        self.graph = Graph()
        # An empty context has none of the caller's scopes, captures, graph or Session.
        contextvars.Context().run(self._build, fn, signature)
        leaves = nest.flatten(self.result)
        self.outputs = [each.graph_element() for each in leaves if isinstance(each, Operand)]
        for tensor in self.outputs:
            if tensor.graph is not self.graph:
                raise ValueError(
                    f"The model's function returned {tensor.name}, which it did not build. A Model "
                    "has a graph of its own, so build everything inside the function."
                )
        if not self.outputs:
            raise TypeError(
                f"The model's function must return tensors, alone or in a tuple, list or dict, "
                f"but it returned {type(self.result).__name__}."
            )
        ops = self.graph.get_operations()
        self.variables = {op.name: op.outputs[0] for op in ops if op.definition.is_variable}
        saved = self.graph.get_collection(GraphKeys.GLOBAL_VARIABLES)
        self.local = self.variables.keys() - {variable.op.name for variable in saved}
        needed = ancestors(each.op for each in (*self.outputs, *self.end_points.values()))
        self.writes = any(isinstance(op.definition, Updating) for op in needed) or any(
            isinstance(op.definition, Updating)
            for loop in needed
            if isinstance(loop.definition, HigherOrder)
            for body in loop.definition.bodies
            for op in body.walk()
        )

    def _build(self, fn: Callable[..., Any], signature: Signature) -> None:
        with self.graph.as_default(), capture() as points:
            # The parameters' own names might push a scope called "images" to "images_1".
            self.inputs = [placeholder(dtype, sizes) for dtype, sizes in signature]
            self.result = fn(*self.inputs)
        self.input_names = _parameter_names(fn, len(signature))
        self.end_points = dict(points)

    def warn_of_training_mode(self) -> None:
        """Warn if the outputs pass through a batch norm that uses the batch's statistics."""
        for op in ancestors(each.op for each in self.outputs):
            rule = op.definition
            if type(rule) is FusedBatchNormV3 and rule.is_training and not op.guard:
                warn(
                    f"{op.name.rpartition('/')[0] or op.name}, built at {op.site}, is a batch norm "
                    "in training mode, so each example's result depends on the rest of its batch. "
                    "Build it with is_training=False."
                )
                return

    def packed(self, values: Sequence[Any]) -> Any:
        """The function's result, with these values in place of `outputs`."""
        rest = iter(values)
        return nest.map_structure(
            lambda x: next(rest) if isinstance(x, Operand) else x, self.result
        )

    def stands_for(self, exact: Trace) -> bool:
        """Whether this trace, with open sizes, computes what one with exact sizes does.

        That it could be built does not show this: `if x.shape[1] > 64` is simply false for an
        unknown size.
        """
        blanks = [None] * len(self.outputs)
        if (
            [x.shape.rank for x in self.outputs] != [x.shape.rank for x in exact.outputs]
            or not _equal(self.packed(blanks), exact.packed(blanks))
            or list(self.end_points) != list(exact.end_points)
            or _layout(self) != _layout(exact)
        ):
            return False
        pending = list(zip(self.outputs, exact.outputs))
        pending += zip(self.end_points.values(), exact.end_points.values())
        seen = set(zip(self.inputs, exact.inputs))
        sizes = []
        while pending:
            pair = pending.pop()
            if pair in seen:
                continue
            seen.add(pair)
            if _holds_sizes(pair[1]) and pair[0].dtype is pair[1].dtype:
                # One trace may compute these, where the other has them as constants.
                sizes.append(pair)
                continue
            sources = _sources_if_alike(*pair)
            if sources is None:
                return False
            pending += sources
        known = self._known_for(exact.inputs, [loose for loose, _ in sizes])
        return all(_equal(value, wanted.known) for value, (_, wanted) in zip(known, sizes))

    def _known_for(self, inputs: Sequence[Tensor], tensors: Sequence[Tensor]) -> list[Array | None]:
        """What would be known of these tensors, had their ops been built on inputs like these."""
        with Graph().as_default():
            twins = {x: placeholder(x.dtype, like.sizes) for x, like in zip(self.inputs, inputs)}
            for op in ancestors(x.op for x in tensors if not _holds_sizes(x)):
                if op.outputs and op.outputs[0] not in twins:
                    twins.update(zip(op.outputs, _rebuilt(op, [twins[x] for x in op.inputs])))
        return [twins.get(x, x).known for x in tensors]

    def counterexample(self, fn: Callable[..., Any], example: Signature) -> Signature | None:
        """Shapes that this trace accepts but is wrong for, among a few around an example's."""
        for factor, extra in ((2, 1), (0.5, 0)):
            other = tuple(_scaled(*pair, factor, extra) for pair in zip(self.inputs, example))
            with contextlib.suppress(Exception):  # The function refuses these shapes.
                if other != example and not self.stands_for(Trace(fn, other)):
                    return other
        return None


def _scaled(x: Tensor, example: Input, factor: float, extra: int) -> Input:
    """The example, with other values for the sizes that `x` leaves open."""
    pairs = zip(x.sizes or (), example.sizes)
    sizes = (max(int((n or 0) * factor) + extra, 1) if m is None else m for m, n in pairs)
    return Input(example.dtype, tuple(sizes))


def _parameter_names(fn: Callable[..., Any], count: int) -> list[str]:
    try:
        parameters = list(inspect.signature(fn).parameters.values())
    except ValueError:
        parameters = []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [names[place] if place < len(names) else f"input_{place}" for place in range(count)]


def _layout(trace: Trace) -> list[tuple[Any, ...]]:
    return [(name, each.dtype, each.sizes) for name, each in trace.variables.items()]


def _holds_sizes(tensor: Tensor) -> bool:
    """Whether it holds integers that are all known while building."""
    return tensor.dtype.is_integer and tensor.known is not None and tensor.known.dtype != object


def _rebuilt(op: Operation, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
    """An op's outputs for other inputs, or placeholders where no more can be told of them."""
    if isinstance(op.definition, Op) and not op.guard and not op.definition.stateful:
        with contextlib.suppress(ValueError):  # These sizes do not fit the op.
            return op.definition.build(*inputs).outputs
    return [placeholder(each.dtype, each.sizes) for each in op.outputs]


def _sources_if_alike(loose: Tensor, exact: Tensor) -> list[tuple[Tensor, Tensor]] | None:
    """The pairs of tensors that must be alike for these two to be, or None if they differ."""
    if loose.dtype is not exact.dtype:
        return None
    kind = type(loose.op.definition)
    if (kind, loose.value_index) != (type(exact.op.definition), exact.value_index):
        return None
    if loose.op.definition.is_variable:
        return [] if loose.name == exact.name else None
    if kind is Placeholder:  # The pairs of inputs are never asked about.
        return None
    first, second = list(_sources(loose)), list(_sources(exact))
    if len(first) != len(second) or not _equal(_attributes(loose), _attributes(exact)):
        return None
    return list(zip(first, second))


def _sources(tensor: Tensor) -> Iterator[Tensor]:
    yield from tensor.op.inputs
    yield from (predicate for predicate, _ in tensor.op.guard)
    yield from (each for op in tensor.op.control_inputs for each in op.outputs or op.inputs)


def _attributes(tensor: Tensor) -> dict[str, Any]:
    """All of an op's state, since a user's op need not declare it as fields."""
    return {**vars(tensor.op.definition), "branches": [taken for _, taken in tensor.op.guard]}


def _equal(a: Any, b: Any) -> bool:
    if type(a) is not type(b) or isinstance(a, Subgraph):
        return False
    if isinstance(a, dict):
        return list(a) == list(b) and all(map(_equal, a.values(), b.values()))
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(_equal, a, b))
    return bool(np.array_equal(a, b) if isinstance(a, np.ndarray) else a == b)
