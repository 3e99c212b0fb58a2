"""Max and average pooling."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from slimlite._types import Array
from slimlite.graph import (
    DType,
    DTypeLike,
    Operation,
    Spec,
    Tensor,
    TensorLike,
    as_dtype,
    name_scope,
)
from slimlite.graph.sizes import Sizes, merge
from slimlite.kernels.plain import pooling as kernels
from slimlite.kernels.window import Window
from slimlite.ops.arrays import blocks, filling, reshaping
from slimlite.ops.base import convert_to_tensor, declare, either, known_shape
from slimlite.ops.core import sources
from slimlite.ops.neural.windows import (
    Ints,
    Sliding,
    check_format,
    check_padding,
    sliding_attributes,
    spatial_ints,
)

__all__ = [
    "Pooling",
    "avg_pool",
    "avg_pool1d",
    "avg_pool3d",
    "avg_pool_v2",
    "max_pool",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
    "max_pool_v2",
    "max_pool_with_argmax",
    "pool",
]


class Pooling(Sliding):
    """An op with a window of fixed size."""

    ksize: tuple[int, ...]

    def declared_type(self) -> str | None:
        return type(self).__name__.replace("Pool", "Pool3D") if len(self.ksize) == 5 else None

    @property
    def pool_window(self) -> Window:
        """The op's window."""
        return self.window(self.spatial(self.ksize))

    def pooled(self, sizes: Sizes) -> Sizes:
        """The shape that pooling gives."""
        return self.slid(sizes, self.spatial(self.ksize), self.last(sizes)[-1])

    def shape(self, x: Spec, *_: Spec) -> Sizes:
        return self.pooled(x.sizes)


@declare(
    "MaxPool(input: T; T=float32, ksize: list(int), strides: list(int), padding: string, "
    "data_format='NHWC') -> output: T",
    "MaxPool3D(input: T; ksize: list(int), strides: list(int), padding: string, "
    "data_format='NDHWC') -> output: T",
)
class MaxPool(Pooling):
    accepts = "fiu"

    def compute(self, x: Array) -> Array:
        return self.outward(kernels.max_pool(self.inward(x), self.pool_window))

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [self.sibling(MaxPoolGrad)(op.inputs[0], op.outputs[0], dy)]


@declare(
    "MaxPoolGrad(orig_input: T, orig_output: T, grad: T; ksize: list(int), strides: list(int), "
    "padding: string, data_format='NHWC', T=float32) -> output: T",
    "MaxPool3DGrad(orig_input: TInput, orig_output: TInput, grad: T; ksize: list(int), strides: "
    "list(int), padding: string, data_format='NDHWC', T=float32, TInput=float32) -> output: T",
)
class MaxPoolGrad(Pooling):
    def shape(self, x: Spec, *pooled: Spec) -> Sizes:
        for each in pooled:
            merge(self.pooled(x.sizes), each.sizes)
        return x.sizes

    def compute(self, x: Array, y: Array, dy: Array) -> Array:
        x, dy, window = self.inward(x), self.inward(dy), self.pool_window
        if x.ndim == 5:
            return self.outward(kernels.max_pool3d_grad(x, self.inward(y), dy, window))
        return self.outward(kernels.max_pool_grad(x, dy, window))

    def gradient(self, op: Operation, ddx: Tensor) -> list[Tensor | None]:
        x, y, _ = op.inputs
        return [filling.zeros_like(x), None, self.sibling(MaxPoolGradGrad)(x, y, ddx)]


@declare(
    "MaxPoolGradGrad(orig_input: T, orig_output: T, grad: T; ksize: list(int), strides: "
    "list(int), padding: string, data_format='NHWC') -> output: T",
    "MaxPool3DGradGrad(orig_input: T, orig_output: T, grad: T; ksize: list(int), strides: "
    "list(int), padding: string, data_format='NDHWC') -> output: T",
)
class MaxPoolGradGrad(Pooling):
    def compute(self, x: Array, y: Array, ddx: Array) -> Array:
        picked = kernels.max_pool_grad_grad(self.inward(x), self.inward(ddx), self.pool_window)
        return self.outward(picked)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor | None]:
        x, y, _ = op.inputs
        return [filling.zeros_like(x), None, self.sibling(MaxPoolGrad)(x, y, dy)]


@declare(
    "AvgPool(value: T; ksize: list(int), strides: list(int), padding: string, data_format='NHWC')"
    " -> output: T",
    "AvgPool3D(input: T; ksize: list(int), strides: list(int), padding: string, "
    "data_format='NDHWC') -> output: T",
)
class AvgPool(Pooling):
    def compute(self, x: Array) -> Array:
        return self.outward(kernels.avg_pool(self.inward(x), self.pool_window))

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [self.sibling(AvgPoolGrad)(sources.shape(op.inputs[0]), dy)]


