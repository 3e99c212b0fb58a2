"""Seeing inside a model: where arguments came from, tables of layers, statistics and reports.

`import slimlite` needs only `recording`, so everything else here is loaded on first use.
"""

import importlib
from typing import TYPE_CHECKING, Any

from slimlite.inspection import recording as recording

if TYPE_CHECKING:
    from slimlite.inspection import model_analyzer
    from slimlite.inspection.attribution import saliency
    from slimlite.inspection.auditing import audit
    from slimlite.inspection.capturing import capture
    from slimlite.inspection.comparison import compare
    from slimlite.inspection.configuration import show_config
    from slimlite.inspection.description import describe
    from slimlite.inspection.drawing import draw
    from slimlite.inspection.explanation import explain
    from slimlite.inspection.measures import statistics
    from slimlite.inspection.overriding import override
    from slimlite.inspection.page import report
    from slimlite.inspection.timing import profile

__all__ = [
    "audit",
    "capture",
    "compare",
    "describe",
    "draw",
    "explain",
    "model_analyzer",
    "override",
    "profile",
    "report",
    "saliency",
    "show_config",
    "statistics",
]

_MODULES = {
    "audit": "auditing",
    "capture": "capturing",
    "compare": "comparison",
    "describe": "description",
    "draw": "drawing",
    "explain": "explanation",
    "override": "overriding",
    "profile": "timing",
    "report": "page",
    "saliency": "attribution",
    "show_config": "configuration",
    "statistics": "measures",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = importlib.import_module(f"{__name__}.{_MODULES.get(name, name)}")
    return getattr(module, name) if name in _MODULES else module
