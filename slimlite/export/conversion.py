"""From a slimlite graph to ONNX nodes: folding what is constant, and converting the rest."""

from __future__ import annotations

import dataclasses
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.errors import UnimplementedError
from slimlite.export.builder import Branches, Builder, Unsupported, Value
from slimlite.export.converters import CONVERTERS
from slimlite.graph import Operation, Tensor, ancestors
from slimlite.graph.folding import computed
from slimlite.graph.sizes import count
from slimlite.graph.subgraph import Subgraph
from slimlite.ops.arithmetic.elementwise import Less, Mul
from slimlite.ops.arrays.filling import BroadcastTo, Fill
from slimlite.ops.arrays.joining import Split, SplitV
from slimlite.ops.arrays.reshaping import ReverseV2, Tile, Transpose
from slimlite.ops.core.sources import Cast, Placeholder, Rank, Shape, Size
from slimlite.ops.flow.branching import Merge
from slimlite.ops.flow.while_loop import While
from slimlite.ops.neural.pooling import MaxPool
from slimlite.ops.stateful.random import RandomUniform
from slimlite.ops.stateful.variables import ReadVariableOp, Updating
from slimlite.ops.vision.resize import Resize
from slimlite.runtime import Session

__all__ = ["Conversion", "tensor_name"]

_MOST_FILLED = 1 << 16  # A larger tensor of repeated values is made when the file is run.
_MOST_LISTED = 8
# But for these and the ops that move elements, runtimes have few kernels on other integers.
_ANY_WIDTH = (Cast, Shape, Size, Rank, MaxPool, Resize, ReverseV2, Split, SplitV, Transpose)


def tensor_name(tensor: Tensor) -> str:
    """A tensor's name in ONNX: its op's, unless it is a later output of that."""
    return tensor.name.removesuffix(":0")


