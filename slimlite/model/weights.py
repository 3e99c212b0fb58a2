"""A model's weights as arrays by name, which outlive any one build of its function."""

from __future__ import annotations

import contextlib
import dataclasses
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.errors import UnimplementedError
from slimlite.graph import Graph, GraphKeys
from slimlite.graph.sizes import Sizes, compatible, defined, show
from slimlite.model.tracing import Trace
from slimlite.ops import placeholder
from slimlite.ops.stateful.variables import initializer_of
from slimlite.runtime import Session
from slimlite.variables import Variable, save
from slimlite.variables.layouts import from_pytorch
from slimlite.variables.matching import Wanted, check_all_used, matched
from slimlite.variables.sources import Layout, Source, entry_for

__all__ = ["Weights"]


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Weights:
    """One version of the weights. It never changes, so copies of a model can share it.

    Attributes:
        values: Those that some build has used.
        local: The names among them that checkpoints do not hold.
        source: The name of the checkpoint, or of what else they were restored from.
        unclaimed: Its entries that no build has asked for yet.
        foreign, layout: As in `Source`, for those entries.
    """

    values: Mapping[str, Array] = dataclasses.field(default_factory=dict)
    local: frozenset[str] = frozenset()
    source: str | None = None
    unclaimed: Mapping[str, Array] = dataclasses.field(default_factory=dict)
    foreign: bool = False
    layout: Layout = "tensorflow"

    def size(self) -> int:
        """The bytes in use."""
        return sum(each.nbytes for each in self.values.values())

    def float_type(self) -> np.dtype[Any]:
        """That of the restored kernels, or else float32."""
        waiting = () if self.foreign else self.unclaimed.values()
        stored = (*self.values.values(), *waiting) if self.source else ()
        kinds = (each.dtype for each in stored if each.dtype.kind == "f" and each.ndim > 1)
        return next(kinds, np.dtype(np.float32))

    def load(self, trace: Trace, session: Session) -> None:
        """Set a trace's variables. New ones come from the checkpoint, or else are initialized."""
        variables = trace.variables
        wanted = {name: (each.dtype.numpy, each.sizes) for name, each in variables.items()}
        self._check_same(wanted)
        values = {name: self.values[name] for name in wanted if name in self.values}
        if self.source is not None:
            new = {k: v for k, v in wanted.items() if k not in values and k not in trace.local}
            entries = {name: entry_for(name, value) for name, value in self.unclaimed.items()}
            values |= _claim(new, Source(self.source, entries, self.foreign, self.layout))
        session.load({variables[name]: value for name, value in values.items()}, copy=False)
        unset = (each for name, each in variables.items() if name not in values)
        session.run([initializer_of(each.op) for each in unset])
        session.run(trace.graph.get_collection(GraphKeys.TABLE_INITIALIZERS))

    def updated(self, trace: Trace, session: Session) -> Weights:
        """These weights, with the values that a trace's variables have in a Session."""
        values = {
            **self.values,
            **dict(zip(trace.variables, session.peek(trace.variables.values()))),
        }
        unclaimed = _left_over(self.unclaimed, values)
        return dataclasses.replace(
            self, values=values, local=self.local | trace.local, unclaimed=unclaimed
        )

    def has(self, name: str, sizes: Sizes) -> bool:
        """Whether there is a value for a variable of this name and shape."""
        value = self.values.get(name, self.unclaimed.get(name))
        if value is not None and name not in self.values and self.layout == "pytorch":
            value = from_pytorch(value, defined(sizes) or value.shape)
        return value is not None and compatible(value.shape, sizes)

    def replaced(self, values: Mapping[str, Array]) -> Weights:
        """These weights, with some given other values, which may be of other shapes."""
        unclaimed = _left_over(self.unclaimed, values)
        return dataclasses.replace(self, values={**self.values, **values}, unclaimed=unclaimed)

    def restored(self, source: Source) -> Weights:
        """The weights in a source, which must have all of these that can be saved."""
        saved, unclaimed = self._saved(), {}
        claimed = _claim({name: (each.dtype, each.shape) for name, each in saved.items()}, source)
        for name, entry in _left_over(source.entries, saved).items():
            with contextlib.suppress(UnimplementedError):  # Not an array, so not a variable.
                unclaimed[name] = entry.read()
        values = {**self.values, **claimed}
        return Weights(values, self.local, source.name, unclaimed, source.foreign, source.layout)

    def save(self, path: str | os.PathLike[str], global_step: int | None) -> str:
        """Write a checkpoint, and return its prefix."""
        values = self._saved() or (
            {} if self.foreign or self.layout != "tensorflow" else self.unclaimed
        )
        if not values:
            raise ValueError(
                "The model has no weights to save. They are made by its first call, or by "
                "restoring a checkpoint."
            )
        with Session(graph=Graph()) as session:
            variables = {k: Variable(placeholder(v.dtype, v.shape)) for k, v in values.items()}
            session.load({variables[name]: value for name, value in values.items()}, copy=False)
            return save(path, variables, global_step)

    def _saved(self) -> dict[str, Array]:
        return {name: value for name, value in self.values.items() if name not in self.local}

    def _check_same(self, wanted: Mapping[str, tuple[np.dtype[Any], Sizes]]) -> None:
        for name, (dtype, sizes) in wanted.items():
            held = self.values.get(name)
            if held is not None and not (held.dtype == dtype and compatible(held.shape, sizes)):
                raise ValueError(
                    f"This input would need {name} to be {dtype}{show(sizes)}, but the model's is "
                    f"{held.dtype}{show(held.shape)}. A Model has one set of weights, so the input "
                    "must keep its channels, and its size too if it is flattened into a layer."
                )


def _left_over(stored: Mapping[str, Any], weights: Mapping[str, Any]) -> dict[str, Any]:
    """The entries that are neither weights nor their optimizer's slots, such as `weights/Adam`."""
    return {
        name: value
        for name, value in stored.items()
        if name not in weights and name.rpartition("/")[0] not in weights
    }


def _claim(wanted: Mapping[str, tuple[np.dtype[Any], Sizes]], source: Source) -> dict[str, Array]:
    """The stored values of some variables. If any is missing or does not fit, it lists them all."""
    if not wanted:
        return {}
    values = matched(source, [Wanted(name, *kind) for name, kind in wanted.items()])
    check_all_used(source, wanted, ())
    return dict(zip(wanted, values))
