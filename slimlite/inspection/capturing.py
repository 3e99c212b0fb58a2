"""`capture`: the outputs of the layers called in a block, by name."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping

from slimlite.graph import Tensor, get_default_graph
from slimlite.inspection.names import matching, unknown, unused_name
from slimlite.inspection.recording import watchers
from slimlite.inspection.tables import Column, Table, Tabular, shape_text

__all__ = ["Outputs", "Roll", "capture"]


class Outputs(Tabular, Mapping[str, Tensor]):
    """Layers' outputs by name, in the order in which the layers finished."""

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        self._tensors = tensors

    def __getitem__(self, name: str) -> Tensor:
        if name not in self._tensors:
            is_glob = isinstance(name, str) and ("*" in name or "?" in name)
            raise unknown(name, self, f" For a pattern, use .filter({name!r})." * is_glob)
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
        if not patterns or not all(isinstance(each, str) for each in patterns):
            raise TypeError("filter needs a string for each pattern: filter('*/conv1', '*/pool*').")
        chosen = {name for pattern in patterns for name in matching(pattern, self)}
        return Outputs({name: tensor for name, tensor in self.items() if name in chosen})

    def _tables(self) -> list[Table]:
        rows = [[name, shape_text(each.sizes), str(each.dtype)] for name, each in self.items()]
        return [Table([Column("Output", names=True), Column("Shape"), Column("Type")], rows)]


class Roll:
    """The outputs that layers have given since some moment, each under a name of its own."""

    def __init__(self) -> None:
        self.tensors: dict[str, Tensor] = {}
        self._latest: dict[str, Tensor] = {}
        self._start = get_default_graph().frame

    def is_hidden(self, tensor: Tensor) -> bool:
        """Whether a tensor is in a branch or a loop that has begun since."""
        branched = len(tensor.op.guard) > len(self._start.guard)
        return branched or (tensor.graph.frame.in_loop and not self._start.in_loop)

    def has(self, name: str, tensor: Tensor) -> bool:
        """Whether this is the tensor that was last given this name."""
        return self._latest.get(name) is tensor

    def _add(self, name: str, tensor: Tensor) -> None:
        if not (self.is_hidden(tensor) or self.has(name, tensor)):
            self.tensors[unused_name(name, self.tensors)] = tensor
        self._latest[name] = tensor

    @contextlib.contextmanager
    def kept(self) -> Iterator[Roll]:
        """Add the outputs that this thread's layers give in a `with` block."""
        add = self._add
        watchers.set((*watchers.get(), add))
        try:
            yield self
        finally:
            watchers.set(tuple(each for each in watchers.get() if each is not add))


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
    with Roll().kept() as roll:
        yield Outputs(roll.tensors)
