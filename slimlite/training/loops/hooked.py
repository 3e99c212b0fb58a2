"""`tf.contrib.training`: loops for training and evaluation that hooks control."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, ValuesView
from types import SimpleNamespace
from typing import Any

from slimlite.graph import GraphKeys, Tensor, TensorLike, get_collection
from slimlite.training.hooks.base import SessionRunHook
from slimlite.training.hooks.control import FinalOpsHook
from slimlite.training.loops.feeding import Feed
from slimlite.training.loops.monitored import Hooks, MonitoredSession, MonitoredTrainingSession
from slimlite.training.loops.preparing import ChiefSessionCreator, Scaffold
from slimlite.training.loops.startup import log
from slimlite.training.loops.waiting import checkpoints_iterator
from slimlite.training.optimizers import train_ops
from slimlite.training.optimizers.base import GradsAndVars, Optimizer
from slimlite.variables import get_variable
from slimlite.variables.initializers import Zeros
from slimlite.variables.restoring import Path

__all__ = [
    "clip_gradient_norms_fn",
    "create_train_op",
    "evaluate_once",
    "evaluate_repeatedly",
    "get_or_create_eval_step",
    "train",
]

Transform = Callable[[GradsAndVars], GradsAndVars]


def clip_gradient_norms_fn(max_norm: TensorLike) -> Transform:
    """A `transform_grads_fn` that clips each gradient by its own norm."""
    return lambda pairs: train_ops.clip_gradient_norms(pairs, max_norm)


def create_train_op(
    total_loss: TensorLike,
    optimizer: Optimizer,
    global_step: Any = train_ops.DEFAULT,
    update_ops: Iterable[Any] | None = None,
    variables_to_train: Iterable[Any] | None = None,
    transform_grads_fn: Transform | None = None,
    summarize_gradients: bool = False,
    gate_gradients: int = Optimizer.GATE_OP,
    aggregation_method: object = None,
    colocate_gradients_with_ops: bool = False,
    check_numerics: bool = True,
) -> Tensor:
    """`slim.learning.create_train_op`, with a function that may change the gradients."""
    stepper: Any = optimizer
    if transform_grads_fn is not None:
        stepper = SimpleNamespace(
            compute_gradients=lambda *given: transform_grads_fn(
                optimizer.compute_gradients(*given)
            ),
            apply_gradients=optimizer.apply_gradients,
        )
    return train_ops.create_train_op(
        total_loss,
        stepper,
        global_step,
        update_ops,
        variables_to_train,
        summarize_gradients=summarize_gradients,
        check_numerics=check_numerics,
    )


def train(
    train_op: Any,
    logdir: Path | None,
    master: str = "",
    is_chief: bool = True,
    scaffold: Scaffold | None = None,
    hooks: Hooks = None,
    chief_only_hooks: Hooks = None,
    save_checkpoint_secs: float | None = 600,
    save_summaries_steps: int | None = 100,
    config: object = None,
    max_wait_secs: float = 7200,
    run_metadata: object = None,
) -> Any:
    """Run `train_op` in a `MonitoredTrainingSession` until it stops. Returns the last loss."""
    periods = {
        "save_checkpoint_secs": save_checkpoint_secs,
        "save_summaries_steps": save_summaries_steps,
    }
    for name, period in periods.items():
        if logdir is None and period:
            raise ValueError(f"logdir cannot be None when {name} is not None.")
    loss = None
    with MonitoredTrainingSession(
        master,
        is_chief,
        logdir,
        scaffold,
        hooks,
        chief_only_hooks,
        save_checkpoint_secs,
        save_summaries_steps,
        config=config,
        max_wait_secs=max_wait_secs,
    ) as session:
        while not session.should_stop():
            loss = session.run(train_op, run_metadata=run_metadata)
    return loss


def get_or_create_eval_step() -> Any:
    """The local variable that counts the batches of an evaluation."""
    found = get_collection(GraphKeys.EVAL_STEP)
    if len(found) > 1:
        raise ValueError("Multiple tensors added to tf.GraphKeys.EVAL_STEP.")
    keys = [GraphKeys.LOCAL_VARIABLES, GraphKeys.EVAL_STEP]
    return (
        found[0]
        if found
        else get_variable("eval_step", [], "int64", Zeros(), trainable=False, collections=keys)
    )


class CountEvalsHook(SessionRunHook):
    """Advances the eval step after each run, if anything has asked for one."""

    def after_create_session(self, session: Any, coord: Any) -> None:
        self._counters = session.graph.get_collection(GraphKeys.EVAL_STEP)

    def after_run(self, run_context: Any, run_values: Any) -> None:
        counts = run_context.session.peek(self._counters)
        run_context.session.load({x: count + 1 for x, count in zip(self._counters, counts)})


def listed(ops: Any) -> Any:
    """`names_to_updates.values()` as a list, and anything else as it is."""
    return list(ops) if isinstance(ops, ValuesView) else ops


def evaluate_once(
    checkpoint_path: Path,
    master: str = "",
    scaffold: Scaffold | None = None,
    eval_ops: Any = None,
    feed_dict: Feed | None = None,
    final_ops: Any = None,
    final_ops_feed_dict: Feed | None = None,
    hooks: Hooks = None,
    config: object = None,
) -> Any:
    """Restore a checkpoint, run `eval_ops` over and over, and return the value of `final_ops`.

    Only a hook such as `StopAfterNEvalsHook`, or the end of the input, stops it.
    """
    log.info("Evaluating %s", checkpoint_path)
    final = FinalOpsHook(listed(final_ops), final_ops_feed_dict)
    creator = ChiefSessionCreator(scaffold, master, config, None, checkpoint_path)
    with MonitoredSession(creator, [CountEvalsHook(), *(hooks or ()), final]) as session:
        while eval_ops is not None and not session.should_stop():
            session.run(listed(eval_ops), feed_dict)
    return final.final_ops_values


def evaluate_repeatedly(
    checkpoint_dir: Path,
    master: str = "",
    scaffold: Scaffold | None = None,
    eval_ops: Any = None,
    feed_dict: Feed | None = None,
    final_ops: Any = None,
    final_ops_feed_dict: Feed | None = None,
    eval_interval_secs: float = 60,
    hooks: Hooks = None,
    config: object = None,
    max_number_of_evaluations: int | None = None,
    timeout: float | None = None,
    timeout_fn: Callable[[], bool] | None = None,
) -> Any:
    """`evaluate_once` for each checkpoint from `checkpoints_iterator`. Returns the last result."""
    result, scaffold, hooks = None, scaffold or Scaffold(), list(hooks or ())
    found = checkpoints_iterator(checkpoint_dir, eval_interval_secs, timeout, timeout_fn)
    for prefix in itertools.islice(found, max_number_of_evaluations):
        result = evaluate_once(
            prefix,
            master,
            scaffold,
            eval_ops,
            feed_dict,
            final_ops,
            final_ops_feed_dict,
            hooks,
            config,
        )
    return result
