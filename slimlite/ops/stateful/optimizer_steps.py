"""The optimizers' update rules, each as one op that changes a variable and its slots."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.graph import Spec
from slimlite.graph.sizes import Sizes, compatible, show, with_rank
from slimlite.kernels.settings import thread_count
from slimlite.kernels.tuned.threads import for_each
from slimlite.kernels.tuned.tiles import threads_for
from slimlite.ops.base import declare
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
]

_BLOCK = 65536  # Elements at a time, so that a rule's many passes stay in the cache.
_SMALLEST_NORMAL = np.finfo(np.float32).tiny


class Apply(Updating):
    """Takes a variable and its slots, then its gradient and some scalars, in its schema's order.

    A type whose name begins with "Sparse" takes the gradient of only some rows, and their indices.
    """

    accepts = "f"

    @property
    def names(self) -> list[str]:
        """The names of its inputs."""
        assert self.schema is not None
        return ["grad" if each.name == "delta" else each.name for each in self.schema.inputs]

    def roles(self, count: int) -> str:
        assert self.schema is not None
        return "".join(
            "V" if x.ref else "I" if x.name == "indices" else "T" for x in self.schema.inputs
        )

    def rule(self, *blocks: Any, **gradient_and_scalars: Any) -> None:
        """Change a flat block of the variable and of each slot in place."""
        raise NotImplementedError

    def shape(self, variable: Spec, *values: Spec) -> Sizes:
        names, roles = self.names[1:], self.roles(0)[1:]
        given = {name: x for name, x, role in zip(names, values, roles) if role != "V"}
        gradient, indices = given.pop("grad"), given.pop("indices", None)
        wanted = variable.sizes
        if indices is not None and wanted:
            wanted = with_rank(indices.sizes, 1, "the indices") + wanted[1:]
        if not compatible(wanted, gradient.sizes):
            raise ValueError(
                f"the variable has shape {show(variable.sizes)}, but its gradient "
                f"{show(gradient.sizes)}."
            )
        if any(scalar.sizes for scalar in given.values()):
            raise ValueError(
                "the learning rate and the optimizer's other settings must be scalars."
            )
        return variable.sizes

    def compute(self, *inputs: Any) -> Array:
        count = self.roles(0).count("V")
        (variable, *slots), given = inputs[:count], dict(zip(self.names[count:], inputs[count:]))
        gradient, rows = given.pop("grad"), given.pop("indices", None)
        scalars = {name: each[()] for name, each in given.items()}

        def stepped(value: Array) -> Array:
            before = [value, *(slot.read() for slot in slots)]
            if rows is None:
                after = self._stepped(before, gradient.reshape(-1), scalars)
            else:
                after = self._rows_stepped(before, rows, gradient, scalars)
            for slot, array in zip(slots, after[1:]):
                slot.write(array)
            return after[0]

        result: Array = variable.update(stepped)
        return result

    def _rows_stepped(
        self, before: list[Array], rows: Array, gradient: Array, scalars: Mapping[str, Any]
    ) -> list[Array]:
        if ((rows < 0) | (rows >= len(before[0]))).any():
            raise ValueError(f"an index is not in [0, {len(before[0])}).")
        after, left = [each.copy() for each in before], np.arange(len(rows))
        while left.size:  # A row that comes twice takes two steps.
            now, places = np.unique(rows[left], return_index=True)
            parts = self._stepped([x[now] for x in after], gradient[left[places]].ravel(), scalars)
            for whole, part in zip(after, parts):
                whole[now] = part
            left = np.delete(left, places)
        return after

    def _stepped(
        self, before: list[Array], gradient: Array, scalars: Mapping[str, Any]
    ) -> list[Array]:
        after = [np.empty(each.shape, each.dtype) for each in before]
        pairs = [(old.reshape(-1), new.reshape(-1)) for old, new in zip(before, after)]

        def step(start: int) -> None:
            span = slice(start, start + _BLOCK)
            for old, new in pairs:
                new[span] = old[span]
            blocks = [new[span] for _, new in pairs]
            self.rule(*blocks, grad=gradient[span], **scalars)
            if gradient.dtype == np.float32:
                # The slots of a dead unit decay into subnormal numbers and stay there, which makes
                # all arithmetic on them many times slower. TensorFlow flushes them too.
                for slot in blocks[1:]:
                    slot *= np.abs(slot) >= _SMALLEST_NORMAL

        threads = threads_for(2 * gradient.size, thread_count())
        for_each(step, range(0, gradient.size, _BLOCK), threads)
        return after


def _move(average: Array, value: Array, decay: Any) -> None:
    change = value - average
    change *= decay.dtype.type(1) - decay
    average += change


def _schemas(op_type: str, slots: str, rest: str, *attributes: str) -> list[str]:
    """The schemas of a rule and of its sparse form, whose indices follow the gradient."""

    def text(name: str, values: str) -> str:
        refs = [f"{each}: ref T" for each in ("var", *slots.split())]
        inputs = [f"{x}: {'Tindices' if x == 'indices' else 'T'}" for x in values.split()]
        listed = ", ".join(("hint use_locking=False", *attributes))
        return f"{name}({', '.join(refs + inputs)}; {listed}) -> out: ref T"

    return [text(op_type, rest), text(f"Sparse{op_type}", rest.replace("grad", "grad indices"))]


@declare(_schemas("ApplyGradientDescent", "", "alpha delta")[0])
class ApplyGradientDescent(Apply):
    def rule(self, weights: Array, *, grad: Array, alpha: Any) -> None:
        weights -= grad * alpha


@declare(*_schemas("ApplyMomentum", "accum", "lr grad momentum", "use_nesterov=False"))
class ApplyMomentum(Apply):
    use_nesterov: bool

    def rule(self, weights: Array, speed: Array, *, grad: Array, lr: Any, momentum: Any) -> None:
        speed *= momentum
        speed += grad
        weights -= (grad + speed * momentum if self.use_nesterov else speed) * lr


@declare(
    _schemas(
        "ApplyAdam",
        "m v",
        "beta1_power beta2_power lr beta1 beta2 epsilon grad",
        "use_nesterov=False",
    )[0]
)
class ApplyAdam(Apply):
    use_nesterov: bool = False

    def rule(self, weights: Array, m: Array, v: Array, *, grad: Array, **s: Any) -> None:
        _move(m, grad, s["beta1"])
        _move(v, np.square(grad), s["beta2"])
        spread = np.sqrt(v)
        spread += s["epsilon"]
        ahead = m * s["beta1"] + grad * (1 - s["beta1"]) if self.use_nesterov else m
        step = ahead * float(s["lr"] * np.sqrt(1 - s["beta2_power"]) / (1 - s["beta1_power"]))
        step /= spread
        weights -= step


@declare(*_schemas("ApplyRMSProp", "ms mom", "lr rho momentum epsilon grad"))
class ApplyRMSProp(Apply):
    def rule(self, weights: Array, rms: Array, speed: Array, *, grad: Array, **s: Any) -> None:
        _move(rms, np.square(grad), s["rho"])
        speed *= s["momentum"]
        speed += grad * s["lr"] / np.sqrt(rms + s["epsilon"])
        weights -= speed


@declare(*_schemas("ApplyCenteredRMSProp", "mg ms mom", "lr rho momentum epsilon grad"))
class ApplyCenteredRMSProp(Apply):
    def rule(
        self, weights: Array, mean: Array, rms: Array, speed: Array, *, grad: Array, **s: Any
    ) -> None:
        _move(rms, np.square(grad), s["rho"])
        _move(mean, grad, s["rho"])
        speed *= s["momentum"]
        speed += grad * s["lr"] / np.sqrt(rms - np.square(mean) + s["epsilon"])
        weights -= speed


@declare(*_schemas("ApplyAdagrad", "accum", "lr grad", "update_slots=True"))
class ApplyAdagrad(Apply):
    def rule(self, weights: Array, squares: Array, *, grad: Array, lr: Any) -> None:
        squares += np.square(grad)
        weights -= grad * lr / np.sqrt(squares)


@declare(*_schemas("ApplyAdadelta", "accum accum_update", "lr rho epsilon grad"))
class ApplyAdadelta(Apply):
    def rule(self, weights: Array, squares: Array, steps: Array, *, grad: Array, **s: Any) -> None:
        _move(squares, np.square(grad), s["rho"])
        step = np.sqrt((steps + s["epsilon"]) / (squares + s["epsilon"])) * grad
        weights -= step * s["lr"]
        _move(steps, np.square(step), s["rho"])


@declare(
    *_schemas("ApplyFtrl", "accum linear", "grad lr l1 l2 lr_power"),
    *_schemas("ApplyFtrlV2", "accum linear", "grad lr l1 l2 l2_shrinkage lr_power"),
)
class ApplyFtrl(Apply):
    def rule(self, weights: Array, squares: Array, linear: Array, *, grad: Array, **s: Any) -> None:
        before = squares ** -s["lr_power"]
        squares += np.square(grad)
        after = squares ** -s["lr_power"]
        linear += (
            grad + 2 * s.get("l2_shrinkage", 0) * weights - (after - before) / s["lr"] * weights
        )
        weights[:] = (np.clip(linear, -s["l1"], s["l1"]) - linear) / (after / s["lr"] + 2 * s["l2"])