class Conversion:
    """Converts what some tensors need.

    Args:
        builder: Where the nodes go.
        session: The Session that holds the weights.
        inputs: The tensors that are inputs, with their names. Other placeholders join them.
        fixed: Values that stand in for tensors.

    Attributes:
        inputs: Every input that was given or met.
    """

    def __init__(
        self,
        builder: Builder,
        session: Session,
        inputs: Mapping[Tensor, str],
        fixed: Mapping[Tensor, Array],
    ) -> None:
        self.inputs = dict(inputs)
        self._builder = builder
        self._session = session
        self._values = ChainMap({x: Value(builder, k, x.dtype.numpy) for x, k in inputs.items()})
        self._around: Branches = frozenset()  # The loops and branches around the current body.
        self._values.update((x, builder.constant(np.array(value))) for x, value in fixed.items())
        self._given = set(self._values)
        self._refused: dict[str, tuple[Operation, str]] = {}
        self._writers: dict[Tensor, Operation] = {}

    def convert(self, outputs: Sequence[Tensor]) -> list[Value]:
        """The value of each output, stored in its own order."""
        for op in reversed(ancestors(each.op for each in outputs)):
            if isinstance(op.definition, Updating):
                self._writers[op.inputs[0]] = op
        wanted = (each.op for each in outputs if each not in self._given)
        self._convert_all(ancestors(wanted, self._sources))
        for tensor in outputs:
            if tensor not in self._values or not self._enter_branches(tensor.op, always=True):
                raise ValueError(
                    f"{tensor.name} is in a branch of cond that may not be taken, so it cannot be "
                    "an output. Export what cond returned."
                )
        return [self._value(each).arranged() for each in outputs]

    def _convert_all(self, ops: Iterable[Operation]) -> None:
        for op in ops:
            self._builder.scope = op.name
            if self._enter_branches(op):
                for tensor, value in zip(op.outputs, self._results(op)):
                    self._values.setdefault(tensor, value)

    def _called(self, body: Subgraph, arguments: Sequence[Value]) -> list[Value]:
        """A body's results for these arguments, from nodes that go where new ones go now."""
        graph, own = self._builder, set(body.ops)
        saved = self._values, self._around, graph.scope
        self._values = self._values.new_child(dict(zip(body.parameters, arguments)))
        self._around = graph.branches
        wanted = (y.op for y in body.results if y.op in own)
        self._convert_all(ancestors(wanted, lambda op: own.intersection(self._sources(op))))
        results, graph.branches = [self._value(y) for y in body.results], self._around
        self._values, self._around, graph.scope = saved
        return results

    def _loop(self, op: While, first: Sequence[Value]) -> list[Value]:
        cond, body = op.bodies
        if any(isinstance(each.definition, Updating) for each in (*cond.walk(), *body.walk())):
            raise Unsupported("an ONNX file cannot change its variables")
        if len(body.results) > len(body.parameters):
            body = dataclasses.replace(body, results=body.results[: len(body.parameters)])

        def going(values: Sequence[Value]) -> Value:
            return self._called(cond, values)[0].apply("Reshape", np.zeros(0, np.int64))

        def step(turn: Value, *values: Value) -> list[Value]:
            results = self._called(body, values)
            return [going(results), *results]

        first = first[: len(body.parameters)]
        return self._builder.loop(going(first), first, step)

    def check(self, needed: Mapping[str, Any]) -> None:
        """Raise an error that lists the ops behind these names that could not be converted."""
        layers: dict[tuple[str, str], dict[str, None]] = {}
        for name, (op, reason) in self._refused.items():
            if name in needed:
                layers.setdefault((op.type, reason), {})[_where(op)] = None
        lines = []
        for (kind, reason), places in layers.items():
            lines.append(f"  {kind}: {reason}.")
            lines += [f"    {place}" for place in list(places)[:_MOST_LISTED]]
            if len(places) > _MOST_LISTED:
                lines.append(f"    and {len(places) - _MOST_LISTED} more")
        if lines:
            raise UnimplementedError(
                "These ops cannot be exported to ONNX, so nothing was written:\n"
                + "\n".join(lines)
                + "\nExport the tensors that come before them, and do the rest after running."
            )

    def _sources(self, op: Operation) -> Iterator[Operation]:
        """The ops whose values are needed. Updates and assertions that it waits for are not."""
        needed = (*(() if _is_known(op) else op.inputs), *(x for x, _ in op.guard))
        return (each.op for each in needed if each not in self._given)

    def _value(self, tensor: Tensor) -> Value:
        value = self._values[tensor]
        sizes = tensor.sizes if value.array is None else value.array.shape
        return dataclasses.replace(value, sizes=sizes, known=tensor.known)

    def _enter_branches(self, op: Operation, always: bool = False) -> bool:
        """Put new nodes in the op's branches. Return whether it may run, or `always` runs."""
        branches = set(self._around)
        for tensor, taken in op.guard:
            predicate = self._values.get(tensor)
            if predicate is None:
                return False
            if predicate.array is None:
                branches.add((predicate.name, taken))
            elif bool(predicate.array.all()) is not taken:
                return False
        self._builder.branches = frozenset(branches)
        return not (always and branches)

    def _results(self, op: Operation) -> list[Value]:
        try:
            results = self._converted(op)
        except Unsupported as error:
            # A stand-in node lets the later ops be tried, so that one error can list them all.
            known = [self._values[each] for each in op.inputs if each in self._values]
            names = self._builder.add_several(op.type, len(op.outputs), *known, result=bool)
            self._refused.update((each.name, (op, str(error))) for each in names)
            return [dataclasses.replace(x, dtype=y.dtype.numpy) for x, y in zip(names, op.outputs)]
        values = results if isinstance(results, list) else [results]
        return [value.cast(tensor.dtype.numpy) for value, tensor in zip(values, op.outputs)]

    def _converted(self, op: Operation) -> Value | list[Value]:
        graph, outputs, kind = self._builder, op.outputs, type(op.definition)
        if any(y.dtype.numpy.kind not in "fiub" and y.dtype.is_numpy_compatible for y in outputs):
            raise Unsupported("only real numbers and bools can be exported")
        if _is_known(op):
            return [graph.constant(each.known, each.dtype.numpy) for each in outputs]
        if kind is Placeholder:
            name = self.inputs[outputs[0]] = op.name
            return Value(graph, name, outputs[0].dtype.numpy)
        if op.definition.is_variable:
            return graph.constant(self._session.peek(outputs)[0])
        if kind is Merge:
            return self._merged(*op.inputs)
        if any(x not in self._values and x.op.definition.several for x in op.inputs):
            raise Unsupported("ONNX has no form for the gradient of a loop")
        if isinstance(op.definition, While):
            return self._loop(op.definition, [self._value(x) for x in op.definition.own_inputs(op)])
        inputs = [self._value(each) for each in op.inputs]
        if kind is ReadVariableOp:
            writer = self._writers.get(op.inputs[0])
            if writer is not None and writer.id < op.id and self._may_run(writer):
                raise Unsupported("it reads a variable that the same run changes")
            return inputs[0]
        if isinstance(op.definition, Updating):
            raise Unsupported("an ONNX file cannot change its variables")
        if _folds(op, inputs):
            return self._folded(op, inputs)
        if kind is Mul and self._keeps_everything(op):
            return inputs[0]
        if kind not in CONVERTERS:
            raise Unsupported("slimlite has no ONNX form for it")
        if not (op.definition.moves or kind in _ANY_WIDTH or any(x.is_list for x in inputs)):
            inputs = [_widened(each) for each in inputs]
        results: Value | list[Value] = CONVERTERS[kind](op.definition, *inputs)
        return results

    def _may_run(self, op: Operation) -> bool:
        known = ((self._values[x].array, taken) for x, taken in op.guard if x in self._values)
        return all(array is None or bool(array.all()) is taken for array, taken in known)

    def _folded(self, op: Operation, inputs: Sequence[Value]) -> list[Value]:
        arrays = [np.asarray(each.arranged().array) for each in inputs]
        results = computed(op.definition, arrays, [y.dtype for y in op.outputs])
        if results is None:
            raise Unsupported("it fails on the constants that it is given")
        return [self._builder.constant(array) for array in results]

    def _merged(self, predicate: Tensor, if_true: Tensor, if_false: Tensor) -> Value:
        decision = self._value(predicate)
        if decision.array is not None:
            return self._value(if_true if decision.array.all() else if_false)
        first = self._value(if_true)
        same_rank = if_true.sizes is not None and len(if_true.sizes) == len(if_false.sizes or ())
        order = first.order if same_rank else None
        results = first.arranged(order), self._value(if_false).arranged(order)
        merged = self._builder.add(
            "If", decision, *results, dtype=first.dtype, is_list=first.is_list
        )
        return merged.ordered(order).listed(first.is_list)

    def _keeps_everything(self, op: Operation) -> bool:
        """Whether this is the product in a dropout whose `keep_prob` has been fixed at 1."""
        cast = op.inputs[1].op
        test = cast.inputs[0].op if type(cast.definition) is Cast else cast
        if (
            type(test.definition) is not Less
            or type(test.inputs[0].op.definition) is not RandomUniform
        ):
            return False
        keep = self._values[test.inputs[1]].array if test.inputs[1] in self._values else None
        unchanged = op.inputs[0].sizes == op.outputs[0].sizes
        return unchanged and keep is not None and bool((keep >= 1).all())


def _is_known(op: Operation) -> bool:
    return bool(op.outputs) and all(
        each.known is not None and each.known.dtype.kind != "O" for each in op.outputs
    )


def _widened(x: Value) -> Value:
    if x.dtype == np.uint64:
        raise Unsupported("ONNX runtimes lack it in uint64; cast to int64")
    if x.dtype == np.uint32:
        return x.cast(np.int64)
    return x.cast(np.int32) if x.dtype.kind in "iu" and x.dtype.itemsize < 4 else x


def _folds(op: Operation, inputs: Sequence[Value]) -> bool:
    if op.definition.stateful or any(each.array is None for each in inputs):
        return False
    repeats = type(op.definition) in (Fill, BroadcastTo, Tile)
    return not repeats or (count(op.outputs[0].sizes) or 0) <= _MOST_FILLED


def _where(op: Operation) -> str:
    """An op's name, its layer and the line that built it."""
    call = op.call
    while call is not None and call.name is None:
        call = call.parent
    return f"{op.name}{f' in layer {call.name}' if call else ''}, built at {op.site}"
