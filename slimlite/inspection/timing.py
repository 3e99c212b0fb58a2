"""`profile`: the time and GFLOP/s of each layer in a run."""

from __future__ import annotations

import contextlib
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from slimlite.errors import FailedPreconditionError
from slimlite.graph import Tensor, ancestors, graph_of, nest
from slimlite.graph.sizes import as_int
from slimlite.graph.subgraph import HigherOrder
from slimlite.inspection.costs import COUNTED, multiply_adds
from slimlite.inspection.entries import host
from slimlite.inspection.names import ByName
from slimlite.inspection.recording import enclosing
from slimlite.inspection.tables import Column, Table, Tabular, bar, counted, share_text
from slimlite.kernels import selection
from slimlite.runtime import Session, session_for
from slimlite.runtime.execution.plan import step_observer
from slimlite.runtime.execution.steps import Step
from slimlite.runtime.nodes import Actual, Node, Values

__all__ = ["Profile", "Timing", "profile"]

_MOST_TYPES = 3


class Timing(NamedTuple):
    """One layer's part in a run.

    Attributes:
        seconds: Its least time in any of the runs.
        flops: Two for each multiply-add of its convolutions and matrix products, done directly.
        ops: The types of its ops, the slowest first.
    """

    seconds: float
    flops: int
    ops: tuple[str, ...]

    @property
    def gflops(self) -> float:
        """Its speed, in GFLOP/s."""
        return self.flops / self.seconds / 1e9 if self.seconds else 0.0


class Profile(Tabular):
    """The time that each layer took.

    Attributes:
        layers: Each layer's `Timing` by name, in the order in which they started.
        seconds: The time of the fastest whole run.
    """

    def __init__(self, layers: dict[str, Timing], seconds: float, method: str) -> None:
        self.layers, self.seconds, self._method = ByName(layers), seconds, method

    def _tables(self) -> list[Table]:
        timings = self.layers.values()
        total = Timing(sum(t.seconds for t in timings), sum(t.flops for t in timings), ())
        slowest = max((each.seconds for each in timings), default=0.0)

        def cells(name: str, each: Timing) -> list[str]:
            ops = " ".join(each.ops[:_MOST_TYPES]) + " ..." * (len(each.ops) > _MOST_TYPES)
            speed = f"{each.gflops:.1f}" if each.flops else ""
            share = share_text(each.seconds / total.seconds) if total.seconds else ""
            drawn = bar(each.seconds / slowest) if slowest and each is not total else ""
            return [name, ops, f"{each.seconds * 1e3:.3f}", speed, share, drawn]

        numbers = (Column(title, numbers=True) for title in ("ms", "GFLOP/s", "Share"))
        columns = [Column("Layer", names=True), Column("Ops"), *numbers, Column("")]
        rows = [cells(name, each) for name, each in self.layers.items()]
        note = f"A whole run takes {self.seconds * 1e3:.3f} ms. {self._method}"
        return [Table(columns, rows, cells("Total", total), notes=[note])]


def _layer_name(node: Node) -> str:
    call = next(enclosing(node.call), None)
    if call is not None and (name := host(call).name):
        return name
    scope = node.name.partition("_grad/")[0].partition("/update_")[0]
    if "/update_" in node.name:  # An optimizer's updates count as one layer.
        return scope
    return scope.rpartition("/")[0] or scope


def _work(step: Step, values: Values) -> list[int]:
    """The multiply-adds of each node. A fused step keeps no values between its nodes."""
    if not any(node.kind in COUNTED for node in step.parts):
        return [0] * len(step.parts)
    found, work = {slot: Actual.of(values[slot]) for slot in step.node.inputs}, []
    for node in step.parts:
        inputs = [found[slot] for slot in node.inputs]
        shapes = node.check(inputs)
        found.update(zip(node.outputs, map(Actual, shapes)))
        work.append(multiply_adds(node.definition, [each.sizes for each in inputs], shapes[0]))
    return work


