"""Random tensors. A seed gives each new Session the same sequence, though not TensorFlow's."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.graph import (
    DType,
    DTypeLike,
    Graph,
    Operation,
    Spec,
    Tensor,
    TensorLike,
    as_dtype,
    get_default_graph,
    graph_of,
    name_scope,
)
from slimlite.graph.sizes import Sizes, with_rank
from slimlite.kernels.draws import normal
from slimlite.ops.arithmetic import elementwise
from slimlite.ops.base import Op, constant_value, convert_to_tensor, declare, either, known_shape
from slimlite.ops.core import sources

__all__ = [
    "Random",
    "Seeded",
    "categorical",
    "dropout",
    "multinomial",
    "random_gamma",
    "random_normal",
    "random_poisson",
    "random_shuffle",
    "random_uniform",
    "seeds_for",
    "set_random_seed",
    "truncated_normal",
]


_NO_GRAPH_SEED, _SEEDS = 87654321, 2**31 - 1


def set_random_seed(seed: int | None) -> None:
    """Make every random op that is built from now on in the default graph repeatable."""
    get_default_graph().seed = seed


class _SeededOps:
    """Counts a graph's random ops, so that those with no seed of their own still differ."""

    def __init__(self, graph: Graph) -> None:
        self.count = 0


def seeds_for(seed: int | None) -> tuple[int, ...] | None:
    """The `seeds` of a new random op, from the graph's seed and its own."""
    graph = get_default_graph()
    if seed is not None:
        return 0, int(graph.seed or 0) % 2**64, int(seed) % 2**64
    if graph.seed is None:
        return None
    seeded = graph.attached(_SeededOps)
    seeded.count += 1
    return 1, int(graph.seed) % 2**64, seeded.count


class Seeded(Op):
    """An op whose kernel gets a generator. TensorFlow holds the `seeds` as two attributes."""

    seeds: tuple[int, ...] | None
    stateful = True
    random = True
    keeps_inputs = False
    derived = ("seed", "seed2")

    @classmethod
    def from_node(
        cls, op_type: str, inputs: Sequence[Tensor], attributes: dict[str, Any], name: str | None
    ) -> Operation:
        others = dict(attributes)
        first, second = others.pop("seed") % 2**64, others.pop("seed2") % 2**64
        seeds = (0, first * (first != _NO_GRAPH_SEED), second) if first or second else None
        return super().from_node(op_type, inputs, {**others, "seeds": seeds}, name)

    @property
    def seed(self) -> int:
        """The graph's seed, or 0 if the op has no seeds."""
        return self.seeds[1] % _SEEDS or _NO_GRAPH_SEED if self.seeds else 0

    @property
    def seed2(self) -> int:
        """The op's own seed."""
        return self.seeds[2] % _SEEDS if self.seeds else 0


class Random(Seeded, sources.Typed):
    """An op that draws values in a shape, its first input."""

    dtype: DType
    signature = "IT*"

    def shape(self, shape: Spec, *_: Spec) -> Sizes:
        return known_shape(shape)

    @property
    def drawn(self) -> Any:
        """The nearest type that NumPy can draw."""
        return np.float64 if self.dtype.size == 8 else np.float32

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return []


@declare("RandomUniform(shape: T; seed=0, seed2=0) -> output: dtype")
class RandomUniform(Random):
    def compute(self, rng: np.random.Generator, shape: Array) -> Any:
        values = rng.random(shape.ravel(), self.drawn)
        return np.floor(values * 1024) / 1024 if self.dtype.size == 2 else values  # Stays below 1.


@declare(
    "RandomUniformInt(shape: T, minval: Tout, maxval: Tout; seed=0, seed2=0, Tout as dtype) -> "
    "output: Tout"
)
class RandomUniformInt(Random):
    def compute(self, rng: np.random.Generator, shape: Array, low: Array, high: Array) -> Any:
        return rng.integers(low, high, shape.ravel())


@declare("RandomStandardNormal(shape: T; seed=0, seed2=0) -> output: dtype")
class RandomStandardNormal(Random):
    def compute(self, rng: np.random.Generator, shape: Array) -> Any:
        return normal(rng, shape.ravel().tolist(), self.drawn, np.inf)


