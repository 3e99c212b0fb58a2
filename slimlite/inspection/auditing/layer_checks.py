"""Checks of how layers were called."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from slimlite.graph import Operation, Tensor, ancestors
from slimlite.inspection.auditing.findings import Finding
from slimlite.inspection.auditing.subject import Subject, descendants, layer_name, producers
from slimlite.inspection.entries import function_name, is_builtin
from slimlite.inspection.explanation import Argument, arguments_of, is_internal, site_text
from slimlite.inspection.recording import enclosing
from slimlite.ops.arithmetic import elementwise
from slimlite.ops.arrays import indexing, joining, reshaping
from slimlite.ops.core import sources
from slimlite.ops.neural import activations, cross_entropy
from slimlite.ops.neural.normalization import FusedBatchNormV3
from slimlite.ops.stateful.random import RandomUniform
from slimlite.ops.vision.resize import Resize
from slimlite.scoping import Call, Site

__all__ = ["relu_on_logits", "training_mode", "unused_setting"]

_TAKING_LOGITS: dict[type, str] = {
    activations.Softmax: "a softmax",
    activations.LogSoftmax: "a softmax",
    elementwise.Sigmoid: "a sigmoid",
    cross_entropy.SoftmaxCrossEntropyWithLogits: "a cross-entropy",
    cross_entropy.SparseSoftmaxCrossEntropyWithLogits: "a cross-entropy",
}
# Pooling is not among these: SqueezeNet and its kin average a ReLU into logits on purpose.
_PASSING_ON = (
    sources.Identity,
    sources.Cast,
    reshaping.Reshape,
    reshaping.Squeeze,
    reshaping.ExpandDims,
    reshaping.Transpose,
    indexing.StridedSlice,
    indexing.Slice,
    indexing.GatherV2,
    joining.ConcatV2,
    joining.Pack,
    joining.Unpack,
    joining.Split,
    Resize,
)


def _bundled_call(op: Operation) -> Call | None:
    call = next(enclosing(op.call), None)
    return call if call and is_builtin(call) else None


def _argument(op: Operation, name: str) -> Argument | None:
    """An argument of the bundled layer that made an op."""
    call = _bundled_call(op)
    return arguments_of(call).get(name) if call else None


def _logits_of(op: Operation) -> tuple[Tensor, str] | None:
    """The input that an op takes for logits, and what to call the op."""
    kind = type(op.definition)
    if kind is activations.Softplus and type(op.inputs[0].op.definition) is elementwise.Neg:
        return op.inputs[0].op.inputs[0], "a cross-entropy"  # That of a sigmoid.
    if kind not in _TAKING_LOGITS:
        return None
    call = _bundled_call(op)
    if call and function_name(call) == "spatial_softmax":  # It is meant for features.
        return None
    return op.inputs[0], _TAKING_LOGITS[kind]


def _passed_on(op: Operation) -> Iterator[Operation]:
    """The ops whose values an op only moves about, or scales by a constant."""
    kind = type(op.definition)
    scales = kind in (elementwise.Mul, elementwise.RealDiv) and any(
        x.known is not None and x.sizes == () for x in op.inputs
    )
    return (x.op for x in op.inputs if x.dtype.is_floating and (scales or kind in _PASSING_ON))


def relu_on_logits(subject: Subject) -> Iterator[Finding]:
    """A ReLU that the call did not ask for, on what a softmax, a sigmoid or a loss reads."""
    seen: set[Operation] = set()
    for logits, reader in filter(None, map(_logits_of, subject.everything)):
        found = ancestors([logits.op], lambda op: () if op in seen else _passed_on(op))
        for op in found:
            is_relu = type(op.definition) in (activations.Relu, activations.Relu6)
            if not is_relu or op in seen or op not in subject.behind:
                continue
            argument = _argument(op, "activation_fn")
            if argument and argument.source != "call":
                origin = "by default" if argument.source == "default" else "from an arg_scope"
                yield Finding(
                    "relu_on_logits",
                    (layer_name(op),),
                    op.site,
                    f"The layer gets a ReLU {origin}, and its output goes to {reader}. Every "
                    "negative logit becomes 0 and gets no gradient.",
                    "Pass activation_fn=None to this layer.",
                )
        seen.update(found)


def _drops_out(op: Operation) -> bool:
    """Whether an op makes dropout's mask: noise compared with a constant, for the op's input."""
    if type(op.definition) is not elementwise.Mul:
        return False
    mask = op.inputs[1].op
    if type(mask.definition) is not sources.Cast:
        return False
    test = mask.inputs[0].op
    if type(test.definition) is not elementwise.Less or test.inputs[1].known is None:
        return False
    return type(test.inputs[0].op.definition) is RandomUniform and test.inputs[0].sizes != ()


def _in_training_graph(subject: Subject) -> set[Operation]:
    """The ops of the towers that are trained, with any heads that no loss reads."""
    if not subject.all_steps and subject.planned_steps:
        return subject.behind
    ends = subject.all_steps or [loss.op for loss in subject.losses]
    needed = set(ancestors(ends, producers))
    learnt = subject.learnt_from(subject.trainable)
    # Towers share their weights, and perhaps their input, but nothing that is made from both.
    made = (op for op in needed & learnt if len(op.inputs) > 1)
    return needed | descendants(subject.everything, made)


def training_mode(subject: Subject) -> Iterator[Finding]:
    """Batch norm or dropout that is always in training mode, in a tower that nothing trains."""
    trained = _in_training_graph(subject)
    statistics = {source for each in subject.moving for source in each.sources}
    first: dict[tuple[str, object], Site] = {}
    for op in subject.ops:
        if op in trained or op.guard:
            continue
        definition = op.definition
        if op in statistics or (type(definition) is FusedBatchNormV3 and definition.is_training):
            effect = (
                "Batch norm is in training mode, but nothing trains it. It uses each batch's own "
                "statistics, so an example's result depends on the others."
            )
        elif _drops_out(op):
            effect = (
                "Dropout is in training mode, but nothing trains it. It zeroes values at random, "
                "so each run gives another result."
            )
        else:
            continue
        argument = _argument(op, "is_training")
        cause: object = op.site
        if argument is None:
            remedy = "Build it for inference, or switch it with a placeholder."
        elif argument.source == "default":
            remedy = (
                "is_training is True by default. Build the model in arg_scope([slim.batch_norm, "
                "slim.dropout], is_training=False)."
            )
            cause = None
        elif argument.site is None or is_internal(argument.site):
            remedy = "Pass is_training=False here."
        else:
            remedy, cause = "Set is_training=False here.", argument.site
        site = first.setdefault((effect, cause), cause if isinstance(cause, Site) else op.site)
        remedy += " If this graph is for training, audit it once its training op is made."
        yield Finding("training_mode", (layer_name(op),), site, effect, remedy)


class _Setting(NamedTuple):
    """A keyword of an `arg_scope` block, for all the functions that the block lists."""

    site: Site
    keyword: str
    value: str


def _calls(ops: list[Operation]) -> dict[Call, Operation]:
    """The calls that made these ops, each with its first."""
    found: dict[Call, Operation] = {}
    for op in ops:
        call = op.call
        while call is not None and call not in found:
            found[call], call = op, call.parent
    return found


def unused_setting(subject: Subject) -> Iterator[Finding]:
    """An `arg_scope` setting that reached some calls, and that every one of them overrode."""
    used: set[_Setting] = set()
    lost: dict[_Setting, list[tuple[Call, Operation, Argument]]] = {}
    audited = _calls(subject.ops)
    for call, op in _calls(subject.everything).items():
        arguments = arguments_of(call) if call.settings else {}
        for keyword in call.settings:
            argument = arguments.get(keyword)
            if argument is None:
                continue
            if argument.source == "arg_scope" and argument.site:
                used.add(_Setting(argument.site, keyword, repr(argument.value)))
            for value, site in argument.overrode:
                setting = _Setting(site, keyword, repr(value))
                if repr(value) == repr(argument.value):
                    used.add(setting)
                elif call in audited:
                    lost.setdefault(setting, []).append((call, op, argument))
    for setting, losses in lost.items():
        # A bundled net's scope holds defaults for the user to change.
        if setting in used or is_internal(setting.site):
            continue
        _, op, winner = losses[0]
        where = winner.site if winner.site and not is_internal(winner.site) else op.site
        giver = "an inner arg_scope" if winner.source == "arg_scope" else "its call"
        giver = giver if where == winner.site else "the function called"
        yield Finding(
            "unused_setting",
            tuple(call.name or layer_name(op) for call, op, _ in losses),
            setting.site,
            f"This arg_scope sets {setting.keyword}={setting.value}, but no call uses that. The "
            f"layer gets {setting.keyword}={winner.value!r} from {giver} at {site_text(where)}.",
            f"Give {setting.keyword} there, or remove the setting that is not meant.",
        )