@declare(
    "AvgPoolGrad(orig_input_shape: int32, grad: T; ksize: list(int), strides: list(int), padding:"
    " string, data_format='NHWC') -> output: T",
    "AvgPool3DGrad(orig_input_shape: int32, grad: T; ksize: list(int), strides: list(int), "
    "padding: string, data_format='NDHWC') -> output: T",
)
class AvgPoolGrad(Pooling):
    signature = "IT"

    def shape(self, sizes: Spec, *dy: Spec) -> Sizes:
        merge(self.pooled(known_shape(sizes)), dy[0].sizes)
        return known_shape(sizes)

    def compute(self, sizes: Array, dy: Array) -> Array:
        shape = self.last(tuple(sizes.tolist()))
        return self.outward(kernels.avg_pool_grad(self.inward(dy), self.pool_window, shape))

    def gradient(self, op: Operation, ddx: Tensor) -> list[Tensor | None]:
        return [None, self.sibling(AvgPool)(ddx)]


def _attributes(
    rank: int, ksize: Ints, strides: Ints, padding: str, data_format: str | None
) -> dict[str, Any]:
    data_format = check_format(data_format, rank)
    return sliding_attributes(data_format, check_padding(padding), ksize=ksize, strides=strides)


def max_pool(
    value: TensorLike = None,
    ksize: Ints = None,
    strides: Ints = None,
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
    ksize: Ints = None,
    strides: Ints = None,
    padding: str = "",
    data_format: str | None = "NHWC",
    name: str | None = None,
    input: TensorLike = None,
) -> Tensor:
    """The mean of each window of each image. Padding does not count."""
    op = AvgPool(**_attributes(2, ksize, strides, padding, data_format))
    return op(either(input, value, "input", "value"), name=name)


@declare(
    "MaxPoolV2(input: T, ksize: int32, strides: int32; T=float32, padding: string, "
    "data_format='NHWC') -> output: T"
)
def _max_pool_v2(
    x: Tensor, ksize: Tensor, strides: Tensor, padding: str, data_format: str
) -> Tensor:
    return max_pool(x, ksize, strides, padding, data_format)


def max_pool3d(
    input: TensorLike,
    ksize: Ints,
    strides: Ints,
    padding: str,
    data_format: str | None = "NDHWC",
    name: str | None = None,
) -> Tensor:
    """`max_pool` for volumes."""
    return MaxPool(**_attributes(3, ksize, strides, padding, data_format))(input, name=name)


def avg_pool3d(
    input: TensorLike,
    ksize: Ints,
    strides: Ints,
    padding: str,
    data_format: str | None = "NDHWC",
    name: str | None = None,
) -> Tensor:
    """`avg_pool` for volumes."""
    return AvgPool(**_attributes(3, ksize, strides, padding, data_format))(input, name=name)


def _pooled(
    op: type[Pooling], x: Any, ksize: Ints, strides: Ints, padding: str, data_format: str, name: str
) -> Tensor:
    """Pool along the one, two or three spatial axes of `data_format`."""
    rank = len(data_format) - 2
    if rank > 1:
        return op(**_attributes(rank, ksize, strides, padding, data_format))(x, name=name)
    with name_scope(name, values=[x]) as scope:
        axis = data_format.index("W")
        ksize = (1, *spatial_ints(ksize, data_format, "ksize"))
        strides = (1, *spatial_ints(strides, data_format, "strides"))
        x, planar = reshaping.expand_dims(x, axis), data_format.replace("W", "HW")
        return reshaping.squeeze(_pooled(op, x, ksize, strides, padding, planar, scope), axis)


def _format_of(x: TensorLike, data_format: str | None) -> str:
    rank = convert_to_tensor(x).shape.rank or len(data_format or "")
    if rank not in (3, 4, 5):
        raise ValueError(f"Pooling needs an input of rank 3, 4 or 5, not {rank or 'unknown'}.")
    return check_format(data_format, rank - 2)


def max_pool_v2(
    input: TensorLike,
    ksize: Ints,
    strides: Ints,
    padding: str,
    data_format: str | None = None,
    name: str | None = None,
) -> Tensor:
    """`max_pool` over as many spatial axes as the input has."""
    data_format = _format_of(input, data_format)
    name = name or {3: "MaxPool1d", 4: "MaxPool", 5: "MaxPool3D"}[len(data_format)]
    return _pooled(MaxPool, input, ksize, strides, padding, data_format, name)


def avg_pool_v2(
    input: TensorLike,
    ksize: Ints,
    strides: Ints,
    padding: str,
    data_format: str | None = None,
    name: str | None = None,
) -> Tensor:
    """`avg_pool` over as many spatial axes as the input has."""
    data_format = _format_of(input, data_format)
    name = name or {3: "AvgPool1D", 4: "AvgPool", 5: "AvgPool3D"}[len(data_format)]
    return _pooled(AvgPool, input, ksize, strides, padding, data_format, name)


def max_pool1d(
    input: TensorLike,
    ksize: Ints,
    strides: Ints,
    padding: str,
    data_format: str | None = "NWC",
    name: str | None = None,
) -> Tensor:
    """`max_pool` for sequences."""
    return max_pool_v2(input, ksize, strides, padding, check_format(data_format, 1), name)


