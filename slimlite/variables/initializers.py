"""Initializers: called with a shape and a dtype, each builds a variable's first value."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.graph import DType, DTypeLike, Tensor, TensorShape, as_dtype
from slimlite.ops.arithmetic import elementwise
from slimlite.ops.arrays import filling, reshaping
from slimlite.ops.base import constant, static_ints
from slimlite.ops.matrices import diagonals, factoring
from slimlite.ops.stateful import random
from slimlite.scoping.calls import brief

__all__ = [
    "Constant",
    "GlorotNormal",
    "GlorotUniform",
    "Identity",
    "Initializer",
    "Ones",
    "Orthogonal",
    "RandomNormal",
    "RandomUniform",
    "TruncatedNormal",
    "UniformUnitScaling",
    "VarianceScaling",
    "Zeros",
    "variance_scaling_initializer",
    "xavier_initializer",
    "xavier_initializer_conv2d",
]

_TRUNCATED_DEVIATION = 0.87962566103423978  # Of a standard normal that is cut off at 2.


class Initializer:
    """The base of the initializers. A subclass may override `__call__` or just `build`."""

    dtype: DTypeLike

    def __call__(
        self, shape: Any, dtype: DTypeLike | None = None, partition_info: None = None
    ) -> Tensor:
        if partition_info is not None:
            raise ValueError(
                "slimlite has no partitioned variables, so partition_info must be None."
            )
        return self.build(TensorShape(shape).as_list(), as_dtype(dtype or self.dtype))

    def build(self, shape: list[int], dtype: DType) -> Tensor:
        """The first value."""
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        """The arguments that make this initializer again."""
        return dict(vars(self))

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Initializer:
        """The reverse of `get_config`."""
        return cls(**config)

    def __brief__(self) -> str:
        if not hasattr(self, "__dataclass_fields__"):
            return type(self).__name__
        given = ((each, getattr(self, each.name)) for each in fields(self))  # type: ignore[arg-type]
        shown = [
            f"{each.name}={brief(value)}"
            for each, value in given
            if value is not each.default and each.name != "dtype"
        ]
        return f"{type(self).__name__}({', '.join(shown)})"


@dataclass(eq=False)
class Zeros(Initializer):
    """All zeros."""

    dtype: DTypeLike = "float32"

    def build(self, shape: list[int], dtype: DType) -> Tensor:
        return filling.zeros(shape, dtype)


@dataclass(eq=False)
class Ones(Initializer):
    """All ones."""

    dtype: DTypeLike = "float32"

    def build(self, shape: list[int], dtype: DType) -> Tensor:
        return filling.ones(shape, dtype)


@dataclass(eq=False)
class Constant(Initializer):
    """A number, or an array's values in order, with the last repeated to fill the shape."""

    value: Any = 0
    dtype: DTypeLike = "float32"
    verify_shape: bool = False

    def build(self, shape: list[int], dtype: DType) -> Tensor:
        return constant(self.value, dtype, shape, verify_shape=self.verify_shape)


@dataclass(eq=False)
class RandomUniform(Initializer):
    """Values spread evenly over `[minval, maxval)`."""

    minval: Any = 0
    maxval: Any = None
    seed: int | None = None
    dtype: DTypeLike = "float32"

    def build(self, shape: list[int], dtype: DType) -> Tensor:
        return random.random_uniform(shape, self.minval, self.maxval, dtype, self.seed)


@dataclass(eq=False)
class RandomNormal(Initializer):
    """Normally distributed values."""

    mean: Any = 0.0
    stddev: Any = 1.0
    seed: int | None = None
    dtype: DTypeLike = "float32"

    def build(self, shape: list[int], dtype: DType) -> Tensor:
        return random.random_normal(shape, self.mean, self.stddev, dtype, self.seed)


class TruncatedNormal(RandomNormal):
    """Normally distributed values within two deviations of the mean."""

    def build(self, shape: list[int], dtype: DType) -> Tensor:
        return random.truncated_normal(shape, self.mean, self.stddev, dtype, self.seed)


@dataclass(eq=False)
class VarianceScaling(Initializer):
    """Values of variance `scale / n`, where by `mode` n counts inputs, outputs or both."""

    scale: float = 1.0
    mode: str = "fan_in"
    distribution: str = "truncated_normal"
    seed: int | None = None
    dtype: DTypeLike = "float32"

    def __post_init__(self) -> None:
        if self.scale <= 0:
            raise ValueError(f"scale must be positive, not {self.scale}.")
        if self.mode not in ("fan_in", "fan_out", "fan_avg"):
            raise ValueError(f"mode must be fan_in, fan_out or fan_avg, not {self.mode!r}.")
        if self.distribution not in ("normal", "truncated_normal", "untruncated_normal", "uniform"):
            raise ValueError(f"{self.distribution!r} is not a distribution of VarianceScaling.")

    def build(self, shape: list[int], dtype: DType) -> Tensor:
        if not dtype.is_floating:
            raise TypeError(f"Cannot create initializer for non-floating point type. Got {dtype}.")
        inputs, outputs = [1, 1, *shape[:1], *shape][-2:]
        fan = {"fan_in": inputs, "fan_out": outputs, "fan_avg": (inputs + outputs) / 2}[self.mode]
        deviation = math.sqrt(self.scale / max(fan * math.prod(shape[:-2]), 1))
        if self.distribution == "uniform":
            limit = deviation * math.sqrt(3)
            return random.random_uniform(shape, -limit, limit, dtype, self.seed)
        if self.distribution == "untruncated_normal":
            return random.random_normal(shape, 0.0, deviation, dtype, self.seed)
        return random.truncated_normal(shape, 0.0, self.widened(deviation), dtype, self.seed)

    def widened(self, deviation: float) -> float:
        """The deviation to draw with, so that the one asked for is left after truncating."""
        return deviation / _TRUNCATED_DEVIATION


