"""Checks of what a training op does and leaves undone."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator

from slimlite.graph import GraphKeys, Operation, Tensor, ancestors
from slimlite.inspection.auditing.findings import Finding
from slimlite.inspection.auditing.subject import Subject, layer_name, producers
from slimlite.scoping import Site

__all__ = ["frozen_updates", "regularizer_left_out", "slow_decay", "updates_not_run"]

_SETTLED = 0.01  # The share of a moving average that may still be its initial value.
_GRADIENT_SCOPE = re.compile(r"(.*?)_grad(?:_\d+)?/")


def updates_not_run(subject: Subject) -> Iterator[Finding]:
    """Batch norm that is trained by a step which does not move its statistics."""
    sites = {step.inputs[0].op: step.site for step in subject.steps}
    for each in subject.moving:
        trained = sorted(sites[op] for op in each.weights if op in sites)
        if trained and subject.run.isdisjoint(each.updates):
            yield Finding(
                "updates_not_run",
                (each.layer,),
                trained[0],
                "This training op does not run the layer's updates. Its moving mean and variance "
                "keep their initial values, and is_training=False will give poor results.",
                "Use slim.learning.create_train_op, or make the op inside `with slim."
                "control_dependencies(slim.get_collection(slim.GraphKeys.UPDATE_OPS)):`. If you "
                "fetch the updates yourself, audit them together with the training op.",
            )


def frozen_updates(subject: Subject) -> Iterator[Finding]:
    """Batch norm whose statistics move in training, though its weights are frozen."""
    trained = subject.trained(subject.all_steps)
    for each in subject.moving if subject.steps else ():
        frozen = each.weights and trained.isdisjoint(each.weights)
        if frozen and not subject.run.isdisjoint(each.updates):
            yield Finding(
                "frozen_updates",
                (each.layer,),
                subject.steps[0].site,
                "The layer's weights are frozen, but this training op runs its updates. Its moving "
                "mean and variance drift, so its output changes all the same.",
                "Build the frozen layers with is_training=False.",
            )


def slow_decay(subject: Subject) -> Iterator[Finding]:
    """Moving statistics that will not have forgotten their initial values when training ends."""
    steps = subject.planned_steps
    first: dict[float, Site] = {}
    for each in subject.moving if steps else ():
        decay = each.decay()
        if not steps or decay is None or decay**steps <= _SETTLED:
            continue
        # Rounded down to one figure of `1 - decay`, as people write it.
        share = -math.expm1(math.log(_SETTLED) / steps)
        unit = 10.0 ** math.floor(math.log10(share))
        remedy = f"Give batch_norm a decay of {1 - math.ceil(share / unit) * unit:.10g} or less"
        if decay < 1:
            remedy += f", or train for {math.ceil(math.log(_SETTLED, decay)):,} steps"
        yield Finding(
            "slow_decay",
            (each.layer,),
            first.setdefault(decay, each.sources[0].site),
            f"With decay={decay:.7g}, the moving mean and variance are still {decay**steps:.0%} "
            f"their initial values after {steps:,} steps, and is_training=False will give poor "
            "results unless they were restored from training on like data.",
            f"{remedy}.",
        )


def _differentiated(ops: Iterable[Operation]) -> set[str]:
    """The names of the ops whose gradients these are, which are in `gradients/NAME_grad/`."""
    scopes = {match[1] for op in ops if (match := _GRADIENT_SCOPE.match(op.name))}
    parts = (scope.split("/") for scope in scopes)
    return {"/".join(each[start:]) for each in parts for start in range(1, len(each))}


def regularizer_left_out(subject: Subject) -> Iterator[Finding]:
    """A penalty on a variable that is trained, which is no part of the loss."""
    if subject.steps:
        differentiated = _differentiated(ancestors(subject.all_steps, producers))
        variables, summed = subject.trained(subject.steps), set()
    else:
        differentiated, summed = set(), set(ancestors((x.op for x in subject.losses), producers))
        variables = summed & subject.trainable
    sites = {step.inputs[0].op: step.site for step in subject.steps}
    for penalty in subject.graph.get_collection(GraphKeys.REGULARIZATION_LOSSES):
        if not isinstance(penalty, Tensor) or penalty.op in summed:
            continue
        ops = ancestors([penalty.op], producers)
        own = [op for op in ops if op in variables and op in subject.behind]
        # The variable's own reads are differentiated for the layer's sake too.
        scalars = (op for op in ops if op.inputs and op.outputs[0].sizes == ())
        if own and differentiated.isdisjoint(op.name for op in scalars):
            yield Finding(
                "regularizer_left_out",
                (layer_name(own[0]),),
                sites.get(own[0]) or subject.losses[0].op.site,
                "The layer has a regularizer, but this loss leaves out its penalty, so it has no "
                "effect.",
                "Train on slim.losses.get_total_loss(), or add the sum of "
                "slim.losses.get_regularization_losses() to the loss.",
            )
