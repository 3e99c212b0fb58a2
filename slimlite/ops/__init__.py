"""Ops: each one's public function, shape rule, kernel and gradient, side by side.

`nn`, `image`, `math` and `array` gather the public functions as users see them.
"""

from slimlite.ops import operators  # noqa: F401  (fills the hook table)
from slimlite.ops.backprop import gradients
from slimlite.ops.base import constant, constant_value, convert_to_tensor
from slimlite.ops.basic import placeholder, placeholder_with_default
from slimlite.ops.control import cond, group, no_op, smart_cond, with_dependencies
from slimlite.ops.loops import while_loop
from slimlite.ops.random import set_random_seed
from slimlite.ops.state import assign, assign_add, assign_sub

__all__ = [
    "assign",
    "assign_add",
    "assign_sub",
    "cond",
    "constant",
    "constant_value",
    "convert_to_tensor",
    "gradients",
    "group",
    "no_op",
    "placeholder",
    "placeholder_with_default",
    "set_random_seed",
    "smart_cond",
    "while_loop",
    "with_dependencies",
]
