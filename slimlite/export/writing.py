"""`export_onnx`: choosing a file's inputs and outputs, and writing it."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence, ValuesView
from typing import Any

from slimlite._paths import local_path
from slimlite.errors import import_extra
from slimlite.export.builder import Builder
from slimlite.export.conversion import Conversion, tensor_name
from slimlite.export.protos import Writer, needed
from slimlite.graph import Operand, Tensor, graph_of
from slimlite.runtime import session_for
from slimlite.runtime.feeds import read_feeds
from slimlite.scoping import warn
from slimlite.scoping.calls import brief

__all__ = ["export_onnx"]


def export_onnx(
    outputs: Any,
    path: str | os.PathLike[str],
    *,
    inputs: Mapping[str, Tensor] | Sequence[Tensor] | Tensor | None = None,
    feeds: Mapping[Any, Any] | None = None,
) -> None:
    """Write tensors, with the current weights, as an ONNX file. Needs the `onnx` extra.

    Placeholders become inputs, in the same layout and with the same sizes left open. The weights
    are those that `slim.run` would use. Updates, such as batch norm's, are left out.

    Args:
        outputs: A tensor, or several in lists and dicts. Keys name the outputs; a tensor that has
            no key keeps its op's name.
        path: The file to write. Weights of 2 GB or more go beside it, with `.data` added.
        inputs: Tensors to make inputs of, or a mapping from new names to them. They may be inner
            tensors, or from `placeholder_with_default`, which otherwise keeps its default.
        feeds: Values to fix in the file, such as `{is_training: False}`.

    Raises:
        UnimplementedError: If some ops cannot be exported. It lists them all, with their layers.
    """
    if not isinstance(path, str | os.PathLike):
        raise TypeError("path must be a file's name: write export_onnx(outputs, 'model.onnx').")
    onnx, path = import_extra("onnx", "onnx", "Exporting to ONNX"), local_path(path)
    if os.path.isdir(path) or not os.path.basename(path):
        raise ValueError(f"{path!r} is a folder. Give a file's path, such as 'model.onnx'.")
    named, given = _named(outputs, "outputs"), {} if inputs is None else _named(inputs, "inputs")
    graph = graph_of([*named.values(), *given.values()])
    fixed = read_feeds(graph, feeds)
    for name, tensor in given.items():
        if tensor in fixed or not tensor.feedable or tensor.known is not None:
            raise ValueError(
                f"{name} cannot be an input: it is a constant, or is in feeds. Build the model on "
                "a placeholder."
            )

    placeholders = (op.name for op in graph.get_operations() if op.definition.is_fed)
    builder = Builder([*named, *given, *placeholders])
    conversion = Conversion(builder, session_for(graph), {x: k for k, x in given.items()}, fixed)
    values = conversion.convert(list(named.values()))
    used = needed(builder, (each.name for each in values))
    conversion.check(used)

    found = {name: x for x, name in conversion.inputs.items() if name in used or name in given}
    _check_interface(found, named)
    random = [
        name for name, node in builder.nodes.items() if name in used and "Random" in node.kind
    ]
    if random:
        warn(
            f"{random[0].rpartition(':')[0]} draws random numbers, so each run of {path} will "
            "differ, whatever its seed. If that is dropout, build with is_training=False."
        )
    results = {name: (value.name, named[name]) for name, value in zip(named, values)}
    Writer(onnx, builder).write(path, found, results)


def _leaves(structure: Any, key: str = "") -> Iterator[tuple[str, Tensor]]:
    if isinstance(structure, Operand):
        yield key or tensor_name(structure.graph_element()), structure.graph_element()
    elif isinstance(structure, Mapping) or hasattr(structure, "_asdict"):
        items = structure if isinstance(structure, Mapping) else structure._asdict()
        for name, item in items.items():
            yield from _leaves(item, f"{key}/{name}" if key else str(name))
    elif isinstance(structure, list | tuple | ValuesView):
        for place, item in enumerate(structure):
            yield from _leaves(item, key and f"{key}/{place}")
    elif structure is not None:
        raise TypeError(
            f"Only tensors can be exported, but {key or 'one'} is {brief(structure)!r}. Pass what "
            "the layers returned, not a name or the result of running it."
        )


def _named(structure: Any, what: str) -> dict[str, Tensor]:
    """The tensors in a structure, by the keys that lead to them or else by their own names."""
    named: dict[str, Tensor] = {}
    for name, tensor in _leaves(structure):
        if named.setdefault(name, tensor) is not tensor:
            raise ValueError(f"Two {what} would be named {name!r}. Name them in one dict.")
    if not named:
        raise ValueError(f"{what} holds no tensors.")
    return named


def _check_interface(inputs: Mapping[str, Tensor], outputs: Mapping[str, Tensor]) -> None:
    if not inputs:
        raise ValueError(
            "The outputs depend on no placeholder, so the file would have no input. Build the "
            "model on slim.placeholder instead of an array, or use slim.Model."
        )
    for name, tensor in (*inputs.items(), *outputs.items()):
        if tensor.sizes is None:
            raise ValueError(
                f"ONNX needs the rank of {name}, which is not known. Give it a shape, such as "
                "[None, None, None, 3], when it is made or with set_shape."
            )
        if inputs.get(name, tensor) is not tensor:
            raise ValueError(f"{name!r} would name both an input and an output. Rename one.")
