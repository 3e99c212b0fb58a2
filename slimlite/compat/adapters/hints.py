"""Hints with no effect, and true answers about devices: there is one CPU, and only graph mode."""

from __future__ import annotations

import enum
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

__all__ = [
    "AggregationMethod",
    "VariableAggregation",
    "VariableSynchronization",
    "colocate_with",
    "container",
    "device",
    "disable_control_flow_v2",
    "disable_eager_execution",
    "disable_resource_variables",
    "disable_tensor_equality",
    "disable_v2_behavior",
    "disable_v2_tensorshape",
    "enable_resource_variables",
    "executing_eagerly",
    "gpu_device_name",
    "is_built_with_cuda",
    "is_gpu_available",
    "list_local_devices",
    "list_logical_devices",
    "list_physical_devices",
    "set_log_device_placement",
    "set_memory_growth",
    "set_soft_device_placement",
    "set_visible_devices",
]


class AggregationMethod:
    """Hints with no effect, on how to add up gradients."""

    ADD_N, EXPERIMENTAL_TREE, EXPERIMENTAL_ACCUMULATE_N = range(3)
    DEFAULT = ADD_N


class VariableAggregation(enum.Enum):
    """Hints with no effect, on how to combine the updates of several devices."""

    NONE, SUM, MEAN, ONLY_FIRST_REPLICA = range(4)


class VariableSynchronization(enum.Enum):
    """Hints with no effect, on when to combine the updates of several devices."""

    AUTO, NONE, ON_WRITE, ON_READ = range(4)


class Device(NamedTuple):
    """Something to compute on."""

    name: str
    device_type: str


def device(device_name_or_function: object) -> AbstractContextManager[None]:
    """A hint with no effect: everything runs on the CPU."""
    return nullcontext()


def colocate_with(op: object, ignore_existing: bool = False) -> AbstractContextManager[None]:
    """A hint with no effect: everything runs on the CPU."""
    return nullcontext()


def container(container_name: str) -> AbstractContextManager[None]:
    """A hint with no effect: variables belong to their Session."""
    return nullcontext()


def disable_v2_behavior() -> None:
    """A hint with no effect: slimlite always behaves as TensorFlow 1 does."""


disable_control_flow_v2 = disable_eager_execution = disable_v2_tensorshape = disable_v2_behavior
disable_resource_variables = enable_resource_variables = disable_v2_behavior
disable_tensor_equality = disable_v2_behavior


def set_soft_device_placement(enabled: bool) -> None:
    """A hint with no effect."""


set_log_device_placement = set_soft_device_placement


def set_memory_growth(device: object, enable: bool) -> None:
    """A hint with no effect."""


def set_visible_devices(devices: object, device_type: str | None = None) -> None:
    """A hint with no effect."""


def list_physical_devices(device_type: str | None = None) -> list[Device]:
    """The CPU, if that is the kind asked for."""
    return [Device("/device:CPU:0", "CPU")] if device_type in (None, "CPU") else []


list_logical_devices = list_physical_devices


def list_local_devices(session_config: object = None) -> list[Device]:
    """The CPU."""
    return list_physical_devices()


def is_gpu_available(cuda_only: bool = False, min_cuda_compute_capability: object = None) -> bool:
    """False."""
    return False


def is_built_with_cuda() -> bool:
    """False."""
    return False


def gpu_device_name() -> str:
    """The empty string, which means that there is no GPU."""
    return ""


def executing_eagerly() -> bool:
    """False."""
    return False
