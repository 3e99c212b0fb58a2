"""A graph file's inputs and outputs: those that are named, or those that the file makes plain."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

from slimlite.graph import GraphKeys, Operation, Tensor, ancestors
from slimlite.graph.sizes import show
from slimlite.graph.subgraph import HigherOrder
from slimlite.graphdef.files import naming
from slimlite.graphdef.ops.unknown import Unknown
from slimlite.graphdef.saved_model.constants import DEFAULT_SERVING_SIGNATURE_DEF_KEY
from slimlite.inspection.recording import marks
from slimlite.model.loading.opening import Opened
from slimlite.model.networks import MODE_PARAMETERS
from slimlite.ops.core.sources import Placeholder, PlaceholderWithDefault
from slimlite.ops.stateful.optimizer_steps import Apply
from slimlite.ops.stateful.variables import Updating

__all__ = ["Names", "Ports", "needed", "serving_ops"]

Names: TypeAlias = str | Sequence[str] | Mapping[str, str] | None
"""The name of a tensor, of its node or in a signature; several; or several by new names."""

_MOST_LISTED = 12
_FLAGS = {*MODE_PARAMETERS, "isTraining", "keras_learning_phase", "phase", "training_flag"}
_OF_TRAINING = re.compile(r"(^|/)(gradients|save|report_uninitialized_variables)(_\d+)?/")


def needed(outputs: Iterable[Tensor], inputs: Iterable[Tensor]) -> list[Operation]:
    """The ops between some inputs and some outputs."""
    given = set(inputs)

    def before(op: Operation) -> Iterable[Operation]:
        read = (x.op for x in (*op.inputs, *dict(op.guard)) if x not in given)
        return (*read, *(x for x in op.waits_for if given.isdisjoint(x.outputs)))

    return ancestors((y.op for y in outputs if y not in given), before)


def serving_ops(file: Opened) -> set[Operation]:
    """The ops that a file's signatures need or, if it has none, all but its Saver's."""
    ops = file.graph.get_operations()
    outputs = [x.name for each in file.signatures.values() for x in each.outputs.values() if x.name]
    if not outputs:
        return {op for op in ops if not re.search(r"(^|/)save(_\d+)?/", op.name)}
    with naming(file.path):
        found = set(needed((file.imported.element(x, "A signature") for x in outputs), ()))
    return found | set(_in_bodies(found))


def _in_bodies(ops: Iterable[Operation]) -> Iterator[Operation]:
    bodies = (op.definition.bodies for op in ops if isinstance(op.definition, HigherOrder))
    return (op for each in bodies for body in each for op in body.tracer.ops)


class Ports:
    """The tensors of an opened file that a model takes and gives.

    Attributes:
        inputs, outputs: The tensors, by name. Of inputs that were not named, images come first.
        flags: The placeholders that say whether to train, which are to be False.
        nodes: The name in the file of each of these tensors.

    Raises:
        ValueError: If some are not named and are not plain. It lists the candidates.
    """

    def __init__(self, file: Opened, inputs: Names, outputs: Names) -> None:
        self._file = file
        self.nodes: dict[Tensor, str] = {}
        signatures = file.signatures
        only = next(iter(signatures.values())) if len(signatures) == 1 else None
        signature = signatures.get(DEFAULT_SERVING_SIGNATURE_DEF_KEY, only)
        self._aliases = {
            key: info.name
            for each in (*signatures.values(), *filter(None, [signature]))
            for key, info in (*each.inputs.items(), *each.outputs.items())
        }
        with naming(file.path):
            if outputs is None and signature is not None:
                outputs = {key: signature.outputs[key].name for key in sorted(signature.outputs)}
                if inputs is None:
                    inputs = {key: signature.inputs[key].name for key in sorted(signature.inputs)}
            self.outputs = self._named(self._last() if outputs is None else outputs, "outputs")
            self.inputs = self._named(self._first() if inputs is None else inputs, "inputs")
            ops = needed(self.outputs.values(), self.inputs.values())
            unfed = [op.outputs[0] for op in ops if type(op.definition) is Placeholder]
            self.flags = list(filter(_is_flag, unfed))
            self.nodes.update((x, x.name) for x in self.flags)
            if missing := [x for x in unfed if x not in self.flags and x.name not in file.assets]:
                raise ValueError(f"Its outputs need more inputs than are named:{_listed(missing)}")

    def _named(self, names: Names, what: str) -> dict[str, Tensor]:
        if not isinstance(names, Mapping):
            listed = [names] if isinstance(names, str) else list(names or ())
            names = {name: name for name in listed}
        if not names or not all(isinstance(name, str) for name in names.values()):
            raise TypeError(f"{what} must be the names of tensors in the file, not {names!r}.")
        found = {}
        for key, name in names.items():
            if key == name and not self._file.graph.has_op(name):
                name = self._aliases.get(name, name)
            name = name if ":" in name else f"{name}:0"
            tensor = self._file.imported.element(name, what)
            assert isinstance(tensor, Tensor)
            found[key.removesuffix(":0")], self.nodes[tensor] = tensor, name
        return found

    def _last(self) -> list[str]:
        """The outputs: what nothing reads. Freezing keeps only what its outputs need."""
        file, ops = self._file, self._file.graph.get_operations()
        nodes = file.imported.contents.listing.nodes.values()
        serving = [
            x for x in nodes if not (_OF_TRAINING.search(x.name) or x.type.endswith("Summary"))
        ]
        read = {name for node in serving for name in node.needs()}
        last = (x.name for x in serving if x.name not in read and file.graph.has_op(x.name))
        updates = file.graph.get_collection(GraphKeys.UPDATE_OPS)
        inside = {*_in_bodies(ops), *(getattr(each, "op", each) for each in updates)}
        found = [
            y
            for op in map(file.graph.get_operation_by_name, last)
            if op.inputs and (op.needs_feed or op.call) and not (op.guard or op in inside)
            for y in op.outputs[:1]
            if y.dtype.is_numpy_compatible and not isinstance(op.definition, Updating)
        ]
        if any(isinstance(op.definition, Apply) for op in ops):  # Its loss may read its outputs.
            found = [y for y in found if y.dtype.is_floating and len(y.sizes or ()) > 1]
            found += [y for op in ops if op.call for y in op.outputs[:1] if marks(y)]
            found.sort(key=lambda y: -y.op.id)
        elif len(found) == 1 or (found and not any(op.definition.is_variable for op in ops)):
            return [y.name for y in found]
        several = f" It has the signatures {', '.join(file.signatures)}." * bool(file.signatures)
        raise ValueError(
            f"It does not make its outputs plain, so name them.{several} The candidates are:"
            + _listed(found)
        )

    def _first(self) -> list[str]:
        """The inputs: the placeholders that the outputs need."""
        ops = needed(self.outputs.values(), ())
        defaulted = [
            op.outputs[0]
            for op in ops
            if type(op.definition) is PlaceholderWithDefault and len(op.outputs[0].sizes or ()) > 1
        ]
        ops = needed(self.outputs.values(), defaulted)
        fed = [op.outputs[0] for op in ops if type(op.definition) is Placeholder]
        found = [x for x in fed if not (_is_flag(x) or x.name in self._file.assets)]
        found += [x for x in defaulted if any(x in op.inputs for op in ops)]
        blocked = {op for op in ops if _is_pipeline(op) and not op.guard}
        if blocked or not found:
            later = (op for op in ops if op not in blocked)
            after = [x for op in later for x in op.inputs if x.op in blocked]
            raise ValueError(
                "It does not make its inputs plain, so name them. The candidates are:"
                + _listed([*reversed(after), *found])
            )
        return [x.name for x in sorted(found, key=lambda x: (x.shape.rank or 0) < 3)]


def _is_flag(x: Tensor) -> bool:
    return x.dtype.is_bool and re.sub(r"_\d+$", "", x.op.name.rpartition("/")[2]) in _FLAGS


def _is_pipeline(op: Operation) -> bool:
    """Whether an op cannot run, or takes its values from a queue or a dataset."""
    is_next = "Dequeue" in op.type or "GetNext" in op.type
    return is_next or (isinstance(op.definition, Unknown) and bool(op.outputs))


def _listed(tensors: Sequence[Tensor]) -> str:
    unique = list(dict.fromkeys(tensors))
    lines = [f"\n  {x.name}  {x.dtype}{show(x.sizes)}" for x in unique[:_MOST_LISTED]]
    more = len(unique) - _MOST_LISTED
    return "".join(lines) + f"\n  and {more} more" * (more > 0) or " none."
