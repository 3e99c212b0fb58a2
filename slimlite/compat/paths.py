"""Every module path that old code imports, and where in slimlite its names come from.

A reference is "module" or "module:name". The module is one of these paths or, with a leading dot,
one of slimlite's.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

from slimlite.compat import known

__all__ = ["LEFT_OUT", "PATHS", "Contents"]


class Contents:
    """What a module offers, besides the modules below it.

    Args:
        sources: References to modules whose `__all__` it offers. The first to have a name wins.
        only: If given, the only names to take from the sources, parted by spaces.
        values: Constants, by name.
        shadows: Whether a name from the sources hides a module of the same name.
        names: References, by the name to offer them under.
    """

    def __init__(
        self,
        *sources: str,
        only: str = "",
        values: Mapping[str, object] | None = None,
        shadows: bool = False,
        **names: str,
    ) -> None:
        self.sources = sources
        self.only = only
        self.values = values or {}
        self.shadows = shadows
        self.names = names

    @functools.cached_property
    def _allowed(self) -> frozenset[str]:
        return frozenset(self.only.split())

    def allows(self, name: str) -> bool:
        """Whether a source may supply this name."""
        return not self.only or name in self._allowed


_VERSION = "1.15.5"
_ADAPTERS = ".compat.adapters"
_GENERAL = f"{_ADAPTERS}.general"
_HINTS = f"{_ADAPTERS}.hints"
_INITIALIZERS = ".variables.initializers"
_REGULARIZERS = ".variables.regularizers"
_OPS = (".ops", ".ops.array", ".ops.math", _GENERAL)
_CORE = (".graph", ".graph.dtypes", *_OPS, ".runtime", ".variables", _HINTS)
_SLIM_LAYERS = (".layers", _INITIALIZERS, _REGULARIZERS, ".training")
_CONTRIB = f"{_ADAPTERS}.contrib"
_NETS = """alexnet inception inception_v1 inception_v2 inception_v3 mobilenet_v1 mobilenet_v2
overfeat resnet_utils resnet_v1 resnet_v2 vgg"""

_INITIALIZER_NAMES = {
    "constant": "Constant",
    "glorot_normal": "GlorotNormal",
    "glorot_uniform": "GlorotUniform",
    "ones": "Ones",
    "orthogonal": "Orthogonal",
    "random_normal": "RandomNormal",
    "random_uniform": "RandomUniform",
    "truncated_normal": "TruncatedNormal",
    "uniform_unit_scaling": "UniformUnitScaling",
    "variance_scaling": "VarianceScaling",
    "zeros": "Zeros",
}
_SHORT = {name: f"{_INITIALIZERS}:{kind}" for name, kind in _INITIALIZER_NAMES.items()}
_LONG: dict[str, Any] = {f"{name}_initializer": each for name, each in _SHORT.items()}
_DTYPES: dict[str, Any] = {
    "bool": ".graph.dtypes:bool_",
    "double": ".graph.dtypes:float64",
    "half": ".graph.dtypes:float16",
}

_PUBLIC: dict[str, Contents | str] = {
    "": Contents(
        *_CORE,
        only=known.TOP,
        values={"__version__": _VERSION, "VERSION": _VERSION, "newaxis": None},
        OpError=".errors:OpError",
        get_logger=f"{_ADAPTERS}.logs:get_logger",
        make_template=f"{_ADAPTERS}.templates:make_template",
        **_DTYPES,
        **_LONG,
    ),
    "app": Contents(run=f"{_ADAPTERS}.app:run"),
    "app.flags": "tensorflow.flags",
    "compat": Contents(f"{_ADAPTERS}.text", dimension_value=".graph:dimension_value"),
    "compat.v1": "tensorflow",
    "config": Contents(_HINTS, only="set_soft_device_placement"),
    "config.experimental": Contents(
        _HINTS,
        only="list_logical_devices list_physical_devices set_memory_growth set_visible_devices",
    ),
    "debugging": Contents(*_OPS, _HINTS, only=known.DEBUGGING),
    "dtypes": Contents(".graph.dtypes", *_OPS, only=known.DTYPES, **_DTYPES),
    "errors": Contents(
        ".errors",
        only="""AlreadyExistsError CancelledError DataLossError FailedPreconditionError
        InternalError InvalidArgumentError NotFoundError OpError OutOfRangeError
        PermissionDeniedError ResourceExhaustedError UnimplementedError UnknownError""",
    ),
    "flags": Contents(f"{_ADAPTERS}.flags"),
    "gfile": Contents(f"{_ADAPTERS}.gfile"),
    "image": Contents(".ops.image", *_OPS, only=known.IMAGE),
    "io": Contents(),
    "io.gfile": Contents(f"{_ADAPTERS}.files"),
    "layers": Contents(f"{_ADAPTERS}.layers"),
    "linalg": Contents(*_OPS, only=known.LINALG),
    "logging": Contents(f"{_ADAPTERS}.logs"),
    "losses": Contents(".compat.v1.losses"),
    "manip": Contents(*_OPS, only="gather_nd reshape reverse roll scatter_nd tile"),
    "math": Contents(*_OPS, ".ops.nn", only=known.MATH),
    "metrics": Contents(".compat.v1.metrics"),
    "nn": Contents(".ops.nn", *_OPS, only=known.NN),
    "raw_ops": Contents(f"{_ADAPTERS}.raw_ops"),
    "summary": Contents(".compat.v1.summary"),
    "train": Contents(".compat.v1.train"),
    "version": Contents(values={"VERSION": _VERSION}),
}

_SLIM: dict[str, Contents | str] = {
    "": Contents(*_SLIM_LAYERS, ".scoping", ".variables", _CONTRIB, ".inspection", only=known.SLIM),
    "evaluation": Contents(".training:evaluation"),
    "layers": Contents(*_SLIM_LAYERS, only=known.SLIM),
    "layers.initializers": Contents(_INITIALIZERS, only=known.LAYERS),
    "layers.layers": Contents(".layers"),
    "layers.normalization": Contents(".layers", only="group_norm instance_norm"),
    "layers.optimizers": Contents(".training", ".training.optimizers"),
    "layers.regularizers": Contents(_REGULARIZERS),
    "layers.summaries": Contents(".training"),
    "layers.utils": Contents(".layers.utils"),
    "learning": Contents(".training:learning"),
    "losses": Contents(".training:losses"),
    "losses.loss_ops": "tf_slim.losses",
    "metrics": Contents(".training:metrics"),
    "model_analyzer": Contents(".inspection:model_analyzer", ".training:model_analyzer"),
    "nets": Contents(),
    **{f"nets.{name}": f".nets.{name}" for name in _NETS.split()},
    "ops": Contents(),
    "ops.arg_scope": Contents(".scoping", only=known.SLIM),
    "ops.variables": Contents(".variables", _CONTRIB, only=known.FRAMEWORK),
    "summaries": Contents(".training:summaries"),
}

PATHS: dict[str, Contents | str] = {
    f"{root}.{path}".rstrip("."): entry
    for root, table in [("tensorflow", _PUBLIC), ("tf_slim", _SLIM)]
    for path, entry in table.items()
}
"""Each path's contents, or a reference to the module that it is another name for."""

LEFT_OUT: set[str] = set()
