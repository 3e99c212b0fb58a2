"""The `Model` class, which joins a function's builds to one set of weights."""

from __future__ import annotations

import copy
import importlib.util
import os
import pickle
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from typing_extensions import Self

from slimlite._forks import give_lock
from slimlite._types import Array
from slimlite.graph import Operand, Tensor, nest
from slimlite.graph.sizes import defined, show
from slimlite.inspection.description import Description, describe
from slimlite.inspection.names import ByName
from slimlite.model import methods
from slimlite.model.builds import Builds
from slimlite.model.tracing import Input, Signature, Trace
from slimlite.model.weights import Weights
from slimlite.ops.core.conversion import to_array
from slimlite.runtime import Session
from slimlite.scoping import warn
from slimlite.scoping.calls import brief
from slimlite.variables.sources import Layout, Rename, SourceLike, open_source

if TYPE_CHECKING:
    from slimlite.data.preprocessing import Preprocessing
    from slimlite.model.loading.ports import Names

__all__ = ["Model"]

Path = str | os.PathLike[str]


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
        preprocessing: How `fit`, `evaluate` and `predict` turn a picture into an input.
        classes: The name of each logit.
    """

    _lock: threading.RLock

    def __init__(
        self,
        fn: Callable[..., Any],
        *,
        rebuild: bool = True,
        preprocessing: Preprocessing | None = None,
        classes: Sequence[str] | None = None,
    ) -> None:
        if isinstance(fn, Operand) or not callable(fn):
            raise TypeError(
                f"Model needs a function that builds the network from its input, not "
                f"{brief(fn)!r}. Write Model(network), not Model(network(images))."
            )
        self.fn = fn
        self.preprocessing = preprocessing
        self.classes = None if classes is None else methods.class_names(classes)
        self._rebuild = rebuild
        self._weights = Weights()
        self._latest: Signature | None = None
        self._forget_builds()

    @classmethod
    def load(
        cls,
        path: Path,
        inputs: Names = None,
        outputs: Names = None,
        *,
        checkpoint: Path | None = None,
        fn: Callable[..., Any] | None = None,
    ) -> Self:
        """The model in a frozen graph, a MetaGraph, a SavedModel or a run folder, with its weights.

        A graph file runs no code of its own. A run folder that holds a user's function does.

        Args:
            path: The file or the folder.
            inputs: For a graph file, the name of each tensor that the model is to take. By
                default, those of its signature, or else the placeholders that the outputs need.
            outputs: What it is to give: a name, a list of names, or a dict of them. By default,
                those of its signature, or else the tensors that nothing reads.
            checkpoint: Where the weights are, if they are not the ones beside it.
            fn: For a run folder, stands in for the function that it records. It is needed if that
                was a lambda, a closure or part of a notebook.

        Raises:
            ValueError: If a file does not make its inputs or outputs plain. It lists candidates.
        """
        from slimlite.model.runs import Run, is_run

        if is_run(path) or fn is not None:
            if inputs is not None or outputs is not None:
                raise ValueError("inputs and outputs are for graph files, and fn for run folders.")
            run = Run.read(path)
            model = cls(run.network(fn), preprocessing=run.preprocessing, classes=run.classes)
            return model.restore(run.folder if checkpoint is None else checkpoint)
        from slimlite.model.loading.function import open_function

        function, values, source = open_function(path, inputs, outputs, checkpoint)
        model = cls(function, rebuild=False)
        model._weights = Weights(values, source=source)
        return model

    def _forget_builds(self) -> None:
        give_lock(self, "_lock")
        self._builds = Builds(self.fn, self._rebuild)
        self._loaded: dict[Trace, _Loaded] = {}

    # Training

    fit = methods.fit
    evaluate = methods.evaluate
    predict = methods.predict

    def _become(self, fn: Callable[..., Any], weights: Weights, example: Signature | None) -> None:
        """Take the function and the weights that training has left."""
        with self._lock:
            self.fn, self._weights, self._latest = fn, weights, example
            self._builds, self._loaded = Builds(fn, self._rebuild), {}

    # Running

    def __call__(self, *inputs: Any, **options: NoReturn) -> Any:
        """What the function returns for these arrays, with an array in place of each tensor.

        Float arrays are converted to float32, unless the restored kernels are of another
        float type. Integer arrays, such as uint8 images, reach the function as they are.
        """
        if options:
            name = next(iter(options))
            raise TypeError(
                f"A Model takes only arrays, by position, and not {name}=. To give its function "
                f"options, write Model(functools.partial(fn, {name}=...))."
            )
        trace, values = self._run(inputs, lambda trace: trace.outputs)
        return trace.packed(values)

    def end_points(self, *inputs: Any) -> ByName[Array]:
        """The output of every layer for these arrays, by name, in the order of building."""
        return ByName(self._run(inputs, lambda trace: trace.end_points)[1])

    def describe(self, *inputs: Any) -> Description:
        """The table of layers that `slim.describe` gives, for arrays of these shapes."""
        with self._lock:
            trace = self._builds.exact(self._signature(_arrays(inputs)))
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
                self._weights = self._weights.updated(trace, session)
                self._loaded = {trace: loaded}
                return trace, values
        return trace, session.run(fetches(trace), feeds)

    def _signature(self, arrays: Sequence[Any]) -> Signature:
        floats = getattr(self.fn, "float_type", None) or self._weights.float_type()
        return tuple(
            Input(floats if x.dtype.kind == "f" else x.dtype.newbyteorder("="), tuple(x.shape))
            for x in arrays
        )

    def _trace_for(self, signature: Signature) -> Trace:
        loosest = getattr(self.fn, "loosest", None)  # A graph file's function knows its own.
        trace = self._builds.general(signature, self._weights.size, loosest)
        if self._latest is None:
            trace.warn_of_training_mode()
        self._latest = signature
        return trace

    def _load(self, trace: Trace) -> _Loaded:
        """A Session for the trace. Variables met for the first time get their values here."""
        if trace not in self._loaded:
            self._loaded = {k: each for k, each in self._loaded.items() if k in self._builds}
            loaded = _Loaded(trace)
            self._weights.load(trace, loaded.session)
            self._weights = self._weights.updated(trace, loaded.session)
            self._loaded[trace] = loaded
        return self._loaded[trace]

    # Weights

    def restore(
        self, path: SourceLike, *, rename: Rename | None = None, layout: Layout = "tensorflow"
    ) -> Self:
        """Take the weights from a checkpoint or from elsewhere, and return the model.

        The files are read now. Before the first call the model's variables are not known, so it
        is that call which reports any that the checkpoint lacks. The arguments are those of
        `slim.restore`.

        Raises:
            NotFoundError: If there is no checkpoint there, or it lacks some variables.
            InvalidArgumentError: If it holds some in another shape or dtype.
            DataLossError: If one of its files is damaged.
        """
        source = open_source(path, rename, layout)
        with self._lock:
            self._weights, self._loaded = self._weights.restored(source), {}
        return self

    def save(self, path: Path, global_step: int | None = None) -> str:
        """Write the weights as a checkpoint, as `slim.save` does, and return its prefix."""
        return self._weights.save(path, global_step)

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

        if not isinstance(path, str | os.PathLike):
            raise TypeError("The file comes first: write model.export_onnx('model.onnx', images).")
        with self._lock:
            signature = self._signature(_arrays(inputs)) if inputs else self._latest
            if signature is None:
                raise ValueError(
                    "The model has not been called, so the shape of its input is not known. Give "
                    "an example: model.export_onnx(path, images)."
                )
            loaded = self._load(
                self._trace_for(signature) if dynamic else self._builds.exact(signature)
            )
        trace = loaded.trace
        other = None if hasattr(self.fn, "loosest") else trace.counterexample(self.fn, signature)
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
        from slimlite.parallel.mapping import map_batches

        return map_batches(self, self._outline, _arrays(inputs), batch_size, out, progress)

    def _outline(self, examples: Sequence[Array]) -> Any:
        """A result of the right shapes and dtypes, if possible without running. Makes weights."""
        with self._lock:
            signature = self._signature(examples)
            self._load(self._trace_for(signature))
            trace = self._builds.exact(signature)
        if any(defined(each.sizes) is None for each in trace.outputs):
            return copy.copy(self)(*examples)
        return trace.packed([_blank(each) for each in trace.outputs])

    def __getstate__(self) -> dict[str, Any]:
        kept = ("preprocessing", "classes", "_rebuild", "_weights", "_latest")
        return {"fn": _Function(self.fn), **{name: vars(self)[name] for name in kept}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"preprocessing": None, "classes": None} | state, fn=state["fn"].fn)
        self._forget_builds()

    def __repr__(self) -> str:
        weights = "initial weights" if self._weights.values else "no weights yet"
        if self._weights.source is not None:
            weights = f"weights from {self._weights.source}"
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
