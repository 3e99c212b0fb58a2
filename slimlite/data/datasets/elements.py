"""The specs and the further inputs of the transformations that change an element's shape."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from slimlite.data.datasets import specs
from slimlite.data.datasets.building import Function, traced
from slimlite.graph import Graph, Tensor, TensorLike, as_sizes, dtypes, nest
from slimlite.graph.sizes import Size, Sizes, merge, show
from slimlite.ops import array
from slimlite.ops.base import constant_value, convert_to_tensor, known_entries
from slimlite.ops.core.conversion import holds_tensors
from slimlite.ops.parsing.records import zeros

__all__ = ["batch_of", "first_size", "paddings", "row_of", "stateful"]


def first_size(batch_size: TensorLike, drop_remainder: TensorLike) -> Size:
    """The size that every batch has, if that is known."""
    size, drop = constant_value(batch_size), constant_value(drop_remainder)
    return int(size) if size is not None and drop else None


def batch_of(element_spec: Any, size: Size) -> Any:
    """The spec of a batch of elements."""

    def batched(spec: specs.TypeSpec) -> specs.TypeSpec:
        if isinstance(spec, specs.DatasetSpec):
            raise TypeError("Datasets cannot be batched. Use flat_map to batch each of them.")
        return spec.with_sizes(None if spec.sizes is None else (size, *spec.sizes))

    return nest.map_structure(batched, element_spec)


def row_of(element_spec: Any) -> Any:
    """The spec of a slice along the first axis of an element."""
    shapes = [spec.sizes for spec in specs.leaves(element_spec)]
    if () in shapes:
        raise ValueError(
            "Unbatching a tensor is only supported for rank >= 1, but the element is "
            f"{element_spec}. A tuple is several components: for one, give a list or an array."
        )
    first: Sizes = None
    for sizes in filter(None, shapes):
        try:
            first = merge(first, sizes[:1])
        except ValueError:
            shown = ", ".join(map(show, shapes))
            raise ValueError(f"All components must have one first size: {shown}.") from None
    return nest.map_structure(lambda x: x.with_sizes(x.sizes and x.sizes[1:]), element_spec)


def _padded_shape(shape: Any) -> Tensor:
    if holds_tensors(shape):
        return array.to_int64(shape)
    sizes = as_sizes(
        [None if size == -1 else size for size in shape]
        if isinstance(shape, list | tuple)
        else shape
    )
    if sizes is None:
        raise ValueError("Each of padded_shapes needs a rank. Write None for a size to leave open.")
    return convert_to_tensor([-1 if size is None else size for size in sizes], dtypes.int64)


def paddings(element_spec: Any, shapes: Any, values: Any) -> tuple[Any, list[Tensor]]:
    """The spec of a padded element, and the shape and the value that pad each of its tensors."""
    leaves, padded, inputs = specs.leaves(element_spec), [], []
    fills = (
        [None] * len(leaves)
        if values is None
        else specs.paired(element_spec, values, "padding_values")
    )
    for spec, shape, fill in zip(
        leaves, specs.paired(element_spec, shapes, "padded_shapes"), fills
    ):
        if not isinstance(spec, specs.TensorSpec):
            raise TypeError(f"padded_batch pads only dense tensors, not {spec}. Use batch.")
        wanted = _padded_shape(shape)
        entries = known_entries(wanted)
        sizes = entries and tuple(None if size is None or size < 0 else size for size in entries)
        if sizes is not None and spec.sizes is not None:
            pairs = zip(spec.sizes, sizes)
            if len(sizes) != len(spec.sizes) or any(
                b is not None and (a or 0) > b for a, b in pairs
            ):
                raise ValueError(f"The shape {show(spec.sizes)} cannot be padded to {show(sizes)}.")
        value = convert_to_tensor(
            zeros((), spec.dtype) if fill is None else fill, dtype_hint=spec.dtype
        )
        if value.dtype is not spec.dtype or value.sizes not in (None, ()):
            raise TypeError(f"A padding value must be a scalar of {spec.dtype}, not {value}.")
        padded.append(spec.with_sizes(sizes))
        inputs += [wanted, value]
    return nest.pack_sequence_as(element_spec, padded, sort_keys=True), inputs


def stateful(
    graph: Graph, function: Callable[[Any, Any], Any], state: Any, element_spec: Any
) -> tuple[Function, Any]:
    """Trace a function from a state and an element to a pair of the next state and a result.

    It is traced again until the spec of the state, which is also returned, fits both.
    """
    spec = specs.specs_of(state)
    while True:
        found = traced(graph, function, (spec, element_spec))
        if not (isinstance(found.returns, tuple) and len(found.returns) == 2):
            raise TypeError(f"The function must return a state and a value, not {found.returns}.")
        wider = specs.relaxed(spec, found.returns[0], "The new state")
        if wider == spec:
            return found, spec
        spec = wider
