"""`slim.evaluation`: running metrics over the batches of a data set, for a checkpoint."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import logging
from collections.abc import Callable, Iterable, Sized
from typing import Any

from slimlite import checkpoint
from slimlite._paths import local_path
from slimlite.errors import NotFoundError
from slimlite.graph import graph_of, nest
from slimlite.runtime import Session
from slimlite.training import summary
from slimlite.training.hooks.base import SessionRunHook
from slimlite.training.hooks.control import FinalOpsHook
from slimlite.training.hooks.writing import last_summaries
from slimlite.training.loops.feeding import Feed, each_feed
from slimlite.training.loops.hooked import CountEvalsHook, listed
from slimlite.training.loops.monitored import Hooks, MonitoredSession
from slimlite.training.loops.preparing import SessionCreator, closed_on_error
from slimlite.training.loops.startup import (
    initialize,
    keep_values,
    local_initializers,
    log,
    refuse_distribution,
)
from slimlite.training.loops.terminal import Progress
from slimlite.training.loops.waiting import checkpoints_iterator, wait_for_new_checkpoint
from slimlite.training.optimizers.train_ops import DEFAULT, or_default
from slimlite.variables import Saver, get_global_step
from slimlite.variables.restoring import Path, VarList

__all__ = ["checkpoints_iterator", "evaluate_once", "evaluation_loop", "wait_for_new_checkpoint"]


def evaluate_once(
    master: str,
    checkpoint_path: Path,
    logdir: Path | None,
    num_evals: int | None = None,
    initial_op: Any = None,
    initial_op_feed_dict: Feed | None = None,
    eval_op: Any = None,
    eval_op_feed_dict: Feed | None = None,
    final_op: Any = None,
    final_op_feed_dict: Feed | None = None,
    summary_op: Any = DEFAULT,
    summary_op_feed_dict: Feed | None = None,
    variables_to_restore: VarList | None = None,
    session_config: object = None,
    hooks: Hooks = None,
    *,
    feeds: Iterable[Feed] | None = None,
    init_fn: Callable[[Session], Any] | None = None,
) -> Any:
    """Restore a checkpoint, run `eval_op` on each batch, and return the value of `final_op`.

    It works in a Session of its own, so the values that `slim.run` sees do not change. It starts
    the queue runners, and the end of the input ends the evaluation early.

    Args:
        master: Must be "".
        checkpoint_path: A checkpoint's prefix, any of its files, or its folder.
        logdir: Where to write `summary_op` at the checkpoint's step, or None.
        num_evals: How many batches at most; by default all of `feeds`, or one without them.
        initial_op: Run once, after restoring and after the metrics are set to zero.
        eval_op: The metrics' updates.
        final_op: The metrics' values: a tensor, or a list or dict of them.
        summary_op: By default all summaries, and None for none. It sees the last batch.
        variables_to_restore: By default, all global variables.
        session_config: The Session's `config`.
        hooks: `SessionRunHook`s, which are called around each run of `eval_op`.
        feeds: A feed dict for each batch, to which `eval_op_feed_dict` is added.
        init_fn: Called with the Session after restoring.

    Each `*_feed_dict` holds the feeds of the op that it is named after.
    """
    refuse_distribution(master=master)
    if logdir is None and or_default(summary_op, lambda: None) is not None:
        raise ValueError("Cannot provide summary_op because logdir=None.")
    if num_evals is not None and num_evals < 1:
        raise ValueError(f"num_evals must be either None or at least 1, not {num_evals}.")
    if num_evals is None and feeds is None:
        num_evals = 1
    batches = itertools.repeat({}) if feeds is None else each_feed(feeds)
    sizes = [num_evals, len(feeds) if isinstance(feeds, Sized) else None]
    total = min((int(size) for size in sizes if size is not None), default=None)
    eval_op, final_op = listed(eval_op), listed(final_op)

    graph = graph_of(nest.flatten([eval_op, final_op]))
    keep_values(graph)
    with graph.as_default():
        start = _Start(
            checkpoint_path,
            variables_to_restore,
            init_fn,
            initial_op,
            initial_op_feed_dict,
            session_config,
        )
        summaries = _Summaries(start, logdir, summary_op, summary_op_feed_dict)
        final, done = FinalOpsHook(final_op, final_op_feed_dict), 0
        all_hooks = [CountEvalsHook(), summaries, *(hooks or ()), final]
        with MonitoredSession(start, all_hooks) as session:
            progress = Progress("Evaluating", "batch", 0, total)
            with contextlib.closing(progress), session._tf_sess().as_default():
                for feed in itertools.islice(batches, total):
                    summaries.batch = {**(eval_op_feed_dict or {}), **feed}
                    session.run([] if eval_op is None else eval_op, summaries.batch)
                    done += 1
                    progress.show(done)
                    if session.should_stop():
                        break
            if feeds is not None and not done:
                raise ValueError(
                    "feeds is empty. A generator can be used only once: make a new one."
                )
    level = logging.INFO if done else logging.WARNING
    log.log(level, "Evaluated %s on %d batches", start.prefix, done)
    return final.final_ops_values


@dataclasses.dataclass
class _Start(SessionCreator):
    """Makes the Session of an evaluation."""

    path: Path
    variables: VarList | None
    init_fn: Callable[[Session], Any] | None
    initial_op: Any
    feeds: Feed | None
    config: object
    prefix: str = ""

    def create_session(self) -> Session:
        with closed_on_error(Session(config=self.config)) as session:
            self.prefix = str(self.path)
            with contextlib.suppress(NotFoundError):  # The Saver raises it, as a ValueError too.
                self.prefix = checkpoint.resolve(self.path)
            Saver(self.variables, allow_empty=True).restore(session, self.prefix)
            initialize(session, None, None, self.init_fn)
            session.run(local_initializers(session.graph))
            initialize(session, self.initial_op, self.feeds, None)
        return session


@dataclasses.dataclass
class _Summaries(SessionRunHook):
    """Writes the summaries at the end, on the last batch and at the checkpoint's step."""

    start: _Start
    logdir: Path | None
    op: Any
    feeds: Feed | None
    batch: Feed = dataclasses.field(default_factory=dict)

    def end(self, session: Session) -> None:
        if self.logdir is None or (op := or_default(self.op, summary.merge_all)) is None:
            return
        values = last_summaries(session, op, {**self.batch, **(self.feeds or {})})
        if local_path(self.logdir):  # As in TF-Slim, "" runs the summaries and writes nothing.
            with summary.FileWriter(self.logdir) as writer:
                for each in values:
                    writer.add_summary(each, _step_of(self.start.prefix))


