"""What old code calls `tf`. Its names are listed in `slimlite.compat.importer.paths`."""

import typing as _typing

from slimlite.compat.importer.modules import adopt as _adopt

_adopt(__name__, "tensorflow")

if _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> _typing.Any: ...
