"""`tf.contrib.training.HParams`."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from typing_extensions import Self

from slimlite._members import lacks
from slimlite.errors import suggest

__all__ = ["HParams"]

_SETTING = re.compile(r"\s*([a-zA-Z][\w.]*)\s*=\s*(?:\[([^\]]*)\]|([^,\[]*))\s*(?:,|$)")
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}


@lacks("from_proto to_proto", "Use parse_json and to_json.")
@lacks("get_model_structure set_model_structure", "Keep the structure beside the HParams.")
class HParams:
    """Hyperparameters, as attributes. Each keeps the type of its first value.

    >>> HParams(rate=0.1, sizes=[8], deep=False).parse("rate=1,sizes=[2,3],deep=true").values()
    {'rate': 1.0, 'sizes': [2, 3], 'deep': True}
    """

    def __init__(self, **kwargs: Any) -> None:
        self._types: dict[str, tuple[type, bool]] = {}
        for name, value in kwargs.items():
            self.add_hparam(name, value)

    def add_hparam(self, name: str, value: Any) -> None:
        """Add a hyperparameter."""
        if getattr(self, name, None) is not None:
            raise ValueError(f"The name {name!r} is taken.")
        several = isinstance(value, list | tuple)
        if several and not value:
            raise ValueError(f"{name} cannot start empty, since its items give it its type.")
        self._types[name] = type(value[0] if several else value), several
        setattr(self, name, value)

    def _type(self, name: str) -> tuple[type, bool]:
        if name not in self._types:
            raise ValueError(f"Unknown hyperparameter {name!r}.{suggest(name, self._types, 1)}")
        return self._types[name]

    def set_hparam(self, name: str, value: Any) -> None:
        """Change a hyperparameter to another value of its type."""
        kind, several = self._type(name)
        if several != isinstance(value, list | tuple):
            raise ValueError(f"{name} takes {'a list' if several else 'one value'}, not {value!r}.")
        items = [_fitted(name, kind, item) for item in (value if several else [value])]
        setattr(self, name, items if several else items[0])

    def del_hparam(self, name: str) -> None:
        """Remove a hyperparameter, if it is there."""
        if self._types.pop(name, None):
            delattr(self, name)

    def parse(self, values: str) -> Self:
        """Change hyperparameters by text such as "rate=0.1,sizes=[2,3]"."""
        found, position = {}, 0
        while values[position:].strip():
            match = _SETTING.match(values, position)
            if not match:
                raise ValueError(f"Expected name=value or name=[values] at {values[position:]!r}.")
            (name, items, item), position = match.groups(), match.end()
            kind, _ = self._type(name)
            if items is None:
                found[name] = _read(name, kind, item.strip())
            else:
                found[name] = [_read(name, kind, each) for each in re.findall(r"[^ ,]+", items)]
        return self.override_from_dict(found)

    def override_from_dict(self, values_dict: Mapping[str, Any]) -> Self:
        """Change several hyperparameters."""
        for name, value in values_dict.items():
            self.set_hparam(name, value)
        return self

    def set_from_map(self, values_map: Mapping[str, Any]) -> Self:
        """The older name of `override_from_dict`."""
        return self.override_from_dict(values_map)

    def parse_json(self, values_json: str) -> Self:
        """Change hyperparameters by a JSON object."""
        return self.override_from_dict(json.loads(values_json))

    def to_json(self, **options: Any) -> str:
        """The hyperparameters as JSON. `options` go to `json.dumps`."""
        return json.dumps(self.values(), **options)

    def values(self) -> dict[str, Any]:
        """The hyperparameters, by name."""
        return {name: getattr(self, name) for name in self._types}

    def get(self, key: str, default: Any = None) -> Any:
        """A hyperparameter, or `default` if there is no such one."""
        return getattr(self, key) if key in self else default

    def __contains__(self, key: str) -> bool:
        return key in self._types

    def __repr__(self) -> str:
        return f"HParams({sorted(self.values().items())})"


def _read(name: str, kind: type, text: str) -> Any:
    try:
        return _TRUTHS[text.lower()] if kind is bool else kind(text)
    except (KeyError, TypeError, ValueError):
        raise ValueError(f"{name} takes a value of type {kind.__name__}, not {text!r}.") from None


def _fitted(name: str, kind: type, value: Any) -> Any:
    if kind is float and type(value) is int:
        return float(value)
    if kind is not type(None) and (
        not isinstance(value, kind) or (kind, type(value)) == (int, bool)
    ):
        raise ValueError(f"{name} takes a value of type {kind.__name__}, not {value!r}.")
    return value
