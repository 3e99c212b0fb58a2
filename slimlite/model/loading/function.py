"""The part of a graph file between some inputs and outputs, as a model's function."""

from __future__ import annotations

import copy
import dataclasses
import inspect
import keyword
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from slimlite._paths import PathLike
from slimlite._types import Array
from slimlite.graph import DType, GraphKeys, Tensor, TensorLike, add_to_collections, dtypes
from slimlite.graph.sizes import Sizes, compatible, show
from slimlite.graphdef.collections import as_variable
from slimlite.graphdef.importing import Imported
from slimlite.graphdef.reading.nodes import Edge, Node, edge_of
from slimlite.inspection.names import unused_name
from slimlite.model.loading.opening import Opened
from slimlite.model.loading.ports import Names, Ports, needed
from slimlite.model.tracing import Signature
from slimlite.ops import convert_to_tensor, group
from slimlite.ops.core.sources import cast

__all__ = ["GraphFunction", "Input", "open_function"]


class Input(NamedTuple):
    """An input: its name in the file, and what the file says of it."""

    name: str
    dtype: DType
    sizes: Sizes


def open_function(
    path: PathLike, inputs: Names, outputs: Names, checkpoint: PathLike | None
) -> tuple[GraphFunction, dict[str, Array], str]:
    """A file's function, the values of its variables, and where those came from."""
    file = Opened(path)
    function = GraphFunction(file, Ports(file, inputs, outputs), outputs)
    variables = [file.graph.get_operation_by_name(name) for name in function.variables]
    if variables:
        return function, *file.values(variables, checkpoint)
    if checkpoint is not None:
        raise ValueError(f"{file.path} has no variables for a checkpoint to restore.")
    return function, {}, file.path


