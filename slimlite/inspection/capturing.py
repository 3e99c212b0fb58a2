"""`capture`: the outputs of the layers called in a block, by name."""

from __future__ import annotations

import contextlib
import fnmatch
from collections.abc import Iterator, Mapping

from slimlite.errors import suggest
from slimlite.graph import Tensor, get_default_graph
from slimlite.inspection.recording import watchers
from slimlite.inspection.tables import Column, Table, Tabular, shape_text

__all__ = ["Outputs", "capture", "unused_name"]

_MOST_SUGGESTED = 3


def unused_name(name: str, taken: Mapping[str, object]) -> str:
    """`name`, or `name#2`, `name#3` and so on for a layer that is called again."""
    found, number = name, 1
    while found in taken:
        number += 1
        found = f"{name}#{number}"
    return found


class Outputs(Tabular, Mapping[str, Tensor]):
    """Layers' outputs by name, in the order in which the layers finished."""

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        self._tensors = tensors

    def __getitem__(self, name: str) -> Tensor:
        if name not in self._tensors:
            raise KeyError(f"No output is named {name!r}.{self._hint(name)}")
        return self._tensors[name]

    def __contains__(self, name: object) -> bool:
        return name in self._tensors

    def __iter__(self) -> Iterator[str]:
        return iter(self._tensors)

    def __len__(self) -> int:
        return len(self._tensors)

    def filter(self, *patterns: str) -> Outputs:
        """The outputs whose names match any of these globs, in which `*` also matches slashes.

        Raises:
            KeyError: If a pattern matches none.
        """
        if not patterns:
            raise TypeError("filter needs a pattern, such as '*/conv1'.")
        chosen = set()
        for pattern in patterns:
            names = [name for name in self if fnmatch.fnmatchcase(name, pattern)]
            if not names:
                raise KeyError(f"No output matches {pattern!r}.{self._near(pattern.strip('*/'))}")
            chosen.update(names)
        return Outputs({name: tensor for name, tensor in self.items() if name in chosen})

    def _hint(self, name: object) -> str:
        if not isinstance(name, str):
            return " Outputs are found by name; for a position, use list(outputs.values())."
        if "*" in name or "?" in name:
            return f" For a pattern, use .filter({name!r})."
        return self._near(name)

    def _near(self, name: str) -> str:
        if not self:
            return " No layer was called inside the capture() block."
        # People leave out the outer scopes, and may misspell what is left.
        depth = name.count("/") + 1
        tails = {each: "/".join(each.split("/")[-depth:]) for each in self}
        same = [each for each, tail in tails.items() if tail == name][:_MOST_SUGGESTED]
        if same:
            return f" Did you mean {' or '.join(map(repr, same))}?"
        hint = suggest(name, self)
        if not hint and (near := suggest(name, set(tails.values()), 1)):
            hint = next(f" Did you mean {k!r}?" for k, tail in tails.items() if repr(tail) in near)
        return hint or f" The names run from {next(iter(self))!r} to {list(self)[-1]!r}."

    def _tables(self) -> list[Table]:
        rows = [[name, shape_text(each.sizes), str(each.dtype)] for name, each in self.items()]
        return [Table([Column("Output", names=True), Column("Shape"), Column("Type")], rows)]


@contextlib.contextmanager
def capture() -> Iterator[Outputs]:
    """Collect the output of every layer that this thread calls in a `with` block.

    >>> with slim.capture() as outputs:
    ...     net = slim.conv2d(np.ones((1, 8, 8, 3), "float32"), 4, 3, scope="conv1")
    ...     net = slim.max_pool2d(net, 2, scope="pool1")
    >>> list(outputs), slim.run(outputs.filter("pool*"))["pool1"].shape
    (['conv1', 'pool1'], (1, 4, 4, 4))

    A layer is any `@add_arg_scope` function that returns tensors. Those inside a `cond` or a
    `while_loop` are left out, since their outputs cannot always be fetched.

    Yields:
        An ordered mapping from names to tensors, which fills as layers finish.
    """
    tensors: dict[str, Tensor] = {}
    start = get_default_graph().frame

    def add(name: str, tensor: Tensor) -> None:
        branched = len(tensor.op.guard) > len(start.guard)
        looping = tensor.graph.frame.in_loop and not start.in_loop
        if not (branched or looping or tensors.get(name) is tensor):
            tensors[unused_name(name, tensors)] = tensor

    watchers.set((*watchers.get(), add))
    try:
        yield Outputs(tensors)
    finally:
        watchers.set(tuple(each for each in watchers.get() if each is not add))
