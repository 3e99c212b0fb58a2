"""`Model`: a model function as arrays in, arrays out."""

from __future__ import annotations

import contextlib
import copy
import importlib.util
import os
import pickle
import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from typing_extensions import Self

from slimlite.checkpoint import CheckpointReader
from slimlite.errors import InvalidArgumentError, NotFoundError, UnimplementedError, suggest
from slimlite.graph import Graph, Operand, Tensor, nest
from slimlite.graph.sizes import Sizes, compatible, defined, show
from slimlite.inspection import describe
from slimlite.kernels.window import Array
from slimlite.ops import placeholder
from slimlite.ops.values import to_array
from slimlite.runtime import Session
from slimlite.scoping import warn
from slimlite.scoping.calls import brief
from slimlite.tracing import Input, Signature, Trace, loosened
from slimlite.variables import Variable, save

__all__ = ["Model"]

Path = str | os.PathLike[str]

_MOST_SIGNATURES = 1024
_MOST_BUILDS, _FEWEST_BUILDS = 16, 3
_BUILDS_BYTES = 256 << 20  # Each build that has run holds its own packed copy of the weights.
_MOST_SUGGESTED = 20


class _Loaded:
    """A Session that holds one version of the weights, for as long as any thread is using it."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.session = Session(graph=trace.graph)

    def __del__(self) -> None:
        self.session.close()  # Plans are in reference cycles, and hold large buffers.


class Model:
    """A model function as arrays in, arrays out, with a graph and weights of its own.

    >>> model = Model(lambda images: slim.conv2d(images, 8, 3, stride=2))
    >>> model(np.ones((1, 32, 32, 3))).shape, model(np.ones((5, 20, 10, 3))).shape
    ((1, 16, 16, 8), (5, 10, 5, 8))

    There is one set of weights, whatever the input's size. Threads may share a model. It pickles
    with its weights, for sending to other processes; to store the weights, use `save`.

    Args:
        fn: Takes a tensor for each input, and returns tensors, alone or in tuples, lists and
            dicts. It is called again for each new input shape, always in a new graph and outside
            any `arg_scope`, so it should do nothing but build.
        rebuild: False promises that `fn` builds the same layers at every size that it can leave
            open. It is then not called again for those, so a new size costs no time.
    """

    def __init__(self, fn: Callable[..., Any], *, rebuild: bool = True) -> None:
        if isinstance(fn, Operand) or not callable(fn):
            raise TypeError(
                f"Model needs a function that builds the network from its input, not "
                f"{brief(fn)!r}. Write Model(network), not Model(network(images))."
            )
        self.fn = fn
        self._rebuild = rebuild
        self._weights: dict[str, Array] = {}
        self._local: set[str] = set()  # The weights that checkpoints do not hold.
        self._source: str | None = None  # The checkpoint that the weights came from.
        self._unclaimed: dict[str, Array] = {}  # Its entries that no build has asked for yet.
        self._latest: Signature | None = None
        self._forget_builds()

    def _forget_builds(self) -> None:
        self._lock = threading.RLock()
        self._chosen: OrderedDict[Signature, Signature] = OrderedDict()
        self._traces: OrderedDict[Signature, Trace] = OrderedDict()
        self._unbuildable: OrderedDict[Signature, None] = OrderedDict()
        self._loaded: dict[Trace, _Loaded] = {}

    # Running

    def __call__(self, *inputs: Any) -> Any:
        """What the function returns for these arrays, with an array in place of each tensor.

        Float arrays are converted to float32, unless the restored kernels are of another
        float type. Integer arrays, such as uint8 images, reach the function as they are.
        """
        trace, values = self._run(inputs, lambda trace: trace.outputs)
        return trace.packed(values)

    def end_points(self, *inputs: Any) -> dict[str, Array]:
        """The output of every layer for these arrays, by name, in the order of building."""
        values: dict[str, Array] = self._run(inputs, lambda trace: trace.end_points)[1]
        return values

    def describe(self, *inputs: Any) -> Any:
        """The table of layers that `slim.describe` gives, for arrays of these shapes."""
        with self._lock:
            trace = self._exact(self._signature(_arrays(inputs)))
        with trace.graph.as_default():
            return describe(trace.end_points or trace.outputs)

    def _run(self, inputs: Sequence[Any], fetches: Callable[[Trace], Any]) -> tuple[Trace, Any]:
        arrays = _arrays(inputs)
        with self._lock:
            loaded = self._load(self._trace_for(self._signature(arrays)))
            trace, session = loaded.trace, loaded.session
            feeds = dict(zip(trace.inputs, arrays))
            if trace.writes:
                values = session.run(fetches(trace), feeds)
                self._weights.update(zip(trace.variables, session.peek(trace.variables.values())))
                self._loaded = {trace: loaded}
                return trace, values
        return trace, session.run(fetches(trace), feeds)

    def _signature(self, arrays: Sequence[Any]) -> Signature:
        floats = np.dtype(np.float32)
        if self._source is not None:
            stored = (*self._weights.values(), *self._unclaimed.values())
            kinds = (each.dtype for each in stored if each.dtype.kind == "f" and each.ndim > 1)
            floats = next(kinds, floats)
        return tuple(
            Input(floats if x.dtype.kind == "f" else x.dtype.newbyteorder("="), tuple(x.shape))
            for x in arrays
        )

    # Building

    def _exact(self, signature: Signature) -> Trace:
        try:
            return self._traces.get(signature) or Trace(self.fn, signature)
        except TypeError as error:
            whole = [str(dtype) for dtype, _ in signature if dtype.kind in "iu"]
            if not whole or whole[0] not in str(error) or "astype" in str(error):
                raise
            raise TypeError(
                f"{error}\nThe model was given a {whole[0]} array, which it leaves alone because "
                'only you know the scale that it needs. Try pixels.astype("float32") / 255.'
            ) from error

    def _trace_for(self, signature: Signature) -> Trace:
        """The most general trace that is right for these shapes, so that sizes share its plans."""
        chosen = self._chosen.get(signature)
        if chosen is None and not self._rebuild:
            chosen = next((each for each in loosened(signature) if each in self._traces), None)
        trace = None if chosen is None else self._traces.get(chosen)
        if chosen is None or trace is None:
            chosen, trace = signature, self._exact(signature)
            for looser in loosened(signature):
                candidate = self._attempt(looser)
                if candidate and candidate.stands_for(trace):
                    chosen, trace = looser, candidate
                    break
            self._keep(chosen, trace)
        self._traces.move_to_end(chosen)
        _remember(self._chosen, signature, chosen, _MOST_SIGNATURES)
        self._latest = signature
        return trace

    def _attempt(self, signature: Signature) -> Trace | None:
        if signature in self._unbuildable:
            return None
        try:
            return self._traces.get(signature) or Trace(self.fn, signature)
        except Exception:  # The function needs a static size, and may say so in any way.
            _remember(self._unbuildable, signature, None, _MOST_SIGNATURES)
            return None

    def _keep(self, signature: Signature, trace: Trace) -> None:
        room = _BUILDS_BYTES // (sum(each.nbytes for each in self._weights.values()) or 1)
        _remember(self._traces, signature, trace, min(max(room, _FEWEST_BUILDS), _MOST_BUILDS))
        kept = set(self._traces.values())
        self._loaded = {each: loaded for each, loaded in self._loaded.items() if each in kept}

    # Weights

    def _load(self, trace: Trace) -> _Loaded:
        """A Session for the trace. Variables met for the first time get their values here."""
        if trace in self._loaded:
            return self._loaded[trace]
        variables = trace.variables
        wanted = {name: (each.dtype.numpy, each.sizes) for name, each in variables.items()}
        self._check_same_weights(wanted)
        values = {name: self._weights[name] for name in wanted if name in self._weights}
        if self._source is not None:
            new = {k: v for k, v in wanted.items() if k not in values and k not in trace.local}
            values |= _claim(new, self._unclaimed, self._source)

        loaded = _Loaded(trace)
        loaded.session.load({variables[name]: value for name, value in values.items()}, copy=False)
        unset = (each for name, each in variables.items() if name not in values)
        loaded.session.run([vars(each.op.definition)["initializer"] for each in unset])
        self._weights.update(zip(variables, loaded.session.peek(variables.values())))
        self._local |= trace.local
        self._unclaimed = _left_over(self._unclaimed, self._weights)
        self._loaded[trace] = loaded
        return loaded

    def _check_same_weights(self, wanted: Mapping[str, tuple[np.dtype[Any], Sizes]]) -> None:
        for name, (dtype, sizes) in wanted.items():
            held = self._weights.get(name)
            if held is not None and not (held.dtype == dtype and compatible(held.shape, sizes)):
                raise ValueError(
                    f"This input would need {name} to be {dtype}{show(sizes)}, but the model's is "
                    f"{held.dtype}{show(held.shape)}. A Model has one set of weights, so the input "
                    "must keep its channels, and its size too if it is flattened into a layer."
                )

    def restore(self, path: Path) -> Self:
        """Take the weights from a checkpoint, and return the model.

        The files are read now. Before the first call the model's variables are not known, so it
        is that call which reports any that the checkpoint lacks.

        Args:
            path: A checkpoint's prefix, any of its files, its state file or its folder.

        Raises:
            NotFoundError: If there is no checkpoint there, or it lacks some variables.
            InvalidArgumentError: If it holds some in another shape or dtype.
            DataLossError: If one of its files is damaged.
        """
        reader, stored = CheckpointReader(path), {}
        with self._lock:
            saved = self._saved()
            names = reader.get_variable_to_shape_map()
            for name in (*(name for name in saved if name in names), *_left_over(names, saved)):
                with contextlib.suppress(UnimplementedError):  # Not an array, so not a variable.
                    stored[name] = reader.get_tensor(name)
            wanted = {name: (each.dtype, each.shape) for name, each in saved.items()}
            self._weights = {**self._weights, **_claim(wanted, stored, reader.prefix)}
            self._source, self._unclaimed = reader.prefix, _left_over(stored, saved)
            self._loaded = {}
        return self

    def save(self, path: Path, global_step: int | None = None) -> str:
        """Write the weights as a checkpoint, as `slim.save` does, and return its prefix."""
        with self._lock:
            values = self._saved() or self._unclaimed
        if not values:
            raise ValueError(
                "The model has no weights to save. They are made by its first call, or by restore."
            )
        with Session(graph=Graph()) as session:
            variables = {k: Variable(placeholder(v.dtype, v.shape)) for k, v in values.items()}
            session.load({variables[name]: value for name, value in values.items()}, copy=False)
            return save(path, variables, global_step)

    def _saved(self) -> dict[str, Array]:
        return {name: value for name, value in self._weights.items() if name not in self._local}

    # Going elsewhere

    def export_onnx(self, path: Path, *inputs: Any, dynamic: bool = True) -> None:
        """Write the model and its weights as an ONNX file. See `slim.export_onnx`.

        Inputs are named after the function's parameters, and outputs after the keys of its result.

        Args:
            path: The file to write.
            *inputs: Example arrays. By default, their shapes are those of the latest call.
            dynamic: Leave the batch and image sizes open, as far as the function allows. False
                fixes them at the examples'.
        """
        from slimlite.export import export_onnx

        with self._lock:
            signature = self._signature(_arrays(inputs)) if inputs else self._latest
            if signature is None:
                raise ValueError(
                    "The model has not been called, so the shape of its input is not known. Give "
                    "an example: model.export_onnx(path, images)."
                )
            loaded = self._load(self._trace_for(signature) if dynamic else self._exact(signature))
        trace = loaded.trace
        other = trace.counterexample(self.fn, signature)
        if other is not None:
            warn(
                f"{brief(self.fn)} builds something else for inputs of shape "
                f"{', '.join(show(each.sizes) for each in other)}, but the file follows the "
                "example at every size. To fix its sizes, pass dynamic=False."
            )
        outputs = nest.map_structure(lambda x: x if isinstance(x, Operand) else None, trace.result)
        with loaded.session.as_default():
            export_onnx(outputs, path, inputs=dict(zip(trace.input_names, trace.inputs)))

    def map(
        self, *inputs: Any, batch_size: int = 32, out: Any = None, progress: bool | None = None
    ) -> Any:
        """Run the model over many examples, a batch at a time, and join the results.

        Args:
            *inputs: NumPy arrays, memmaps or Dask arrays, with the examples along axis 0.
            batch_size: How many examples to run at once.
            out: Where to put the results, so that they need not fit in memory: a `.npy` path, a
                folder for a `.npy` file of each output, or arrays such as memmaps in the
                structure of the result.
            progress: Whether to show a progress bar. By default, in a terminal or a notebook if
                tqdm is installed.

        Returns:
            The structure that the function returns. It holds memmaps if `out` is a path, and lazy
            Dask arrays if an input is a Dask array and there is no `out`.
        """
        from slimlite.export.batches import map_batches

        return map_batches(self, self._outline, _arrays(inputs), batch_size, out, progress)

    def _outline(self, examples: Sequence[Array]) -> Any:
        """A result of the right shapes and dtypes, if possible without running. Makes weights."""
        with self._lock:
            signature = self._signature(examples)
            self._load(self._trace_for(signature))
            trace = self._exact(signature)
        if any(defined(each.sizes) is None for each in trace.outputs):
            return copy.copy(self)(*examples)
        return trace.packed([_blank(each) for each in trace.outputs])

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            kept = ("_rebuild", "_weights", "_local", "_source", "_unclaimed", "_latest")
            return {"fn": _Function(self.fn), **{k: copy.copy(vars(self)[k]) for k in kept}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, fn=state["fn"].fn)
        self._forget_builds()

    def __repr__(self) -> str:
        weights = "initial weights" if self._weights else "no weights yet"
        if self._source is not None:
            weights = f"weights from {self._source}"
        return f"<Model {brief(self.fn)} with {weights}>"


class _Function:
    """Pickles a function; by value, if it is a lambda or a closure and cloudpickle is installed."""

    def __init__(self, fn: Callable[..., Any] | bytes) -> None:
        self.fn = pickle.loads(fn) if isinstance(fn, bytes) else fn

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            pickle.dumps(self.fn)
        except (pickle.PicklingError, AttributeError):
            if importlib.util.find_spec("cloudpickle"):
                return _Function, (importlib.import_module("cloudpickle").dumps(self.fn),)
        return _Function, (self.fn,)


def _arrays(inputs: Sequence[Any]) -> list[Any]:
    """The inputs as arrays. Those that have a shape already, such as Dask's, are not read."""
    if not inputs:
        raise TypeError("A Model needs an array for each input of its function, but got none.")
    arrays = []
    for each in inputs:
        if isinstance(each, list | tuple | int | float):
            each = to_array(each, None)
        elif isinstance(each, Operand) or not hasattr(each, "shape"):
            if not hasattr(each, "__array_interface__"):  # Pillow's images have this.
                raise TypeError(
                    f"A Model takes an array for each input, not {brief(each)!r}. To build on "
                    "tensors, call model.fn; to give it options, use functools.partial."
                )
            each = np.asarray(each)
        arrays.append(each if isinstance(each.dtype, np.dtype) else np.asarray(each))
    return arrays