class GraphFunction:
    """Builds a file's nodes on the tensors that it is called with. It holds no graph.

    Attributes:
        inputs: Its parameters, by their names in Python.
        variables: The names of the variables that it makes.
    """

    def __init__(self, file: Opened, ports: Ports, outputs: Names) -> None:
        self.__name__ = os.path.basename(file.path.rstrip("/"))
        self._outputs = {key: ports.nodes[y] for key, y in ports.outputs.items()}
        is_single = isinstance(outputs, str) or (outputs is None and len(self._outputs) == 1)
        self._form = (
            "one" if is_single else "dict" if isinstance(outputs, Mapping | None) else "list"
        )
        self.inputs: dict[str, Input] = {}
        for key, x in ports.inputs.items():
            name = re.sub(r"\W|^(?=\d)", "_", key) + "_" * keyword.iskeyword(key)
            name = unused_name(name, self.inputs).replace("#", "_")
            self.inputs[name] = Input(ports.nodes[x], x.dtype, x.sizes)

        ops = needed(ports.outputs.values(), ports.inputs.values())
        has_tables = any(
            y.dtype is dtypes.resource and not y.op.inputs for x in ops for y in x.outputs
        )
        self._setup = file.setup if has_tables else []
        fixed: dict[str, Any] = {
            **file.assets,
            **dict.fromkeys((x.name for x in ports.flags), False),
        }
        self._contents, self._placeholders = self._cut(file, fixed)
        nodes = self._contents.listing.nodes
        ops = [file.graph.get_operation_by_name(name) for name in nodes if file.graph.has_op(name)]
        given = {x.op for x in ports.inputs.values()}
        self.variables = [op.name for op in ops if op.definition.is_variable and op not in given]
        trainable = file.graph.get_collection(GraphKeys.TRAINABLE_VARIABLES)
        self._trainable = {each.op.name for each in trainable}

    def _cut(self, file: Opened, fixed: Mapping[str, Any]) -> tuple[Any, list[str]]:
        """The nodes that are needed, and the names of the placeholders among them."""
        contents, sources = file.imported.contents, dict[Edge, Node]()
        for each in self.inputs.values():
            about = {"dtype": each.dtype, "shape": each.sizes}
            sources[edge_of(each.name)] = Node("", "Placeholder", attributes=about)
        for name, value in fixed.items():
            array = np.array(value, object if isinstance(value, bytes) else None)
            sources.setdefault(edge_of(name), Node("", "Const", attributes={"value": array}))
        targets = [edge_of(name) for name in (*self._outputs.values(), *self._setup)]
        kept = contents.listing.behind([x.node for x in targets if x not in sources], sources)
        taken = {node.name for node in kept}
        for edge, node in sources.items():
            node.name = unused_name(edge.node, taken).replace("#", "_")
            taken.add(node.name)

        def rewired(edges: Iterable[Edge]) -> list[Edge]:
            return [Edge(sources[x].name) if x in sources else x for x in edges]

        nodes = [dataclasses.replace(node, inputs=rewired(node.inputs)) for node in kept]
        renamed = rewired(map(edge_of, self._outputs.values()))
        self._outputs = dict(zip(self._outputs, map(str, renamed)))
        own = [sources[edge_of(each.name)].name for each in self.inputs.values()]
        return contents.having([*sources.values(), *nodes]), own

    @property
    def __signature__(self) -> inspect.Signature:
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        return inspect.Signature([inspect.Parameter(name, kind) for name in self.inputs])

    def loosest(self, signature: Signature) -> Signature:
        """The most general input shapes that stand for these. The nodes are the same for any."""

        found = list(signature)
        for place, (x, wanted) in enumerate(zip(signature, self.inputs.values())):
            rank, dtype = len(x.sizes), wanted.dtype.numpy
            if compatible(x.sizes, wanted.sizes) and _converts(x.dtype, rank, dtype):
                sizes = wanted.sizes or (None,) * rank
                sizes = (*sizes[:-1], x.sizes[-1]) if rank > 2 else sizes  # Channels stay.
                found[place] = x._replace(dtype=dtype, sizes=sizes)
        return tuple(found)  # Building says what is wrong with any other.

    def keyed(self) -> GraphFunction:
        """The same function, giving a dict however its outputs were named."""
        other = copy.copy(self)
        other._form = "dict"
        return other

    @property
    def output_names(self) -> list[str]:
        """The names that its outputs have in the file."""
        return list(self._outputs.values())

    @property
    def float_type(self) -> np.dtype[Any]:
        """The widest of its inputs' float types."""
        floats = [each.dtype.numpy for each in self.inputs.values() if each.dtype.is_floating]
        return np.result_type(np.float32, *floats)

    def __call__(self, *tensors: TensorLike, **keywords: TensorLike) -> Any:
        try:
            given = self.__signature__.bind(*tensors, **keywords).arguments
        except TypeError as error:
            raise TypeError(f"{self.__name__} takes ({', '.join(self.inputs)}): {error}.") from None
        inputs = [self._fitted(given[name], each) for name, each in self.inputs.items()]
        imported = Imported(self._contents, dict(zip(self._placeholders, inputs)), "")
        with imported.graph.as_default():
            for name in self.variables:
                variable = as_variable(imported.element(name).outputs[0], name in self._trainable)
                keys = [GraphKeys.GLOBAL_VARIABLES, GraphKeys.MODEL_VARIABLES]
                add_to_collections(
                    keys + [GraphKeys.TRAINABLE_VARIABLES] * variable.trainable, variable
                )
            for name in self._setup:
                add_to_collections(GraphKeys.TABLE_INITIALIZERS, group(imported.element(name)))
        results = {key: imported.element(name) for key, name in self._outputs.items()}
        listed = list(results.values())
        return {"one": listed[0], "list": listed, "dict": results}[self._form]

    def _fitted(self, value: TensorLike, wanted: Input) -> Tensor:
        """An input as the file takes it. Its sizes may be built into the nodes, so they hold."""
        x = convert_to_tensor(value)
        about = f"{self.__name__} takes {wanted.name} as {wanted.dtype}{show(wanted.sizes)}"
        if not compatible(x.sizes, wanted.sizes):
            raise ValueError(f"{about}, and not with the shape {show(x.sizes)}.")
        if not _converts(x.dtype.numpy, x.shape.rank or 0, wanted.dtype.numpy):
            raise TypeError(f"{about}, and not as {x.dtype}.")
        x.set_shape(wanted.sizes)
        return cast(x, wanted.dtype)


def _converts(given: np.dtype[Any], rank: int, wanted: np.dtype[Any]) -> bool:
    """Whether an input may be cast. Whole pixels may not become floats: their scale is unknown."""
    if wanted.kind == "f":
        return given.kind == "f" or (given.kind in "iu" and rank < 2)
    return bool(np.can_cast(given, wanted)) or (given.name, wanted.name) == ("int64", "int32")
