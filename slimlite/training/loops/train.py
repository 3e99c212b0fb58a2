"""The training loop."""

from __future__ import annotations

import contextlib
import itertools
import logging
import os
import time
from collections.abc import Callable, Iterable, Mapping, Sized
from typing import Any

from slimlite._paths import local_path
from slimlite.data.queueing.runners import running
from slimlite.graph import Graph, Operation, ancestors, graph_of, name_scope, nest
from slimlite.ops import array, math
from slimlite.ops.stateful.variables import Updating
from slimlite.runtime import Session
from slimlite.training import summary
from slimlite.training.loops.feeding import Feed, FeedingSession, each_feed
from slimlite.training.loops.startup import (
    Checkpoints,
    Timer,
    keep_values,
    log,
    refuse_distribution,
    start,
    write_graph_text,
)
from slimlite.training.loops.steps import Board, Loop, shown
from slimlite.training.loops.terminal import above_bars
from slimlite.training.loops.timeline import traced
from slimlite.training.optimizers.train_ops import DEFAULT, or_default
from slimlite.variables import Saver, Variable, get_or_create_global_step

__all__ = ["train", "train_step"]

StepFn = Callable[[Session, Any, Any, Any], tuple[Any, bool]]


def train_step(
    sess: Session, train_op: Any, global_step: Any, train_step_kwargs: Mapping[str, Any]
) -> tuple[Any, bool]:
    """Take one step, and return the loss and whether to stop.

    `train_step_kwargs` may hold the bool tensors "should_log" and "should_stop", and
    "should_trace" with the "logdir" to write a timeline to.
    """
    should = {key: train_step_kwargs.get(f"should_{key}") for key in ("log", "stop", "trace")}
    if should["trace"] is not None and not train_step_kwargs.get("logdir"):
        raise ValueError("logdir must be present in train_step_kwargs when should_trace is.")
    with contextlib.ExitStack() as stack:
        if should["trace"] is not None and sess.run(should["trace"]):
            stack.enter_context(traced(train_step_kwargs["logdir"], sess.run(global_step)))
        began = time.perf_counter()
        loss, step = sess.run([train_op, global_step])
        seconds = time.perf_counter() - began
    if should["log"] is not None and log.isEnabledFor(logging.INFO) and sess.run(should["log"]):
        with above_bars():
            log.info("global step %d: %s (%.3f sec/step)", step, shown(loss), seconds)
    return loss, should["stop"] is not None and bool(sess.run(should["stop"]))


