"""`slim.evaluation`: running metrics over the batches of a data set, for a checkpoint."""

from __future__ import annotations

import contextlib
import itertools
import time
from collections.abc import Callable, Iterable, Iterator, Sized, ValuesView
from typing import Any

from slimlite import checkpoint
from slimlite._paths import local_path
from slimlite.errors import OutOfRangeError, UnimplementedError
from slimlite.graph import graph_of, nest
from slimlite.runtime import Session
from slimlite.training import summary
from slimlite.training.loops.feeding import Feed, each_feed
from slimlite.training.loops.startup import keep_values, log, refuse_distribution
from slimlite.training.loops.terminal import Progress
from slimlite.training.optimizers.train_ops import DEFAULT, or_default
from slimlite.variables import Saver, get_global_step, global_variables, local_variables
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
    hooks: None = None,
    *,
    feeds: Iterable[Feed] | None = None,
    init_fn: Callable[[Session], Any] | None = None,
) -> Any:
    """Restore a checkpoint, run `eval_op` on each batch, and return the value of `final_op`.

    It works in a Session of its own, so the values that `slim.run` sees do not change.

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
        session_config: A hint with no effect.
        hooks: Must be None.
        feeds: A feed dict for each batch, to which `eval_op_feed_dict` is added.
        init_fn: Called with the Session after restoring.

    Each `*_feed_dict` holds the feeds of the op that it is named after.
    """
    refuse_distribution(master=master)
    if hooks:
        raise UnimplementedError("slimlite has no session hooks, so hooks must be None.")
    if logdir is None and or_default(summary_op, lambda: None) is not None:
        raise ValueError("Cannot provide summary_op because logdir=None.")
    if num_evals is not None and num_evals < 1:
        raise ValueError(f"num_evals must be either None or at least 1, not {num_evals}.")
    if num_evals is None and feeds is None:
        num_evals = 1
    batches = itertools.repeat({}) if feeds is None else each_feed(feeds)
    sizes = [num_evals, len(feeds) if isinstance(feeds, Sized) else None]
    total = min((int(size) for size in sizes if size is not None), default=None)
    eval_op, final_op = (_listed(each) for each in (eval_op, final_op))

    graph = graph_of(nest.flatten([eval_op, final_op]))
    keep_values(graph)
    with Session(graph=graph) as session:
        prefix = checkpoint.resolve(checkpoint_path)
        restored = global_variables() if variables_to_restore is None else variables_to_restore
        Saver(restored, allow_empty=True).restore(session, prefix)
        if init_fn is not None:
            with session.as_default():
                init_fn(session)
        session.run([variable.initializer for variable in local_variables()])
        if initial_op is not None:
            session.run(initial_op, initial_op_feed_dict)

        done, batch = 0, {}
        progress = Progress("Evaluating", "batch", 0, total)
        with contextlib.closing(progress), contextlib.suppress(OutOfRangeError):
            for feed in itertools.islice(batches, total):
                batch = {**(eval_op_feed_dict or {}), **feed}
                session.run([] if eval_op is None else eval_op, batch)
                done += 1
                progress.show(done)
        if feeds is not None and not done:
            raise ValueError("feeds is empty. A generator can be used only once: make a new one.")
        log.info("Evaluated %s on %d batches", prefix, done)

        result = None if final_op is None else session.run(final_op, final_op_feed_dict)
        summary_op = or_default(summary_op, summary.merge_all)
        if logdir is not None and summary_op is not None:
            value = session.run(summary_op, {**batch, **(summary_op_feed_dict or {})})
            if local_path(logdir):  # As in TF-Slim, "" runs the summaries and writes nothing.
                with summary.FileWriter(logdir) as writer:
                    for each in nest.flatten(value):
                        writer.add_summary(each, _step_of(prefix))
        return result


def _listed(ops: Any) -> Any:
    """`names_to_updates.values()` as a list, and anything else as it is."""
    return list(ops) if isinstance(ops, ValuesView) else ops


def _step_of(prefix: str) -> int:
    reader, step = checkpoint.CheckpointReader(prefix), get_global_step()
    name = "global_step" if step is None else step.op.name
    return int(reader.get_tensor(name)) if reader.has_tensor(name) else 0


def wait_for_new_checkpoint(
    checkpoint_dir: Path,
    last_checkpoint: str | None = None,
    seconds_to_sleep: float = 1,
    timeout: float | None = None,
) -> str | None:
    """The newest checkpoint once it is not `last_checkpoint`, or None after `timeout` seconds."""
    began = time.monotonic()
    while True:
        latest = checkpoint.latest_checkpoint(checkpoint_dir)
        if latest is not None and latest != last_checkpoint:
            return latest
        if timeout is not None and time.monotonic() + seconds_to_sleep > began + timeout:
            return None
        time.sleep(seconds_to_sleep)


def checkpoints_iterator(
    checkpoint_dir: Path,
    min_interval_secs: float = 0,
    timeout: float | None = None,
    timeout_fn: Callable[[], bool] | None = None,
) -> Iterator[str]:
    """Each newest checkpoint, until none comes in `timeout` seconds and `timeout_fn` agrees."""
    last = None
    while True:
        latest = wait_for_new_checkpoint(checkpoint_dir, last, timeout=timeout)
        if latest is not None:
            last, began = latest, time.monotonic()
            yield latest
            time.sleep(max(0, began + min_interval_secs - time.monotonic()))
        elif timeout_fn is None or timeout_fn():
            return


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
    hooks: None = None,
    *,
    feeds: Iterable[Feed] | Callable[[], Iterable[Feed]] | None = None,
) -> Any:
    """`evaluate_once` for each checkpoint from `checkpoints_iterator`. Returns the last result.

    `feeds` is read once for each, so it must be a list, or a function that makes a new generator.
    """
    result = None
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
            hooks=hooks,
            feeds=feeds() if callable(feeds) else feeds,
            init_fn=init_fn,
        )
    return result
