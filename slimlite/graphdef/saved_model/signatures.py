"""Signatures, which name a model's inputs and outputs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from slimlite import protos
from slimlite.graph import Graph, Operand, Tensor, dtypes, get_default_graph
from slimlite.graphdef.collections import prefix_of
from slimlite.graphdef.saved_model import constants
from slimlite.ops.sparse.tensor import SparseTensor
from slimlite.protos import Message

__all__ = [
    "build_signature_def",
    "build_tensor_info",
    "classification_signature_def",
    "get_tensor_from_tensor_info",
    "is_valid_signature",
    "predict_signature_def",
    "regression_signature_def",
]

_PARTS = ("indices", "values", "dense_shape")


def build_tensor_info(tensor: Any) -> Message:
    """The `TensorInfo` of a tensor, a variable or a sparse tensor."""
    tensor = tensor.graph_element() if isinstance(tensor, Operand) else tensor
    if not isinstance(tensor, Tensor | SparseTensor):
        raise TypeError(f"build_tensor_info needs a tensor, not {tensor!r}.")
    info = protos.TensorInfo(
        dtype=tensor.dtype.as_datatype_enum, tensor_shape=tensor.shape.as_proto()
    )
    if isinstance(tensor, Tensor):
        info.name = tensor.name
    for part in () if isinstance(tensor, Tensor) else _PARTS:
        setattr(info.coo_sparse, f"{part}_tensor_name", getattr(tensor, part).name)
    return info


def get_tensor_from_tensor_info(
    tensor_info: Message, graph: Graph | None = None, import_scope: str | None = None
) -> Any:
    """The tensor or the sparse tensor that a `TensorInfo` names."""
    graph, prefix = graph or get_default_graph(), prefix_of(import_scope)
    if tensor_info.WhichOneof("encoding") == "name":
        return graph.get_tensor_by_name(prefix + tensor_info.name)
    if tensor_info.WhichOneof("encoding") != "coo_sparse":
        raise ValueError("The TensorInfo names neither a tensor nor a sparse tensor.")
    names = (getattr(tensor_info.coo_sparse, f"{part}_tensor_name") for part in _PARTS)
    indices, values, shape = (graph.get_tensor_by_name(prefix + name) for name in names)
    return SparseTensor(indices, values, shape)


def build_signature_def(
    inputs: Mapping[str, Message] | None = None,
    outputs: Mapping[str, Message] | None = None,
    method_name: str | None = None,
) -> Message:
    """A `SignatureDef`, from a `TensorInfo` for each name."""
    signature = protos.SignatureDef(method_name=method_name)
    for field, given in ((signature.inputs, inputs), (signature.outputs, outputs)):
        for name, info in (given or {}).items():
            if not hasattr(info, "SerializeToString"):
                raise TypeError(f"{name!r} must be a TensorInfo. Use build_tensor_info({info!r}).")
            field[name].MergeFromString(info.SerializeToString())
    return signature


def _signature(inputs: Mapping[str, Any], outputs: Mapping[str, Any], method: str) -> Message:
    given = [{k: build_tensor_info(x) for k, x in each.items()} for each in (inputs, outputs)]
    signature = build_signature_def(given[0], given[1], method)
    if not is_valid_signature(signature):
        found = ", ".join(f"{k}: {x.dtype}" for each in (inputs, outputs) for k, x in each.items())
        raise ValueError(
            f"{method} cannot have ({found}). It needs inputs and outputs; examples and classes "
            "are strings, and scores and predictions are float32."
        )
    return signature


def predict_signature_def(inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> Message:
    """The signature of a model from any tensors to any others, by name."""
    return _signature(inputs or {}, outputs or {}, constants.PREDICT_METHOD_NAME)


def regression_signature_def(examples: Any, predictions: Any) -> Message:
    """The signature of a model from encoded `Example` messages to numbers."""
    inputs, outputs = {constants.REGRESS_INPUTS: examples}, {constants.REGRESS_OUTPUTS: predictions}
    return _signature(inputs, outputs, constants.REGRESS_METHOD_NAME)


def classification_signature_def(examples: Any, classes: Any, scores: Any) -> Message:
    """The signature of a model from encoded `Example` messages to classes, scores or both."""
    both = {constants.CLASSIFY_OUTPUT_CLASSES: classes, constants.CLASSIFY_OUTPUT_SCORES: scores}
    outputs = {name: each for name, each in both.items() if each is not None}
    return _signature(
        {constants.CLASSIFY_INPUTS: examples}, outputs, constants.CLASSIFY_METHOD_NAME
    )


def is_valid_signature(signature_def: Message) -> bool:
    """Whether TensorFlow Serving could serve it."""
    if signature_def is None or not (signature_def.inputs and signature_def.outputs):
        return False
    text, number = dtypes.string.as_datatype_enum, dtypes.float32.as_datatype_enum
    allowed = {
        constants.CLASSIFY_METHOD_NAME: {("classes", text), ("scores", number)},
        constants.REGRESS_METHOD_NAME: {("outputs", number)},
    }.get(signature_def.method_name)
    if allowed is None:
        return bool(signature_def.method_name == constants.PREDICT_METHOD_NAME)
    inputs, outputs = (
        {(name, info.dtype) for name, info in each.items()}
        for each in (signature_def.inputs, signature_def.outputs)
    )
    return inputs == {("inputs", text)} and outputs <= allowed
