"""Finding the function that MODEL names: a bundled net, a user's, a run's or a graph file's."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from slimlite._paths import local_path
from slimlite._types import Array
from slimlite.errors import suggest
from slimlite.graph import Tensor
from slimlite.graph.sizes import defined
from slimlite.layers.utils import two_element_tuple
from slimlite.model.files import FileFunction, blamed
from slimlite.model.networks import before_softmax
from slimlite.model.runs import Run, is_run

if TYPE_CHECKING:
    from slimlite.model.loading.function import Input

__all__ = ["Source", "blamed", "find_model", "from_graph_file", "is_graph_file"]

_SCALINGS = {("vgg", "resnet_v1"): "vgg", ("resnet18", "resnet50"): "imagenet"}
_PUBLISHED = {("vgg", "resnet_v1"): "vgg", ("inception", "mobilenet", "resnet_v2"): "signed"}
_GRAPH_ENDINGS = (".meta", ".pb", ".pbtxt")


class Source(NamedTuple):
    """A model's function.

    Attributes:
        scope: The arg scope to call it in.
        file: The user's file, if it is from one.
        scaling: The `--scale` that suits it: for a bundled net, that of its published weights.
        run: The run folder, if it is from one.
        portable: A function from a file, with that file's text.
        declared: For a graph file, what it says of its first input.
        weights: For a graph file, its variables' values and where they came from.
    """

    name: str
    function: Callable[..., Any]
    scope: Mapping[str, Any]
    file: Path | None = None
    scaling: str = "unit"
    run: Run | None = None
    portable: FileFunction | None = None
    declared: Input | None = None
    weights: tuple[Mapping[str, Array], str] | None = None
    layout: str = "NHWC"

    def _declared(self, axes: str) -> tuple[int, ...] | None:
        sizes = self.declared and self.declared.sizes
        return (
            defined(tuple(sizes[self.layout.index(x)] for x in axes))
            if sizes and len(sizes) == 4
            else None
        )

    @property
    def default_size(self) -> tuple[int, ...] | None:
        """The height and width of a run, or of the function's `default_image_size`, if any."""
        if self.declared:
            return self._declared("HW")
        if self.run and self.run.preprocessing:
            return self.run.preprocessing.size
        size = getattr(self.function, "default_image_size", None)
        return None if size is None else two_element_tuple(size)

    @property
    def default_channels(self) -> int:
        """Those of a graph file or a run, or else three."""
        if declared := self._declared("C"):
            return declared[0]
        return self.run.preprocessing.channels if self.run and self.run.preprocessing else 3


def find_model(model: str) -> Source:
    """The function that a bundled net's name, `file.py:function` or a run folder stands for."""
    from slimlite.nets import NETS

    model = local_path(model)
    if model in NETS:
        scaling = next((v for k, v in _SCALINGS.items() if model.startswith(k)), "signed")
        return Source(model, NETS[model].function, NETS[model].arg_scope(), None, scaling)
    if is_run(model):
        return _from_run(Run.read(model))
    file, _, name = model.rpartition(":")
    if model.lower().endswith(".py"):
        file, name = model, ""
    if file:
        path = Path(file).expanduser()
        if not path.exists() and Path(f"{path}.py").is_file():
            path = Path(f"{path}.py")
        portable = FileFunction.read(path, name)
        return Source(name, portable.function, {}, path, portable=portable)
    if is_graph_file(model):
        raise ValueError(f"{model} is a graph file, which this command does not take.")
    if os.path.isdir(model):
        return _from_run(Run.read(model))  # It says what the folder lacks.
    hint = suggest(model.lower(), NETS, 2) or f" The bundled nets are {', '.join(NETS)}."
    raise ValueError(
        f"There is no bundled net named {model!r}.{hint} For your own, write file.py:function, or "
        "give a run folder or a graph file."
    )


def is_graph_file(model: str) -> bool:
    """Whether MODEL is a file that is not Python's, or a folder or a checkpoint with a graph."""
    from slimlite.nets import NETS

    path = os.path.expanduser(local_path(model))
    if model in NETS or is_run(path) or path.lower().endswith((".py", ".ipynb")):
        return False
    if os.path.isdir(path):
        return any(
            name.endswith((".meta", "saved_model.pb", ".pbtxt")) for name in os.listdir(path)
        )
    return path.endswith(_GRAPH_ENDINGS) or os.path.isfile(path) or os.path.isfile(f"{path}.meta")


def from_graph_file(options: argparse.Namespace) -> Source:
    """The function between `--from` and `--to` in the graph file that MODEL names."""
    from slimlite.model.loading.function import open_function

    try:
        checkpoint = getattr(options, "checkpoint", None)
        function, values, origin = open_function(
            options.model, options.first, options.last, checkpoint
        )
    except ValueError as error:
        flag = "--to" if "its outputs plain" in str(error) else "--from"
        message = str(error).replace("name them.", f"name them with {flag}.")
        raise ValueError(message.replace(":\n", ": ").replace("\n", ";")) from None
    first = next(iter(function.inputs.values()))
    names = [name.lower() for name in function.output_names]
    scaling = next(
        (v for k, v in _PUBLISHED.items() if any(x.startswith(k) for x in names)), "unit"
    )
    return Source(
        function.__name__,
        function.keyed(),
        {},
        Path(options.model),
        scaling if first.dtype.is_floating else "raw",
        declared=first,
        weights=(values, origin),
        layout=options.layout,
    )


def _from_run(run: Run) -> Source:
    network = run.network()

    def function(images: Tensor, **keywords: Any) -> Any:
        result = network(images, **keywords)
        is_logits = isinstance(result, Tensor) and run.classes and before_softmax(result) is result
        return {"logits": result} if is_logits else result

    scaling = run.preprocessing.scaling if run.preprocessing else "unit"
    return Source(network.__name__, function, {}, None, scaling, run)
