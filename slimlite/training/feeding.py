"""Bringing batches to a loop, whose step function knows nothing of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from slimlite.graph import Graph, nest
from slimlite.runtime import Session

__all__ = ["Feed", "FeedingSession", "each_feed"]

Feed = Mapping[Any, Any]


def each_feed(feeds: Iterable[Feed]) -> Iterator[Feed]:
    """The feed dicts, with a clear error for anything else."""
    if isinstance(feeds, Mapping) or not isinstance(feeds, Iterable):
        raise TypeError(
            f"feeds must be a list or a generator of feed dicts, not a {type(feeds).__name__}. To "
            "use one dict in every step, pass itertools.repeat(feed_dict)."
        )
    return map(_checked, feeds)


def _checked(feed: Feed) -> Feed:
    if not isinstance(feed, Mapping):
        raise TypeError(
            "Each item of feeds must be a dict such as {images: batch, labels: classes}, not a "
            f"{type(feed).__name__}."
        )
    return feed


class FeedingSession(Session):
    """Adds the current batch to every run, and computes a summary along with the training step.

    Attributes:
        batch: The feeds to add. Those given to `run` win.
        summary_op: What to compute in the next run that fetches `train_op`, if anything.
        summary: Its value after that run.
    """

    def __init__(self, graph: Graph, train_op: Any) -> None:
        super().__init__(graph=graph)
        self._train_op = train_op
        self.batch: Feed = {}
        self.summary_op: Any = None
        self.summary: Any = None

    def run(
        self,
        fetches: Any,
        feed_dict: Feed | None = None,
        options: object = None,
        run_metadata: object = None,
    ) -> Any:
        feeds = feed_dict or self.batch
        if feed_dict and self.batch:
            pairs = (*self.batch.items(), *feed_dict.items())
            feeds = {
                self.graph.as_graph_element(k) if isinstance(k, str) else k: v for k, v in pairs
            }
        if self.summary_op is None or set(nest.flatten(fetches)).isdisjoint(
            nest.flatten(self._train_op)
        ):
            return super().run(fetches, feeds, options, run_metadata)
        both, self.summary_op = [fetches, self.summary_op], None
        results, self.summary = super().run(both, feeds, options, run_metadata)
        return results
