"""Max and average pooling."""

from __future__ import annotations

from typing import Any

from slimlite.graph import Operation, Spec, Tensor, TensorLike
from slimlite.graph.sizes import Sizes, merge
from slimlite.kernels.plain import pooling as kernels
from slimlite.kernels.window import Array, Window
from slimlite.ops import basic, filling
from slimlite.ops.base import either, known_shape
from slimlite.ops.sliding import Sliding, check_format, check_padding, sliding_attributes

__all__ = ["Pooling", "avg_pool", "avg_pool3d", "max_pool", "max_pool3d"]


class Pooling(Sliding):
    """An op with a window of fixed size."""

    ksize: tuple[int, ...]

    @property
    def type(self) -> str:
        name = type(self).__name__
        return name.replace("Pool", "Pool3D") if len(self.ksize) == 5 else name

    @property
    def pool_window(self) -> Window:
        """The op's window."""
        return self.window(self.spatial(self.ksize))

    def pooled(self, sizes: Sizes) -> Sizes:
        """The shape that pooling gives."""
        return self.slid(sizes, self.spatial(self.ksize), self.last(sizes)[-1])

    def shape(self, x: Spec, *_: Spec) -> Sizes:
        return self.pooled(x.sizes)


class MaxPool(Pooling):
    accepts = "fiu"

    def compute(self, x: Array) -> Array:
        return self.outward(kernels.max_pool(self.inward(x), self.pool_window))

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [MaxPoolGrad(**vars(self))(op.inputs[0], op.outputs[0], dy)]


class MaxPoolGrad(Pooling):
    def shape(self, x: Spec, *pooled: Spec) -> Sizes:
        for each in pooled:
            merge(self.pooled(x.sizes), each.sizes)
        return x.sizes

    def compute(self, x: Array, y: Array, dy: Array) -> Array:
        return self.outward(
            kernels.max_pool_grad(self.inward(x), self.inward(dy), self.pool_window)
        )

    def gradient(self, op: Operation, ddx: Tensor) -> list[Tensor | None]:
        x, y, _ = op.inputs
        return [filling.zeros_like(x), None, MaxPoolGradGrad(**vars(self))(x, y, ddx)]


class MaxPoolGradGrad(Pooling):
    def compute(self, x: Array, y: Array, ddx: Array) -> Array:
        picked = kernels.max_pool_grad_grad(self.inward(x), self.inward(ddx), self.pool_window)
        return self.outward(picked)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor | None]:
        x, y, _ = op.inputs
        return [filling.zeros_like(x), None, MaxPoolGrad(**vars(self))(x, y, dy)]


class AvgPool(Pooling):
    def compute(self, x: Array) -> Array:
        return self.outward(kernels.avg_pool(self.inward(x), self.pool_window))

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [AvgPoolGrad(**vars(self))(basic.shape(op.inputs[0]), dy)]


class AvgPoolGrad(Pooling):
    signature = "IT"

    def shape(self, sizes: Spec, *dy: Spec) -> Sizes:
        merge(self.pooled(known_shape(sizes)), dy[0].sizes)
        return known_shape(sizes)

    def compute(self, sizes: Array, dy: Array) -> Array:
        shape = self.last(tuple(sizes.tolist()))
        return self.outward(kernels.avg_pool_grad(self.inward(dy), self.pool_window, shape))

    def gradient(self, op: Operation, ddx: Tensor) -> list[Tensor | None]:
        return [None, AvgPool(**vars(self))(ddx)]


def _attributes(
    rank: int, ksize: Any, strides: Any, padding: str, data_format: str | None
) -> dict[str, Any]:
    data_format = check_format(data_format, rank)
    return sliding_attributes(data_format, check_padding(padding), ksize=ksize, strides=strides)


def max_pool(
    value: TensorLike = None,
    ksize: Any = None,
    strides: Any = None,
    padding: str = "",
    data_format: str | None = "NHWC",
    name: str | None = None,
    input: TensorLike = None,
) -> Tensor:
    """The largest value in each window of each image, or NaN if the window holds one."""
    op = MaxPool(**_attributes(2, ksize, strides, padding, data_format))
    return op(either(input, value, "input", "value"), name=name)


def avg_pool(
    value: TensorLike = None,
    ksize: Any = None,
    strides: Any = None,
    padding: str = "",
    data_format: str | None = "NHWC",
    name: str | None = None,
    input: TensorLike = None,
) -> Tensor:
    """The mean of each window of each image. Padding does not count."""
    op = AvgPool(**_attributes(2, ksize, strides, padding, data_format))
    return op(either(input, value, "input", "value"), name=name)


def max_pool3d(
    input: TensorLike,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str | None = "NDHWC",
    name: str | None = None,
) -> Tensor:
    """`max_pool` for volumes."""
    return MaxPool(**_attributes(3, ksize, strides, padding, data_format))(input, name=name)


def avg_pool3d(
    input: TensorLike,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str | None = "NDHWC",
    name: str | None = None,
) -> Tensor:
    """`avg_pool` for volumes."""
    return AvgPool(**_attributes(3, ksize, strides, padding, data_format))(input, name=name)
