"""`override`: replacing layers' outputs as a model is built."""

from __future__ import annotations

import contextlib
import fnmatch
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import TypeAlias

from slimlite.graph import Tensor, TensorLike
from slimlite.inspection.capturing import Roll
from slimlite.inspection.names import near_names, unused_name
from slimlite.inspection.recording import Override, replacers
from slimlite.ops import array, convert_to_tensor
from slimlite.scoping import Call, Site, user_site, warn
from slimlite.scoping.calls import brief, running
from slimlite.variables import variable_scope

__all__ = ["override"]

Replacement: TypeAlias = Callable[[Tensor], TensorLike]


def override(replacements: Mapping[str, Replacement]) -> AbstractContextManager[None]:
    """Replace the outputs of chosen layers, in a model that is built in a `with` block.

    Later layers, collections and `capture` all get the replacement.

    >>> with slim.override({"conv*": slim.array.zeros_like}):
    ...     net = slim.conv2d(np.ones((1, 8, 8, 3), "float32"), 4, 3, scope="conv1")
    >>> float(slim.max_pool2d(net, 2).numpy().max())
    0.0

    Names are those that a `capture` of the same block gives. Blocks nest: where several patterns
    match, those of the inner block apply first, and those of one block in order. The layers that a
    replacement calls are never replaced themselves.

    Args:
        replacements: For each glob, in which `*` also matches slashes, a function from a layer's
            output to the tensor or the array that takes its place.

    Raises:
        KeyError: On leaving the block, if a pattern has matched no layer.
    """
    if not isinstance(replacements, Mapping):
        raise TypeError(
            "override needs a dict of patterns and functions, such as {'*/conv1': "
            f"slim.array.zeros_like}}, not {brief(replacements)!r}."
        )
    for pattern, function in replacements.items():
        if not isinstance(pattern, str):
            raise TypeError(f"A pattern must be a layer's name or a glob, not {brief(pattern)!r}.")
        if not callable(function):
            raise TypeError(
                f"{pattern!r} must map to a function of the layer's output, not "
                f"{brief(function)!r}. For a fixed value, write lambda _: value."
            )
    return _entered(dict(replacements), user_site())


@contextlib.contextmanager
def _entered(replacements: dict[str, Replacement], site: Site) -> Iterator[None]:
    block = _Block(replacements, site)
    replacers.set((*replacers.get(), block))
    try:
        with block.roll.kept():
            yield
    finally:
        replacers.set(tuple(each for each in replacers.get() if each is not block))
    block.check_patterns()
    block.check_use()


class _Block:
    """One `override` block, and what it has done so far."""

    def __init__(self, replacements: dict[str, Replacement], site: Site) -> None:
        self.roll = Roll()
        self.replaced: dict[tuple[Call | None, Tensor], Tensor] = {}
        self._replacements, self._site = replacements, site
        self._unmatched = dict.fromkeys(replacements)
        self._seen: dict[str, None] = {}

    def replace(
        self, name: str, tensor: Tensor, call: Call | None
    ) -> tuple[Tensor, list[Override]]:
        """What takes the place of an output, which may be the output itself, and why."""
        if self.roll.has(name, tensor):  # A layer is passing on an inner one's output and name.
            return tensor, []
        full = name if self.roll.is_hidden(tensor) else unused_name(name, self.roll.tensors)
        self._seen[full] = None
        result, applied = tensor, []
        for pattern, function in self._replacements.items():
            if fnmatch.fnmatchcase(full, pattern):
                self._unmatched.pop(pattern, None)
                result = _applied(function, result, full, call)
                applied.append(Override(pattern, str(brief(function)), self._site))
        if applied:
            self.replaced[call, tensor] = result
        return result, applied

    def check_patterns(self) -> None:
        """Raise if a pattern has matched nothing."""
        problems = [
            f"The override of {pattern!r} matched no layer.{near_names(pattern, self._seen)}"
            for pattern in self._unmatched
        ]
        if problems and not self._seen:
            problems.append(
                "Build the model inside the block. A slim.Model builds by itself, so put the block "
                "in its function."
            )
        if problems:
            raise KeyError(" ".join(problems))

    def check_use(self) -> None:
        """Warn where the model went on with an output, and not with its replacement."""
        graphs = {tensor.graph for tensor in self.replaced.values()}
        last = {x: op.id for graph in graphs for op in graph.get_operations() for x in op.inputs}
        for (_, original), replacement in self.replaced.items():
            if replacement not in last and last.get(original, -1) > replacement.op.id:
                warn(
                    f"{original.name} was overridden, but later layers still read it. At "
                    f"{replacement.op.site}, go on with the tensor that is returned: net = "
                    "collect_named_outputs(collections, name, net)."
                )


def _applied(function: Replacement, tensor: Tensor, name: str, call: Call | None) -> Tensor:
    """A new tensor for the function's result, which counts as made by the layer."""
    outer, caller = replacers.set(()), running.set(call)
    try:
        # The scope keeps what the function makes from renumbering the model's own layers.
        with tensor.graph.as_default(), variable_scope(None, "override"):
            result = function(tensor)
            if result is None:
                raise TypeError(
                    f"The override of {name} returned None. It must return the new output."
                )
            result = convert_to_tensor(result, dtype_hint=tensor.dtype)
            if result.graph is not tensor.graph:
                raise ValueError(
                    f"The override of {name} returned {result.name}, which is in another graph. "
                    "Run it there, and return the array."
                )
            return array.identity(result, name="output")
    finally:
        running.reset(caller)
        replacers.reset(outer)