def _blank(tensor: Tensor) -> Array:
    return np.broadcast_to(np.zeros((), tensor.dtype.numpy), tensor.shape.as_list())


def _remember(cache: OrderedDict[Any, Any], key: Any, value: Any, most: int) -> None:
    cache[key] = value
    cache.move_to_end(key)
    while len(cache) > most:
        cache.popitem(last=False)


def _left_over(stored: Mapping[str, Any], weights: Mapping[str, Any]) -> dict[str, Any]:
    """The entries that are neither weights nor their optimizer's slots, such as `weights/Adam`."""
    return {
        name: value
        for name, value in stored.items()
        if name not in weights and name.rpartition("/")[0] not in weights
    }


def _claim(
    wanted: Mapping[str, tuple[np.dtype[Any], Sizes]], stored: Mapping[str, Array], source: str
) -> dict[str, Array]:
    """The stored values of some variables. If any is missing or does not fit, it lists them all."""
    unused = stored.keys() - wanted.keys()
    problems: list[str] = []
    for name, (dtype, sizes) in wanted.items():
        value = stored.get(name)
        if value is None:
            near = suggest(name, unused, 1) if len(problems) < _MOST_SUGGESTED else ""
            problems.append(f"Key {name} not found in checkpoint.{near}")
        elif value.dtype != dtype or not compatible(value.shape, sizes):
            problems.append(
                f"{name} is {value.dtype}{show(value.shape)} in the checkpoint, but "
                f"{dtype}{show(sizes)} in the model."
            )
    if problems:
        kind = InvalidArgumentError if wanted.keys() <= stored.keys() else NotFoundError
        heading = f"{source} does not fit the model, so nothing was restored:"
        raise kind("\n  ".join([heading, *problems]))
    return {name: stored[name] for name in wanted}
