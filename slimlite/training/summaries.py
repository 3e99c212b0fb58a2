"""`slim.summaries`: summaries that are named after their tensors."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from slimlite import ops
from slimlite.graph import Tensor
from slimlite.ops import nn
from slimlite.training import summary

__all__ = [
    "add_histogram_summaries",
    "add_histogram_summary",
    "add_image_summaries",
    "add_image_summary",
    "add_scalar_summaries",
    "add_scalar_summary",
    "add_zero_fraction_summaries",
    "add_zero_fraction_summary",
]


def _tag(tensor: Any, name: str | None, prefix: str | None) -> str:
    return "/".join(filter(None, [prefix, name or tensor.op.name]))


def _printing(made: Tensor, tensor: Any, tag: str, wanted: bool) -> Tensor:
    return ops.Print(made, [tensor], tag) if wanted else made


def add_histogram_summary(
    tensor: Any, name: str | None = None, prefix: str | None = None
) -> Tensor:
    """A histogram tagged `prefix/name`. The name is by default that of the tensor's op."""
    return summary.histogram(_tag(tensor, name, prefix), tensor)


def add_image_summary(
    tensor: Any, name: str | None = None, prefix: str | None = None, print_summary: bool = False
) -> Tensor:
    """An image summary. With `print_summary`, running the result prints the tensor too."""
    tag = _tag(tensor, name, prefix)
    return _printing(summary.image(tag, tensor), tensor, tag, print_summary)


def add_scalar_summary(
    tensor: Any, name: str | None = None, prefix: str | None = None, print_summary: bool = False
) -> Tensor:
    """A scalar summary. With `print_summary`, the number is printed whenever it is summarized."""
    tag = _tag(tensor, name, prefix)
    return summary.scalar(tag, _printing(tensor, tensor, tag, print_summary))


def add_zero_fraction_summary(
    tensor: Any, name: str | None = None, prefix: str | None = None, print_summary: bool = False
) -> Tensor:
    """A scalar summary of the share of the elements that are zero."""
    tag = f"{_tag(tensor, name, prefix)}/Fraction of Zero Values"
    return add_scalar_summary(nn.zero_fraction(tensor), tag, print_summary=print_summary)


def add_histogram_summaries(tensors: Iterable[Any], prefix: str | None = None) -> list[Tensor]:
    """`add_histogram_summary` for each tensor."""
    return [add_histogram_summary(tensor, prefix=prefix) for tensor in tensors]


def add_image_summaries(tensors: Iterable[Any], prefix: str | None = None) -> list[Tensor]:
    """`add_image_summary` for each tensor."""
    return [add_image_summary(tensor, prefix=prefix) for tensor in tensors]


def add_scalar_summaries(
    tensors: Iterable[Any], prefix: str | None = None, print_summary: bool = False
) -> list[Tensor]:
    """`add_scalar_summary` for each tensor."""
    return [add_scalar_summary(tensor, None, prefix, print_summary) for tensor in tensors]


def add_zero_fraction_summaries(tensors: Iterable[Any], prefix: str | None = None) -> list[Tensor]:
    """`add_zero_fraction_summary` for each tensor."""
    return [add_zero_fraction_summary(tensor, prefix=prefix) for tensor in tensors]
