"""The profiler's options, which are a dict."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any

from typing_extensions import Self

from slimlite._members import lacks
from slimlite.errors import UnimplementedError

__all__ = ["ProfileOptionBuilder", "completed"]

_UNTIMED = "To time a run, use slimlite.profile."
_USUAL: dict[str, Any] = {
    "max_depth": 10000,
    "min_params": 0,
    "min_float_ops": 0,
    "min_occurrence": 0,
    "order_by": "name",
    "account_type_regexes": [".*"],
    "start_name_regexes": [".*"],
    "trim_name_regexes": [],
    "show_name_regexes": [".*"],
    "hide_name_regexes": [],
    "account_displayed_op_only": False,
    "select": ["params"],
    "step": -1,
    "output": "stdout",
}


def completed(options: Mapping[str, Any]) -> dict[str, Any]:
    """A value for every option. Those that ask for times or memory are refused."""
    chosen = _USUAL | dict(options)
    if path := chosen.pop("dump_to_file", None):
        chosen["output"] = f"file:outfile={path}"
    refused = {
        **{name: bool(value) for name, value in chosen.items() if name not in _USUAL},
        "order_by": chosen["order_by"] not in ("name", "params", "float_ops", "occurrence"),
        "select": not {*chosen["select"]} <= {"params", "float_ops"},
        "output": chosen["output"].partition(":")[0] not in ("stdout", "file", "none"),
    }
    for name in filter(refused.get, refused):
        raise UnimplementedError(
            f"slimlite's profiler counts params and float_ops, so the option {name} cannot be "
            f"{chosen[name]!r}. {_UNTIMED}"
        )
    return chosen


@lacks(
    """time_and_memory with_min_execution_time with_min_memory with_pprof_output with_step
    with_timeline_output""",
    _UNTIMED,
)
class ProfileOptionBuilder:
    """Builds the options of `profile`. Each method but `build` returns the builder."""

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        self._options = copy.deepcopy(dict(_USUAL if options is None else options))

    @staticmethod
    def trainable_variables_parameter() -> dict[str, Any]:
        """The options that count the elements of the trainable variables."""
        builder = ProfileOptionBuilder().account_displayed_op_only(True)
        return builder.with_accounted_types(["_trainable_variables"]).build()

    @staticmethod
    def float_operation() -> dict[str, Any]:
        """The options that count floating-point operations."""
        builder = ProfileOptionBuilder().account_displayed_op_only(True).select(["float_ops"])
        return builder.with_min_float_operations(1).order_by("float_ops").build()

    def build(self) -> dict[str, Any]:
        """The options."""
        return copy.deepcopy(self._options)

    def _with(self, **options: object) -> Self:
        self._options.update(
            {key: copy.copy(value) for key, value in options.items() if value is not None}
        )
        return self

    def account_displayed_op_only(self, is_true: bool) -> Self:
        """Leave what is not shown out of the totals."""
        return self._with(account_displayed_op_only=is_true)

    def order_by(self, attribute: str) -> Self:
        """Sort by "name", "params", "float_ops" or "occurrence"."""
        return self._with(order_by=attribute)

    def select(self, attributes: Sequence[str]) -> Self:
        """Print "params", "float_ops" or both."""
        return self._with(select=attributes)

    def with_accounted_types(self, account_type_regexes: Sequence[str]) -> Self:
        """Count only these op types. Trainable variables are also "_trainable_variables"."""
        return self._with(account_type_regexes=account_type_regexes)

    def with_empty_output(self) -> Self:
        """Print nothing."""
        return self._with(output="none")

    def with_file_output(self, outfile: str) -> Self:
        """Print to a file."""
        return self._with(output=f"file:outfile={outfile}")

    def with_stdout_output(self) -> Self:
        """Print to standard output."""
        return self._with(output="stdout")

    def with_max_depth(self, max_depth: int) -> Self:
        """Show only so many levels."""
        return self._with(max_depth=max_depth)

    def with_min_float_operations(self, min_float_ops: int) -> Self:
        """Show only what has this many operations of its own."""
        return self._with(min_float_ops=min_float_ops)

    def with_min_occurrence(self, min_occurrence: int) -> Self:
        """Show only the op types that occur this often."""
        return self._with(min_occurrence=min_occurrence)

    def with_min_parameters(self, min_params: int) -> Self:
        """Show only what has this many parameters of its own."""
        return self._with(min_params=min_params)

    def with_node_names(
        self,
        start_name_regexes: Sequence[str] | None = None,
        show_name_regexes: Sequence[str] | None = None,
        hide_name_regexes: Sequence[str] | None = None,
        trim_name_regexes: Sequence[str] | None = None,
    ) -> Self:
        """Choose by name where the tree starts, what is shown or hidden, and where it is cut."""
        return self._with(
            start_name_regexes=start_name_regexes,
            show_name_regexes=show_name_regexes,
            hide_name_regexes=hide_name_regexes,
            trim_name_regexes=trim_name_regexes,
        )
