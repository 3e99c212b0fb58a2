"""The optimizers' update rules, each as one op that changes a variable and its slots."""

from __future__ import annotations

from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.graph import Spec
from slimlite.graph.sizes import Sizes, compatible, show
from slimlite.kernels.settings import thread_count
from slimlite.kernels.tuned.threads import for_each
from slimlite.kernels.tuned.tiles import threads_for
from slimlite.ops.stateful.variables import Updating

__all__ = [
    "Apply",
    "ApplyAdadelta",
    "ApplyAdagrad",
    "ApplyAdam",
    "ApplyCenteredRMSProp",
    "ApplyFtrl",
    "ApplyGradientDescent",
    "ApplyMomentum",
    "ApplyRMSProp",
    "SparseApply",
]

_BLOCK = 65536  # Elements at a time, so that a rule's many passes stay in the cache.
_SMALLEST_NORMAL = np.finfo(np.float32).tiny


class Apply(Updating):
    """Takes a variable, its slots, its gradient and some scalars, in that order."""

    signature = "VT*"
    accepts = "f"

    def rule(self, *blocks_and_scalars: Any, **_: Any) -> None:
        """Change a flat block of the variable and of each slot in place."""
        raise NotImplementedError

    def shape(self, variable: Spec, value: Spec, *rest: Spec) -> Sizes:
        gradient, *scalars = (variable, value, *rest)[self.signature.count("V") :]
        if not compatible(variable.sizes, gradient.sizes):
            raise ValueError(
                f"the variable has shape {show(variable.sizes)}, but its gradient "
                f"{show(gradient.sizes)}."
            )
        if any(scalar.sizes for scalar in scalars):
            raise ValueError(
                "the learning rate and the optimizer's other settings must be scalars."
            )
        return variable.sizes

    def compute(self, *inputs: Any) -> Array:
        count = self.signature.count("V")
        (variable, *slots), (gradient, *scalars) = inputs[:count], inputs[count:]

        def stepped(value: Array) -> Array:
            before = [value, *(slot.read() for slot in slots)]
            after = self._stepped(before, gradient.reshape(-1), [each[()] for each in scalars])
            for slot, array in zip(slots, after[1:]):
                slot.write(array)
            return after[0]

        result: Array = variable.update(stepped)
        return result

    def _stepped(self, before: list[Array], gradient: Array, scalars: list[Any]) -> list[Array]:
        after = [np.empty(each.shape, each.dtype) for each in before]
        pairs = [(old.reshape(-1), new.reshape(-1)) for old, new in zip(before, after)]

        def step(start: int) -> None:
            span = slice(start, start + _BLOCK)
            for old, new in pairs:
                new[span] = old[span]
            blocks = [new[span] for _, new in pairs]
            self.rule(*blocks, gradient[span], *scalars)
            if gradient.dtype == np.float32:
                # The slots of a dead unit decay into subnormal numbers and stay there, which makes
                # all arithmetic on them many times slower. TensorFlow flushes them too.
                for slot in blocks[1:]:
                    slot *= np.abs(slot) >= _SMALLEST_NORMAL

        threads = threads_for(2 * gradient.size, thread_count())
        for_each(step, range(0, gradient.size, _BLOCK), threads)
        return after


class SparseApply(Apply):
    """Applies another rule to only those rows for which one more input, a vector, is not 0."""

    dense: Apply

    @property
    def signature(self) -> str:  # type: ignore[override]
        return self.dense.signature

    @property
    def type(self) -> str:
        return f"Sparse{self.dense.type}"

    def shape(self, variable: Spec, value: Spec, *rest: Spec) -> Sizes:
        return self.dense.shape(variable, value, *rest[:-1])

    def _stepped(self, before: list[Array], gradient: Array, scalars: list[Any]) -> list[Array]:
        rows, after = np.flatnonzero(scalars[-1]), [each.copy() for each in before]
        used = gradient.reshape(before[0].shape)[rows].reshape(-1)
        changed = self.dense._stepped([each[rows] for each in before], used, scalars[:-1])
        for whole, part in zip(after, changed):
            whole[rows] = part
        return after


def _move(average: Array, value: Array, decay: Any) -> None:
    change = value - average
    change *= decay.dtype.type(1) - decay
    average += change


class ApplyGradientDescent(Apply):
    def rule(self, weights: Array, gradient: Array, rate: Any) -> None:
        weights -= gradient * rate


class ApplyMomentum(Apply):
    use_nesterov: bool
    signature = "VVT*"

    def rule(self, weights: Array, speed: Array, gradient: Array, rate: Any, momentum: Any) -> None:
        speed *= momentum
        speed += gradient
        weights -= (gradient + speed * momentum if self.use_nesterov else speed) * rate


class ApplyAdam(Apply):
    signature = "VVVT*"

    def rule(self, weights: Array, m: Array, v: Array, gradient: Array, *scalars: Any) -> None:
        rate, beta1, beta2, epsilon, beta1_power, beta2_power = scalars
        _move(m, gradient, beta1)
        _move(v, np.square(gradient), beta2)
        spread = np.sqrt(v)
        spread += epsilon
        step = m * float(rate * np.sqrt(1 - beta2_power) / (1 - beta1_power))
        step /= spread
        weights -= step


class ApplyRMSProp(Apply):
    signature = "VVVT*"

    def rule(
        self, weights: Array, rms: Array, speed: Array, gradient: Array, *scalars: Any
    ) -> None:
        rate, decay, momentum, epsilon = scalars
        _move(rms, np.square(gradient), decay)
        speed *= momentum
        speed += gradient * rate / np.sqrt(rms + epsilon)
        weights -= speed


class ApplyCenteredRMSProp(Apply):
    signature = "VVVVT*"

    def rule(self, weights: Array, rms: Array, mean: Array, speed: Array, *rest: Any) -> None:
        gradient, rate, decay, momentum, epsilon = rest
        _move(rms, np.square(gradient), decay)
        _move(mean, gradient, decay)
        speed *= momentum
        speed += gradient * rate / np.sqrt(rms - np.square(mean) + epsilon)
        weights -= speed


class ApplyAdagrad(Apply):
    signature = "VVT*"

    def rule(self, weights: Array, squares: Array, gradient: Array, rate: Any) -> None:
        squares += np.square(gradient)
        weights -= gradient * rate / np.sqrt(squares)


class ApplyAdadelta(Apply):
    signature = "VVVT*"

    def rule(self, weights: Array, squares: Array, steps: Array, *rest: Any) -> None:
        gradient, rate, rho, epsilon = rest
        _move(squares, np.square(gradient), rho)
        step = np.sqrt((steps + epsilon) / (squares + epsilon)) * gradient
        weights -= step * rate
        _move(steps, np.square(step), rho)


class ApplyFtrl(Apply):
    signature = "VVVT*"

    def rule(self, weights: Array, squares: Array, linear: Array, *rest: Any) -> None:
        gradient, rate, power, l1, l2, shrinkage = rest
        before = squares**-power
        squares += np.square(gradient)
        after = squares**-power
        linear += gradient + 2 * shrinkage * weights - (after - before) / rate * weights
        weights[:] = (np.clip(linear, -l1, l1) - linear) / (after / rate + 2 * l2)
