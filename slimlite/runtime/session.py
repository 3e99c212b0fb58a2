"""Sessions: where a graph's variables have values, and where its tensors are computed."""

from __future__ import annotations

import contextlib
import functools
import re
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from typing_extensions import Self

from slimlite._members import lacks
from slimlite._types import Array
from slimlite.errors import FailedPreconditionError, OpError, UnimplementedError
from slimlite.graph import Graph, Operation, Tensor, composite, get_default_graph, graph_of
from slimlite.graph.hooks import hooks
from slimlite.ops.stateful.resources import Resource
from slimlite.ops.stateful.variables import initializer_of
from slimlite.runtime.context import Run
from slimlite.runtime.feeds import as_value_of, read_feeds
from slimlite.runtime.planner import Planner
from slimlite.runtime.program import Program, Runner
from slimlite.runtime.store import Cell, Store
from slimlite.scoping import Site, Stack, user_site, warn

__all__ = ["InteractiveSession", "Session", "get_default_session", "run", "session_for"]

_TRACING = "trace_level", "output_partition_graphs"
_default: Stack[Session] = Stack("slimlite.session", nested=False)


class DeviceAttributes(NamedTuple):
    """What `Session.list_devices` lists."""

    name: str = "/job:localhost/replica:0/task:0/device:CPU:0"
    device_type: str = "CPU"


