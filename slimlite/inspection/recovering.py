"""Finding the layers of a graph that came from a file, by its ops and their names.

A layer begins at an op such as a convolution. If a name scope holds that and no other, as slim's
do, the layer is the rest of that scope. Otherwise it is the scaling and activation that follow.
"""

from __future__ import annotations

import functools
import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from slimlite.graph import Operation, Tensor
from slimlite.graph.subgraph import HigherOrder
from slimlite.inspection.recording import Mark, mark, mark_as_weight
from slimlite.ops.arithmetic.elementwise import Add, Elementwise, Sigmoid, Tanh
from slimlite.ops.arithmetic.reductions import Mean
from slimlite.ops.arrays.blocks import BatchToSpaceND, DepthToSpace
from slimlite.ops.arrays.joining import ConcatV2
from slimlite.ops.base import Const
from slimlite.ops.core.sources import Identity
from slimlite.ops.flow.branching import Merge
from slimlite.ops.matrices.products import MatMul
from slimlite.ops.neural.activations import BiasAdd, Relu, Relu6, Softmax
from slimlite.ops.neural.convolution import Conv, ConvBackpropInput
from slimlite.ops.neural.normalization import FusedBatchNormV3
from slimlite.ops.neural.pooling import AvgPool, MaxPool
from slimlite.ops.stateful.variables import ReadVariableOp, Updating
from slimlite.ops.vision.resize import Resize
from slimlite.scoping import Call

__all__ = ["recover_layers"]

_MAIN: dict[type, str] = {
    AvgPool: "avg_pool2d",
    Conv: "conv2d",
    ConvBackpropInput: "conv2d_transpose",
    MatMul: "fully_connected",
    MaxPool: "max_pool2d",
}
_BETWEEN: dict[type, str] = {  # These begin a layer if they are in none, and work on images.
    Add: "add",
    ConcatV2: "concat",
    DepthToSpace: "depth_to_space",
    FusedBatchNormV3: "batch_norm",
    Mean: "reduce_mean",
    Relu: "relu",
    Relu6: "relu6",
    Resize: "resize",
    Sigmoid: "sigmoid",
    Tanh: "tanh",
}
_FOLLOWING = (BatchToSpaceND, BiasAdd, Elementwise, FusedBatchNormV3, Identity, Merge, Relu, Relu6)
_HELPERS = re.compile(r"(/(batchnorm|cond|conv1d|depthwise|separable_conv2d|Tensordot)(_\d+)?)+$")


def recover_layers(ops: Sequence[Operation]) -> None:
    """Mark the layers among the ops that a file has added, as if slim's functions had made them."""
    graph = _Flow(ops)
    for op in graph.ops:
        if op not in graph.taken and (kind := graph.kind(op)):
            graph.add_layer(op, kind)


