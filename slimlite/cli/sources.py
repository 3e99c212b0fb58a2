"""Finding the function that MODEL names: a bundled net, one in a user's file, or a run's."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from slimlite._paths import local_path
from slimlite.errors import suggest
from slimlite.graph import Tensor
from slimlite.layers.utils import two_element_tuple
from slimlite.model.files import FileFunction, blamed
from slimlite.model.networks import before_softmax
from slimlite.model.runs import Run, is_run

__all__ = ["Source", "blamed", "find_model"]

_SCALINGS = {("vgg", "resnet_v1"): "vgg", ("resnet18", "resnet50"): "imagenet"}


class Source(NamedTuple):
    """A model's function.

    Attributes:
        scope: The arg scope to call it in.
        file: The user's file, if it is from one.
        scaling: The `--scale` that suits it: for a bundled net, that of its published weights.
        run: The run folder, if it is from one.
        portable: A function from a file, with that file's text.
    """

    name: str
    function: Callable[..., Any]
    scope: Mapping[str, Any]
    file: Path | None = None
    scaling: str = "unit"
    run: Run | None = None
    portable: FileFunction | None = None

    @property
    def default_size(self) -> tuple[int, ...] | None:
        """The height and width of a run, or of the function's `default_image_size`, if any."""
        if self.run and self.run.preprocessing:
            return self.run.preprocessing.size
        size = getattr(self.function, "default_image_size", None)
        return None if size is None else two_element_tuple(size)

    @property
    def default_channels(self) -> int:
        """Those of a run, or else three."""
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
    if os.path.isdir(model):
        return _from_run(Run.read(model))  # It says what the folder lacks.
    hint = suggest(model.lower(), NETS, 2) or f" The bundled nets are {', '.join(NETS)}."
    raise ValueError(
        f"There is no bundled net named {model!r}.{hint} For your own, write file.py:function, or "
        "give a run folder."
    )


def _from_run(run: Run) -> Source:
    network = run.network()

    def function(images: Tensor, **keywords: Any) -> Any:
        result = network(images, **keywords)
        is_logits = isinstance(result, Tensor) and run.classes and before_softmax(result) is result
        return {"logits": result} if is_logits else result

    scaling = run.preprocessing.scaling if run.preprocessing else "unit"
    return Source(network.__name__, function, {}, None, scaling, run)
