"""Bringing batches to a loop, whose step function knows nothing of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from slimlite.graph import Graph, nest
from slimlite.runtime import Session
from slimlite.runtime.feeds import read_feeds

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
        broken_off: Set when a run raises, which may leave the variables half updated.
    """

    def __init__(self, graph: Graph, train_op: Any, config: object = None) -> None:
        super().__init__(graph=graph, config=config)
        self._train_op = train_op
        self.batch: Feed = {}
        self.summary_op: Any = None
        self.summary: Any = None
        self.broken_off = False

    def run(
        self,
        fetches: Any,
        feed_dict: Feed | None = None,
        options: object = None,
        run_metadata: object = None,
    ) -> Any:
        feeds = {**self.batch, **read_feeds(self.graph, feed_dict)}
        summarize = self.summary_op is not None and any(
            each in nest.flatten(self._train_op) for each in nest.flatten(fetches)
        )
        try:
            if not summarize:
                return super().run(fetches, feeds, options, run_metadata)
            both, self.summary_op = [fetches, self.summary_op], None
            results, self.summary = super().run(both, feeds, options, run_metadata)
            return results
        except BaseException:
            self.broken_off = True
            raise