class _Flow:
    """The ops that images flow through, as opposed to those of weights, shapes and gradients."""

    def __init__(self, ops: Sequence[Operation]) -> None:
        bodies = (x.definition.bodies for x in ops if isinstance(x.definition, HigherOrder))
        self._in_loops = {op for each in bodies for body in each for op in body.tracer.ops}
        self.added, self.taken = set(ops), set[Operation]()
        self.data = {
            x for op in ops for x in op.inputs if x.op not in self.added and _may_be_data(x)
        }
        self.ops: list[Operation] = []
        self.readers: dict[Tensor, list[Operation]] = defaultdict(list)
        for op in ops:
            read = self.data.intersection(op.inputs)
            if op.definition.measures or "_grad/" in op.name:
                continue
            if read or _is_source(op):
                self.data.update(filter(_may_be_data, op.outputs))
            for x in read:
                self.readers[x].append(op)
            if read:
                self.ops.append(op)
        # A separable convolution's two parts are one layer.
        mains = (op for op in self.ops if type(op.definition) in _MAIN and not _is_pointwise(op))
        self._within = Counter((x, len(op.inputs)) for op in mains for x in _scopes_around(op))
        self._named: set[str] = set()

    def kind(self, op: Operation) -> str | None:
        """The layer function that an op begins, if it does."""
        definition, kind = op.definition, type(op.definition)
        if isinstance(definition, Conv) and definition.depthwise:
            return "separable_conv2d"
        if kind in _MAIN:
            return _MAIN[kind].replace("2d", "3d" if "3D" in op.type else "2d")
        if kind is Softmax:
            return "softmax"
        if not op.inputs or len(op.inputs[0].sizes or ()) != 4:
            return None
        if "/batchnorm/" in op.name:
            return "batch_norm"
        return None if kind is Add and not self.data.issuperset(op.inputs) else _BETWEEN.get(kind)

    def add_layer(self, first: Operation, kind: str) -> None:
        """Find the rest of the layer that begins at an op, and mark it."""
        scope = _HELPERS.sub("", first.name.rpartition("/")[0])
        is_main = type(first.definition) in _MAIN
        if is_main:  # Folding a batch norm gives its convolution a name within it.
            scope = scope.removesuffix("/BatchNorm")
        pools, products = self._within[scope, 1], self._within[scope, 2] + self._within[scope, 3]
        others = products if is_main and len(first.inputs) > 1 else products + pools
        is_own = (is_main or kind in ("batch_norm", "softmax")) and others == is_main
        is_own = is_own and bool(scope) and scope not in self._named
        members = self._grown(first, scope, is_own)
        results = [
            op.outputs[0]
            for op in members
            if op.outputs and op.outputs[0] in self.data and op.outputs[0].dtype.is_floating
            if not (op.guard or op in self._in_loops or isinstance(op.definition, Updating))
        ]
        if any(type(x.definition) is FusedBatchNormV3 or "/batchnorm/" in x.name for x in members):
            kind = " + ".join(dict.fromkeys([kind, "batch_norm"]))
        call = Call(_function(kind), first.site, None, {}, {}, frozenset())
        self.taken.update(members)
        weights = self._claim(members, call)
        self._named.add(scope if is_own else "")
        if results:  # That of a layer in a branch or a loop cannot always be fetched.
            read = [y for y in results if any(op not in members for op in self.readers[y])]
            output = (read or results)[-1]
            call.name = _slim_name(scope, weights) if is_own else output.op.name
            mark(output, Mark(call.name, call))

    def _grown(self, first: Operation, scope: str, is_own: bool) -> dict[Operation, None]:
        """An op, and those after it that are part of its layer and read no other image."""
        members: dict[Operation, None] = {}
        pending = [(first.id, first)]
        while pending:
            op = heapq.heappop(pending)[1]
            alone = all(x.op in members for x in self.data.intersection(op.inputs))
            goes_on = alone and (type(op.definition) not in _MAIN or _is_pointwise(op))
            if op in members or op in self.taken or not (goes_on or op is first):
                continue
            members[op] = None
            readers = {x for y in op.outputs for x in self.readers[y]}
            inside = {x for x in readers if x.name.startswith(f"{scope}/" if scope else "")}
            if is_own or all(x in inside and isinstance(x.definition, _FOLLOWING) for x in readers):
                for each in inside:
                    heapq.heappush(pending, (each.id, each))
        return members

    def _claim(self, members: dict[Operation, None], call: Call) -> list[Operation]:
        """Make a layer's ops its call's, with those that prepare its weights, and list those."""
        pending, weights = list(members)[::-1], []
        while pending:
            op = pending.pop()
            op.call = call
            if op.definition.is_variable or _is_frozen_weight(op):
                mark_as_weight(op)
                weights.append(op)
            for x in op.inputs:
                if x not in self.data and x.op not in self.taken and x.op in self.added:
                    if x.dtype.is_floating:
                        self.taken.add(x.op)
                        pending.append(x.op)
        return weights


def _is_source(op: Operation) -> bool:
    """Whether an op may bring images in, as a placeholder or a queue does."""
    definition = op.definition
    of_variables = definition.is_variable or isinstance(definition, ReadVariableOp | Updating)
    return definition.stateful and not (of_variables or definition.random)


def _may_be_data(x: Tensor) -> bool:
    return x.sizes != () and not x.dtype.is_bool


def _is_pointwise(op: Operation) -> bool:
    return re.search(r"(^|/)separable_conv2d(_\d+)?$", op.name) is not None


def _is_frozen_weight(op: Operation) -> bool:
    """Not a scalar, and not the ones that stand in for the scale that a batch norm lacks."""
    if type(op.definition) is not Const or not op.definition.value.ndim:
        return False
    return any(op.definition.value.strides) or not op.name.rpartition("/")[2].startswith("Const")


def _scopes_around(op: Operation) -> Iterator[str]:
    return (op.name[:place] for place, sign in enumerate(op.name) if sign == "/")


def _slim_name(scope: str, weights: Sequence[Operation]) -> str:
    """Slim names a layer after its variables' scope, which its ops' scope may repeat or number."""
    for op in weights:
        own = op.name.rpartition("/")[0]
        if own and re.fullmatch(rf"(.*/)?{re.escape(own.rpartition('/')[2])}(_\d+)?", scope):
            return own
    return scope


@functools.cache
def _function(name: str) -> Callable[[], None]:
    """What stands for a layer's function. A file does not say what its arguments were."""

    def layer() -> None:
        """A layer of a graph file."""

    layer.__name__ = layer.__qualname__ = name
    return layer
