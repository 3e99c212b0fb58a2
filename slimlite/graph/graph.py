"""Graphs, and which graph, name scope and control dependencies are in force."""

from __future__ import annotations

import re
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple, NoReturn, TypeVar

from slimlite._forks import give_lock
from slimlite._members import lacks
from slimlite.errors import UnimplementedError, suggest
from slimlite.graph.hooks import hooks
from slimlite.graph.names import Names
from slimlite.graph.operation import Gate, Guard, Operation
from slimlite.graph.subgraph import Tracer
from slimlite.graph.tensor import Operand, Tensor
from slimlite.scoping import Stack

__all__ = ["Frame", "Graph", "get_default_graph", "keep_every_op", "reset_default_graph"]

T = TypeVar("T")

_ROOT_NAME = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_.\-/]*")
_INNER_NAME = re.compile(r"[A-Za-z0-9_.\-/]*")
_MOST_DIRECT_WAITS = 8
_FEWEST_NAMES = 64  # So many are kept before those of freed ops are looked for.


class Frame(NamedTuple):
    """What one thread or task has entered in one graph."""

    name_scope: str = ""
    control_inputs: tuple[Operation, ...] = ()
    guard: Guard = ()
    in_loop: bool = False
    tracers: tuple[Tracer, ...] = ()
    variable_scope: Any = None


_ROOT = Frame()
_frames: Stack[Mapping[Graph, Frame]] = Stack("slimlite.frames", nested=True)
_entered: Stack[Graph] = Stack("slimlite.graph", nested=False)