@lacks("partial_run partial_run_setup", "Fetch a tensor, and feed its value to the next run.")
@lacks("reset", "Close the Session, and make a new one.")
class Session:
    """Holds the values of a graph's variables, and runs the graph. Threads may share one.

    >>> from slimlite.ops import placeholder
    >>> x = placeholder("float32", [None])
    >>> with Session() as session:
    ...     session.run({"double": x * 2}, {x: [1, 2]})
    {'double': array([2., 4.], dtype=float32)}

    Args:
        target: Must be empty: there are no remote sessions.
        graph: The graph to run; by default, the default graph.
        config: Its `operation_timeout_in_ms` limits each run. The rest are hints with no effect.
        optimize: False runs op by op with the plain kernels, for checking the planner.
    """

    def __init__(
        self,
        target: str = "",
        graph: Graph | None = None,
        config: object = None,
        *,
        optimize: bool = True,
    ) -> None:
        if target != "":
            hint = " Write Session(graph=...)." if isinstance(target, Graph) else ""
            raise ValueError(
                f"slimlite has no remote sessions, so target cannot be {target!r}.{hint}"
            )
        if not isinstance(graph, Graph | None):
            raise TypeError(f"graph must be a Graph, not {type(graph).__name__}.")
        self.graph, self.sess_str = graph or get_default_graph(), target
        self._timeout_in_ms: int = getattr(config, "operation_timeout_in_ms", 0)
        self._optimize = optimize
        self._restored: dict[Cell, str] = {}  # Where each came from, until a run reads one of them.
        self._store = self._new_store()
        self._planner = Planner(self._store, optimize)
        self._entered: list[contextlib.ExitStack] = []

    def _new_store(self) -> Store:
        store = Store(functools.partial(_note_explicit_value, user_site()))
        # Threads that fill a dataset's buffer hold the store, and stop only when it is closed.
        weakref.finalize(self, _close, weakref.ref(store)).atexit = False
        return store

    @property
    def _closed(self) -> bool:  # Old programs read this, though it is private.
        return self._store.closed

    def run(
        self,
        fetches: Any,
        feed_dict: Mapping[Any, Any] | None = None,
        options: object = None,
        run_metadata: object = None,
    ) -> Any:
        """Compute `fetches`, given the values in `feed_dict`.

        Args:
            fetches: A tensor, a variable, an op or a name; or nested lists and dicts of these.
            feed_dict: Values for placeholders, or for any other tensors.
            options: Its `timeout_in_ms` limits this run. The rest are hints with no effect.
            run_metadata: It stays empty, so `options` must ask for no trace. `slim.profile` times
                a run.

        Returns:
            The structure of `fetches` with arrays, which belong to the caller; None for an op.
        """
        if run_metadata is not None and any(getattr(options, x, None) for x in _TRACING):
            raise UnimplementedError("slimlite fills no run_metadata. To time a run, use profile.")
        self._check_open()
        alone = type(fetches) is Tensor  # Walking a nest takes longer than a small layer.
        elements = [*map(self._element, [fetches] if alone else composite.flatten(fetches))]
        feeds = read_feeds(self.graph, feed_dict)
        with np.errstate(all="ignore"):
            runner = self._planner.for_run(elements, feeds)
            self._prepare(runner.program.read)
            if self._restored:
                self._check_restored(runner.program)
            timeout_in_ms = getattr(options, "timeout_in_ms", 0) or self._timeout_in_ms
            run = Run(self._store, self._planner, timeout_in_ms)
            try:
                values = _handed_over(runner, runner(run, list(feeds.values())))
            except OpError as error:
                # Plans know ops only by name, and one in a dataset's function may have been freed.
                if isinstance(error.op, str) and self.graph.has_op(error.op):
                    error.op = self.graph.get_operation_by_name(error.op)
                    _note_stale_placeholder(error, feeds)
                raise
        if alone:
            return values[0]
        rest = iter(values)
        results = [next(rest) if isinstance(each, Tensor) else None for each in elements]
        return composite.pack_values(fetches, results)

    def make_callable(
        self, fetches: Any, feed_list: Sequence[Any] | None = None, accept_options: bool = False
    ) -> Callable[..., Any]:
        """A function that runs `fetches`, given a value for each tensor in `feed_list`.

        With `accept_options`, it also takes the last two arguments of `run` as keywords.
        """
        fed = list(feed_list or ())

        def call(*values: Any, **options: object) -> Any:
            if options and not accept_options:
                raise TypeError(f"Pass accept_options=True to give {', '.join(options)}.")
            return self.run(fetches, dict(zip(fed, values, strict=True)), **options)

        return call

    def list_devices(self) -> list[DeviceAttributes]:
        """The CPU."""
        return [DeviceAttributes()]

    def load(self, values: Mapping[Any, Any], copy: bool = True, *, origin: str = "") -> None:
        """Set variables from arrays, without adding ops. If any does not fit, none is set.

        Without `copy`, the arrays become the Session's, and read-only. Given the `origin` that they
        were restored from, it warns if an initializer replaces them before they are used.
        """
        self._check_open()
        arrays = {}
        for variable, value in values.items():
            cell = self._cell(variable)
            array = as_value_of(cell.op.outputs[0], value, "load")
            arrays[cell] = np.array(array, order="C") if copy else array
        for cell, array in arrays.items():
            cell.write(array)
        if origin:
            self._restored = self._restored | dict.fromkeys(arrays, origin)

    def _check_restored(self, program: Program) -> None:
        restored = self._restored
        lost = sorted(program.initialized & restored.keys(), key=lambda cell: cell.op.id)
        if lost or not program.read.isdisjoint(restored):
            self._restored = {}
        if lost:
            others = f" and {len(lost) - 1} more" * (len(lost) > 1)
            warn(
                f"An initializer is replacing {lost[0].op.name}{others}, just restored from "
                f"{restored[lost[0]]}. Run the initializer first, and restore afterwards."
            )

    def peek(self, variables: Iterable[Any]) -> list[Array]:
        """The values of variables as read-only arrays, without the copies that `run` makes."""
        self._check_open()
        cells = [self._cell(variable) for variable in variables]
        self._prepare(cells)
        return [cell.read() for cell in cells]

    @property
    def graph_def(self) -> Any:
        """The graph as a `GraphDef`, with its static shapes."""
        return self.graph.as_graph_def(add_shapes=True)

    def _check_open(self) -> None:
        if self._store.closed:
            raise RuntimeError("Attempted to use a closed Session.")

    def _cell(self, variable: Any) -> Cell:
        tensor = self.graph.as_graph_element(variable, allow_operation=False)
        if not isinstance(tensor, Tensor) or not tensor.op.definition.is_variable:
            raise TypeError(f"{tensor.name} is not a variable.")
        return self._store.cell(tensor.op)

    def _element(self, fetch: Any) -> Tensor | Operation:
        try:
            return self.graph.as_graph_element(fetch)
        except TypeError:
            hint = ""
            if isinstance(fetch, np.ndarray | np.generic):
                hint = " Was a tensor's variable overwritten with the result of an earlier run?"
            raise TypeError(
                f"Fetch argument has invalid type {type(fetch).__name__}: it must be a tensor, a "
                f"variable, an op or a name.{hint}"
            ) from None

    def _prepare(self, cells: Iterable[Cell]) -> None:
        """Called with the variables that a run is about to read."""

    @contextlib.contextmanager
    def as_default(self) -> Iterator[Self]:
        """Make this the Session of `eval`, `numpy` and `slim.run` in a `with` block."""
        with _default.pushed(self):
            yield self

    def close(self) -> None:
        """Free the variables, plans and buffers. Runs that are blocked raise CancelledError."""
        self._store.close()
        self._planner.clear()

    def __enter__(self) -> Self:
        stack = contextlib.ExitStack()
        stack.enter_context(self.graph.as_default())
        stack.enter_context(self.as_default())
        self._entered.append(stack)
        return self

    def __exit__(self, *_: object) -> None:
        self._entered.pop().close()
        self.close()