class GlorotUniform(VarianceScaling):
    """Uniform values of variance `2 / (inputs + outputs)`."""

    def __init__(self, seed: int | None = None, dtype: DTypeLike = "float32") -> None:
        super().__init__(1.0, "fan_avg", "uniform", seed, dtype)


class GlorotNormal(VarianceScaling):
    """Truncated normal values of variance `2 / (inputs + outputs)`."""

    def __init__(self, seed: int | None = None, dtype: DTypeLike = "float32") -> None:
        super().__init__(1.0, "fan_avg", "truncated_normal", seed, dtype)


@dataclass(eq=False)
class UniformUnitScaling(Initializer):
    """Uniform values with a deviation of `factor / sqrt(inputs)`."""

    factor: float = 1.0
    seed: int | None = None
    dtype: DTypeLike = "float32"

    def build(self, shape: list[int], dtype: DType) -> Tensor:
        limit = self.factor * math.sqrt(3 / max(math.prod(shape[:-1]), 1))
        return random.random_uniform(shape, -limit, limit, dtype, self.seed)


class RandomOrthogonal(random.Random):
    def lowered(self, *inputs: Tensor) -> list[Tensor]:
        sizes = static_ints(inputs[0], "the shape")
        rows, columns = math.prod(sizes[:-1]), sizes[-1]
        tall = max(rows, columns), min(rows, columns)
        q, r = factoring.qr(self.sibling(random.RandomStandardNormal)(tall))
        q *= elementwise.sign(diagonals.matrix_diag_part(r))
        return [reshaping.reshape(q if rows >= columns else reshaping.transpose(q), sizes)]

    def compute(self, rng: np.random.Generator, shape: Array) -> Any:
        rows, columns = math.prod(shape[:-1].tolist()), int(shape[-1])
        q, r = np.linalg.qr(rng.standard_normal((max(rows, columns), min(rows, columns))))
        q *= np.sign(np.diag(r))  # Makes every orthogonal matrix equally likely.
        return (q if rows >= columns else q.T).reshape(shape)


@dataclass(eq=False)
class Orthogonal(Initializer):
    """A random orthogonal matrix times `gain`, with all axes but the last as its rows."""

    gain: float = 1.0
    seed: int | None = None
    dtype: DTypeLike = "float32"

    def build(self, shape: list[int], dtype: DType) -> Tensor:
        if len(shape) < 2:
            raise ValueError(f"Orthogonal weights need at least two axes, not shape {shape}.")
        return RandomOrthogonal(dtype, random.seeds_for(self.seed))(shape) * self.gain


@dataclass(eq=False)
class Identity(Initializer):
    """The identity matrix times `gain`."""

    gain: float = 1.0
    dtype: DTypeLike = "float32"

    def build(self, shape: list[int], dtype: DType) -> Tensor:
        if len(shape) != 2:
            raise ValueError(f"Identity weights need two axes, not shape {shape}.")
        return constant(np.eye(shape[0], shape[1]) * self.gain, dtype)


class _SlimScaling(VarianceScaling):
    def widened(self, deviation: float) -> float:
        return deviation * math.sqrt(1.3)  # TF-Slim's rounder correction.

    def __brief__(self) -> str:
        uniform = self.distribution == "uniform"
        if (self.scale, self.mode) == (1.0, "fan_avg"):
            return f"xavier_initializer({'' if uniform else 'uniform=False'})"
        return f"variance_scaling_initializer({self.scale}, {self.mode.upper()!r}, {uniform})"


def variance_scaling_initializer(
    factor: float = 2.0,
    mode: str = "FAN_IN",
    uniform: bool = False,
    seed: int | None = None,
    dtype: DTypeLike = "float32",
) -> Initializer:
    """Weights of variance `factor / n`; by default He initialization.

    Args:
        factor: The variance times n.
        mode: Whether n is the number of inputs ("FAN_IN"), outputs ("FAN_OUT") or their mean
            ("FAN_AVG").
        uniform: Draw uniformly, instead of from a truncated normal.
        seed: Makes the values repeatable.
        dtype: The float type to draw if none is asked for.

    Raises:
        TypeError: If `dtype` is not a float type, or `mode` is unknown.
    """
    if not as_dtype(dtype).is_floating:
        raise TypeError(f"Cannot create initializer for non-floating point type. Got {dtype}.")
    if mode not in ("FAN_IN", "FAN_OUT", "FAN_AVG"):
        raise TypeError(f"Unknown mode {mode!r}: use FAN_IN, FAN_OUT or FAN_AVG.")
    return _SlimScaling(factor, mode.lower(), "uniform" if uniform else "normal", seed, dtype)


def xavier_initializer(
    uniform: bool = True, seed: int | None = None, dtype: DTypeLike = "float32"
) -> Initializer:
    """Glorot initialization, the layers' default: weights of variance `2 / (inputs + outputs)`."""
    return variance_scaling_initializer(1.0, "FAN_AVG", uniform, seed, dtype)


xavier_initializer_conv2d = xavier_initializer