@declare("TruncatedNormal(shape: T; seed=0, seed2=0) -> output: dtype")
class TruncatedNormal(Random):
    def compute(self, rng: np.random.Generator, shape: Array) -> Any:
        return normal(rng, shape.ravel().tolist(), self.drawn, 2)


def _drawn(
    op: type[Random], shape: Any, scale: Any, shift: Any, dtype: DTypeLike, seed: Any, name: str
) -> Tensor:
    """`op`'s values times `scale`, plus `shift`."""
    with name_scope(name, values=[shape, scale, shift]) as scope:
        if not as_dtype(dtype).is_floating:
            raise TypeError(f"{scope[:-1]} draws floats, not {as_dtype(dtype)}.")
        values = op(as_dtype(dtype), seeds_for(seed))(shape)
        if isinstance(shift, int | float) and shift == 0:
            return elementwise.multiply(values, scale, name=scope)
        return elementwise.add(values * scale, shift, name=scope)


def random_uniform(
    shape: TensorLike,
    minval: TensorLike = 0,
    maxval: TensorLike = None,
    dtype: DTypeLike = "float32",
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Values spread evenly over `[minval, maxval)`. For floats, `maxval` defaults to 1."""
    dtype = as_dtype(dtype)
    with name_scope(name, "random_uniform", [shape, minval, maxval]) as scope:
        low = convert_to_tensor(minval, dtype)
        if not dtype.is_integer:
            width = convert_to_tensor(1 if maxval is None else maxval, dtype) - low
            return _drawn(RandomUniform, shape, width, low, dtype, seed, scope)
        if maxval is None:
            raise ValueError(f"random_uniform needs a maxval to draw {dtype}.")
        return RandomUniformInt(dtype, seeds_for(seed))(shape, low, maxval, name=scope)


def random_normal(
    shape: TensorLike,
    mean: TensorLike = 0.0,
    stddev: TensorLike = 1.0,
    dtype: DTypeLike = "float32",
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Normally distributed values."""
    return _drawn(RandomStandardNormal, shape, stddev, mean, dtype, seed, name or "random_normal")


def truncated_normal(
    shape: TensorLike,
    mean: TensorLike = 0.0,
    stddev: TensorLike = 1.0,
    dtype: DTypeLike = "float32",
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Normally distributed values, with those beyond two deviations drawn again."""
    return _drawn(TruncatedNormal, shape, stddev, mean, dtype, seed, name or "truncated_normal")


def dropout(
    x: TensorLike,
    keep_prob: TensorLike = None,
    noise_shape: TensorLike = None,
    seed: int | None = None,
    name: str | None = None,
    rate: TensorLike = None,
) -> Tensor:
    """Zero each element with probability `rate`, or `1 - keep_prob`, and scale up the others.

    Elements along an axis that is 1 in `noise_shape` are kept or dropped together.
    """
    if either(rate, keep_prob, "rate", "keep_prob") is None:
        raise ValueError("dropout needs a keep_prob or a rate.")
    with name_scope(name, "dropout", [x, keep_prob, rate]) as scope:
        x = convert_to_tensor(x)
        keep = convert_to_tensor(1 - rate if keep_prob is None else keep_prob, dtype_hint=x.dtype)
        if not x.dtype.is_floating:
            raise ValueError(f"{scope[:-1]} needs floats, but {x.name} is {x.dtype}.")
        known = constant_value(keep)
        if keep.sizes or (known is not None and not 0 < known <= 1):
            raise ValueError(f"{scope[:-1]}: keep_prob must be one number in (0, 1], not {known}.")
        if known is not None and known == 1:
            return x  # type: ignore[no-any-return]
        sizes = sources.shape(x) if noise_shape is None else noise_shape
        if isinstance(sizes, list | tuple):
            axes = range(-len(sizes), 0)
            sizes = [sources.size_along(x, a) if n is None else n for a, n in zip(axes, sizes)]
        keep = sources.cast(sources.of_rank(keep, 0, "keep_prob"), x.dtype)
        kept = RandomUniform(x.dtype, seeds_for(seed))(sizes) < keep
        y: Tensor = (x * (1 / keep)) * sources.cast(kept, x.dtype)
        y.set_shape(x.shape)
        return y


@declare("RandomShuffle(value: T; seed=0, seed2=0) -> output: T")
class RandomShuffle(Seeded):
    def compute(self, rng: np.random.Generator, x: Array) -> Array:
        return x[rng.permutation(len(x))] if x.ndim else x


def random_shuffle(value: TensorLike, seed: int | None = None, name: str | None = None) -> Tensor:
    """The rows in a random order."""
    with graph_of([value]).as_default():
        return RandomShuffle(seeds_for(seed))(value, name=name)


@declare(
    "Multinomial(logits: T, num_samples: int32; seed=0, seed2=0, output_dtype as dtype=int64) -> "
    "output: output_dtype"
)
class Multinomial(Random):
    signature = "TI"
    accepts = "f"

    def shape(self, logits: Spec, *samples: Spec) -> Sizes:
        rows, _ = with_rank(logits.sizes, 2, "the logits")
        return rows, *with_rank(known_shape(samples[0]), 1, "num_samples")

    def compute(self, rng: np.random.Generator, logits: Array, samples: Array) -> Array:
        finite = np.where(np.isfinite(logits), logits, -np.inf).astype(np.float64)
        totals = np.exp(finite - finite.max(1, keepdims=True)).cumsum(1)
        draws = rng.random((len(logits), samples.item())) * totals[:, -1:]
        found = [np.searchsorted(row, each, "right") for row, each in zip(totals, draws)]
        return np.reshape(found, draws.shape)


def categorical(
    logits: TensorLike,
    num_samples: TensorLike,
    dtype: DTypeLike | None = None,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """`multinomial` under its later name."""
    return multinomial(logits, num_samples, seed, name or "categorical", dtype)


def multinomial(
    logits: TensorLike,
    num_samples: TensorLike,
    seed: int | None = None,
    name: str | None = None,
    output_dtype: DTypeLike | None = None,
) -> Tensor:
    """Class numbers drawn with the probabilities `softmax(logits)`, a row for each of theirs."""
    with name_scope(name, "multinomial", [logits]):
        return Multinomial(as_dtype(output_dtype or "int64"), seeds_for(seed))(logits, num_samples)


@declare("RandomGamma(shape: S, alpha: T; seed=0, seed2=0, T as dtype) -> output: T")
class RandomGamma(Random):
    """Draws in its shape, followed by the shape of its parameter."""

    def shape(self, shape: Spec, *parameter: Spec) -> Sizes:
        outer, inner = known_shape(shape), parameter[0].sizes
        return None if outer is None or inner is None else outer + inner

    def compute(self, rng: np.random.Generator, shape: Array, alpha: Array) -> Any:
        draws = rng.standard_gamma(alpha, (*shape.ravel(), *alpha.shape))
        return np.maximum(draws, np.finfo(alpha.dtype).tiny)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        raise NotImplementedError  # The draws depend smoothly on alpha, so none would be wrong.


@declare(
    "RandomPoissonV2(shape: S, rate: R; seed=0, seed2=0, R=float64, dtype=int64) -> output: dtype"
)
class RandomPoissonV2(RandomGamma):
    def compute(self, rng: np.random.Generator, shape: Array, rate: Array) -> Any:
        return rng.poisson(rate, (*shape.ravel(), *rate.shape))


def random_gamma(
    shape: TensorLike,
    alpha: TensorLike,
    beta: TensorLike = None,
    dtype: DTypeLike = "float32",
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """`shape` draws from each gamma distribution, of shape `alpha` and rate `beta`."""
    with name_scope(name, "random_gamma", [shape, alpha, beta]):
        rate = convert_to_tensor(1 if beta is None else beta, dtype)
        alpha = convert_to_tensor(alpha, dtype) + rate * 0
        return RandomGamma(as_dtype(dtype), seeds_for(seed))(shape, alpha) / rate


def random_poisson(
    lam: TensorLike,
    shape: TensorLike,
    dtype: DTypeLike = "float32",
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """`shape` draws from the Poisson distribution of each rate in `lam`."""
    with name_scope(name, "random_poisson", [lam, shape]):
        return RandomPoissonV2(as_dtype(dtype), seeds_for(seed))(shape, lam)