class _Run:
    """Observes one run: the seconds and the multiply-adds of each step."""

    def __init__(self, known: dict[Step, list[int]]) -> None:
        self.seconds: dict[Step, float] = defaultdict(float)
        self.times: dict[Step, int] = defaultdict(int)
        self._known = known
        self._finished: list[tuple[float, float]] = []

    def __call__(self, step: Step, values: Values, seconds: float) -> None:
        now, own = time.perf_counter(), seconds
        if isinstance(
            step.node.definition, HigherOrder
        ):  # The steps of its body have been counted already.
            while self._finished and self._finished[-1][0] > now - seconds:
                own -= self._finished.pop()[1]
        self._finished.append((now, seconds))
        self.seconds[step] += max(own, 0.0)
        self.times[step] += 1
        if step not in self._known:
            self._known[step] = _work(step, values)


@contextlib.contextmanager
def _variables_kept(session: Session, fetches: Sequence[Any]) -> Iterator[None]:
    """Put back the variables that the block changes. Their arrays are replaced, never edited."""
    elements = map(session.graph.as_graph_element, fetches)
    ops = ancestors(each.op if isinstance(each, Tensor) else each for each in elements)
    before = {}
    for op in ops:
        if op.definition.is_variable:
            with contextlib.suppress(FailedPreconditionError):
                before[op.outputs[0]] = session.peek(op.outputs)[0]
    try:
        yield
    finally:
        after = session.peek(before)
        changed = {x: old for (x, old), new in zip(before.items(), after) if new is not old}
        session.load(changed, copy=False)


def _by_layer(runs: Sequence[_Run], work: Mapping[Step, list[int]]) -> dict[str, Timing]:
    steps = defaultdict(list)
    for step, counts in work.items():
        steps[_layer_name(step.parts[counts.index(max(counts))])].append(step)
    layers = {}
    for name, own in steps.items():
        best = min(runs, key=lambda run: sum(run.seconds[step] for step in own))
        own.sort(key=lambda step: -best.seconds[step])
        layers[name] = Timing(
            sum(best.seconds[step] for step in own),
            2 * sum(sum(work[step]) * best.times[step] for step in own),
            tuple(dict.fromkeys(node.type for step in own for node in step.parts)),
        )
    return layers


def profile(fetches: Any, feeds: Mapping[Any, Any] | None = None, *, runs: int = 3) -> Profile:
    """The time and GFLOP/s of each layer, in the Session that `slim.run` would use.

    Variables are put back afterwards, so profiling a train op trains nothing.

    >>> net = slim.conv2d(np.ones((1, 8, 8, 3), "float32"), 4, 3, scope="conv1")
    >>> slim.profile(net).layers["conv1"].flops
    13824

    Args:
        fetches: What to compute, as for `slim.run`.
        feeds: Values for placeholders.
        runs: How many runs to time, after one that warms up.

    Returns:
        The timings, which print as a table. Ops that are fused count under their convolution.
    """
    if as_int(runs, "runs") < 1:
        raise ValueError(f"runs must be 1 or more, not {runs!r}.")
    leaves = nest.flatten(fetches)
    session = session_for(graph_of(leaves))
    if not session._optimize:
        raise ValueError("profile times the planner's steps; Session(optimize=False) has none.")
    work: dict[Step, list[int]] = {}
    observed, seconds = [_Run(work) for _ in range(runs + 1)], []
    with _variables_kept(session, leaves):
        for observer in observed:
            token, started = step_observer.set(observer), time.perf_counter()
            try:
                session.run(fetches, feeds)
            finally:
                step_observer.reset(token)
            seconds.append(time.perf_counter() - started)
    facts = selection.describe()
    kernels = f"native {facts['instruction set']}" if facts["path"] == "native" else "NumPy"
    threads = counted(int(facts["threads"]), "thread")
    method = f"Best of {counted(runs, 'run')}, with {kernels} kernels on {threads}."
    return Profile(_by_layer(observed[1:], work), min(seconds[1:]), method)