class InteractiveSession(Session):
    """A Session that is the default one until it is closed."""

    def __init__(self, target: str = "", graph: Graph | None = None, config: object = None) -> None:
        super().__init__(target, graph, config)
        self._defaults = contextlib.ExitStack()
        self._defaults.enter_context(self.as_default())
        if graph is not None:
            self._defaults.enter_context(graph.as_default())

    def close(self) -> None:
        self._defaults.close()
        super().close()


class _OwnSession(Session):
    """The Session that a graph keeps for itself. It initializes each variable on first use."""

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph=graph)
        self._set_elsewhere: dict[Operation, Site] = {}

    def _new_store(self) -> Store:
        return Store(None)

    def note_explicit_value(self, variable: Operation, site: Site) -> None:
        self._set_elsewhere[variable] = site
        cell = self._store.existing_cell(variable)
        if cell is not None and cell.invented:
            cell.clear()

    def _prepare(self, cells: Iterable[Cell]) -> None:
        missing = [cell for cell in cells if cell.value is None]
        if not missing:
            return
        with self._store.resource("initializing", Resource).changed:
            missing = sorted((c for c in missing if c.value is None), key=lambda c: c.op.id)
            for cell in missing:
                if cell.op in self._set_elsewhere:
                    raise FailedPreconditionError(
                        f"{cell.op.name} was given its value in the Session made at "
                        f"{self._set_elsewhere[cell.op]}, which initializing it here would hide. "
                        "Use that Session: call its run(), or work inside `with session:` or "
                        "`with session.as_default():`. If it is closed, load a checkpoint with "
                        "slim.restore.",
                        op=cell.op,
                    )
            # A variable from a file may have no initializer.
            missing = [cell for cell in missing if initializer_of(cell.op)]
            self.run([initializer_of(cell.op) for cell in missing])
            for cell in missing:
                cell.invented = True


def _note_stale_placeholder(error: OpError, feeds: Iterable[Tensor]) -> None:
    """If a placeholder lacks a value and a later twin of it is fed, say what happened."""
    op = error.op
    for x in feeds if op.definition.is_fed else ():
        # In a notebook, a cell that is run again has another file name.
        is_twin = (
            x.op.site.line == op.site.line and x.op.id > op.id and x.dtype == op.outputs[0].dtype
        )
        if is_twin and re.sub(r"_\d+", "", x.op.name) == re.sub(r"_\d+", "", op.name):
            error.message += (
                f"\nThe same line also made {x.op.name}, which is fed. If the model was built "
                "twice, as by a cell that was run again, a collection or a variable still refers "
                "to the first one. Call reset_default_graph() before building."
            )
            error.args = (error.message,)
            return


def _close(reference: weakref.ref[Store]) -> None:
    if store := reference():
        store.close()


def _note_explicit_value(site: Site, variable: Operation) -> None:
    variable.graph.attached(_OwnSession).note_explicit_value(variable, site)


def _handed_over(runner: Runner, values: Sequence[Array]) -> list[Any]:
    """The results as the caller gets them: arrays that nothing else refers to, or scalars."""
    fresh, results = set(runner.fresh), []
    for slot, value in zip(runner.program.fetches, values):
        if not value.ndim:
            results.append(value[()])
        elif slot in fresh and value.flags.c_contiguous:
            fresh.remove(slot)
            results.append(value)
        else:
            results.append(np.array(value, order="C"))
    return results


def get_default_session() -> Session | None:
    """The Session that a `with` block has made the default, if any."""
    return _default.top()


def session_for(graph: Graph) -> Session:
    """The default Session if it runs this graph, and otherwise the one that the graph owns."""
    session = _default.top()
    return session if session and session.graph is graph else graph.attached(_OwnSession)


def run(fetches: Any, feeds: Mapping[Any, Any] | None = None) -> Any:
    """Compute tensors, with no need for a Session. Variables are initialized on first use.

    Inside `with Session()`, that Session is used instead.

    Args:
        fetches: A tensor, a variable, an op or a name; or nested lists and dicts of these.
        feeds: Values for placeholders, or for any other tensors.

    Returns:
        The structure of `fetches` with arrays, which belong to the caller; None for an op.
    """
    return session_for(graph_of(composite.flatten(fetches))).run(fetches, feeds)


hooks.evaluate = lambda fetch, feeds, session: (session.run if session else run)(fetch, feeds)
