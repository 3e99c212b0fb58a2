"""Making and caching one Session's plans."""

from __future__ import annotations

import functools
import weakref
from collections import OrderedDict
from collections.abc import Hashable, Mapping, Sequence

from slimlite._types import Array
from slimlite.graph import Operation, Tensor
from slimlite.graph.subgraph import Subgraph
from slimlite.kernels import selection
from slimlite.runtime.collector import collector_paused
from slimlite.runtime.execution.memory import Arenas
from slimlite.runtime.execution.plan import Plan
from slimlite.runtime.interpreter import Interpreter
from slimlite.runtime.program import Runner
from slimlite.runtime.pruning import prune
from slimlite.runtime.store import Store

__all__ = ["Planner"]

_MOST_PLANS = 64


class Planner:
    """The plans of one Session. A plan goes when the op or subgraph that it computes does."""

    def __init__(self, store: Store, optimize: bool) -> None:
        self._store, self._optimize = store, optimize
        self._arenas = Arenas()
        self._backend = functools.cache(selection.backend)
        self.plans: OrderedDict[Hashable, tuple[Runner, list[weakref.ref[Operation]]]]
        self.plans = OrderedDict()

    def for_run(
        self, fetches: Sequence[Tensor | Operation], feeds: Mapping[Tensor, Array]
    ) -> Runner:
        """The plan that computes `fetches` from values such as these."""
        # A fed flag such as is_training gets a plan for each value, in which `cond` is decided.
        flags = {x: bool(value) for x, value in feeds.items() if not value.ndim and x.dtype.is_bool}
        key = tuple(map(_key, fetches)), tuple(map(_key, feeds)), *map(flags.get, feeds)
        plans = self.plans
        entry = plans.get(key)
        if entry is None:
            runner = self._compile(fetches, list(feeds), flags, None)
            ops = (each.op if isinstance(each, Tensor) else each for each in fetches)
            entry = runner, [weakref.ref(op, lambda _: plans.pop(key, None)) for op in ops]
            plans[key] = entry
        try:
            plans.move_to_end(key)
            while len(plans) > _MOST_PLANS:
                plans.popitem(last=False)
        except KeyError:  # Another thread has evicted it.
            pass
        return entry[0]

    def for_subgraph(self, body: Subgraph, captures: Sequence[Tensor]) -> Runner:
        """The plan that computes a subgraph's results from its parameters and these captures."""
        return self._compile(body.results, [*body.parameters, *captures], {}, body)

    def clear(self) -> None:
        """Free the plans and their buffers."""
        self.plans.clear()
        self._arenas = Arenas()

    @collector_paused()
    def _compile(
        self,
        fetches: Sequence[Tensor | Operation],
        feeds: Sequence[Tensor],
        flags: Mapping[Tensor, bool],
        body: Subgraph | None,
    ) -> Runner:
        program = prune(fetches, feeds, flags, self._store, self.for_subgraph, body)
        if not self._optimize:
            return Interpreter(program)
        # The turns of a loop must not use up the idle runs after which an arena gives back memory.
        return Plan(program, self._backend, self._arenas if body is None else Arenas())


def _key(element: Tensor | Operation) -> tuple[int, int]:
    return (element.op.id, element.value_index) if isinstance(element, Tensor) else (element.id, -1)
