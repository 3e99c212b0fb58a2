"""Choosing the build of a model function that runs each input shape, and keeping a few."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from slimlite.model.tracing import Signature, Trace, loosened

__all__ = ["Builds"]

_MOST_SIGNATURES = 1024
_MOST_BUILDS, _FEWEST_BUILDS = 16, 3
_BUILDS_BYTES = 256 << 20  # Each build that has run holds its own packed copy of the weights.


class Builds:
    """The recent traces of one function. See `Model` for `rebuild`."""

    def __init__(self, fn: Callable[..., Any], rebuild: bool) -> None:
        self._fn, self._rebuild = fn, rebuild
        self._chosen: OrderedDict[Signature, Signature] = OrderedDict()
        self._traces: OrderedDict[Signature, Trace] = OrderedDict()
        self._unbuildable: OrderedDict[Signature, None] = OrderedDict()

    def __contains__(self, trace: Trace) -> bool:
        return trace in self._traces.values()

    def exact(self, signature: Signature) -> Trace:
        """A trace with exactly these sizes."""
        try:
            return self._traces.get(signature) or Trace(self._fn, signature)
        except TypeError as error:
            whole = [str(dtype) for dtype, _ in signature if dtype.kind in "iu"]
            if not whole or whole[0] not in str(error) or "astype" in str(error):
                raise
            raise TypeError(
                f"{error}\nThe model was given a {whole[0]} array, which it leaves alone because "
                'only you know the scale that it needs. Try pixels.astype("float32") / 255.'
            ) from error

    def general(
        self,
        signature: Signature,
        weight_bytes: Callable[[], int],
        loosest: Callable[[Signature], Signature] | None = None,
    ) -> Trace:
        """The most general trace that is right for these shapes, so that sizes share its plans.

        `loosest` gives its signature for a function that is known to be the same at every size.
        """
        if loosest is not None:
            widest = loosest(signature)
            _remember(self._traces, widest, self.exact(widest), _FEWEST_BUILDS)
            return self._traces[widest]
        chosen = self._chosen.get(signature)
        if chosen is None and not self._rebuild:
            chosen = next((each for each in loosened(signature) if each in self._traces), None)
        trace = None if chosen is None else self._traces.get(chosen)
        if chosen is None or trace is None:
            chosen, trace = signature, self.exact(signature)
            for looser in loosened(signature):
                candidate = self._attempt(looser)
                if candidate and candidate.stands_for(trace):
                    chosen, trace = looser, candidate
                    break
            room = max(_BUILDS_BYTES // (weight_bytes() or 1), _FEWEST_BUILDS)
            _remember(self._traces, chosen, trace, min(room, _MOST_BUILDS))
        self._traces.move_to_end(chosen)
        _remember(self._chosen, signature, chosen, _MOST_SIGNATURES)
        return trace

    def _attempt(self, signature: Signature) -> Trace | None:
        if signature in self._unbuildable:
            return None
        try:
            return self._traces.get(signature) or Trace(self._fn, signature)
        except Exception:  # The function needs a static size, and may say so in any way.
            _remember(self._unbuildable, signature, None, _MOST_SIGNATURES)
            return None


def _remember(cache: OrderedDict[Any, Any], key: Any, value: Any, most: int) -> None:
    cache[key] = value
    cache.move_to_end(key)
    while len(cache) > most:
        cache.popitem(last=False)
