"""The tables in which Inception nets are written, and what builds them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from slimlite.graph import GraphKeys, Tensor, TensorLike
from slimlite.layers import avg_pool2d, batch_norm, conv2d, fully_connected, max_pool2d
from slimlite.nets.parts import EndPoints, Output, check_endpoint
from slimlite.ops import array, convert_to_tensor, nn
from slimlite.scoping import ArgScope, arg_scope
from slimlite.variables import variable_scope
from slimlite.variables.initializers import TruncatedNormal, variance_scaling_initializer
from slimlite.variables.regularizers import l2_regularizer

__all__ = ["Fork", "Mixed", "Stage", "Step", "build", "inception_scope"]

Depth = Callable[[int], int]


class Step(NamedTuple):
    """One layer. Its name gives its kind and, unless `kernel` does, its size: `Conv2d_0b_1x7`."""

    name: str
    depth: int = 0
    stride: int = 1
    padding: str = "SAME"
    stddev: float | None = None
    kernel: int | None = None

    @property
    def window(self) -> int | list[int]:
        """The kernel's size."""
        return self.kernel or [int(size) for size in self.name.rpartition("_")[2].split("x")]

    def apply(self, net: Tensor, depth: Depth) -> Tensor:
        """Add the layer. `depth` thins its number of channels."""
        if "Pool" in self.name:
            pool = max_pool2d if self.name.startswith("Max") else avg_pool2d
            return pool(net, self.window, self.stride, self.padding, scope=self.name)
        options: dict[str, Any] = {"scope": self.name}
        if self.stddev:
            options["weights_initializer"] = TruncatedNormal(0.0, self.stddev)
        return conv2d(net, depth(self.depth), self.window, self.stride, self.padding, **options)


class Fork(NamedTuple):
    """Two layers that read one input, joined along the channels."""

    left: Step
    right: Step

    def apply(self, net: Tensor, depth: Depth) -> Tensor:
        """Add both layers."""
        return array.concat([step.apply(net, depth) for step in self], 3)


class Mixed(NamedTuple):
    """An Inception module: chains of layers that read one input, joined along the channels."""

    name: str
    branches: Sequence[Sequence[Step | Fork]]

    def apply(self, net: Tensor, depth: Depth) -> Tensor:
        """Add the module."""
        with variable_scope(self.name):
            ends = []
            for number, steps in enumerate(self.branches):
                with variable_scope(f"Branch_{number}"):
                    end = net
                    for step in steps:
                        end = step.apply(end, depth)
                    ends.append(end)
            return array.concat(ends, 3)


Stage = Step | Mixed


def build(inputs: TensorLike, stages: Sequence[Stage], final_endpoint: str, depth: Depth) -> Output:
    """Apply stages in turn, up to the one named `final_endpoint`. Each is an end point."""
    check_endpoint(final_endpoint, [stage.name for stage in stages])
    net = convert_to_tensor(inputs)
    end_points: EndPoints = {}
    for stage in stages:
        net = end_points[stage.name] = stage.apply(net, depth)
        if stage.name == final_endpoint:
            break
    return net, end_points


def inception_scope(
    weight_decay: float, moving_collection: str, use_batch_norm: bool = True, **settings: Any
) -> ArgScope:
    """The defaults that Inception nets were trained with. `settings` go to `batch_norm`."""
    normalization = {
        "decay": 0.9997,
        "epsilon": 0.001,
        "updates_collections": GraphKeys.UPDATE_OPS,
        "variables_collections": {
            "beta": None,
            "gamma": None,
            "moving_mean": [moving_collection],
            "moving_variance": [moving_collection],
        },
    }
    with (
        arg_scope([conv2d, fully_connected], weights_regularizer=l2_regularizer(weight_decay)),
        arg_scope(
            [conv2d],
            weights_initializer=variance_scaling_initializer(),
            activation_fn=nn.relu,
            normalizer_fn=batch_norm if use_batch_norm else None,
            normalizer_params=normalization | settings if use_batch_norm else {},
        ) as scope,
    ):
        return scope
