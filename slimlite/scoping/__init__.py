"""Argument scopes in plain Python, and the record of who supplied each argument of a call."""

from slimlite.scoping.calls import Brief, Call, Setting, current_call, on_named, on_return
from slimlite.scoping.keywords import REQUIRED
from slimlite.scoping.scopes import (
    ArgScope,
    add_arg_scope,
    arg_scope,
    arg_scope_func_key,
    arg_scoped_arguments,
    current_arg_scope,
    has_arg_scope,
)
from slimlite.scoping.sites import Site, user_site, warn
from slimlite.scoping.stacks import Stack

__all__ = [
    "REQUIRED",
    "ArgScope",
    "Brief",
    "Call",
    "Setting",
    "Site",
    "Stack",
    "add_arg_scope",
    "arg_scope",
    "arg_scope_func_key",
    "arg_scoped_arguments",
    "current_arg_scope",
    "current_call",
    "has_arg_scope",
    "on_named",
    "on_return",
    "user_site",
    "warn",
]
