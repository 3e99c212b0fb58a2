"""The dense and convolution layers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

from slimlite.compat.adapters.layers.base import Configured, layout, with_keywords
from slimlite.graph import Tensor, TensorShape
from slimlite.layers.arguments import (
    channels,
    count,
    floats,
    images,
    layer_error,
    padding_mode,
    sizes,
    stride_and_rate,
)
from slimlite.layers.transposed import transposed_shape
from slimlite.layers.utils import channel_dimension
from slimlite.ops import array, math, nn
from slimlite.variables.initializers import Zeros

__all__ = [
    "Conv1D",
    "Conv2D",
    "Conv2DTranspose",
    "Conv3D",
    "Conv3DTranspose",
    "Dense",
    "SeparableConv1D",
    "SeparableConv2D",
]

_ZEROS = Zeros()


class _Weighted(Configured):
    """Multiplies by its kernels, adds a bias and activates."""

    activation: Any
    use_bias: bool

    def _add(self, role: str, shape: Any, name: str | None = None) -> Any:
        """A variable, made with the fields `ROLE_initializer` and so on."""
        kinds = "initializer", "regularizer", "constraint"
        return self.add_weight(
            name or role, shape, **{kind: getattr(self, f"{role}_{kind}") for kind in kinds}
        )

    def _add_bias(self, depth: int) -> None:
        self.bias = self._add("bias", [depth]) if self.use_bias else None

    def _finish(self, outputs: Tensor, letters: str = "NHWC") -> Tensor:
        if self.use_bias:
            outputs = nn.bias_add(outputs, self.bias, "NCHW" if letters[1] == "C" else "NHWC")
        activation = self.activation
        if activation in (None, "linear"):
            return outputs
        if isinstance(activation, str) and activation in nn.__all__:
            activation = getattr(nn, activation)
        if not callable(activation):
            raise layer_error(f"activation must be a function or its name, not {activation!r}.")
        result: Tensor = activation(outputs)
        return result


@with_keywords("trainable name")
@dataclass(eq=False, repr=False)
class Dense(_Weighted):
    """Multiplies the last axis by `kernel`, `[in, units]`."""

    units: int
    activation: Any = None
    use_bias: bool = True
    kernel_initializer: Any = None
    bias_initializer: Any = _ZEROS
    kernel_regularizer: Any = None
    bias_regularizer: Any = None
    activity_regularizer: Any = None
    kernel_constraint: Any = None
    bias_constraint: Any = None

    def build(self, input_shape: Any) -> None:
        depth, units = (
            channel_dimension(TensorShape(input_shape), "", 2),
            count(self.units, "units"),
        )
        self.kernel = self._add("kernel", [depth, units])
        self._add_bias(units)
        self.built = True

    def call(self, inputs: Tensor) -> Tensor:
        if len(floats(inputs).shape) == 2:
            return self._finish(math.matmul(inputs, self.kernel))
        return self._finish(math.tensordot(inputs, self.kernel, [[len(inputs.shape) - 1], [0]]))


@dataclass(eq=False, repr=False)
class _Sliding(_Weighted):
    rank: ClassVar[int]

    filters: int
    kernel_size: Any
    strides: Any = 1
    padding: str = "valid"
    data_format: str = "channels_last"

    def _converted(self, inputs: Any) -> Tensor:
        x = floats(images(inputs, self._letters))
        channels(x, self._letters)
        return x

    @property
    def _letters(self) -> str:
        return layout(self.data_format, self.rank)

    def build(self, input_shape: Any) -> None:
        filters = count(self.filters, "filters")
        depth = channel_dimension(TensorShape(input_shape), self._letters)
        self._add_kernels(sizes(self.kernel_size, self.rank, "kernel_size"), depth, filters)
        self._add_bias(filters)
        self.built = True

    def _add_kernels(self, size: tuple[int, ...], depth: int, filters: int) -> None:
        self.kernel = self._add("kernel", (*size, depth, filters))


@with_keywords("trainable name")
@dataclass(eq=False, repr=False)
class _Conv(_Sliding):
    dilation_rate: Any = 1
    activation: Any = None
    use_bias: bool = True
    kernel_initializer: Any = None
    bias_initializer: Any = _ZEROS
    kernel_regularizer: Any = None
    bias_regularizer: Any = None
    activity_regularizer: Any = None
    kernel_constraint: Any = None
    bias_constraint: Any = None

    def call(self, inputs: Tensor) -> Tensor:
        strides, rate = stride_and_rate(self.strides, self.dilation_rate, self.rank)
        letters, padding = self._letters, self.padding
        if self.rank == 1 and padding == "causal":
            reach = rate[0] * (self.kernel.shape.as_list()[0] - 1)
            inputs = array.pad(inputs, [[reach * (axis == "W"), 0] for axis in letters])
            padding = "valid"
        convolve: Any = (nn.conv1d, nn.conv2d, nn.conv3d)[self.rank - 1]
        outputs = convolve(
            inputs, self.kernel, strides, padding_mode(padding), data_format=letters, dilations=rate
        )
        return self._finish(outputs, letters)


@with_keywords("trainable name")
@dataclass(eq=False, repr=False)
class _ConvTranspose(_Sliding):
    activation: Any = None
    use_bias: bool = True
    kernel_initializer: Any = None
    bias_initializer: Any = _ZEROS
    kernel_regularizer: Any = None
    bias_regularizer: Any = None
    activity_regularizer: Any = None
    kernel_constraint: Any = None
    bias_constraint: Any = None

    def _add_kernels(self, size: tuple[int, ...], depth: int, filters: int) -> None:
        self.kernel = self._add("kernel", (*size, filters, depth))

    def call(self, inputs: Tensor) -> Tensor:
        *size, filters, _ = self.kernel.shape.as_list()
        strides, padding = sizes(self.strides, self.rank, "strides"), padding_mode(self.padding)
        shape = transposed_shape(inputs, filters, (size, strides, padding), self._letters)
        spread = nn.conv2d_transpose if self.rank == 2 else nn.conv3d_transpose
        outputs = spread(inputs, self.kernel, shape, strides, padding, self._letters)
        return self._finish(outputs, self._letters)


@with_keywords("trainable name")
@dataclass(eq=False, repr=False)
class _SeparableConv(_Sliding):
    dilation_rate: Any = 1
    depth_multiplier: int = 1
    activation: Any = None
    use_bias: bool = True
    depthwise_initializer: Any = None
    pointwise_initializer: Any = None
    bias_initializer: Any = _ZEROS
    depthwise_regularizer: Any = None
    pointwise_regularizer: Any = None
    bias_regularizer: Any = None
    activity_regularizer: Any = None
    depthwise_constraint: Any = None
    pointwise_constraint: Any = None
    bias_constraint: Any = None

    def _add_kernels(self, size: tuple[int, ...], depth: int, filters: int) -> None:
        times = count(self.depth_multiplier, "depth_multiplier")
        self.depthwise_kernel = self._add("depthwise", (*size, depth, times), "depthwise_kernel")
        shape = *[1] * self.rank, depth * times, filters
        self.pointwise_kernel = self._add("pointwise", shape, "pointwise_kernel")

    def call(self, inputs: Tensor) -> Tensor:
        strides, rate = stride_and_rate(self.strides, self.dilation_rate, self.rank)
        depthwise, pointwise = self.depthwise_kernel, self.pointwise_kernel
        padding, letters = padding_mode(self.padding), layout(self.data_format, 2)
        if self.rank == 1:  # As images of one row.
            inputs = array.expand_dims(inputs, letters.index("H"))
            depthwise, pointwise = array.expand_dims(depthwise, 0), array.expand_dims(pointwise, 0)
            strides, rate = (1, *strides), (1, *rate)
        y = nn.separable_conv2d(inputs, depthwise, pointwise, strides, padding, rate, None, letters)
        y = self._finish(y, letters)
        return array.squeeze(y, letters.index("H")) if self.rank == 1 else y


class Conv1D(_Conv):
    """Convolves sequences with `kernel`."""

    rank = 1


class Conv2D(_Conv):
    """Convolves images with `kernel`."""

    rank = 2


class Conv3D(_Conv):
    """Convolves volumes with `kernel`."""

    rank = 3


class Conv2DTranspose(_ConvTranspose):
    """Upsamples images with the transpose of a convolution."""

    rank = 2


class Conv3DTranspose(_ConvTranspose):
    """Upsamples volumes with the transpose of a convolution."""

    rank = 3


class SeparableConv1D(_SeparableConv):
    """Filters each channel of sequences on its own, then mixes the channels."""

    rank = 1


class SeparableConv2D(_SeparableConv):
    """Filters each channel of images on its own, then mixes the channels."""

    rank = 2
