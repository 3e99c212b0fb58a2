"""The batch normalization layer."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from slimlite.compat.adapters.layers.base import Configured, with_keywords
from slimlite.errors import UnimplementedError, checked_flag
from slimlite.graph import Tensor, TensorLike, TensorShape, as_dtype, dtypes
from slimlite.layers.arguments import floats, layer_error
from slimlite.layers.statistics import overruled
from slimlite.ops import array, assign_sub, constant_value, nn, smart_cond
from slimlite.ops.neural.normalization import SMALLEST_FUSED_EPSILON, FusedBatchNormV3
from slimlite.variables.initializers import Ones, Zeros

__all__ = ["BatchNormalization"]

_ONES, _ZEROS = Ones(), Zeros()


@with_keywords("trainable name")
@dataclass(eq=False, repr=False)
class BatchNormalization(Configured):
    """Normalizes along `axis`: by the batch's statistics in training, else by moving averages.

    The averages move only when the ops in `UPDATE_OPS` run.
    """

    axis: Any = -1
    momentum: TensorLike = 0.99
    epsilon: float = 0.001
    center: bool = True
    scale: bool = True
    beta_initializer: Any = _ZEROS
    gamma_initializer: Any = _ONES
    moving_mean_initializer: Any = _ZEROS
    moving_variance_initializer: Any = _ONES
    beta_regularizer: Any = None
    gamma_regularizer: Any = None
    beta_constraint: Any = None
    gamma_constraint: Any = None
    renorm: bool = False
    renorm_clipping: Any = None
    renorm_momentum: float = 0.99
    fused: bool | None = None
    virtual_batch_size: int | None = None
    adjustment: Any = None

    def build(self, input_shape: Any) -> None:
        if isinstance(self.virtual_batch_size, bool):  # TensorFlow has `trainable` in its place.
            raise layer_error("give trainable as a keyword, not by position.", UnimplementedError)
        for option in ("renorm", "virtual_batch_size", "adjustment"):
            if getattr(self, option):
                raise layer_error(
                    f"tf.layers.batch_normalization lacks {option}. slim.batch_norm has renorm "
                    "and adjustment.",
                    UnimplementedError,
                )
        sizes = TensorShape(input_shape).sizes
        given = self.axis if isinstance(self.axis, list | tuple) else [self.axis]
        if sizes is None or not all(-len(sizes) <= a < len(sizes) and sizes[a] for a in given):
            raise layer_error(f"axis {self.axis} of shape {input_shape} must have a known size.")
        self._axes = sorted({axis % len(sizes) for axis in given})
        self._aligned = [size if axis in self._axes else 1 for axis, size in enumerate(sizes)]
        shape = [sizes[self._axes[0]]] if len(self._axes) == 1 else self._aligned
        dtype = as_dtype(self.dtype or "float32")
        dtype = dtypes.float32 if dtype is dtypes.float16 else dtype

        def learnt(name: str, wanted: bool) -> Any:
            kinds = "initializer", "regularizer", "constraint"
            options = {kind: getattr(self, f"{name}_{kind}") for kind in kinds}
            return self.add_weight(name, shape, dtype, **options) if wanted else None

        self.gamma, self.beta = learnt("gamma", self.scale), learnt("beta", self.center)
        self.moving_mean, self.moving_variance = (
            self.add_weight(name, shape, dtype, getattr(self, f"{name}_initializer"), None, False)
            for name in ("moving_mean", "moving_variance")
        )
        self.built = True

    def call(self, inputs: Tensor, training: TensorLike = False) -> Tensor:
        inputs = floats(inputs)
        training = False if training is None else checked_flag(training, "training")
        scope = self.moving_mean.op.name.rpartition("/")[0]
        training, momentum = overruled(scope, training, self.momentum)
        outputs, *statistics = smart_cond(
            training,
            lambda: self._normalized(inputs, True),
            lambda: self._normalized(inputs, False),
        )
        known = constant_value(training)
        if self.trainable and (known is None or known):
            # Outside training the statistics are the averages themselves, so nothing moves.
            for average, value in zip([self.moving_mean, self.moving_variance], statistics):
                step = (average - value) * (1 - momentum)
                self.add_update(assign_sub(average, step, name="AssignMovingAvg"))
        result: Tensor = outputs
        return result

    def _normalized(self, x: Tensor, training: bool) -> list[Tensor]:
        """The output, and the mean and variance for the averages to move towards."""
        like, rank = self.moving_mean, len(self._aligned)
        gamma = array.ones(like.shape, like.dtype) if self.gamma is None else self.gamma
        beta = array.zeros(like.shape, like.dtype) if self.beta is None else self.beta
        moving = [] if training else [self.moving_mean, self.moving_variance]
        if rank > 1 and self._axes in ([1], [rank - 1]):
            # What TensorFlow fuses differs in its smallest epsilon and in Bessel's correction.
            fused = self.fused is not False and rank == 4
            epsilon = max(self.epsilon, SMALLEST_FUSED_EPSILON) if fused else self.epsilon
            letters = "NHWC" if self._axes == [rank - 1] else "NCHW"
            op = FusedBatchNormV3(float(epsilon), letters, training, not fused)
            name = None if fused else "batchnorm/add_1"
            y, mean, unbiased, biased = op.apply(x, gamma, beta, *moving, name=name)
            return [y, mean, unbiased if fused else biased]

        wide = array.cast(x, like.dtype)
        others = [axis for axis in range(rank) if axis not in self._axes]
        mean, variance = (array.reshape(v, like.shape) for v in moving or nn.moments(wide, others))
        m, v, b, g = (array.reshape(each, self._aligned) for each in (mean, variance, beta, gamma))
        y = nn.batch_normalization(wide, m, v, b, g, self.epsilon)
        return [array.cast(y, x.dtype), mean, variance]
