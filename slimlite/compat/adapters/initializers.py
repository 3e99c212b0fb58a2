"""The initializers that are settings of `VarianceScaling`, and finding one by its name."""

from __future__ import annotations

from slimlite.variables import initializers
from slimlite.variables.initializers import Initializer, VarianceScaling

__all__ = ["he_normal", "he_uniform", "lecun_normal", "lecun_uniform"]


def he_normal(seed: int | None = None) -> Initializer:
    """Truncated normal values of variance `2 / inputs`."""
    return VarianceScaling(2.0, "fan_in", "truncated_normal", seed)


def he_uniform(seed: int | None = None) -> Initializer:
    """Uniform values of variance `2 / inputs`."""
    return VarianceScaling(2.0, "fan_in", "uniform", seed)


def lecun_normal(seed: int | None = None) -> Initializer:
    """Truncated normal values of variance `1 / inputs`."""
    return VarianceScaling(1.0, "fan_in", "truncated_normal", seed)


def lecun_uniform(seed: int | None = None) -> Initializer:
    """Uniform values of variance `1 / inputs`."""
    return VarianceScaling(1.0, "fan_in", "uniform", seed)


def named(name: str) -> Initializer:
    """The initializer that `tf.layers` means by a string such as "he_normal"."""
    makers = {each: globals()[each] for each in __all__} | {
        "glorot_normal": initializers.GlorotNormal,
        "glorot_uniform": initializers.GlorotUniform,
        "ones": initializers.Ones,
        "orthogonal": initializers.Orthogonal,
        "zeros": initializers.Zeros,
    }
    if name not in makers:
        raise ValueError(f"An initializer given by name must be in {sorted(makers)}, not {name!r}.")
    made: Initializer = makers[name]()
    return made
