"""Members that TensorFlow's classes have and slimlite's lack, which are refused by name."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from slimlite.errors import UnimplementedError

__all__ = ["KERAS_MEMBERS", "lacks"]

Kind = TypeVar("Kind", bound=type)

KERAS_MEMBERS = """add_metric compute_mask compute_output_signature dynamic from_config get_config
get_input_at get_input_mask_at get_input_shape_at get_losses_for get_output_at get_output_mask_at
get_output_shape_at get_updates_for inbound_nodes input input_mask input_shape input_spec metrics
name_scope outbound_nodes output output_mask output_shape submodules with_name_scope"""
"""What TensorFlow's layer classes inherit from Keras, for use in its models."""


class LackingMemberError(UnimplementedError, AttributeError):
    """It is an AttributeError too, so that `hasattr` is false."""


class _Lacking:
    """A subclass or an instance may still give the name a value of its own."""

    def __init__(self, message: str) -> None:
        self._message = message

    def __get__(self, instance: object, owner: type) -> _Lacking:
        if instance is not None:
            self()
        return self

    def __call__(self, *args: object, **kwargs: object) -> None:
        raise LackingMemberError(self._message)


def lacks(names: str, remedy: str) -> Callable[[Kind], Kind]:
    """A class decorator. Using any of these members raises an error that gives the remedy."""

    def decorate(kind: Kind) -> Kind:
        for name in names.split():
            setattr(kind, name, _Lacking(f"slimlite lacks {kind.__name__}.{name}. {remedy}"))
        return kind

    return decorate
