"""TF-Slim's `model_analyzer`: the sizes of a graph's ops and variables. See also `describe`."""

from __future__ import annotations

from collections.abc import Iterable

from slimlite.graph import Graph, Operand, Tensor
from slimlite.graph.sizes import count

__all__ = ["analyze_ops", "analyze_vars", "tensor_description"]

_RULE = "-" * 9


def tensor_description(var: Operand) -> str:
    """A tensor's or a variable's type and shape, such as "(float32 ?x3)"."""
    tensor = var.graph_element()
    if tensor.sizes is None:
        raise ValueError(f"{tensor.name} has an unknown rank, so it has no description.")
    dtype = tensor.dtype.name + ("_ref" if tensor.op.definition.is_variable else "")
    return f"({dtype} {'x'.join('?' if size is None else str(size) for size in tensor.sizes)})"


def _size(tensor: Tensor) -> int:
    return count(tensor.sizes) or 0


def analyze_ops(graph: Graph, print_info: bool = False) -> int:
    """The total number of elements in the outputs of a graph's ops, where their shapes are known.

    With `print_info`, each op is listed too.
    """
    lines, total = [_RULE, "Operations: name -> (type shapes) [size]", _RULE], 0
    for op in graph.get_operations():
        size = sum(map(_size, op.outputs))
        shapes = ", ".join(tensor_description(y) for y in op.outputs if y.sizes is not None)
        lines.append(f"{op.name} \t-> {shapes} [{size}]")
        total += size
    if print_info:
        print("\n".join(lines))
    return total


def analyze_vars(variables: Iterable[Operand], print_info: bool = False) -> tuple[int, int]:
    """The total number of elements in some variables, and of bytes.

    With `print_info`, each variable is listed too.
    """
    lines, total, total_bytes = [_RULE, "Variables: name (type shape) [size]", _RULE], 0, 0
    for variable in variables:
        tensor = variable.graph_element()
        size = _size(tensor)
        size_bytes = size * tensor.dtype.numpy.itemsize
        total, total_bytes = total + size, total_bytes + size_bytes
        if print_info:
            lines.append(
                f"{tensor.name} {tensor_description(tensor)} [{size}, bytes: {size_bytes}]"
            )
    lines += [f"Total size of variables: {total}", f"Total bytes of variables: {total_bytes}"]
    if print_info:
        print("\n".join(lines))
    return total, total_bytes
