"""`capture`: the outputs of the layers called in a block, by name."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping

from slimlite.graph import Tensor, get_default_graph
from slimlite.inspection.names import matching, unknown, unused_name
from slimlite.inspection.recording import watchers
from slimlite.inspection.tables import Column, Table, Tabular, shape_text

__all__ = ["Outputs", "capture"]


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
