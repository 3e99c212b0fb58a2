"""Ops: each one's public function, shape rule, kernel and gradient, side by side.

`nn`, `image`, `math`, `array` and `linalg` gather the public functions as users see them. Control
flow, state and checks are here.
"""

from typing import TYPE_CHECKING

from slimlite._moved import old_attributes
from slimlite.ops.arrays.slices import IndexedSlices
from slimlite.ops.base import constant, constant_value, convert_to_tensor
from slimlite.ops.core import operators  # noqa: F401  (fills the hook table)
from slimlite.ops.core.gradients import gradients, hessians
from slimlite.ops.core.sources import placeholder, placeholder_with_default
from slimlite.ops.flow.branching import case, cond, smart_cond, switch_case
from slimlite.ops.flow.callbacks import (
    Print,
    custom_gradient,
    grad_pass_through,
    numpy_function,
    print_,
    py_func,
)
from slimlite.ops.flow.checks import (
    Assert,
    assert_equal,
    assert_greater,
    assert_greater_equal,
    assert_integer,
    assert_less,
    assert_less_equal,
    assert_near,
    assert_negative,
    assert_non_negative,
    assert_non_positive,
    assert_none_equal,
    assert_positive,
    assert_rank,
    assert_rank_at_least,
    assert_rank_in,
    assert_scalar,
    assert_type,
    check_numerics,
    verify_tensor_all_finite,
)
from slimlite.ops.flow.dependencies import group, no_op, tuple_, with_dependencies
from slimlite.ops.flow.map_scan import foldl, foldr, map_fn, scan
from slimlite.ops.flow.tensor_arrays import TensorArray
from slimlite.ops.flow.while_loop import while_loop
from slimlite.ops.stateful.random import set_random_seed
from slimlite.ops.stateful.scatter import (
    scatter_add,
    scatter_div,
    scatter_max,
    scatter_min,
    scatter_mul,
    scatter_nd_add,
    scatter_nd_sub,
    scatter_nd_update,
    scatter_sub,
    scatter_update,
)
from slimlite.ops.stateful.variables import (
    assign,
    assign_add,
    assign_sub,
    count_up_to,
    is_variable_initialized,
)

__all__ = [
    "Assert",
    "IndexedSlices",
    "Print",
    "TensorArray",
    "assert_equal",
    "assert_greater",
    "assert_greater_equal",
    "assert_integer",
    "assert_less",
    "assert_less_equal",
    "assert_near",
    "assert_negative",
    "assert_non_negative",
    "assert_non_positive",
    "assert_none_equal",
    "assert_positive",
    "assert_rank",
    "assert_rank_at_least",
    "assert_rank_in",
    "assert_scalar",
    "assert_type",
    "assign",
    "assign_add",
    "assign_sub",
    "case",
    "check_numerics",
    "cond",
    "constant",
    "constant_value",
    "convert_to_tensor",
    "count_up_to",
    "custom_gradient",
    "foldl",
    "foldr",
    "grad_pass_through",
    "gradients",
    "group",
    "hessians",
    "is_variable_initialized",
    "map_fn",
    "no_op",
    "numpy_function",
    "placeholder",
    "placeholder_with_default",
    "print",
    "py_func",
    "scan",
    "scatter_add",
    "scatter_div",
    "scatter_max",
    "scatter_min",
    "scatter_mul",
    "scatter_nd_add",
    "scatter_nd_sub",
    "scatter_nd_update",
    "scatter_sub",
    "scatter_update",
    "set_random_seed",
    "smart_cond",
    "switch_case",
    "tuple",
    "verify_tensor_all_finite",
    "while_loop",
    "with_dependencies",
]

print = print_
tuple = tuple_

if not TYPE_CHECKING:
    __getattr__ = old_attributes(__name__)