def train(
    train_op: Any,
    logdir: str | os.PathLike[str] | None,
    train_step_fn: StepFn = train_step,
    train_step_kwargs: Any = DEFAULT,
    log_every_n_steps: int = 1,
    graph: Graph | None = None,
    master: str = "",
    is_chief: bool = True,
    global_step: Any = None,
    number_of_steps: int | None = None,
    init_op: Any = DEFAULT,
    init_feed_dict: Feed | None = None,
    local_init_op: Any = DEFAULT,
    init_fn: Callable[[Session], Any] | None = None,
    ready_op: Any = DEFAULT,
    summary_op: Any = DEFAULT,
    save_summaries_secs: float = 600,
    summary_writer: Any = DEFAULT,
    startup_delay_steps: int = 0,
    saver: Saver | None = None,
    save_interval_secs: float = 600,
    sync_optimizer: None = None,
    session_config: object = None,
    session_wrapper: Callable[[Session], Any] | None = None,
    trace_every_n_steps: int | None = None,
    ignore_live_threads: bool = False,
    *,
    feeds: Iterable[Feed] | Callable[[int], Iterable[Feed]] | None = None,
) -> Any:
    """Run `train_op` over and over, resuming from `logdir` and saving to it.

    It starts the queue runners, and stops and saves when the input ends. Ctrl-C finishes the step,
    saves and raises KeyboardInterrupt; a second one does not wait. An error in the input or in a
    step saves the steps before it. Afterwards, `slim.run` and `slim.save` use the trained weights.

    Args:
        train_op: What `create_train_op` returned.
        logdir: The folder for checkpoints and summaries, or None to write nothing.
        train_step_fn: Stands in for `train_step`. Its Session adds the step's feeds to every run.
        train_step_kwargs: Its last argument, to which "summary_writer" is added.
        log_every_n_steps: How often to log the loss, at INFO level, to the logger "slimlite".
        graph: By default, that of `train_op`.
        global_step: The variable that counts steps; by default, the global step.
        number_of_steps: The global step at which to stop, if the feeds have not run out by then.
        init_op: Gives variables their first values, unless resuming. By default those that
            have one for `slim.run`, as after `slim.restore`, keep it. But in a new `logdir`, what
            a run in another one changed is set back.
        init_feed_dict: The feeds of `init_op`.
        local_init_op: Initializes the local variables and tables, also when resuming.
        init_fn: Called with the Session after `init_op`, as `assign_from_checkpoint_fn` needs.
            That Session is the default one meanwhile, so `slim.restore` works here too.
        ready_op: Gives the names of the variables that still have no value; None skips the check.
        summary_op: What to write for TensorBoard; by default all summaries, and None for none.
        save_summaries_secs: How often, besides at the first step and at `number_of_steps`.
        summary_writer: By default, a `FileWriter` on `logdir`.
        saver: By default, one for all global variables, which keeps five checkpoints.
        save_interval_secs: How often to save, besides at the end.
        session_config: The Session's `config`.
        session_wrapper: Makes what `train_step_fn` is given in place of the Session.
        trace_every_n_steps: How often to write a step's timeline, as `tf_trace-STEP.json`.
        ignore_live_threads: Raise nothing if a queue runner has not ended two minutes after it.
        feeds: A feed dict for each step, read from its start even when resuming. Or a function
            that is given the global step and returns the feeds from there on.

    `master`, `is_chief` and `sync_optimizer` must keep their defaults. `startup_delay_steps` is a
    hint with no effect, since the chief never waits.

    Returns:
        The last step's loss, or None if `feeds` was empty or its run had finished already.

    Raises:
        InvalidArgumentError: If the loss or a weight becomes NaN or infinite. That is not saved.
    """
    refuse_distribution(
        master=master,
        is_chief=is_chief,
        sync_optimizer=sync_optimizer,
    )
    if train_op is None:
        raise ValueError("train_op cannot be None.")
    counts = {"number_of_steps": number_of_steps, "trace_every_n_steps": trace_every_n_steps}
    for name, value in counts.items():
        if value is not None and value <= 0:
            raise ValueError(f"{name} must be either None or a positive number, not {value}.")
    folder = None if logdir is None else local_path(logdir) or None
    if folder is None:
        written = {"saver": saver, "trace_every_n_steps": trace_every_n_steps}
        if or_default(summary_writer, lambda: None) is None:
            written["summary_op"] = or_default(summary_op, lambda: None)
        for name, given in written.items():
            if given is not None:
                raise ValueError(f"Cannot provide {name} because logdir=None.")

    graph = graph or graph_of(nest.flatten(train_op))
    with contextlib.ExitStack() as stack:
        stack.enter_context(graph.as_default())
        global_step = get_or_create_global_step() if global_step is None else global_step
        if number_of_steps and train_step_fn is train_step:
            _check_counted(graph, train_op, global_step)
        prefix = None if folder is None else os.path.join(folder, "model.ckpt")
        checkpoints = Checkpoints(prefix, saver or Saver(), global_step, save_interval_secs)
        keep_values(graph)
        session = FeedingSession(graph, train_op, session_config)
        stack.callback(session.close)
        start(session, checkpoints, init_op, init_feed_dict, init_fn, local_init_op, ready_op)
        if folder is not None:
            write_graph_text(graph, folder)

        first = int(session.run(global_step))
        source = feeds(first) if callable(feeds) else feeds
        batches = itertools.repeat({}) if source is None else each_feed(source)
        last = first + len(source) if isinstance(source, Sized) else None
        limit = _limit(number_of_steps, first, feeds is not None and bool(checkpoints.latest))
        last = min(filter(None, [last, limit]), default=None)
        writer = or_default(
            summary_writer,
            lambda: (
                None if folder is None else stack.enter_context(summary.FileWriter(folder, graph))
            ),
        )
        kwargs = or_default(
            train_step_kwargs,
            lambda: _step_kwargs(global_step, number_of_steps, log_every_n_steps, folder),
        )
        if writer is not None and isinstance(kwargs, dict):
            kwargs["summary_writer"] = writer
        summary_op = or_default(summary_op, summary.merge_all) if save_summaries_secs else None
        board = Board(writer, summary_op, Timer(save_summaries_secs, True), first, last)
        stepping = session_wrapper(session) if session_wrapper else session

        def take_step(step: int) -> tuple[Any, bool]:
            with contextlib.ExitStack() as extras:
                extras.enter_context(session.as_default())
                if folder and trace_every_n_steps and step % trace_every_n_steps == 0:
                    extras.enter_context(traced(folder, step))
                return train_step_fn(stepping, train_op, global_step, kwargs)

        loop = Loop(session, global_step, take_step, checkpoints, board, first)
        with running(session, ignore_live_threads):
            return loop.run(batches, limit, last)


def _limit(number_of_steps: int | None, first: int, may_be_finished: bool) -> int | None:
    """The step to stop at. TF-Slim always takes one step, and old programs print its loss."""
    if number_of_steps is None or first < number_of_steps or may_be_finished:
        return number_of_steps
    log.warning(
        "The global step is %d already and number_of_steps is %d, so one step is taken. When "
        "fine-tuning, leave the global step out of what is restored.",
        first,
        number_of_steps,
    )
    return first + 1


def _check_counted(graph: Graph, train_op: Any, global_step: Any) -> None:
    elements = map(graph.as_graph_element, nest.flatten(train_op))
    ops = ancestors(each if isinstance(each, Operation) else each.op for each in elements)
    changed = {op.inputs[0] for op in ops if isinstance(op.definition, Updating)}
    if isinstance(global_step, Variable) and global_step.graph_element() not in changed:
        raise ValueError(
            f"train_op does not advance {global_step.name}, so number_of_steps would never be "
            "reached. Build it with create_train_op, or pass global_step to minimize."
        )


def _step_kwargs(step: Any, last: int | None, log_every: int, folder: str | None) -> dict[str, Any]:
    with name_scope("train_step"):
        stop = array.cast(step, "float64") >= float(last) if last else array.constant(False)
        kwargs: dict[str, Any] = {"should_stop": stop, "logdir": folder}
        if log_every > 0:
            kwargs["should_log"] = math.equal(step % int(log_every), 0)
        return kwargs
