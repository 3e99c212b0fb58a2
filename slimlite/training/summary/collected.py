"""`slim.summarize_*`: a summary of each tensor in a collection."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Any

from slimlite.graph import GraphKeys, Tensor, get_collection
from slimlite.ops import array, math, nn
from slimlite.ops.neural.activations import Relu, Relu6, Softplus
from slimlite.training import summary

__all__ = [
    "summarize_activation",
    "summarize_activations",
    "summarize_biases",
    "summarize_collection",
    "summarize_tensor",
    "summarize_tensors",
    "summarize_variables",
    "summarize_weights",
]

Summarizer = Callable[[Any], Tensor]


def summarize_tensor(tensor: Any, tag: str | None = None) -> Tensor:
    """A scalar summary of a scalar, and a histogram of anything else."""
    kind = summary.scalar if tensor.shape.ndims == 0 else summary.histogram
    return kind(tag or f"{tensor.op.name}_summary", tensor)


def summarize_activation(op: Tensor) -> Tensor:
    """A histogram of a layer's output, and for a ReLU the share of it that is saturated."""
    name = op.op.name
    if type(op.op.definition) in (Relu, Softplus, Relu6):
        summary.scalar(f"{name}/zeros", nn.zero_fraction(nn.relu(op.op.inputs[0])))
    if type(op.op.definition) is Relu6:
        summary.scalar(
            f"{name}/sixes", math.reduce_mean(array.cast(op.op.inputs[0] > 6, "float32"))
        )
    return summary.histogram(f"{name}/activation", op)


def summarize_tensors(
    tensors: Iterable[Any], summarizer: Summarizer = summarize_tensor
) -> list[Tensor]:
    """A summary of each tensor."""
    return [summarizer(tensor) for tensor in tensors]


def summarize_collection(
    collection: str, name_filter: str | None = None, summarizer: Summarizer = summarize_tensor
) -> list[Tensor]:
    """A summary of each tensor in a collection whose op's name `name_filter` matches."""
    found = (
        each for each in get_collection(collection) if re.match(name_filter or "", each.op.name)
    )
    return summarize_tensors(found, summarizer)


def summarize_variables(
    name_filter: str | None = None, summarizer: Summarizer = summarize_tensor
) -> list[Tensor]:
    """`summarize_collection` of `GLOBAL_VARIABLES`."""
    return summarize_collection(GraphKeys.GLOBAL_VARIABLES, name_filter, summarizer)


def summarize_weights(
    name_filter: str | None = None, summarizer: Summarizer = summarize_tensor
) -> list[Tensor]:
    """`summarize_collection` of `WEIGHTS`."""
    return summarize_collection(GraphKeys.WEIGHTS, name_filter, summarizer)


def summarize_biases(
    name_filter: str | None = None, summarizer: Summarizer = summarize_tensor
) -> list[Tensor]:
    """`summarize_collection` of `BIASES`."""
    return summarize_collection(GraphKeys.BIASES, name_filter, summarizer)


def summarize_activations(
    name_filter: str | None = None, summarizer: Summarizer = summarize_activation
) -> list[Tensor]:
    """`summarize_collection` of `ACTIVATIONS`."""
    return summarize_collection(GraphKeys.ACTIVATIONS, name_filter, summarizer)