@lacks("create_op", "Call the op's function, or the one in tf.raw_ops.")
@lacks("is_fetchable prevent_fetching", "Any tensor outside a loop's body may be fetched.")
@lacks("switch_to_thread_local", "Each thread has its own scopes already.")
class Graph:
    """A set of ops with unique names, and named collections of things that belong to them.

    Attributes:
        seed: The seed of every random op that is made from now on, or None.
    """

    building_function = False
    lock: threading.RLock

    def __init__(self) -> None:
        self.seed: int | None = None
        self.finalized = False
        self.version = 0
        give_lock(self, "lock")
        self._keeps_every_op = True
        self._ops: weakref.WeakValueDictionary[str, Operation] = weakref.WeakValueDictionary()
        self._kept: list[tuple[Operation, list[Tensor]]] = []
        self._records: list[list[Operation]] = []
        self._names, self._most_names = Names(), _FEWEST_NAMES
        self._open_scopes: list[str] = []  # In any thread.
        self._collections: dict[Any, list[Any]] = {}
        self._attached: dict[Any, Any] = {}

    # What is in force

    def as_default(self) -> AbstractContextManager[Graph]:
        """Build in this graph for the length of a `with` block."""
        return _entered.pushed(self)

    @property
    def frame(self) -> Frame:
        """The scopes that the running thread or task has entered in this graph."""
        frames = _frames.top()
        return frames.get(self, _ROOT) if frames else _ROOT

    @contextmanager
    def within(self, **changes: Any) -> Iterator[None]:
        """Change some fields of `frame` for the length of a `with` block."""
        with _frames.pushed({**(_frames.top() or {}), self: self.frame._replace(**changes)}):
            yield

    @contextmanager
    def name_scope(self, name: str | None) -> Iterator[str]:
        """Prefix op names with `name`, made unique. "a/b/" re-enters a scope; None is the root."""
        scope = self.claim_name(name) if name else ""
        self._open_scopes.append(scope)
        try:
            with self.within(name_scope=scope):
                yield scope + "/" if scope else ""
        finally:
            self._open_scopes.remove(scope)

    def get_name_scope(self) -> str:
        """The current name scope, without a final slash."""
        return self.frame.name_scope

    def control_dependencies(
        self, control_inputs: Iterable[Any] | None
    ) -> AbstractContextManager[None]:
        """Make ops built in a `with` block run after these. None leaves all control flow."""
        if control_inputs is None:
            return self.within(control_inputs=(), guard=(), in_loop=False, tracers=())
        elements = map(self.as_graph_element, control_inputs)
        ops = [each if isinstance(each, Operation) else each.op for each in elements]
        if len(ops) > _MOST_DIRECT_WAITS and not self.frame.tracers:
            ops = [Operation(self, "control_dependencies", Gate(), (), [], ops, ())]
        return self.within(control_inputs=tuple(dict.fromkeys((*self.frame.control_inputs, *ops))))

    def device(self, device_name_or_function: object) -> AbstractContextManager[None]:
        """A hint with no effect: everything runs on the CPU."""
        return nullcontext()

    def colocate_with(
        self, op: object, ignore_existing: bool = False
    ) -> AbstractContextManager[None]:
        """A hint with no effect: everything runs on the CPU."""
        return nullcontext()

    def container(self, container_name: str) -> AbstractContextManager[None]:
        """A hint with no effect: each Session has its own resources."""
        return nullcontext()

    def is_feedable(self, tensor: Tensor) -> bool:
        """Whether a run may be given a value for this tensor."""
        return tensor.feedable

    def prevent_feeding(self, tensor: Tensor) -> None:
        """Refuse from now on to feed this tensor."""
        tensor.feedable = False

    # Names and ops

    def unique_name(self, name: str, mark_as_used: bool = True) -> str:
        """`name` within the current scope, numbered if it is taken. Case makes no difference."""
        scope = self.frame.name_scope
        name = f"{scope}/{name}" if scope else name
        key = name.lower()
        with self.lock:
            suffix = self._names.suffix(key)
            if mark_as_used:
                self._names.add(key + suffix)
        return name + suffix

    def claim_name(self, name: str) -> str:
        """The full name for a new op or scope: a final slash means exactly this name."""
        if not isinstance(name, str):
            raise TypeError(f"A name or scope must be a string, not {name!r}.")
        if not (_INNER_NAME if self.frame.name_scope else _ROOT_NAME).fullmatch(name):
            raise ValueError(
                f"{name!r} is not a valid scope name. Use letters, digits and _ . - / and start "
                "with a letter, a digit or a dot."
            )
        return name[:-1] if name.endswith("/") else self.unique_name(name)

    def add(self, op: Operation) -> None:
        """Register a new op, and keep it unless it is one that may die with its last reference."""
        self._check_not_finalized()
        with self.lock:
            if self._ops.setdefault(op.name, op) is not op:
                raise ValueError(f"Duplicate node name in graph: {op.name!r}.")
            self._names.add(op.name.lower())
            if not (self._keeps_every_op or self._records) and len(self._names) > self._most_names:
                self._forget_freed_names()
            self.version += 1
            if self._keeps_every_op or op.needs_feed or op.definition.is_variable or self._records:
                self._kept.append((op, op.outputs))
            for record in self._records:
                record.append(op)
        for tracer in self.frame.tracers:
            tracer.add(op)

    @contextmanager
    def recorded(self) -> Iterator[list[Operation]]:
        """List the ops built in a `with` block, and keep them though nothing may refer to them."""
        added: list[Operation] = []
        self._records.append(added)
        try:
            yield added
        finally:
            self._records = [each for each in self._records if each is not added]

    def reserve(self, names: Iterable[str]) -> dict[str, str]:
        """Set full names aside for ops that are yet to be made, numbering those that are taken.

        Names that differ only in case stay apart, since a file may hold both.
        """
        with self.lock:
            found = {name: name for name in names}
            taken = [name for name in found if name in self._ops]
            for name in found:
                self._names.add(name.lower())
            with self.within(name_scope=""):
                return found | {name: self.unique_name(name) for name in taken}

    def _forget_freed_names(self) -> None:
        """Each layer called in a loop opens a new scope, whose names would otherwise pile up."""
        used = [*self._ops, *(f"{scope}/" for scope in self._open_scopes.copy())]
        self._names.forget_unused_scopes([name.lower() for name in used])
        self._most_names = len(self._names) + max(len(self._names), len(used), _FEWEST_NAMES)

    def readable(self, tensor: Tensor) -> Tensor:
        """The tensor that an op built now must read for this one. See `Tracer.substitute`."""
        for tracer in reversed(self.frame.tracers):
            if tracer.substitute is not None:
                tensor = tracer.substitute(tensor)
        return tensor

    def get_operations(self) -> list[Operation]:
        """The ops, in order of creation."""
        with self.lock:
            return list(self._ops.values())

    def has_op(self, name: str) -> bool:
        """Whether there is an op of this name."""
        return name in self._ops

    def get_operation_by_name(self, name: str) -> Operation:
        """The op with this name.

        Raises:
            KeyError: If there is none.
        """
        if ":" in name:
            raise ValueError(f"{name!r} names a tensor; its op is {name.rpartition(':')[0]!r}.")
        op = self._ops.get(name)
        if op is not None:
            return op
        hint = suggest(name, [each.name for each in self.get_operations()])
        if name.lower() in self._names and not self._keeps_every_op:
            hint += (
                " The default graph frees an op that nothing refers to, unless it depends on a "
                "placeholder. Keep the tensor, collect it with outputs_collections, or build in "
                "`with slim.Graph().as_default():`."
            )
        raise KeyError(f"The graph has no op named {name!r}.{hint}")

    def get_tensor_by_name(self, name: str) -> Tensor:
        """The tensor with a name such as `conv1/Relu:0`.

        Raises:
            KeyError: If there is none.
        """
        op_name, _, index = name.rpartition(":")
        if not op_name or not index.isdecimal():
            raise ValueError(f"{name!r} is not a tensor's name, which looks like '{name}:0'.")
        outputs = self.get_operation_by_name(op_name).outputs
        if int(index) >= len(outputs):
            raise KeyError(f"There is no {name!r}: {op_name!r} has {len(outputs)} outputs.")
        return outputs[int(index)]

    def as_graph_element(
        self, obj: Any, allow_tensor: bool = True, allow_operation: bool = True
    ) -> Tensor | Operation:
        """The tensor or op of this graph that an object or a name stands for."""
        if isinstance(obj, str):
            by_tensor = ":" in obj or not allow_operation
            obj = self.get_tensor_by_name(obj) if by_tensor else self.get_operation_by_name(obj)
        element: Tensor | Operation
        if isinstance(obj, Operand) and allow_tensor:
            element = obj.graph_element()
        elif isinstance(obj, Operation) and allow_operation:
            element = obj
        else:
            wanted = ["a tensor"] * allow_tensor + ["an op"] * allow_operation
            raise TypeError(f"Expected {' or '.join(wanted)}, but got {type(obj).__name__}.")
        if element.graph is not self:
            raise ValueError(
                f"{element.name} is not an element of this graph. It was built in another one, "
                "perhaps before reset_default_graph()."
            )
        return element

    def as_graph_def(self, from_version: int | None = None, add_shapes: bool = False) -> Any:
        """The graph as a `GraphDef` that TensorFlow runs. `add_shapes` adds the static shapes.

        Raises:
            UnimplementedError: If it has an op of the user's own class with no `lowered` form.
        """
        if from_version is not None:
            raise UnimplementedError("as_graph_def gives the whole graph: remove from_version.")
        return hooks.graphdef.graph_def_of(self, add_shapes)

    @property
    def graph_def_versions(self) -> Any:
        """The `VersionDef` of the files that it is written as."""
        return hooks.graphdef.versions()

    def gradient_override_map(self, op_type_map: object) -> NoReturn:
        """Not supported."""
        raise UnimplementedError("slimlite has no gradient_override_map. Use custom_gradient.")

    def finalize(self) -> None:
        """Refuse any further change, which catches ops that are made in a loop by mistake."""
        self.finalized = True

    def _unsafe_unfinalize(self) -> None:  # Old programs call this after making a Supervisor.
        self.finalized = False

    def _check_not_finalized(self) -> None:
        if self.finalized:
            raise RuntimeError("Graph is finalized and cannot be modified.")

    # Collections

    @property
    def collections(self) -> list[Any]:
        """The names of the collections."""
        return list(self._collections)

    def get_all_collection_keys(self) -> list[str]:
        """The names of the collections that are named by strings."""
        return [name for name in self.collections if isinstance(name, str)]

    def get_collection_ref(self, name: Any) -> list[Any]:
        """The collection itself, to change in place."""
        return self._collections.setdefault(name, [])

    def get_collection(self, name: Any, scope: str | None = None) -> list[Any]:
        """A copy of a collection: all of it, or the items whose names `re.match` the scope."""
        items = list(self._collections.get(name, ()))
        if scope is None:
            return items
        return [item for item in items if hasattr(item, "name") and re.match(scope, item.name)]

    def add_to_collection(self, name: Any, value: Any) -> None:
        """Append to a collection."""
        self._check_not_finalized()
        self.get_collection_ref(name).append(value)

    def add_to_collections(self, names: str | Iterable[Any], value: Any) -> None:
        """Append to one collection or to each of several."""
        for name in [names] if isinstance(names, str) else dict.fromkeys(names):
            self.add_to_collection(name, value)

    def clear_collection(self, name: Any) -> None:
        """Empty a collection."""
        self._check_not_finalized()
        self._collections.pop(name, None)

    def attached(self, make: Callable[[Graph], T]) -> T:
        """State that a higher part keeps for this graph: `make(graph)`, called once."""
        with self.lock:
            if make not in self._attached:
                self._attached[make] = make(self)
            state: T = self._attached[make]
        return state


class _Process:
    """The default graph of every thread that has entered no other."""

    keeps_every_op = False
    graph: Graph

    @classmethod
    def renew(cls) -> None:
        graph = Graph()
        graph._keeps_every_op = cls.keeps_every_op
        cls.graph = graph


_Process.renew()


def get_default_graph() -> Graph:
    """The graph that new ops go to."""
    return _entered.top() or _Process.graph


def reset_default_graph() -> None:
    """Start again with an empty default graph, as before building a model a second time."""
    if _entered.top() is not None:
        raise AssertionError(
            "reset_default_graph() cannot replace a graph that was entered with `with "
            "graph.as_default()` or `with Session()`. Leave that block first."
        )
    _Process.renew()


def keep_every_op() -> None:
    """Make the process-wide default graph keep all its ops from now on, as TensorFlow's does."""
    _Process.keeps_every_op = _Process.graph._keeps_every_op = True
