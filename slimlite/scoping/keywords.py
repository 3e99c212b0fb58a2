"""Keywords that a call leaves to an `arg_scope`, and advice for those that a function lacks."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection
from typing import Any

from slimlite.errors import suggest

__all__ = ["REQUIRED", "keyword_advice", "required_signature"]


class _Required:
    def __repr__(self) -> str:
        return "REQUIRED"

    def __reduce__(self) -> str:
        return "REQUIRED"


REQUIRED: Any = _Required()
"""The default of a parameter that either the call or an `arg_scope` must give.

Type checkers cannot see scopes, so they reject a call that leaves out a parameter with no default.
"""

# What Keras and `tf.layers` call an argument: slim's names for it, and how the value differs.
_FROM_KERAS = {
    "activation": ("activation_fn", ""),
    "bias_initializer": ("biases_initializer", ""),
    "bias_regularizer": ("biases_regularizer", ""),
    "beta_initializer": ("param_initializers", ", a dict with the key 'beta'"),
    "beta_regularizer": ("param_regularizers", ", a dict with the key 'beta'"),
    "depthwise_initializer": ("weights_initializer", ""),
    "depthwise_regularizer": ("weights_regularizer", ""),
    "dilation_rate": ("rate", ""),
    "filters": ("num_outputs", ""),
    "gamma_initializer": ("param_initializers", ", a dict with the key 'gamma'"),
    "gamma_regularizer": ("param_regularizers", ", a dict with the key 'gamma'"),
    "interpolation": ("method", ""),
    "kernel_initializer": ("weights_initializer", ""),
    "kernel_regularizer": ("weights_regularizer", ""),
    "momentum": ("decay", ""),
    "name": ("scope", ""),
    "pool_size": ("kernel_size", ""),
    "rate": ("keep_prob", ", which is 1 - rate"),
    "strides": ("stride", ""),
    "training": ("is_training", ""),
    "units": ("num_outputs", ""),
    "use_bias": ("biases_initializer", ", which is None for no biases"),
}


def keyword_advice(keyword: str, accepted: Collection[str]) -> str:
    """A sentence that offers one of the `accepted` keywords for one that is not, or "".

    >>> keyword_advice("filters", ["inputs", "num_outputs"])
    " That is Keras's name; slim's is 'num_outputs'."
    """
    ours, note = _FROM_KERAS.get(keyword, ("", ""))
    if ours in accepted:
        return f" That is Keras's name; slim's is {ours!r}{note}."
    return suggest(keyword, accepted, 1)


def required_signature(function: Callable[..., Any]) -> inspect.Signature:
    """A function's signature as it is at run time, where `REQUIRED` is no default."""
    signature = inspect.signature(function)
    parameters, optional = [], False
    for each in signature.parameters.values():
        # Python allows no positional parameter without a default after one that has one.
        if each.default is REQUIRED and (not optional or each.kind is each.KEYWORD_ONLY):
            each = each.replace(default=each.empty)
        optional = optional or each.default is not each.empty
        parameters.append(each)
    return signature.replace(parameters=parameters)
