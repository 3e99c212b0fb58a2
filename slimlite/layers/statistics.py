"""The parts of `batch_norm`: how it normalizes, and the statistics that it keeps."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from slimlite.graph import Tensor, TensorLike, add_to_collections, control_dependencies
from slimlite.graph.sizes import compatible, show
from slimlite.layers.arguments import fraction, layer_error
from slimlite.layers.layouts import along_channels, channel_axis
from slimlite.layers.utils import Collections
from slimlite.layers.weights import ZEROS, Weights, by_name
from slimlite.ops import (
    array,
    assign,
    assign_add,
    assign_sub,
    constant_value,
    convert_to_tensor,
    math,
    nn,
    smart_cond,
    with_dependencies,
)
from slimlite.ops.neural.normalization import SMALLEST_FUSED_EPSILON, FusedBatchNormV3
from slimlite.scoping import Stack
from slimlite.variables import get_variable, variable_scope

__all__ = ["Averages", "Normalization", "Regime", "Renorm", "overruled", "regimes"]


class Regime(NamedTuple):
    """How `Model.fit` has batch norm behave, whatever the layer's own arguments say.

    Attributes:
        trains: Whether the layer with this variable scope is trained. Others use their averages.
        decay: Stands in for every layer's own.
    """

    trains: Callable[[str], bool]
    decay: Tensor


regimes: Stack[Regime] = Stack("slimlite.regime", nested=True)


def overruled(
    scope: str, is_training: TensorLike, decay: TensorLike
) -> tuple[TensorLike, TensorLike]:
    """A layer's mode and decay under the regime in force, if there is one."""
    regime = regimes.top()
    if regime is None:
        return is_training, decay
    return is_training if regime.trains(scope) else False, regime.decay


def _move(average: Any, value: Tensor, decay: TensorLike) -> Tensor:
    """Move a variable toward a value."""
    step = (average - value) * _like(average, 1 - decay)
    return assign_sub(average, step, name="AssignMovingAvg")


def _like(variable: Any, value: TensorLike) -> Tensor:
    dtype = variable.dtype.base_dtype
    return array.cast(convert_to_tensor(value, dtype_hint=dtype), dtype)


class Renorm:
    """Batch renormalization, which corrects a batch's statistics toward moving ones."""

    def __init__(
        self,
        make: Weights,
        depth: int,
        initializers: Mapping[str, Any],
        epsilon: float,
        clipping: Mapping[str, TensorLike] | None,
        decay: TensorLike,
    ) -> None:
        def first_stddev(shape: Any, dtype: Any = None, partition_info: None = None) -> Tensor:
            variance = initializers["moving_variance"]
            return math.sqrt(variance(shape, dtype=dtype) if callable(variance) else variance)

        self.epsilon, self.decay = epsilon, fraction(decay, "renorm_decay")
        self.bounds = by_name(clipping, dict.fromkeys(["rmin", "rmax", "dmax"]), "renorm_clipping")
        fixed = make._replace(trainable=False, collections=None)
        self.moving_stddev = fixed("moving_stddev", [depth], first_stddev)
        self.mean = fixed("renorm_mean", [depth], initializers["moving_mean"])
        self.stddev = fixed("renorm_stddev", [depth], first_stddev)

    def correction(self, mean: Tensor, variance: Tensor) -> list[Tensor]:
        """The scale `r` and the bias `d` for values normalized by these statistics."""
        stddev = math.maximum(self.stddev, self.epsilon**0.5)
        r, d = math.sqrt(variance + self.epsilon) / stddev, (mean - self.mean) / stddev
        rmin, rmax, dmax = self.bounds.values()
        r = r if rmin is None else math.maximum(r, rmin)
        r = r if rmax is None else math.minimum(r, rmax)
        d = d if dmax is None else math.clip_by_value(d, -dmax, dmax)
        return [array.stop_gradient(r), array.stop_gradient(d)]

    def update(self, mean: Tensor, variance: Tensor, decay: TensorLike) -> Tensor:
        """Move the statistics, and give the variance to use outside training."""
        stddev = math.sqrt(variance + self.epsilon)
        moved = [_move(self.mean, mean, self.decay), _move(self.stddev, stddev, self.decay)]
        with control_dependencies(moved):
            return nn.relu(math.square(_move(self.moving_stddev, stddev, decay)) - self.epsilon)