def avg_pool1d(
    input: TensorLike,
    ksize: Ints,
    strides: Ints,
    padding: str,
    data_format: str | None = "NWC",
    name: str | None = None,
) -> Tensor:
    """`avg_pool` for sequences."""
    return avg_pool_v2(input, ksize, strides, padding, check_format(data_format, 1), name)


def max_pool2d(
    input: TensorLike,
    ksize: Ints,
    strides: Ints,
    padding: str,
    data_format: str | None = "NHWC",
    name: str | None = None,
) -> Tensor:
    """`max_pool` under its later name."""
    return max_pool(input, ksize, strides, padding, data_format, name or "MaxPool2d")


def pool(
    input: TensorLike,
    window_shape: Sequence[int],
    pooling_type: str,
    padding: str,
    dilation_rate: Ints = None,
    strides: Ints = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Ints = None,
) -> Tensor:
    """ "MAX" or "AVG" pooling along as many spatial axes as the window has, perhaps dilated."""
    if pooling_type not in ("MAX", "AVG"):
        raise ValueError(f"pooling_type must be 'MAX' or 'AVG', not {pooling_type!r}.")
    if len(window_shape) not in (1, 2, 3):
        raise ValueError(f"window_shape must have 1, 2 or 3 sizes, not {window_shape!r}.")
    op = MaxPool if pooling_type == "MAX" else AvgPool
    data_format = check_format(data_format, len(window_shape))
    rate = either(dilations, dilation_rate, "dilations", "dilation_rate")
    rates = spatial_ints(rate, data_format, "dilation_rate")
    with name_scope(name, f"{pooling_type.lower()}_pool", [input]) as scope:
        if max(rates) == 1:
            return _pooled(op, input, window_shape, strides, padding, data_format, scope)
        if check_padding(padding) == "SAME":
            raise ValueError("pooling with SAME padding is not implemented for dilation_rate > 1.")
        if max(spatial_ints(strides, data_format, "strides")) > 1:
            raise ValueError("strides > 1 are not supported together with dilation_rate > 1.")
        # Each phase of the dilation becomes a batch item, which is pooled with a dense window.
        x = sources.of_rank(input, len(data_format), f"an {data_format} input")
        rates = (1, *rates) if data_format[1] == "C" else rates
        sizes = sources.shape(x)[1 : len(rates) + 1]
        paddings, crops = blocks.required_space_to_batch_paddings(sizes, rates)
        phases = blocks.space_to_batch_nd(x, rates, paddings)
        pooled = _pooled(op, phases, window_shape, 1, "VALID", data_format, scope)
        return blocks.batch_to_space_nd(pooled, rates, crops)


@declare(
    "MaxPoolWithArgmax(input: T; ksize: list(int), strides: list(int), Targmax=int64, padding: "
    "string, include_batch_in_index=False) -> output: T, argmax: Targmax"
)
class MaxPoolWithArgmax(Pooling):
    Targmax: DType
    include_batch_in_index: bool
    accepts = "fiu"
    several = True

    def output_dtype(self, *inputs: DType) -> list[DType]:
        return [inputs[0], self.Targmax]

    def shape(self, x: Spec, *_: Spec) -> Any:
        return [self.pooled(x.sizes)] * 2

    def compute(self, x: Array) -> list[Array]:
        counted = x.shape if self.include_batch_in_index else x.shape[1:]
        places = np.broadcast_to(np.arange(np.prod(counted)).reshape(counted), x.shape)
        x, window = self.inward(x), self.pool_window
        return [kernels.max_pool(x, window), kernels.max_pool_grad_grad(x, places, window)]

    def gradient(self, op: Operation, dy: Tensor, _: None) -> list[Tensor]:
        grad = MaxPoolGrad(**_attributes(2, self.ksize, self.strides, self.padding, "NHWC"))
        return [grad(op.inputs[0], op.outputs[0], dy)]


class Maxima(NamedTuple):
    output: Tensor
    argmax: Tensor


def max_pool_with_argmax(
    input: TensorLike,
    ksize: Ints,
    strides: Ints,
    padding: str,
    data_format: str = "NHWC",
    Targmax: DTypeLike | None = None,
    name: str | None = None,
    output_dtype: DTypeLike | None = None,
    include_batch_in_index: bool = False,
) -> Maxima:
    """`max_pool`, and where each maximum is in its flattened image, or in the flattened batch."""
    if data_format != "NHWC":
        raise ValueError(f"max_pool_with_argmax needs data_format NHWC, not {data_format!r}.")
    op = MaxPoolWithArgmax(
        **_attributes(2, ksize, strides, padding, data_format),
        Targmax=as_dtype(either(output_dtype, Targmax, "output_dtype", "Targmax") or "int64"),
        include_batch_in_index=bool(include_batch_in_index),
    )
    return Maxima(*op.build(input, name=name).outputs)
