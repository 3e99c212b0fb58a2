"""From collected nodes to ONNX's protocol buffers, and those to a file."""

from __future__ import annotations

import contextlib
import copy
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, BinaryIO

import numpy as np

from slimlite._types import Array
from slimlite.checkpoint.files import replacing
from slimlite.errors import UnimplementedError
from slimlite.export.builder import Branches, Builder, Node, Value
from slimlite.graph import Tensor
from slimlite.graph.sizes import Sizes

__all__ = [
    "OPSET",
    "Writer",
    "needed",
]

OPSET = 18
_IR_VERSION = 8
_MOST_INLINE = 2**31 - 2**26  # A protocol buffer must stay under 2 GiB, nodes included.
_SMALLEST_EXTERNAL = 1024
_PAGE = 4096
_MOST_AXES = 16


def needed(builder: Builder, outputs: Iterable[str]) -> dict[str, None]:
    """The names of the values that these outputs are computed from, and their own."""
    found = dict.fromkeys(outputs)
    for name, node in reversed(builder.nodes.items()):
        if name in found:
            found.update(dict.fromkeys(node.inputs))
    return found


class Writer:
    """Writes the nodes of a builder, given the `onnx` module."""

    def __init__(self, onnx: Any, builder: Builder) -> None:
        self._onnx = onnx
        self._helper = onnx.helper
        self._builder = builder
        self._type: Callable[[Any], int] = onnx.helper.np_dtype_to_tensor_dtype

    def write(
        self, path: str, inputs: Mapping[str, Tensor], outputs: Mapping[str, tuple[str, Tensor]]
    ) -> None:
        """Write a model. `outputs` has the name of each output's value, and its tensor."""
        model = self._onnx.ModelProto(ir_version=_IR_VERSION, producer_name="slimlite")
        model.opset_import.add(version=OPSET)
        graph = model.graph
        graph.name = "model"
        sources = [source for source, _ in outputs.values()]
        graph.node.extend(self._nodes(sources, frozenset()))
        graph.input.extend(self._described(name, x, name) for name, x in inputs.items())
        for name, (source, tensor) in outputs.items():
            graph.output.append(self._described(name, tensor))
            if source != name:
                graph.node.append(self._helper.make_node("Identity", [source], [name]))

        used = needed(self._builder, sources)
        constants = {k: v for k, v in self._builder.constants.items() if k in used}
        self._check(model, constants)
        external = sum(each.nbytes for each in constants.values()) > _MOST_INLINE
        with contextlib.ExitStack() as stack:
            file = stack.enter_context(replacing(path))
            data = stack.enter_context(replacing(f"{path}.data")) if external else None
            for name, array in constants.items():
                self._store(graph.initializer.add(name=name), array, data, os.path.basename(path))
            file.write(model.SerializeToString())
            file.flush()

    def _check(self, model: Any, constants: Mapping[str, Array]) -> None:
        """Refuse a model that breaks ONNX's rules. Its large weights stand as inputs meanwhile."""
        outline = copy.deepcopy(model)
        for name, array in constants.items():
            if array.nbytes < _SMALLEST_EXTERNAL:
                self._store(outline.graph.initializer.add(name=name), array, None, "")
            else:
                about = name, self._type(array.dtype), array.shape
                outline.graph.input.append(self._helper.make_tensor_value_info(*about))
        try:
            self._onnx.checker.check_model(outline, full_check=True)
        except (
            self._onnx.checker.ValidationError,
            self._onnx.shape_inference.InferenceError,
        ) as error:
            raise UnimplementedError(
                f"The model has no valid form in ONNX, so nothing was written: {error}"
            ) from None

    def _store(self, proto: Any, array: Any, data: BinaryIO | None, model_file: str) -> None:
        proto.data_type = self._type(array.dtype)
        proto.dims.extend(array.shape)
        stored = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
        if data is None or array.nbytes < _SMALLEST_EXTERNAL:
            proto.raw_data = stored.tobytes()
            return
        data.write(bytes(-data.tell() % _PAGE))  # So that a runtime can map it.
        place = {"location": f"{model_file}.data", "offset": data.tell(), "length": array.nbytes}
        data.write(stored.data)
        proto.data_location = proto.EXTERNAL
        for key, value in place.items():
            proto.external_data.add(key=key, value=str(value))

    def _described(self, name: str, tensor: Tensor, prefix: str | None = None) -> Any:
        """A name, type and shape. The open sizes of an input get names, for tools that fix them."""
        sizes = [
            f"{prefix}_{f'axis{axis}' if axis else 'batch'}" if size is None and prefix else size
            for axis, size in enumerate(tensor.sizes or ())
        ]
        return self._helper.make_tensor_value_info(name, self._type(tensor.dtype.numpy), sizes)

    def _nodes(self, outputs: Iterable[str], branches: Branches) -> list[Any]:
        """The nodes that these outputs need and that are in exactly these branches."""
        used = needed(self._builder, outputs)
        return [
            self._node(node)
            for name, node in self._builder.nodes.items()
            if name == node.outputs[0]
            and node.branches == branches
            and node.kind != "Parameter"
            and any(each in used for each in node.outputs)
        ]

    def _node(self, node: Node) -> Any:
        inputs = node.inputs
        attributes: dict[str, Any] = {
            key: self._type(value) if isinstance(value, np.dtype) else value
            for key, value in node.attributes.items()
        }
        if node.kind == "If":
            inputs, kind = inputs[:1], (attributes.pop("dtype"), attributes.pop("is_list", False))
            attributes["then_branch"] = self._branch(node, True, *kind)
            attributes["else_branch"] = self._branch(node, False, *kind)
        elif node.kind == "Loop":
            parameters = attributes.pop("parameters")
            inputs, attributes["body"] = inputs[: len(parameters)], self._body(node, parameters)
        return self._helper.make_node(
            node.kind, inputs, node.outputs, node.outputs[0], **attributes
        )

    def _with_own_constants(self, nodes: list[Any], scope: str) -> list[Any]:
        """Inferring shapes within a body needs axes and the like, and cannot see outer values."""
        own: dict[str, Any] = {}
        for node in nodes:
            for place, name in enumerate(node.input):
                array = self._builder.constants.get(name)
                if array is not None and array.dtype == np.int64 and array.size <= _MOST_AXES:
                    node.input[place] = f"{scope}:{name}"
                    value = self._onnx.numpy_helper.from_array(array)
                    own[name] = self._helper.make_node(
                        "Constant", [], [node.input[place]], value=value
                    )
        return [*own.values(), *nodes]

    def _typed(self, name: str, dtype: int, is_list: bool, sizes: Sizes = None) -> Any:
        if is_list:
            return self._helper.make_tensor_sequence_value_info(name, dtype, None)
        return self._helper.make_tensor_value_info(name, dtype, sizes)

    def _body(self, node: Node, parameters: Sequence[Value]) -> Any:
        sources, name = node.inputs[len(parameters) :], f"{node.outputs[0]}:body"
        nodes = self._nodes(sources, node.branches | {(parameters[0].name, True)})
        names = [f"{name}:{place}" for place in range(len(sources))]
        nodes += [self._helper.make_node("Identity", [x], [y]) for x, y in zip(sources, names)]
        # The counter and the condition are scalars, and the rest may change their shapes.
        kinds = [
            (self._type(x.dtype), x.is_list, () if place < 2 else None)
            for place, x in enumerate(parameters)
        ]
        inputs = [self._typed(x.name, *kind) for x, kind in zip(parameters, kinds)]
        outputs = [self._typed(y, *kind) for y, kind in zip(names, kinds[1:])]
        return self._helper.make_graph(self._with_own_constants(nodes, name), name, inputs, outputs)

    def _branch(self, node: Node, taken: bool, dtype: int, is_list: bool) -> Any:
        source, name = node.inputs[1 if taken else 2], f"{node.outputs[0]}:{taken}"
        inner = node.branches | {(node.inputs[0], taken)}
        nodes = self._nodes([source], inner) if inner != node.branches else []
        nodes.append(self._helper.make_node("Identity", [source], [name]))
        result = self._typed(name, dtype, is_list)
        return self._helper.make_graph(self._with_own_constants(nodes, name), name, [], [result])
