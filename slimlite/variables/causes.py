"""Telling from the names that do not match why a model and its stored weights differ."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence

from slimlite.errors import suggest
from slimlite.graph.sizes import Sizes
from slimlite.variables.sources import Source

__all__ = [
    "OTHER_SCOPE",
    "is_embedding",
    "is_training_state",
    "left_out_of_layers",
    "near",
    "of_missing",
]

OTHER_SCOPE = (
    "The stored net's layers had another normalizer_fn, or other settings for it: build the net "
    "inside the arg_scope that it was trained with, as in `with arg_scope(resnet_arg_scope())`."
)
_OPTIMIZER = (
    "Only an optimizer's variables are missing. Choose the variables to restore before building "
    "the optimizer, or pass slim.get_model_variables() as var_list, and initialize the rest."
)
_AVERAGES = (
    "Only moving averages are missing: the weights were saved without them. Restore the variables "
    "under their own names."
)
_TWICE = (
    "These are stored names with a higher number, so the model was probably built twice in one "
    "graph. Call reset_default_graph() before building it again, or share the weights with reuse."
)
_OBJECTS = (
    "This checkpoint is object-based, and a name that several of its variables share finds none of "
    "them. For those, give var_list as a dict from the keys that list_variables shows."
)

_NUMBER = re.compile(r"_\d+(?=/|$)")
_SLOT = re.compile(
    r"(^|/)(beta[12]_power|(Proximal)?Adagrad(DA)?|Adadelta|Adam\w*|Ftrl|Momentum|RMSProp)(_\d+)?$"
)
_NORMALIZER = re.compile(r"(.*)/\w*Norm\w*/(?:beta|gamma|moving_mean|moving_variance)")


def near(name: str, unused: Collection[str]) -> str:
    """A hint at the stored name that was meant: the same under another scope, or a similar one."""
    moved = [each for each in unused if each.endswith(f"/{name}") or name.endswith(f"/{each}")]
    return f" Did you mean {min(moved)!r}?" if moved else suggest(name, unused, 1)


def is_embedding(name: str) -> bool:
    """Whether a variable, or the layer that it is in, is named as a table of embeddings."""
    return any("embed" in part.lower() for part in name.split("/")[-2:])


def is_training_state(name: str, weights: Collection[str]) -> bool:
    """Whether it is the global step or an optimizer's, such as `weights/Adam` for a weight."""
    scope, _, last = name.rpartition("/")
    return last == "global_step" or scope in weights or bool(_SLOT.search(name))


def of_missing(missing: Sequence[tuple[str, Sizes]], source: Source) -> list[str]:
    """A sentence for each likely reason why the source lacks the variables of these shapes."""
    stored = source.entries
    known = {*stored, *(name for name, _ in missing)}
    weights = {name: sizes for name, sizes in missing if not is_training_state(name, known)}
    if not weights:
        names = [name for name, _ in missing if not name.endswith("global_step")]
        averages = all(name.endswith("/ExponentialMovingAverage") for name in names)
        return [_AVERAGES if averages else _OPTIMIZER] if names else []

    stored_weights = [name for name in stored if not is_training_state(name, stored)]
    twins = {(_NUMBER.sub("", name), stored[name].shape) for name in stored_weights}
    if 2 * len(weights) >= len(stored_weights) and all(
        _NUMBER.search(name) and (_NUMBER.sub("", name), sizes) in twins
        for name, sizes in weights.items()
    ):
        return [_TWICE]

    layers = {_layer(name) for name in stored_weights}
    lacking = any(_is_offset_or_scale(name) and _layer(name) in layers for name in weights)
    if lacking and not source.foreign:
        return [OTHER_SCOPE]
    return [_OBJECTS] if "_CHECKPOINTABLE_OBJECT_GRAPH" in stored else []


def left_out_of_layers(unused: Iterable[str], restored: Collection[str]) -> list[str]:
    """Those `unused` names that are a bias or a normalizer's variable of a `restored` layer."""
    layers = set(map(_layer, restored)) - {""}
    return [name for name in unused if _is_offset_or_scale(name) and _layer(name) in layers]


def _is_offset_or_scale(name: str) -> bool:
    return name.endswith(("/biases", "/beta", "/gamma")) or bool(_NORMALIZER.fullmatch(name))


def _layer(name: str) -> str:
    """The scope of the layer that made a variable, itself or through its normalizer."""
    match = _NORMALIZER.fullmatch(name)
    return match[1] if match else name.rpartition("/")[0]