def _step_of(prefix: str) -> int:
    reader, step = checkpoint.CheckpointReader(prefix), get_global_step()
    name = "global_step" if step is None else step.op.name
    return int(reader.get_tensor(name)) if reader.has_tensor(name) else 0


def evaluation_loop(
    master: str,
    checkpoint_dir: Path,
    logdir: Path | None,
    num_evals: int | None = None,
    initial_op: Any = None,
    initial_op_feed_dict: Feed | None = None,
    init_fn: Callable[[Session], Any] | None = None,
    eval_op: Any = None,
    eval_op_feed_dict: Feed | None = None,
    final_op: Any = None,
    final_op_feed_dict: Feed | None = None,
    summary_op: Any = DEFAULT,
    summary_op_feed_dict: Feed | None = None,
    variables_to_restore: VarList | None = None,
    eval_interval_secs: float = 60,
    max_number_of_evaluations: int | None = None,
    session_config: object = None,
    timeout: float | None = None,
    timeout_fn: Callable[[], bool] | None = None,
    hooks: Hooks = None,
    *,
    feeds: Iterable[Feed] | Callable[[], Iterable[Feed]] | None = None,
) -> Any:
    """`evaluate_once` for each checkpoint from `checkpoints_iterator`. Returns the last result.

    `feeds` is read once for each, so it must be a list, or a function that makes a new generator.
    """
    result, hooks = None, list(hooks or ())
    found = checkpoints_iterator(checkpoint_dir, eval_interval_secs, timeout, timeout_fn)
    for prefix in itertools.islice(found, max_number_of_evaluations):
        result = evaluate_once(
            master,
            prefix,
            logdir,
            num_evals,
            initial_op,
            initial_op_feed_dict,
            eval_op,
            eval_op_feed_dict,
            final_op,
            final_op_feed_dict,
            summary_op,
            summary_op_feed_dict,
            variables_to_restore,
            session_config,
            hooks,
            feeds=feeds() if callable(feeds) else feeds,
            init_fn=init_fn,
        )
    return result
