"""Reading the `outputs` argument: a tensor, several, a mapping or a collection's name."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, ValuesView
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from slimlite.errors import suggest
from slimlite.graph import Operand, Operation, Tensor, ancestors, get_default_graph, nest
from slimlite.inspection.names import unused_name
from slimlite.inspection.recording import enclosing, marks
from slimlite.layers.utils import convert_collection_to_dict
from slimlite.scoping import Call
from slimlite.scoping.calls import brief

__all__ = [
    "Entry",
    "Feeds",
    "OutputsLike",
    "function_name",
    "host",
    "is_builtin",
    "makers",
    "needed",
    "read_elements",
    "read_entries",
]

OutputsLike: TypeAlias = Operand | Operation | Iterable[object] | str
"""A tensor or several, a mapping of named outputs, or a collection's name."""

Feeds: TypeAlias = Mapping[Any, object] | None
"""Values for placeholders, by tensor or by name."""


class Entry(NamedTuple):
    """A named output: a tensor or an array, and the layer call that gave it, if one did."""

    name: str
    value: Any
    call: Call | None = None

    @property
    def kind(self) -> str:
        """The layer's function, or else the op's type."""
        if self.call:
            return function_name(self.call)
        return self.value.op.type if isinstance(self.value, Tensor) else "array"


def is_builtin(call: Call) -> bool:
    """Whether a call is of a bundled layer."""
    return (getattr(call.function, "__module__", None) or "").startswith("slimlite.layers.")


def function_name(call: Call) -> str:
    """The name of a layer's function, as people write it."""
    name = str(brief(call.function))
    return name.replace("convolution", "conv") if is_builtin(call) and name[-1] != "n" else name


def host(call: Call) -> Call:
    """The bundled layer whose normalizer or activation this call is, or else the call itself."""
    return next((each for each in reversed(list(enclosing(call))) if is_builtin(each)), call)


def makers(tensor: Tensor) -> list[Call]:
    """The layer calls that made and returned a tensor, outermost first."""
    returned = {mark.call for mark in marks(tensor)}
    return [call for call in enclosing(tensor.op.call) if call in returned][::-1]


def needed(entries: Iterable[Entry]) -> list[Operation]:
    """The ops that these outputs depend on, in order."""
    return ancestors(entry.value.op for entry in entries if isinstance(entry.value, Tensor))


def read_elements(outputs: OutputsLike) -> list[Tensor | Operation]:
    """The tensors and the ops among what the user gave, which must be of one graph."""
    if isinstance(outputs, Mapping | ValuesView):
        outputs = list(outputs.values() if isinstance(outputs, Mapping) else outputs)
    if isinstance(outputs, Operand | Operation | list | tuple) and (items := nest.flatten(outputs)):
        given = (each for each in items if each is not None)
        found = [x if isinstance(x, Operation) else _tensor(x, "outputs") for x in given]
        if found:
            return [found[0].graph.as_graph_element(each) for each in found]
    return [entry.value for entry in read_entries(outputs)]


def read_entries(outputs: OutputsLike, arrays: bool = False) -> list[Entry]:
    """The outputs that a mapping or a collection names, or every layer behind some tensors.

    Args:
        outputs: What the user gave.
        arrays: Whether a mapping may hold arrays as well as tensors.
    """
    if isinstance(outputs, str):
        outputs = _collection(outputs)
    if isinstance(outputs, Mapping):
        entries = [_entry(name, value, arrays) for name, value in _flattened(outputs)]
    elif isinstance(outputs, Operand | list | tuple | ValuesView):
        entries = _layers_behind([_tensor(each, "outputs") for each in nest.flatten(outputs)])
    else:
        hint = ""
        if callable(outputs):
            hint = " Pass the tensor that it returns, or a slim.Model's end_points(images)."
        elif arrays and hasattr(outputs, "shape"):
            hint = " For one array, write {'output': array}."
        raise TypeError(
            "outputs must be a tensor, a mapping of named outputs or a collection's name, not "
            f"{brief(outputs)!r}.{hint}"
        )
    if not entries:
        raise ValueError("outputs is empty. Were the layers called inside the capture() block?")
    return entries


def _collection(name: str) -> Mapping[str, Tensor]:
    graph = get_default_graph()
    if not graph.get_collection(name):
        raise ValueError(
            f"The default graph has nothing in a collection named {name!r}."
            + (
                suggest(name, filter(graph.get_collection, graph.get_all_collection_keys()))
                or " Give the layers that name as outputs_collections, or use slim.capture()."
            )
        )
    return convert_collection_to_dict(name)


def _flattened(outputs: Mapping[Any, Any], prefix: str = "") -> list[tuple[str, Any]]:
    found = []
    for key, value in outputs.items():
        if isinstance(value, list | tuple) and value and isinstance(value[0], Operand):
            value = dict(enumerate(value))
        if isinstance(value, Mapping):
            found += _flattened(value, f"{prefix}{key}/")
        elif value is not None:
            found.append((f"{prefix}{key}", value))
    return found


def _tensor(value: Any, what: str) -> Tensor:
    if not isinstance(value, Operand):
        hint = " Pass tensors, not what running them gave." if hasattr(value, "shape") else ""
        raise TypeError(f"Expected a tensor in {what}, but got {brief(value)!r}.{hint}")
    return value.graph_element()


def _entry(name: str, value: Any, arrays: bool) -> Entry:
    if arrays and not isinstance(value, Operand):
        return Entry(name, np.asarray(value))
    tensor = _tensor(value, f"outputs[{name!r}]")
    for mark in marks(tensor):
        if mark.name == name.partition("#")[0]:
            return Entry(name, tensor, mark.call)
    return Entry(name, tensor, next(iter(makers(tensor)), None))


def _layers_behind(tensors: list[Tensor]) -> list[Entry]:
    found: dict[str, Entry] = {}
    wanted = set(tensors)
    for op in ancestors(tensor.op for tensor in tensors):
        for tensor in op.outputs:
            named = {mark.name: mark.call for mark in marks(tensor)}
            if not named and tensor in wanted:
                named = {tensor.name.removesuffix(":0"): None}
            for name, call in named.items():
                name = unused_name(name, found)
                found[name] = Entry(name, tensor, call)
    return list(found.values())
