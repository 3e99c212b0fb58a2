"""Timelines of a training step, in the format of Chrome's trace viewer and Perfetto."""

from __future__ import annotations

import contextlib
import json
import os
import time
from collections.abc import Iterator

from slimlite._paths import local_path
from slimlite.runtime.execution.plan import step_observer
from slimlite.runtime.execution.steps import Step
from slimlite.runtime.nodes import Values

__all__ = ["traced"]


@contextlib.contextmanager
def traced(folder: str, number: int, kind: str = "tf_trace") -> Iterator[None]:
    """Write when each kernel ran during a `with` block, as the timeline of the step `number`."""
    path = os.path.join(local_path(folder), f"{kind}-{number}.json")
    spans, origin = [], time.perf_counter()

    def record(step: Step, values: Values, seconds: float) -> None:
        began = time.perf_counter() - seconds - origin
        span = {"name": step.node.type, "ph": "X", "pid": 0, "tid": 0}
        details = {"ops": [node.name for node in step.parts]}
        spans.append({**span, "ts": began * 1e6, "dur": seconds * 1e6, "args": details})

    token = step_observer.set(record)
    try:
        yield
    finally:
        step_observer.reset(token)
    with open(path, "w", encoding="utf-8") as file:
        json.dump({"traceEvents": spans}, file)