class Averages:
    """The moving mean and variance of each channel."""

    def __init__(
        self,
        make: Weights,
        depth: int,
        initializers: Mapping[str, Any],
        decay: TensorLike,
        zero_debias: bool,
    ) -> None:
        fixed = make._replace(trainable=False)
        self.mean = fixed("moving_mean", [depth], initializers["moving_mean"])
        self.variance = fixed("moving_variance", [depth], initializers["moving_variance"])
        self.decay, self.zero_debias = decay, zero_debias
        self.renorm: Renorm | None = None

    def follow(
        self,
        mean: Tensor,
        variance: Tensor,
        is_training: TensorLike,
        collections: Collections,
        outputs: Tensor,
    ) -> Tensor:
        """Make the updates, and collect them or else make the `outputs` returned wait for them."""
        known = constant_value(is_training)
        if known is not None and not known:
            return outputs
        counters = self._counters() if self.zero_debias else None

        def updates() -> list[Tensor]:
            return [self._update_mean(mean, counters), self._update_variance(mean, variance)]

        if collections is None:
            waiting: Tensor = smart_cond(
                is_training,
                lambda: with_dependencies(updates(), outputs, "Identity"),
                lambda: outputs,
            )
            return waiting
        unchanged = self.mean, self.variance
        for update in smart_cond(
            is_training, updates, lambda: list(map(array.identity, unchanged))
        ):
            add_to_collections(collections, update)
        return outputs

    def _counters(self) -> list[Any]:
        """The variables of zero-debiasing: an average that starts at zero, and its age."""
        dtype = self.mean.dtype.base_dtype
        with variable_scope(self.mean.op.name):
            return [
                get_variable("biased", self.mean.shape, dtype, ZEROS, trainable=False),
                get_variable("local_step", [], dtype, ZEROS, trainable=False),
            ]

    def _update_mean(self, mean: Tensor, counters: list[Any] | None) -> Tensor:
        if counters is None or regimes.top():  # A regime's decay varies, and needs no debiasing.
            return _move(self.mean, mean, self.decay)
        biased, steps = counters
        weight = 1 - _like(steps, self.decay) ** assign_add(steps, 1)
        total = assign_sub(biased, (biased - mean) * _like(biased, 1 - self.decay))
        return assign(self.mean, total / weight, name="AssignMovingAvg")

    def _update_variance(self, mean: Tensor, variance: Tensor) -> Tensor:
        if self.renorm is None:
            return _move(self.variance, variance, self.decay)
        return assign(self.variance, self.renorm.update(mean, variance, self.decay))


class Normalization(NamedTuple):
    """Ways to normalize `x`. Each gives the result, and the mean and variance that it used."""

    x: Tensor
    gamma: Any
    beta: Any
    epsilon: float
    data_format: str
    fused: bool

    def by_averages(self, averages: Averages) -> list[Tensor]:
        """Normalize as in inference. This stays one op, which the planner folds into weights."""
        return self._one_op(averages.mean, averages.variance)

    def by_batch(
        self,
        weights: TensorLike,
        renorm: Renorm | None,
        adjustment: Callable[[Tensor], tuple[Tensor, Tensor]] | None,
    ) -> list[Tensor]:
        """Normalize as in training, perhaps with weighted examples or with corrections."""
        if weights is None and renorm is None and adjustment is None:
            return self._one_op()
        mean, variance = self._moments(weights)
        scale, offset = self._aligned(self.gamma, self.beta)
        corrections: list[Any] = [adjustment(array.shape(self.x))] if adjustment else []
        corrections += [self._aligned(*renorm.correction(mean, variance))] if renorm else []
        for factor, bias in corrections:
            scale, offset = scale * _like(scale, factor), scale * _like(scale, bias) + offset
        centre, spread = self._aligned(mean, variance)
        y = nn.batch_normalization(self.x, centre, spread, offset, scale, self.epsilon, "corrected")
        y.set_shape(self.x.shape)
        return [y, mean, variance]

    def _one_op(self, *given: Any) -> list[Tensor]:
        epsilon = max(self.epsilon, SMALLEST_FUSED_EPSILON) if self.fused else self.epsilon
        op = FusedBatchNormV3(float(epsilon), self.data_format, not given, not self.fused)
        y, mean, unbiased, biased = op.apply(self.x, self.gamma, self.beta, *given)
        return [y, mean, unbiased if self.fused else biased]

    def _aligned(self, *vectors: Any) -> list[Any]:
        return [along_channels(vector, self.x, self.data_format) for vector in vectors]

    def _moments(self, weights: TensorLike) -> tuple[Tensor, Tensor]:
        x, rank = _like(self.gamma, self.x), len(self.x.shape)
        axes = [axis for axis in range(rank) if axis != channel_axis(x, self.data_format)]
        if weights is None:
            return nn.moments(x, axes)
        weights = _like(x, weights)
        if not compatible(weights.sizes, (x.shape[0].value,)):
            raise layer_error(
                f"batch_weights needs one number for each example of the input {show(x.sizes)}, "
                f"but its shape is {show(weights.sizes)}."
            )
        return nn.weighted_moments(x, axes, array.reshape(weights, [-1] + [1] * (rank - 1)))
